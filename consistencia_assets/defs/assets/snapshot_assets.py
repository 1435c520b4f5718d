"""A layer's snapshots as assets. Taking the first one opens the layer's run."""

from itertools import pairwise, product
from typing import Any

import dagster as dg

from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import show
from consistencia_assets.defs.assets.conclusion import observe_result, run_in_one_step
from consistencia_assets.defs.assets.keys import first_key, keys_of_a_run, snapshot_key
from consistencia_assets.defs.assets.later_steps import later_step, take_snapshot
from consistencia_assets.defs.assets.run_config import LayerConfig, partitions_of
from consistencia_assets.defs.assets.steps import AssetOptions, Events, locked_step, new_run, run_metadata
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import schema_metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import layers_in_run
from consistencia_assets.tracking.layers.layer import Layer, Snapshot


def snapshot_assets(layer: Layer, options: AssetOptions) -> dg.AssetsDefinition:
    """The assets of the layer's snapshots.

    One step takes them all in order, so that the lineage needs no arrow from one side to the other.
    """

    @dg.multi_asset(
        name=first_key(layer).to_python_identifier(),
        specs=[_snapshot_spec(layer, snapshot, options) for snapshot in layer.snapshots],
        can_subset=True,
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def take(context: dg.AssetExecutionContext, config: LayerConfig, consistencia: dg.ResourceParam[Session]) -> Events:
        if first_key(layer) in context.selected_asset_keys:
            if not (first := _begin_run(layer, context, config, consistencia)):
                # With no output, Dagster skips the layer's other steps, and leaves their partitions as they are.
                return
            yield first
        for previous, snapshot in pairwise(layer.snapshots):
            if snapshot_key(layer, snapshot) in context.selected_asset_keys:
                upstream, answered = [snapshot_key(layer, previous)], layer.systems_behind(snapshot)
                with later_step(layer, context, consistencia, upstream, answered) as (_, run, _):
                    metadata = take_snapshot(layer, snapshot, consistencia.systems, run)
                yield dg.MaterializeResult(asset_key=snapshot_key(layer, snapshot), metadata=metadata)

    return take


def _snapshot_spec(layer: Layer, snapshot: Snapshot, options: AssetOptions) -> dg.AssetSpec:
    return dg.AssetSpec(
        snapshot_key(layer, snapshot),
        deps=[options.upstream[name] for name in snapshot.reads],
        description=snapshot.schema.description,
        metadata=schema_metadata(snapshot.schema),
        group_name=layer.name,
        kinds={options.warehouse},
        skippable=True,
    )


def _begin_run(
    layer: Layer, context: dg.AssetExecutionContext, config: LayerConfig, consistencia: Session
) -> dg.MaterializeResult[Any] | None:
    """Opens the layer's run, takes its first snapshot, and returns that snapshot's materialization.

    None means that the later steps have nothing to do. Either the layer was left out, or the run has been done here
    from start to end, because it is one that Dagster records under no partition, such as a dry run.
    """
    systems, snapshot = consistencia.systems, layer.snapshots[0]
    # A layer that is alone in the Dagster run is never left out. It is refused, with the reason, when its run opens.
    is_alone = layers_in_run(context) == [layer.name]
    if not is_alone and (reason := _reason_to_leave_out(layer, context, config, systems.settings)):
        _leave_out(layer, context, consistencia, reason)
        return None
    with locked_step(context, consistencia), new_run(layer, context, config, consistencia) as run:
        context.log.info(
            " ".join([f"Comparing {' with '.join(layer.sides)}, from {run.window.show(run.timezone)}.", *run.notes])
        )
        if not run.fills_partitions:
            _run_without_materializing(layer, context, consistencia, run)
            return None
        with consistencia.attempt(layer, run.id, run).step(layer.systems_behind(snapshot)):
            metadata = take_snapshot(layer, snapshot, systems, run)
        return dg.MaterializeResult(asset_key=first_key(layer), metadata=metadata)


def _run_without_materializing(
    layer: Layer, context: dg.AssetExecutionContext, consistencia: Session, run: Run
) -> None:
    """Does all of a dry run, or of a run for RFCs or a window that a person chose, and reports its result."""
    billed_before = consistencia.systems.warehouse.bytes_billed
    conclusion = run_in_one_step(layer, context, consistencia, run)
    metadata = {**conclusion.metadata, **run_metadata(consistencia.systems, run, billed_before)}
    observe_result(layer, context, run, metadata)
    # A run from the launchpad has planned the later steps' checks too, and they would show as skipped.
    checks.log_results(layer, context, conclusion.check_results)
    consistencia.report_outcome(conclusion.outcome)


def _reason_to_leave_out(
    layer: Layer, context: dg.AssetExecutionContext, config: LayerConfig, settings: Settings
) -> str | None:
    """Why the layer cannot take part in this Dagster run, or None if it can."""
    # Such a layer, `items`, checks only the groups that a run names.
    if not layer.covers_all_keys:
        return None if config.rfcs else "it lists whole histories, so it needs `rfcs` in the launchpad"
    partitions = partitions_of(context)
    # A run with no partition, or whose window does not come from its partition, cannot be too early.
    if not partitions or config.now or config.from_time:
        return None
    first_day, _ = partitions
    if first_day > layer.current_partition(settings):
        return f"its partition is not due until {show(layer.partition_due_at(first_day), settings.timezone)}"
    return None


def _leave_out(layer: Layer, context: dg.AssetExecutionContext, consistencia: Session, reason: str) -> None:
    """Tells Dagster why the layer does not run, in a way that lets the run's other layers go on."""
    message = f"{layer.name} is left out: {reason}."
    context.log.warning(message)
    context.log_event(dg.AssetObservation(first_key(layer), message))
    # Dagster fails a backfill that leaves a partition out, so the partitions are marked as filled. That is done only
    # for a layer that checks named groups: it has no window, so a filled partition claims nothing about its day.
    if not layer.covers_all_keys and "dagster/backfill" in context.run.tags:
        selected = set(keys_of_a_run(layer)) & set(context.run.asset_selection or ())
        for key, day in product(selected, context.partition_keys):
            context.log_event(dg.AssetMaterialization(key, message, partition=day))
    # Dagster would show the layer's checks as skipped, which would hide its open gaps. So they are reported again.
    with consistencia.step(context):
        checks.repeat_planned_checks(layer, context)
        consistencia.note_a_change()
