"""A layer as assets: after its snapshots, its findings and the one step that publishes them."""

from collections.abc import Sequence

import dagster as dg

from consistencia_assets.connectors.notifications import ping_heartbeat
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import (
    Metadata,
    chart_by_day,
    documented,
    numbers,
    report_key,
    table,
    warehouse_kind,
)
from consistencia_assets.defs.gap_assets import observe_gaps
from consistencia_assets.defs.readings import reading_metadata
from consistencia_assets.defs.resources import Listener, RunState
from consistencia_assets.defs.snapshot_assets import snapshot_assets
from consistencia_assets.defs.steps import Events, Shared, about, continuing, layer_key
from consistencia_assets.layers import life_cycle
from consistencia_assets.layers.layer import Layer
from consistencia_assets.monitoring.dashboards import refresh_views
from consistencia_assets.runs.record import total
from consistencia_assets.store.findings import require_valid
from consistencia_assets.store.ledgers import QUARANTINE


def layer_assets(layer: Layer, shared: Shared) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    snapshots = snapshot_assets(layer, shared)
    findings = _findings(layer, [snapshot.key for snapshot in snapshots], shared)
    watermarks = [_watermark(layer)] if layer.timing.daily_at else []
    return [*snapshots, findings, _report(layer, findings.key, shared), *watermarks]


def _watermark(layer: Layer) -> dg.AssetSpec:
    """Publishing reports it. As an output of that step, Dagster would fail each backfill for skipping it."""
    return dg.AssetSpec(
        layer_key(layer, "watermark"),
        deps=[report_key(layer.report.summary)],
        description="How far the layer is certified: an event per complete current run, and none for a backfill.",
        freshness_policy=dg.FreshnessPolicy.time_window(STALE_AFTER),
        group_name=layer.name,
    )


def _findings(layer: Layer, snapshots: Sequence[dg.AssetKey], shared: Shared) -> dg.AssetsDefinition:
    key = layer_key(layer, "findings")

    @dg.asset(
        key=key,
        deps=snapshots,
        description=f"{layer.question} A row per RFC, and per finding, after a second look at each candidate.",
        metadata=documented(layer.report.finding_schema("detail")),
        check_specs=checks.rule_specs(key),
        group_name=layer.name,
        kinds={warehouse_kind(shared.settings), "sql"},
        **shared.step_options(layer),
    )
    def find(
        context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems], run_state: dg.ResourceParam[RunState]
    ) -> Events:
        billed = systems.warehouse.bytes_billed
        with continuing(layer, context, systems, run_state, snapshots) as (work, reading, attempt):
            findings = life_cycle.find(layer, work, reading)
        try:
            require_valid(findings)
        except InvalidFindings as error:  # The blocking checks are about to fail the run.
            attempt.fail(error)
        metadata = {**numbers(findings.summary), **table("worst_rfcs", findings.worst_rfcs)}
        yield dg.MaterializeResult(metadata={**metadata, **about(work, reading, billed)})
        yield from checks.rule_results(findings)

    return find


def _report(layer: Layer, findings: dg.AssetKey, shared: Shared) -> dg.AssetsDefinition:
    keys = {part: report_key(schema) for part, schema in layer.report.tables.items()}
    specs = [
        dg.AssetSpec(
            keys[part],
            deps=[findings],
            description=schema.description,
            metadata={"dagster/table_name": f"{shared.settings.report_dataset}.{schema.name}", **documented(schema)},
            group_name=layer.name,
            kinds={warehouse_kind(shared.settings)},
        )
        for part, schema in layer.report.tables.items()
    ]

    @dg.multi_asset(
        name=f"{layer.name}__publish",
        specs=specs,
        check_specs=checks.result_specs(layer, keys["summary"]),
        **shared.step_options(layer),
    )
    def publish(
        context: dg.AssetExecutionContext,
        systems: dg.ResourceParam[Systems],
        run_state: dg.ResourceParam[RunState],
        listener: dg.ResourceParam[Listener],
    ) -> Events:
        billed = systems.warehouse.bytes_billed
        with continuing(layer, context, systems, run_state, [findings]) as (work, reading, attempt):
            outcome = life_cycle.publish(layer, work, reading)
            attempt.record = outcome.record
            chart = chart_by_day(life_cycle.missing_by_day(work))
            results = checks.results(layer, systems, outcome)
            refresh_views(systems)
            run_state.views_are_fresh = True
            if not layer.timing.daily_at:  # The gaps' own step follows only the daily layers.
                observe_gaps(context, systems)
            work.clear_away()
        listener.tell(outcome)

        common = {"appended": outcome.appended, **about(work, reading, billed)}
        for part, metadata in _report_metadata(outcome, chart).items():
            yield dg.MaterializeResult(asset_key=keys[part], metadata={**metadata, **common})
        yield from results
        if quarantined := outcome.details.newly_quarantined:
            new = {"new_records": total(quarantined, "records"), **table("by_source", quarantined)}
            context.log_event(dg.AssetMaterialization(report_key(QUARANTINE), metadata=new))
        if layer.timing.daily_at and reading.is_current and outcome.summary["completo"]:
            certified: Metadata = {
                "window_end": dg.MetadataValue.timestamp(reading.window.end),
                **reading_metadata(reading),
                "open_gaps": outcome.open_gaps,
            }
            context.log_event(dg.AssetMaterialization(layer_key(layer, "watermark"), metadata=certified))
            if not ping_heartbeat(systems.settings, layer.name):
                context.log.warning("HEARTBEAT_URL did not take the ping.")

    return publish


def _report_metadata(outcome: life_cycle.Outcome, chart: Metadata) -> dict[str, Metadata]:
    findings = outcome.findings
    worst = table("worst_rfcs", findings.worst_rfcs)
    anomalous = findings.worst(*findings.report.anomaly_counts.values())
    return {
        "summary": {**chart, **numbers(findings.summary), **worst},
        "detail": {"rfcs": len(findings.detail), **worst},
        "missing": {"faltantes": findings.total("faltantes"), **table("worst_rfcs", findings.worst("faltantes"))},
        "anomalies": {"anomalies": findings.anomalies, **table("worst_rfcs", anomalous)},
    }
