"""What the steps of every layer have in common."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import BadRequest, System
from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import show
from consistencia_assets.defs.assets.run_config import metadata_for_later_steps, run_of_upstream
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.ownership import STEP_TAG, layers_in_run
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets.warehouse.work import WorkArea

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


@dataclass(frozen=True)
class AssetOptions:
    settings: Settings
    project: Project
    # Before the names that another project may have too.
    prefix: str
    partitions: dg.DailyPartitionsDefinition
    retry_policy: dg.RetryPolicy | None
    upstream: Mapping[str, dg.AssetSpec]

    def step_options(self, layer: Layer | None, partitions: dg.DailyPartitionsDefinition | None) -> dict[str, Any]:
        # One layer ends before the next begins, so that no snapshot ages while another layer sweeps.
        priority = -self.project.layers.index(layer) if layer else 0
        return {
            "partitions_def": partitions,
            # A range of partitions is one reading, over the union of their windows.
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
            "retry_policy": self.retry_policy,
            "op_tags": {STEP_TAG: layer.name if layer else "", "dagster/priority": str(priority)},
        }


@contextmanager
def later_step(
    layer: InvoiceLayer,
    context: dg.AssetExecutionContext,
    consistencia: Session,
    upstream: Sequence[dg.AssetKey],
    answered: Iterable[System] = (),
) -> Iterator[tuple[WorkArea, Run, Attempt]]:
    """For a step after the first: the layer's lock, and the reading that `upstream` left."""
    with consistencia.step(context):
        consistencia.lock(layers_in_run(context))
        run = run_of_upstream(context, upstream)
        # A step launched by itself takes up the latest reading, whose `run_at` must still be true of it.
        if consistencia.settings.now() - run.run_at > RUN_TIME_LIMIT:
            raise BadRequest(f"The snapshots are from {show(run.run_at)}, too long ago. Run the whole layer again.")
        attempt = consistencia.attempt(layer, context.run.run_id, run)
        with checks.kept_for(layer, context, consistencia, run), attempt.step(answered):
            yield layer.work_area(consistencia.systems, run), run, attempt


def run_metadata(systems: Systems, run: Run, billed_before: int) -> Metadata:
    billed = systems.warehouse.bytes_billed - billed_before
    cost = {"bytes_billed": billed} if systems.settings.gcp_project_id else {}
    return {"mode": run.mode, "window": str(run.window), **cost, **metadata_for_later_steps(run)}
