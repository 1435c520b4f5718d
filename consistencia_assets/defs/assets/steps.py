"""How the steps of every layer are defined, and how the first of them opens a `Run`.

Dagster shows every check of a failed run as failed. `checks.preserved` keeps the checks as they were if the failure
says nothing about the layer's present, as with a mistaken request or a backfill.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.assets.run_config import (
    ComparisonConfig,
    ProofConfig,
    metadata_for_later_steps,
    partitions_of,
)
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import Metadata, warehouse_kind
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.ownership import STEP_TAG, layers_in_run
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer

# What a step yields to Dagster.
Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]
# Assets that have a step, and external ones, which have none.
Assets = list[dg.AssetsDefinition | dg.AssetSpec]


@dataclass(frozen=True)
class AssetOptions:
    """What every asset of one set of definitions is built with."""

    settings: Settings
    project: Project
    # When our definitions are merged into another Dagster project's, this goes before each name that could clash.
    prefix: str
    # The daily partitions that the layers with snapshots share.
    partitions: dg.DailyPartitionsDefinition
    # The partitions of each layer that has any, by its name.
    partitions_by_layer: Mapping[str, dg.DailyPartitionsDefinition]
    retry_policy: dg.RetryPolicy | None
    # The external assets that snapshots are taken from, by the names in `Snapshot.reads`.
    upstream: Mapping[str, dg.AssetSpec]

    @property
    def warehouse(self) -> str:
        """The asset kind that gives an asset the icon of the warehouse."""
        return warehouse_kind(self.settings)

    def step_options(self, layer: Layer | None, partitions: dg.DailyPartitionsDefinition | None) -> dict[str, Any]:
        """The arguments of Dagster's decorator that every step has. `layer` is None for a step that all share."""
        # The priority makes one layer end before the next begins, so that no snapshot ages during another's listing.
        priority = -self.project.layers.index(layer) if layer else 0
        return {
            "partitions_def": partitions,
            # A range of partitions is one run, over the union of their windows.
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
            "retry_policy": self.retry_policy,
            "op_tags": {STEP_TAG: layer.name if layer else "", "dagster/priority": str(priority)},
        }


@contextmanager
def locked_step(context: dg.AssetExecutionContext, consistencia: Session) -> Iterator[None]:
    """Wraps the work of a step. It takes the lock of every layer in the Dagster run, and keeps them until that ends."""
    with consistencia.step(context):
        consistencia.lock(layers_in_run(context))
        yield


@contextmanager
def new_run(
    layer: Layer, context: dg.AssetExecutionContext, config: ComparisonConfig | ProofConfig, consistencia: Session
) -> Iterator[Run]:
    """For a layer's first step: opens the run that the config and the partitions ask for, and yields it."""
    with checks.preserved(layer, context, consistencia, None):
        # The Dagster run's partitions may be those of other assets, if the layer has none or only a check is selected.
        are_own = layer.has_partitions and context.selected_asset_keys
        request = config.request(partitions_of(context) if are_own else None, consistencia.settings.timezone)
        run = layer.open_run(context.run.run_id, request, consistencia.settings)
    # Dagster would show a failure on the run's partition, or on the asset itself if that has no partitions.
    if not run.fills_partitions and (partitions_of(context) or not layer.has_partitions):
        consistencia.harmless_steps.add(context.op_def.name)
    with checks.preserved(layer, context, consistencia, run):
        yield run


def run_metadata(systems: Systems, run: Run, billed_before: int) -> Metadata:
    """Metadata on the run, with what BigQuery has billed since the warehouse's count of bytes was `billed_before`."""
    billed = systems.warehouse.bytes_billed - billed_before
    cost = {"bytes_billed": billed} if systems.settings.gcp_project_id else {}
    return {"mode": run.mode, "window": run.window.show(run.timezone), **cost, **metadata_for_later_steps(run)}
