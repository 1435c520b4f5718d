"""A layer as assets: its snapshots, its findings, and the one step that publishes its report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from consistencia_assets.connectors.notifications import ping_heartbeat
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import System
from consistencia_assets.core.reading import Reading, open_reading
from consistencia_assets.core.settings import STALE_AFTER, Settings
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
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.readings import ReadingConfig, partitions_of, reading_metadata, reading_of
from consistencia_assets.defs.resources import Listener, Turns
from consistencia_assets.layers import life_cycle
from consistencia_assets.layers.layer import Layer, Snapshot
from consistencia_assets.store.ledgers import QUARANTINE
from consistencia_assets.store.work import Work

Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]

_SYSTEM_OF: Mapping[str, System] = {"index": "elk", "syntage": "syntage"}


@dataclass(frozen=True)
class Shared:
    """What the steps of every layer have in common."""

    settings: Settings
    partitions: dg.DailyPartitionsDefinition
    retry_policy: dg.RetryPolicy | None
    upstream: Mapping[str, dg.AssetSpec]

    @property
    def step_options(self) -> dict[str, Any]:
        return {
            "partitions_def": self.partitions,
            # A range of partitions is one reading, over the union of their windows.
            "backfill_policy": dg.BackfillPolicy.single_run(),
            "retry_policy": self.retry_policy,
        }


def layer_key(layer: Layer, name: str) -> dg.AssetKey:
    return dg.AssetKey([layer.name, name])


def first_step(layer: Layer) -> str:
    """The step that takes a run's ReadingConfig."""
    return layer_key(layer, layer.snapshots[0].name).to_python_identifier()


def layer_assets(layer: Layer, shared: Shared) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    first, *later = layer.snapshots
    snapshots = [_first_snapshot(layer, first, shared)]
    for snapshot in later:
        snapshots.append(_later_snapshot(layer, snapshot, snapshots[-1].key, shared))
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


def _first_snapshot(layer: Layer, snapshot: Snapshot, shared: Shared) -> dg.AssetsDefinition:
    @dg.asset(**_snapshot_options(layer, snapshot, shared))
    def take(
        context: dg.AssetExecutionContext,
        config: ReadingConfig,
        systems: dg.ResourceParam[Systems],
        turns: dg.ResourceParam[Turns],
    ) -> dg.MaterializeResult[Any]:
        with failing_clearly(context, systems.settings, _systems(snapshot.reads)):
            turns.take(layer.name, systems.announce)
            request = config.request(partitions_of(context))
            reading = open_reading(context.run.run_id, layer.timing, request, systems.settings)
            context.log.info(" ".join([f"Comparing {reading.window}, as {reading.mode}.", *reading.notes]))
            return _take(snapshot, layer.work(systems, reading), reading)

    return take


def _later_snapshot(layer: Layer, snapshot: Snapshot, after: dg.AssetKey, shared: Shared) -> dg.AssetsDefinition:
    @dg.asset(**_snapshot_options(layer, snapshot, shared, after))
    def take(
        context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems], turns: dg.ResourceParam[Turns]
    ) -> dg.MaterializeResult[Any]:
        with _continuing(layer, context, systems, turns, [after], _systems(snapshot.reads)) as (
            work,
            reading,
        ):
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
        **shared.step_options,
    }


def _take(snapshot: Snapshot, work: Work, reading: Reading) -> dg.MaterializeResult[Any]:
    billed = work.systems.warehouse.bytes_billed
    rows = life_cycle.take(snapshot, work, reading)
    largest = table("largest_rfcs", life_cycle.largest_rfcs(snapshot, work))
    return dg.MaterializeResult(metadata={"dagster/row_count": rows, **largest, **_about(work, reading, billed)})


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
        # A dry run ends here.
        output_required=False,
        **shared.step_options,
    )
    def find(
        context: dg.AssetExecutionContext,
        systems: dg.ResourceParam[Systems],
        turns: dg.ResourceParam[Turns],
        listener: dg.ResourceParam[Listener],
    ) -> Events:
        billed = systems.warehouse.bytes_billed
        with _continuing(layer, context, systems, turns, snapshots, _systems(layer.reads)) as (work, reading):
            findings = life_cycle.find(layer, work, reading)
            metadata = {**numbers(findings.summary), **table("worst_rfcs", findings.worst_rfcs)}
            if reading.dry_run:
                listener.tell(life_cycle.preview(work, reading, findings))
                context.log_event(dg.AssetObservation(key, "A dry run.", metadata=metadata))
                work.clear_away()
        if not reading.dry_run:
            yield dg.MaterializeResult(metadata={**metadata, **_about(work, reading, billed)})
        yield from checks.rule_results(findings)

    return find


def _report(layer: Layer, findings: dg.AssetKey, shared: Shared) -> dg.AssetsDefinition:
    keys = {part: report_key(schema) for part, schema in layer.report.tables.items()}
    specs = [
        dg.AssetSpec(
            keys[part],
            deps=[findings],
            description=schema.description,
            metadata={
                "dagster/table_name": f"{shared.settings.report_dataset}.{schema.name}",
                **documented(schema),
            },
            group_name=layer.name,
            kinds={warehouse_kind(shared.settings)},
        )
        for part, schema in layer.report.tables.items()
    ]

    @dg.multi_asset(
        name=f"{layer.name}__publish",
        specs=specs,
        check_specs=checks.result_specs(layer, keys["summary"]),
        **shared.step_options,
    )
    def publish(
        context: dg.AssetExecutionContext,
        systems: dg.ResourceParam[Systems],
        turns: dg.ResourceParam[Turns],
        listener: dg.ResourceParam[Listener],
    ) -> Events:
        billed = systems.warehouse.bytes_billed
        with _continuing(layer, context, systems, turns, [findings], ["warehouse"]) as (work, reading):
            outcome = life_cycle.publish(layer, work, reading)
            chart = chart_by_day(life_cycle.missing_by_day(work))
            work.clear_away()
        listener.tell(outcome)

        about = {"appended": outcome.appended, **_about(work, reading, billed)}
        for part, metadata in _report_metadata(outcome, chart).items():
            yield dg.MaterializeResult(asset_key=keys[part], metadata={**metadata, **about})
        yield from checks.results(layer, outcome, systems.settings)
        if records := sum(row["records"] for row in outcome.newly_quarantined):
            new = {"new_records": records, **table("by_source", outcome.newly_quarantined)}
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
        "missing": {
            "faltantes": findings.total("faltantes"),
            **table("worst_rfcs", findings.worst("faltantes")),
        },
        "anomalies": {"anomalies": findings.anomalies, **table("worst_rfcs", anomalous)},
    }


@contextmanager
def _continuing(
    layer: Layer,
    context: dg.AssetExecutionContext,
    systems: Systems,
    turns: Turns,
    upstream: Sequence[dg.AssetKey],
    answered: Sequence[System] = (),
) -> Iterator[tuple[Work, Reading]]:
    with failing_clearly(context, systems.settings, answered):
        turns.take(layer.name, systems.announce)
        reading = reading_of(context, upstream)
        life_cycle.require_recent(reading, systems.settings)
        yield layer.work(systems, reading), reading


def _systems(reads: Iterable[str]) -> list[System]:
    return [_SYSTEM_OF.get(name, "warehouse") for name in reads]


def _about(work: Work, reading: Reading, billed_before: int) -> Metadata:
    billed = work.systems.warehouse.bytes_billed - billed_before
    cost = {"bytes_billed": billed} if work.systems.settings.gcp_project_id else {}
    return {"mode": reading.mode, "window": str(reading.window), **cost, **reading_metadata(reading)}
