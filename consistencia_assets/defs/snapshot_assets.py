"""A layer's snapshots as assets. The first opens the reading."""

from datetime import datetime
from itertools import product
from typing import Any

import dagster as dg

from consistencia_assets.core.reading import Reading
from consistencia_assets.core.times import show
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import documented, report_key, table, warehouse_kind
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.ownership import layers_in_run
from consistencia_assets.defs.readings import ReadingConfig, partitions_of
from consistencia_assets.defs.session import Session
from consistencia_assets.defs.spot_checks import run_in_one_step
from consistencia_assets.defs.steps import AssetOptions, Events, later_step, layer_key, run_metadata
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot, systems_behind
from consistencia_assets.store.work import WorkArea


def first_asset(layer: InvoiceLayer) -> dg.AssetKey:
    """Its step takes a run's ReadingConfig."""
    return layer_key(layer, layer.snapshots[0].name)


def snapshot_assets(layer: InvoiceLayer, options: AssetOptions) -> list[dg.AssetsDefinition]:
    first, *later = layer.snapshots
    assets = [_first_snapshot(layer, first, options)]
    for snapshot in later:
        assets.append(_later_snapshot(layer, snapshot, assets[-1].key, options))
    return assets


def _first_snapshot(layer: InvoiceLayer, snapshot: Snapshot, options: AssetOptions) -> dg.AssetsDefinition:
    # Without this output Dagster skips the layer's other steps, and leaves their partitions as they are.
    @dg.asset(output_required=False, **_snapshot_options(layer, snapshot, options))
    def take(
        context: dg.AssetExecutionContext,
        config: ReadingConfig,
        consistencia: dg.ResourceParam[Session],
    ) -> Events:
        systems, layers = consistencia.systems, layers_in_run(context)
        if layers != [layer.name] and (reason := _why_left_out(layer, context, config, systems.settings.now())):
            _leave_out(layer, context, reason)
            return
        with failing_clearly(context, systems.settings):
            consistencia.lock(layers)
            with checks.kept_for(layer, context, systems, None):
                request = config.request(partitions_of(context))
                reading = layer.open_reading(context.run.run_id, request, systems.settings)
            context.log.info(" ".join([f"Comparing {reading.window}, as {reading.mode}.", *reading.notes]))
            with checks.kept_for(layer, context, systems, reading):
                if not reading.fills_partitions:
                    consistencia.tell(run_in_one_step(layer, context, consistencia, reading))
                    return
                with consistencia.attempt(layer, reading.id, reading).step(systems_behind(snapshot.reads)):
                    result = _take(snapshot, layer.work(systems, reading), reading)
        yield result

    return take


def _why_left_out(
    layer: InvoiceLayer, context: dg.AssetExecutionContext, config: ReadingConfig, now: datetime
) -> str | None:
    """Of a run that has other layers too, which can go on without it."""
    if not layer.schedule:
        return None if config.rfcs else "it lists whole histories, so it needs `rfcs` in the launchpad"
    days = partitions_of(context)
    if days and not (config.now or config.from_time) and days[0] > layer.timing.current_partition(now):
        return f"its partition is not due until {show(layer.timing.scheduled(days[0]))}"
    return None


def _leave_out(layer: InvoiceLayer, context: dg.AssetExecutionContext, reason: str) -> None:
    said = f"{layer.name} is left out: {reason}."
    context.log.warning(said)
    context.log_event(dg.AssetObservation(context.asset_key, said))
    # Dagster fails a backfill that leaves a partition out. This layer has no window, so its partitions claim nothing.
    if not layer.schedule and "dagster/backfill" in context.run.tags:
        steps = [*(snapshot.name for snapshot in layer.snapshots), "findings"]
        keys = [*(layer_key(layer, name) for name in steps), *map(report_key, layer.report.own_tables.values())]
        for key, day in product(set(keys) & set(context.run.asset_selection or ()), context.partition_keys):
            context.log_event(dg.AssetMaterialization(key, said, partition=day))


def _later_snapshot(
    layer: InvoiceLayer, snapshot: Snapshot, after: dg.AssetKey, options: AssetOptions
) -> dg.AssetsDefinition:
    @dg.asset(**_snapshot_options(layer, snapshot, options, after))
    def take(
        context: dg.AssetExecutionContext,
        consistencia: dg.ResourceParam[Session],
    ) -> dg.MaterializeResult[Any]:
        answered = systems_behind(snapshot.reads)
        with later_step(layer, context, consistencia, [after], answered) as (work, reading, _):
            return _take(snapshot, work, reading)

    return take


def _snapshot_options(
    layer: InvoiceLayer, snapshot: Snapshot, options: AssetOptions, *after: dg.AssetKey
) -> dict[str, Any]:
    return {
        "key": layer_key(layer, snapshot.name),
        "deps": [*(options.upstream[name] for name in snapshot.reads), *after],
        "description": snapshot.schema.description,
        "metadata": documented(snapshot.schema),
        "group_name": layer.name,
        "kinds": {warehouse_kind(options.settings)},
        **options.step_options(layer, options.partitions),
    }


def _take(snapshot: Snapshot, work: WorkArea, reading: Reading) -> dg.MaterializeResult[Any]:
    billed = work.systems.warehouse.bytes_billed
    rows = snapshot.take(work, reading)
    largest = table(
        "largest_rfcs", work.naming(snapshot=work.table(snapshot.schema.name)).rows("invoices/largest_rfcs.sql")
    )
    return dg.MaterializeResult(
        metadata={"dagster/row_count": rows, **largest, **run_metadata(work.systems, reading, billed)}
    )
