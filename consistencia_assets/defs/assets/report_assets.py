"""The two steps that follow a layer's snapshots: one compares them, and the other publishes the findings.

`later_step` takes up the run of the steps upstream. It gives that run's work area, the run, and its `Attempt`, which
records a failure in the ledger of runs. An *overview* is the narrator's account of a result, which the UI shows.
"""

import dagster as dg

from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.defs.assets.conclusion import conclude, note_published, result_events
from consistencia_assets.defs.assets.keys import findings_key, report_key, snapshot_key
from consistencia_assets.defs.assets.later_steps import compare_snapshots, later_step
from consistencia_assets.defs.assets.steps import AssetOptions, Events, run_metadata
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import overview_metadata, schema_metadata, table
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Schema


def findings_asset(layer: Layer, options: AssetOptions) -> dg.AssetsDefinition:
    """The step that compares the snapshots.

    Its checks are the layer's rules, which test that the findings agree with each other. A failed one stops publishing.
    """
    snapshots = [snapshot_key(layer, snapshot) for snapshot in layer.snapshots]
    grain = f"A row per {layer.public_group_noun}, and per finding, after a second look at each candidate."

    @dg.asset(
        key=findings_key(layer),
        deps=snapshots,
        description=f"{layer.question} {grain}",
        metadata=schema_metadata(layer.report.finding_schema("detail")),
        check_specs=checks.rule_specs(layer),
        group_name=layer.name,
        kinds={options.warehouse, "sql"},
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def find(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> Events:
        with later_step(layer, context, consistencia, snapshots) as (_, run, attempt):
            findings, metadata = compare_snapshots(layer, consistencia.systems, run)
        try:
            findings.require_valid()
        except InvalidFindings as error:
            # The error is only recorded here. The checks below fail the Dagster run, and show each broken rule.
            attempt.fail(error)
        yield dg.MaterializeResult(metadata=metadata)
        yield from checks.rule_results(layer, findings)

    return find


def report_assets(layer: Layer, options: AssetOptions) -> dg.AssetsDefinition:
    """The layer's own report tables. One step publishes them all, because they are written in one transaction."""
    tables = layer.report.own_tables

    @dg.multi_asset(
        name=f"{layer.name}__publish",
        specs=[_table_spec(layer, schema, options) for schema in tables.values()],
        check_specs=checks.result_specs(layer),
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def publish(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> Events:
        systems = consistencia.systems
        billed_before = systems.warehouse.bytes_billed
        with later_step(layer, context, consistencia, [findings_key(layer)]) as (work, run, attempt):
            result = layer.reopen_result(systems, work, run)

            def publish_result() -> Outcome:
                outcome = life_cycle.publish(layer, systems, work, run, result)
                # This is noted at once, so that the run counts as published even if reading the examples fails.
                note_published(consistencia, attempt, outcome)
                return outcome

            outcome, examples = work.together(publish_result, lambda: layer.examples(work, run, result))
            conclusion = conclude(layer, context, consistencia, outcome, examples)
            consistencia.refresh_views()
            work.drop_all()
        consistencia.report_outcome(outcome)

        # `appended` is false if the findings repeat an earlier run's, so that the report gained no row.
        of_every_table = {"appended": outcome.appended, **run_metadata(systems, run, billed_before)}
        for part, overview in layer.narrator.overviews_of_tables(outcome.findings).items():
            metadata = {**overview_metadata(overview, run.timezone), **of_every_table}
            yield dg.MaterializeResult(asset_key=report_key(tables[part]), metadata=metadata)
        yield from result_events(layer, context, consistencia, conclusion, of_every_table)
        if quarantined := outcome.details.newly_quarantined:
            metadata = {"new_records": total(quarantined, "records"), **table("by_source", quarantined, run.timezone)}
            context.log_event(dg.AssetMaterialization(report_key(QUARANTINE), metadata=metadata))

    return publish


def _table_spec(layer: Layer, schema: Schema, options: AssetOptions) -> dg.AssetSpec:
    description, columns = schema.description, schema_metadata(schema)
    if schema == layer.report.summary:
        description = f"{layer.question} {checks.POINTER} {description}"
        # Under Dagster's own label, the list of columns would come first on the page, and push the result out of sight.
        columns["table_columns"] = columns.pop("dagster/column_schema")
    return dg.AssetSpec(
        report_key(schema),
        deps=[findings_key(layer)],
        description=description,
        metadata={"dagster/table_name": f"{options.settings.report_dataset}.{schema.name}", **columns},
        group_name=layer.name,
        kinds={options.warehouse},
    )
