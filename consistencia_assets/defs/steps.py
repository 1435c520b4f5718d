"""What the steps of every layer have in common."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import System
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.display import Metadata
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.ownership import STEP_TAG, layers_in_run
from consistencia_assets.defs.readings import reading_metadata, reading_of
from consistencia_assets.defs.resources import RunState
from consistencia_assets.layers import life_cycle
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.runs.attempt import Attempt
from consistencia_assets.store.work import Work

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


@dataclass(frozen=True)
class Shared:
    settings: Settings
    partitions: dg.DailyPartitionsDefinition
    retry_policy: dg.RetryPolicy | None
    upstream: Mapping[str, dg.AssetSpec]

    def step_options(self, layer: Layer | None = None) -> dict[str, Any]:
        # One layer ends before the next begins, so that no snapshot ages while another layer sweeps.
        priority = -LAYERS.index(layer) if layer else 0
        return {
            "partitions_def": self.partitions,
            # A range of partitions is one reading, over the union of their windows.
            "backfill_policy": dg.BackfillPolicy.single_run(),
            "retry_policy": self.retry_policy,
            "op_tags": {STEP_TAG: layer.name if layer else "", "dagster/priority": str(priority)},
        }


def layer_key(layer: Layer, name: str) -> dg.AssetKey:
    return dg.AssetKey([layer.name, name])


@contextmanager
def continuing(
    layer: Layer,
    context: dg.AssetExecutionContext,
    systems: Systems,
    run_state: RunState,
    upstream: Sequence[dg.AssetKey],
    answered: Iterable[System] = (),
) -> Iterator[tuple[Work, Reading, Attempt]]:
    """For a step after the first: the layer's lock, and the reading that `upstream` left."""
    with failing_clearly(context, systems.settings):
        run_state.lock(layers_in_run(context))
        reading = reading_of(context, upstream)
        life_cycle.require_recent(reading, systems.settings)
        attempt = run_state.attempt(layer.name, context.run.run_id, reading)
        with attempt.step(answered):
            yield layer.work(systems, reading), reading, attempt


def about(work: Work, reading: Reading, billed_before: int) -> Metadata:
    billed = work.systems.warehouse.bytes_billed - billed_before
    cost = {"bytes_billed": billed} if work.systems.settings.gcp_project_id else {}
    return {"mode": reading.mode, "window": str(reading.window), **cost, **reading_metadata(reading)}
