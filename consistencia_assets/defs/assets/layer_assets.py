"""Builds a layer's assets from what the layer declares.

    with snapshots:  snapshots -> findings -> each of the layer's own report tables -> watermark
    without:         result -> watermark

Each arrow but the last leads to another step: the watermark has no step of its own. The layer's checks are on its
*result* asset, which in a layer with its own report tables is the summary. Only counts reach Dagster: values stay in
the report.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import dagster as dg

from consistencia_assets.core.times import local_date
from consistencia_assets.defs.assets.conclusion import Conclusion, result_events, run_in_one_step
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.assets.report_assets import findings_asset, report_assets
from consistencia_assets.defs.assets.run_config import ComparisonConfig
from consistencia_assets.defs.assets.side_assets import side_keys
from consistencia_assets.defs.assets.snapshot_assets import snapshot_assets
from consistencia_assets.defs.assets.steps import AssetOptions, Assets, Events, locked_step, new_run, run_metadata
from consistencia_assets.defs.assets.watermarks import watermark_spec
from consistencia_assets.defs.checks import checks, target_check
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import DIFFERS_TAG
from consistencia_assets.tracking.layers.layer import Layer

L = TypeVar("L", bound=Layer)


def _comparing_step(layer: Layer, options: AssetOptions) -> dg.AssetsDefinition:
    """The one step of a layer that has no snapshots. It compares the layer's declared sides, and publishes."""
    partitions = options.partitions_by_layer.get(layer.name)
    # Whatever partitions a side has, a run reads across them.
    mapping = dg.AllPartitionMapping() if partitions else None
    sides = dict.fromkeys(side_keys(layer, options.project))
    sentences = (layer.question, layer.narrator.how_it_compares, checks.POINTER)

    @result_asset(
        layer,
        options,
        partitions,
        deps=[dg.AssetDep(side, partition_mapping=mapping) for side in sides],
        description=" ".join(filter(None, sentences)),
        group_name=layer.name,
    )
    @guarded
    def compare(
        context: dg.AssetExecutionContext, config: ComparisonConfig, consistencia: dg.ResourceParam[Session]
    ) -> Events:
        billed_before = consistencia.systems.warehouse.bytes_billed
        with locked_step(context, consistencia), new_run(layer, context, config, consistencia) as run:
            conclusion = run_in_one_step(layer, context, consistencia, run)
        consistencia.report_outcome(conclusion.outcome)
        metadata = run_metadata(consistencia.systems, run, billed_before)
        if run.fills_partitions:
            # This is false if the findings repeat an earlier run's, so that the report gained no row.
            metadata["appended"] = conclusion.outcome.appended
        events = result_events(layer, context, consistencia, conclusion, metadata)
        yield from _with_target_check(layer, context, conclusion, events) if layer.check_on_the_target else events

    return compare


def _with_target_check(
    layer: Layer, context: dg.AssetExecutionContext, conclusion: Conclusion, events: Events
) -> Events:
    """The step's events and then its check on the target's asset, as far as the Dagster run has selected them.

    A run of the target's own project may select only that check. The comparison is published all the same, so its
    result is logged. Whatever check is not selected is reported when the session ends.
    """
    key, run = result_key(layer), conclusion.outcome.run
    on_target = target_check.results(layer, conclusion.check_results, target_check.unstopped(layer, context))
    for event in (*events, *on_target):
        if isinstance(event, dg.AssetCheckResult):
            if dg.AssetCheckKey(event.asset_key or key, str(event.check_name)) in context.selected_asset_check_keys:
                if event in on_target and not event.passed:
                    context.instance.add_run_tags(context.run.run_id, {DIFFERS_TAG: "true"})
                yield event._replace(asset_key=event.asset_key or key)
        elif key in context.selected_asset_keys:
            yield event
        else:
            day = local_date(run.run_at, run.timezone).isoformat() if layer.has_partitions else None
            context.log_event(dg.AssetMaterialization(key, metadata=event.metadata, partition=day))


def layer_assets(
    layer: L, options: AssetOptions, one_step: Callable[[L, AssetOptions], dg.AssetsDefinition] = _comparing_step
) -> Assets:
    """The assets of the layer's run, and its watermark.

    `one_step` builds the step of a layer without snapshots. A feed gives its own, since that step also writes a table.
    """
    assets: Assets
    if layer.snapshots:
        assets = [snapshot_assets(layer, options), findings_asset(layer, options), report_assets(layer, options)]
    else:
        assets = [one_step(layer, options)]
    if layer.has_watermark:
        assets.append(watermark_spec(layer))
    return assets


def result_asset(
    layer: Layer, options: AssetOptions, partitions: dg.DailyPartitionsDefinition | None, **attributes: Any
) -> Callable[[Callable[..., Events]], dg.AssetsDefinition]:
    """A decorator that makes a function the one step of the layer. The `attributes` go to its AssetSpec."""
    key, on_target = result_key(layer), target_check.specs(layer)
    return dg.multi_asset(
        name=key.to_python_identifier(),
        # A run that represents no partition, such as a dry run, materializes nothing, so the asset is skippable.
        specs=[dg.AssetSpec(key, kinds={options.warehouse}, skippable=True, **attributes)],
        check_specs=[*checks.result_specs(layer), *on_target],
        # A job of the target's own project selects the check on its asset, and nothing else of this step.
        can_subset=bool(on_target),
        allow_arbitrary_check_specs=True,
        **options.step_options(layer, partitions),
    )
