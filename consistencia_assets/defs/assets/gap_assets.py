"""The assets that all layers feed: the gaps, the attempts and the quarantine."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from consistencia_assets.defs.assets.keys import (
    HISTORY_KEY,
    PERSISTENT_KEY,
    comparison_key,
    health_key,
    layer_key,
    report_key,
)
from consistencia_assets.defs.assets.steps import AssetOptions, Events
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.checks.advice import across_layers
from consistencia_assets.defs.display.metadata import LABELS, Metadata, schema_metadata, table, warehouse_kind
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import Context
from consistencia_assets.tracking.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.tracking.layers.layer import gaps_of, require_a_run
from consistencia_assets.tracking.ledgers import ATTEMPTS, QUARANTINE, SIGHTINGS
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Schema

OPEN_CHECK = "no_open_gap"


def gap_assets(options: AssetOptions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    layers = options.project.invoice_layers

    def spec(schema: Schema, deps: Sequence[dg.AssetKey], **more: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            report_key(schema),
            deps=deps,
            description=schema.description,
            metadata=schema_metadata(schema),
            group_name="gaps",
            kinds={warehouse_kind(options.settings)},
            **more,
        )

    missing = [report_key(layer.report.missing) for layer in layers]
    missing += map(comparison_key, options.project.declared)
    # Dagster skips a step after a skipped one, so a layer that may be left out reaches it only through the ledger.
    daily = [report_key(layer.report.missing) for layer in layers if layer.covers_all_keys]
    limits = [layer.schedule.stale_after for layer in layers if layer.schedule and layer.covers_all_keys]
    check = dg.AssetCheckSpec(
        checks.PERSISTENCE, asset=PERSISTENT_KEY, description="No open gap, of any layer, is persistent."
    )

    @dg.multi_asset(
        specs=[
            spec(
                PERSISTENT,
                # With no daily layer, it waits for the comparisons, so that a first run of everything has gaps to read.
                [*(daily or map(comparison_key, options.project.declared)), report_key(SIGHTINGS)],
                freshness_policy=dg.FreshnessPolicy.time_window(min(limits)) if limits else None,
            ),
            spec(HISTORY, [PERSISTENT_KEY]),
        ],
        check_specs=[check],
        name="consistencia_gaps",
        **options.step_options(None, options.partitions if daily else None),
    )
    @guarded
    def gaps(
        context: dg.AssetExecutionContext,
        consistencia: dg.ResourceParam[Session],
    ) -> Events:
        with consistencia.step(context):
            if not consistencia.views_are_fresh:
                require_a_run(consistencia.systems, consistencia.project.layers)
                consistencia.refresh_views()
            metadata, result = _count_gaps(context, consistencia)
        for key, counts in metadata.items():
            yield dg.MaterializeResult(asset_key=key, metadata=counts)
        yield result

    findings = [layer_key(layer, "findings") for layer in layers]
    of_invoices = [spec(ATTEMPTS, [PERSISTENT_KEY]), spec(QUARANTINE, findings)] if layers else []
    return [gaps, spec(SIGHTINGS, missing), *of_invoices]


def observe_gaps(context: Context, consistencia: Session) -> None:
    """An observation leaves freshness alone, which only a daily layer's run should renew."""
    metadata, result = _count_gaps(context, consistencia)
    for key, counts in metadata.items():
        context.log_event(dg.AssetObservation(key, metadata=counts))
    checks.log_result(context, PERSISTENT_KEY, result)


def report_gaps_and_checks(context: Context, consistencia: Session) -> None:
    """After a repair or an acknowledgement, so that a layer does not stay red until its next run."""
    layers = consistencia.project.layers
    consistencia.latest_gap_counts = gaps_of(consistencia.systems, layers).counts()
    observe_gaps(context, consistencia)
    with_gaps = {row["layer"] for row in consistencia.latest_gap_counts.by_layer()}
    for layer in (layer for layer in layers if layer.name in with_gaps):
        checks.log_results(layer, context, consistencia)


def open_gaps_result(still_open: Mapping[str, int], urgent: int, prefix: str) -> dg.AssetCheckResult:
    """A check of `health`, given each layer's gaps that are not acknowledged, and how many of all are urgent."""
    said = across_layers(still_open, "open", is_urgent=bool(urgent), prefix=prefix)
    return checks.result(OPEN_CHECK, sum(still_open.values()), said, is_urgent=bool(urgent))


def _count_gaps(context: Context, consistencia: Session) -> tuple[dict[dg.AssetKey, Metadata], dg.AssetCheckResult]:
    counts = consistencia.gap_counts()
    # A comparison's groups are values, which never reach Dagster.
    named = {layer.name for layer in consistencia.project.layers if layer.groups_are}
    by_group, by_layer = counts.open_by_group(), counts.by_layer()
    by_rfc = [row for row in by_group if row["layer"] in named]

    def totals(*names: str) -> dict[str, int]:
        return {name: sum(row[name] for row in by_layer) for name in names}

    still_open = totals("abiertos", "persistentes", "en_reproceso", "agotados", "aceptados")
    shown = [{name: row[name] for name in row if name == "layer" or name in LABELS} for row in by_layer]
    metadata = {
        PERSISTENT_KEY: {**still_open, **table("worst_rfcs", by_rfc)},
        HISTORY_KEY: {**totals("abiertos", "resueltos", "vencidos"), **table("by_layer", shown)},
    }
    lasting = [row for row in by_rfc if row["persistentes"] or row["agotados"]]
    prefix, persistent = consistencia.setup.prefix, still_open["persistentes"]
    unacknowledged = {row["layer"]: row["abiertos"] - row["aceptados"] for row in by_layer}
    urgent = persistent + total(by_group, "en_masa")
    checks.log_result(context, health_key(prefix), open_gaps_result(unacknowledged, urgent, prefix))
    said = across_layers(
        {row["layer"]: row["persistentes"] for row in by_layer}, "persistent", is_urgent=True, prefix=prefix
    )
    return metadata, checks.result(checks.PERSISTENCE, persistent, said, lasting)
