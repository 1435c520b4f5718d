"""A layer as assets: after its snapshots, its findings and the one step that publishes them."""

from collections.abc import Sequence
from typing import cast

import dagster as dg

from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.run import Run
from consistencia_assets.defs.assets.gap_assets import observe_gaps
from consistencia_assets.defs.assets.keys import layer_key, report_key
from consistencia_assets.defs.assets.snapshot_assets import snapshot_assets
from consistencia_assets.defs.assets.steps import AssetOptions, Events, later_step, run_metadata
from consistencia_assets.defs.assets.watermarks import certify, ping, watermark
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display import summaries
from consistencia_assets.defs.display.metadata import (
    Metadata,
    chart_by_day,
    numbers,
    schema_metadata,
    table,
    warehouse_kind,
)
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import Result
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.work import WorkArea


def layer_assets(layer: InvoiceLayer, options: AssetOptions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    snapshots = snapshot_assets(layer, options)
    findings = _findings(layer, [layer_key(layer, one.name) for one in layer.snapshots], options)
    summary = report_key(layer.report.summary)
    watermarks = [watermark(layer, layer_key(layer, "watermark"), summary)] if layer.covers_all_keys else []
    return [snapshots, findings, _report(layer, findings.key, options), *watermarks]


def _findings(layer: InvoiceLayer, snapshots: Sequence[dg.AssetKey], options: AssetOptions) -> dg.AssetsDefinition:
    key = layer_key(layer, "findings")

    @dg.asset(
        key=key,
        deps=snapshots,
        description=f"{layer.question} A row per RFC, and per finding, after a second look at each candidate.",
        metadata=schema_metadata(layer.report.finding_schema("detail")),
        check_specs=checks.rule_specs(key),
        group_name=layer.name,
        kinds={warehouse_kind(options.settings), "sql"},
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def find(
        context: dg.AssetExecutionContext,
        consistencia: dg.ResourceParam[Session],
    ) -> Events:
        billed = consistencia.systems.warehouse.bytes_billed
        with later_step(layer, context, consistencia, snapshots) as (work, run, attempt):
            findings = cast(InvoiceFindings, layer.compare(consistencia.systems, work, run).findings)
        try:
            findings.require_valid()
        except InvalidFindings as error:  # The blocking checks are about to fail the run.
            attempt.fail(error)
        metadata = {**numbers(findings.summary), **table("worst_rfcs", findings.worst_rfcs)}
        yield dg.MaterializeResult(metadata={**metadata, **run_metadata(consistencia.systems, run, billed)})
        yield from checks.rule_results(findings)

    return find


def _report(layer: InvoiceLayer, findings: dg.AssetKey, options: AssetOptions) -> dg.AssetsDefinition:
    keys = {part: report_key(schema) for part, schema in layer.report.own_tables.items()}
    specs = [
        dg.AssetSpec(
            keys[part],
            deps=[findings],
            description=f"{layer.question} Its checks say what to do. " * (part == "summary") + schema.description,
            metadata={
                "dagster/table_name": f"{options.settings.report_dataset}.{schema.name}",
                **schema_metadata(schema),
            },
            group_name=layer.name,
            kinds={warehouse_kind(options.settings)},
        )
        for part, schema in layer.report.own_tables.items()
    ]

    @dg.multi_asset(
        name=f"{layer.name}__publish",
        specs=specs,
        check_specs=checks.result_specs(layer),
        **options.step_options(layer, options.partitions),
    )
    @guarded
    def publish(
        context: dg.AssetExecutionContext,
        consistencia: dg.ResourceParam[Session],
    ) -> Events:
        billed = consistencia.systems.warehouse.bytes_billed
        with later_step(layer, context, consistencia, [findings]) as (work, run, attempt):
            result = layer.reopen_result(consistencia.systems, work, run)
            outcome, examples = work.together(
                lambda: _publish(layer, consistencia.systems, work, run, result, attempt),
                lambda: layer.examples(work, result),
            )
            consistencia.latest_gap_counts = outcome.gaps.counts
            shown = _report_metadata(layer, consistencia.systems, outcome, examples)
            results = checks.results(layer, consistencia, outcome)
            consistencia.refresh_views()
            if not layer.covers_all_keys:  # The gaps' own step follows only the others.
                observe_gaps(context, consistencia)
            work.drop_all()
        consistencia.report_outcome(outcome)

        common = {"appended": outcome.appended, **run_metadata(consistencia.systems, run, billed)}
        for part, metadata in shown.items():
            yield dg.MaterializeResult(asset_key=keys[part], metadata={**metadata, **common})
        yield from results
        if quarantined := outcome.details.newly_quarantined:
            new = {"new_records": total(quarantined, "records"), **table("by_source", quarantined)}
            context.log_event(dg.AssetMaterialization(report_key(QUARANTINE), metadata=new))
        if layer.covers_all_keys and run.is_current and outcome.summary["completo"]:
            certify(context, consistencia, layer, layer_key(layer, "watermark"), outcome)
        elif not layer.covers_all_keys and layer.schedule and outcome.summary["completo"]:
            ping(context, consistencia, layer)

    return publish


def _publish(
    layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run, result: Result, attempt: Attempt
) -> life_cycle.Outcome:
    outcome = life_cycle.publish(layer, systems, work, run, result)
    attempt.record = outcome.record
    return outcome


def _report_metadata(
    layer: InvoiceLayer, systems: Systems, outcome: life_cycle.Outcome, examples: list[Row]
) -> dict[str, Metadata]:
    findings = cast(InvoiceFindings, outcome.findings)
    keys = [{name: row[name] for name in ("rfc", "uuid", "id", "tipo")} for row in examples if not row["dia"]]
    chart = chart_by_day([row for row in examples if row["dia"]])
    worst = table("worst_rfcs", findings.worst_rfcs)
    anomalous = findings.worst(*findings.report.anomaly_counts.values())
    return {
        "summary": {**summaries.of_invoices(layer, systems, outcome, keys), **chart},
        "detail": {"rfcs": len(findings.detail), **worst},
        "missing": {"faltantes": findings.at_any_date("faltantes"), **table("worst_rfcs", findings.worst("faltantes"))},
        "anomalies": {"anomalies": findings.anomalies, **table("worst_rfcs", anomalous)},
    }
