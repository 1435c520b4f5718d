"""A declared comparison as assets. Only counts reach Dagster: values stay in the report."""

from datetime import date
from functools import partial

import dagster as dg

from consistencia_assets.defs.assets.gap_assets import observe_gaps
from consistencia_assets.defs.assets.keys import comparison_key
from consistencia_assets.defs.assets.partitions import run_dates
from consistencia_assets.defs.assets.run_config import ComparisonConfig, partitions_of
from consistencia_assets.defs.assets.side_assets import side_keys
from consistencia_assets.defs.assets.spot_checks import run_and_record
from consistencia_assets.defs.assets.steps import AssetOptions, Events, run_metadata
from consistencia_assets.defs.assets.watermarks import certify, watermark
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display import summaries
from consistencia_assets.defs.display.metadata import warehouse_kind
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import layers_in_run
from consistencia_assets.tracking.layers.declared import DeclaredLayer

FIRST_PARTITION = date(2020, 1, 1)


def comparison_assets(layer: DeclaredLayer, options: AssetOptions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    key, certified = comparison_key(layer), comparison_key(layer, "watermark")
    partitions = run_dates(options.settings, layer.timezone, FIRST_PARTITION) if layer.window_days else None
    sides = side_keys(layer, options.project)

    @dg.asset(
        key=key,
        # Whatever partitions a side has, a run reads across them.
        deps=[
            dg.AssetDep(side, partition_mapping=dg.AllPartitionMapping() if partitions else None)
            for side in dict.fromkeys(sides)
        ],
        description=f"{layer.question} It is compared by {', '.join(layer.comparison.key)}. Its checks say what to do.",
        check_specs=checks.result_specs(layer),
        group_name=layer.name,
        kinds={warehouse_kind(options.settings)},
        # A dry run, or a window of its own, stands for no partition.
        output_required=False,
        **options.step_options(layer, partitions),
    )
    @guarded
    def compare(
        context: dg.AssetExecutionContext, config: ComparisonConfig, consistencia: dg.ResourceParam[Session]
    ) -> Events:
        systems = consistencia.systems
        billed = systems.warehouse.bytes_billed
        with consistencia.step(context):
            consistencia.lock(layers_in_run(context))
            kept = partial(checks.kept_for, layer, context, consistencia)
            with kept(None):
                request = config.request(partitions_of(context) if partitions else None)
                run = layer.open_run(context.run.run_id, request, systems.settings)
            with kept(run):
                outcome = run_and_record(layer, consistencia, run)
            results = checks.results(layer, consistencia, outcome)
            shown = summaries.of_comparison(layer, systems, outcome)
            if not run.dry_run:
                observe_gaps(context, consistencia)
        consistencia.report_outcome(outcome)

        metadata = {**shown, **run_metadata(systems, run, billed)}
        if run.fills_partitions:
            yield dg.MaterializeResult(metadata={**metadata, "appended": outcome.appended})
        else:
            kind = "A dry run." if run.dry_run else "A backfill."
            context.log_event(dg.AssetObservation(key, kind, metadata=metadata))
        yield from results
        if run.represents_the_present and outcome.summary["completo"]:
            certify(context, consistencia, layer, certified, outcome)

    return [compare, watermark(layer, certified, key)]
