"""A layer's snapshots as assets. The first opens the reading."""

from datetime import datetime
from itertools import pairwise, product
from typing import Any

import dagster as dg

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import show
from consistencia_assets.defs.assets.keys import layer_key, report_key
from consistencia_assets.defs.assets.run_config import ReadingConfig, partitions_of
from consistencia_assets.defs.assets.spot_checks import run_in_one_step
from consistencia_assets.defs.assets.steps import AssetOptions, Events, later_step, run_metadata
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import schema_metadata, warehouse_kind
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import layers_in_run
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot, systems_behind
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.work import WorkArea


def first_asset(layer: InvoiceLayer) -> dg.AssetKey:
    """Its step takes a run's ReadingConfig."""
    return layer_key(layer, layer.snapshots[0].name)


def snapshot_assets(layer: InvoiceLayer, options: AssetOptions) -> dg.AssetsDefinition:
    """One step takes them in order, so that the lineage needs no arrow from one side to the other."""
    specs = [_spec(layer, snapshot, options) for snapshot in layer.snapshots]

    @dg.multi_asset(
        name=first_asset(layer).to_python_identifier(),
        specs=specs,
        can_subset=True,
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def take(
        context: dg.AssetExecutionContext, config: ReadingConfig, consistencia: dg.ResourceParam[Session]
    ) -> Events:
        if specs[0].key in context.selected_asset_keys:
            # With no output, Dagster skips the layer's other steps, and leaves their partitions as they are.
            if not (first := _begin(layer, context, config, consistencia)):
                return
            yield first
        for (before, spec), snapshot in zip(pairwise(specs), layer.snapshots[1:], strict=True):
            if spec.key in context.selected_asset_keys:
                answered = systems_behind(snapshot.reads)
                with later_step(layer, context, consistencia, [before.key], answered) as (work, run, _):
                    taken = _take(layer, snapshot, consistencia.systems, work, run)
                yield taken

    return take


def _begin(
    layer: InvoiceLayer, context: dg.AssetExecutionContext, config: ReadingConfig, consistencia: Session
) -> dg.MaterializeResult[Any] | None:
    """Opens the reading, and takes its first snapshot. None if it stands for no partition."""
    systems, layers, snapshot = consistencia.systems, layers_in_run(context), layer.snapshots[0]
    if layers != [layer.name] and (reason := _why_left_out(layer, context, config, systems.settings.now())):
        _leave_out(layer, context, reason)
        # Dagster would show the layer's checks as skipped, which hides its open gaps.
        with consistencia.step(context):
            if layer.latest_record(systems):
                checks.log_results(layer, context, consistencia)
        return None
    with consistencia.step(context):
        consistencia.lock(layers)
        with checks.kept_for(layer, context, consistencia, None):
            run = layer.open_run(context.run.run_id, config.request(partitions_of(context)), systems.settings)
        context.log.info(" ".join([f"Comparing {' with '.join(layer.sides)}, from {run.window}.", *run.notes]))
        with checks.kept_for(layer, context, consistencia, run):
            if not run.fills_partitions:
                consistencia.report_outcome(run_in_one_step(layer, context, consistencia, run))
                return None
            with consistencia.attempt(layer, run.id, run).step(systems_behind(snapshot.reads)):
                return _take(layer, snapshot, systems, layer.work_area(systems, run), run)


def _why_left_out(
    layer: InvoiceLayer, context: dg.AssetExecutionContext, config: ReadingConfig, now: datetime
) -> str | None:
    """Of a run that has other layers too, which can go on without it."""
    if not layer.covers_all_keys:
        return None if config.rfcs else "it lists whole histories, so it needs `rfcs` in the launchpad"
    days = partitions_of(context)
    if days and not (config.now or config.from_time) and days[0] > layer.timing.current_partition(now):
        return f"its partition is not due until {show(layer.timing.ticks.first_tick_from(days[0]))}"
    return None


def _leave_out(layer: InvoiceLayer, context: dg.AssetExecutionContext, reason: str) -> None:
    said = f"{layer.name} is left out: {reason}."
    context.log.warning(said)
    context.log_event(dg.AssetObservation(first_asset(layer), said))
    # Dagster fails a backfill that leaves a partition out. This layer has no window, so its partitions claim nothing.
    if not layer.covers_all_keys and "dagster/backfill" in context.run.tags:
        steps = [*(snapshot.name for snapshot in layer.snapshots), "findings"]
        keys = [*(layer_key(layer, name) for name in steps), *map(report_key, layer.report.own_tables.values())]
        for key, day in product(set(keys) & set(context.run.asset_selection or ()), context.partition_keys):
            context.log_event(dg.AssetMaterialization(key, said, partition=day))


def _spec(layer: InvoiceLayer, snapshot: Snapshot, options: AssetOptions) -> dg.AssetSpec:
    return dg.AssetSpec(
        layer_key(layer, snapshot.name),
        deps=[options.upstream[name] for name in snapshot.reads],
        description=snapshot.schema.description,
        metadata=schema_metadata(snapshot.schema),
        group_name=layer.name,
        kinds={warehouse_kind(options.settings)},
        skippable=True,
    )


def _take(
    layer: InvoiceLayer, snapshot: Snapshot, systems: Systems, work: WorkArea, run: Run
) -> dg.MaterializeResult[Any]:
    billed = systems.warehouse.bytes_billed
    rows = snapshot.take(layer, systems, work, run).row_count
    return dg.MaterializeResult(
        asset_key=layer_key(layer, snapshot.name),
        metadata={"dagster/row_count": rows, **run_metadata(systems, run, billed)},
    )
