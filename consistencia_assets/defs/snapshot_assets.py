"""A layer's snapshots as assets. The first opens the reading."""

from typing import Any

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.reading import Reading, open_reading
from consistencia_assets.defs.display import documented, table, warehouse_kind
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.ownership import layers_in_run
from consistencia_assets.defs.readings import ReadingConfig, partitions_of
from consistencia_assets.defs.resources import Listener, RunState
from consistencia_assets.defs.spot_checks import run_in_one_step
from consistencia_assets.defs.steps import Events, Shared, about, continuing, layer_key
from consistencia_assets.layers import life_cycle
from consistencia_assets.layers.layer import Layer, Snapshot, systems_behind
from consistencia_assets.store.work import Work


def first_asset(layer: Layer) -> dg.AssetKey:
    """Its step takes a run's ReadingConfig."""
    return layer_key(layer, layer.snapshots[0].name)


def snapshot_assets(layer: Layer, shared: Shared) -> list[dg.AssetsDefinition]:
    first, *later = layer.snapshots
    assets = [_first_snapshot(layer, first, shared)]
    for snapshot in later:
        assets.append(_later_snapshot(layer, snapshot, assets[-1].key, shared))
    return assets


def _first_snapshot(layer: Layer, snapshot: Snapshot, shared: Shared) -> dg.AssetsDefinition:
    # Without this output Dagster skips the layer's other steps, and leaves their partitions as they are.
    @dg.asset(output_required=False, **_snapshot_options(layer, snapshot, shared))
    def take(
        context: dg.AssetExecutionContext,
        config: ReadingConfig,
        systems: dg.ResourceParam[Systems],
        run_state: dg.ResourceParam[RunState],
        listener: dg.ResourceParam[Listener],
    ) -> Events:
        layers = layers_in_run(context)
        if not layer.timing.daily_at and not config.rfcs and layers != [layer.name]:
            reason = f"{layer.name} is left out: it lists whole histories, so it needs `rfcs` in the launchpad."
            context.log.warning(reason)
            context.log_event(dg.AssetObservation(context.asset_key, reason))
            return
        with failing_clearly(context, systems.settings):
            request = config.request(partitions_of(context))
            run_state.lock(layers)
            reading = open_reading(context.run.run_id, layer.timing, request, systems.settings)
            context.log.info(" ".join([f"Comparing {reading.window}, as {reading.mode}.", *reading.notes]))
            if not reading.fills_partitions:
                listener.tell(run_in_one_step(layer, context, systems, run_state, reading))
                return
            with run_state.attempt(layer.name, reading.id, reading).step(systems_behind(snapshot.reads)):
                result = _take(snapshot, layer.work(systems, reading), reading)
        yield result

    return take


def _later_snapshot(layer: Layer, snapshot: Snapshot, after: dg.AssetKey, shared: Shared) -> dg.AssetsDefinition:
    @dg.asset(**_snapshot_options(layer, snapshot, shared, after))
    def take(
        context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems], run_state: dg.ResourceParam[RunState]
    ) -> dg.MaterializeResult[Any]:
        answered = systems_behind(snapshot.reads)
        with continuing(layer, context, systems, run_state, [after], answered) as (work, reading, _):
            return _take(snapshot, work, reading)

    return take


def _snapshot_options(layer: Layer, snapshot: Snapshot, shared: Shared, *after: dg.AssetKey) -> dict[str, Any]:
    return {
        "key": layer_key(layer, snapshot.name),
        "deps": [*(shared.upstream[name] for name in snapshot.reads), *after],
        "description": snapshot.schema.description,
        "metadata": documented(snapshot.schema),
        "group_name": layer.name,
        "kinds": {warehouse_kind(shared.settings)},
        **shared.step_options(layer),
    }


def _take(snapshot: Snapshot, work: Work, reading: Reading) -> dg.MaterializeResult[Any]:
    billed = work.systems.warehouse.bytes_billed
    rows = life_cycle.take(snapshot, work, reading)
    largest = table("largest_rfcs", life_cycle.largest_rfcs(snapshot, work))
    return dg.MaterializeResult(metadata={"dagster/row_count": rows, **largest, **about(work, reading, billed)})
