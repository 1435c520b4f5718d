"""The assets that all layers feed: the gaps, the attempts and the quarantine."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from consistencia_assets.compare.layer import gaps_of, require_a_run
from consistencia_assets.connectors.warehouse.interface import Schema
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import Metadata, documented, report_key, table, warehouse_kind
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.ownership import Context
from consistencia_assets.defs.session import Session
from consistencia_assets.defs.steps import AssetOptions, Events, comparison_key, layer_key
from consistencia_assets.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.store.ledgers import ATTEMPTS, QUARANTINE, SIGHTINGS

PERSISTENT_KEY, HISTORY_KEY = report_key(PERSISTENT), report_key(HISTORY)
PERSISTENCE_CHECK = "no_persistent_gap"


def gap_assets(options: AssetOptions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    layers = options.project.invoice_layers

    def spec(schema: Schema, deps: Sequence[dg.AssetKey], **more: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            report_key(schema),
            deps=deps,
            description=schema.description,
            metadata=documented(schema),
            group_name="gaps",
            kinds={warehouse_kind(options.settings)},
            **more,
        )

    missing = [report_key(layer.report.missing) for layer in layers]
    missing += map(comparison_key, options.project.comparisons)
    # Dagster skips a step after a skipped one, so a layer that may be left out reaches it only through the ledger.
    daily = [report_key(layer.report.missing) for layer in layers if layer.timing.daily_at]
    check = dg.AssetCheckSpec(
        PERSISTENCE_CHECK, asset=PERSISTENT_KEY, description="No open gap, of any layer, is persistent."
    )

    @dg.multi_asset(
        specs=[
            spec(
                PERSISTENT,
                # With no daily layer, it waits for the comparisons, so that a first run of everything has gaps to read.
                [*(daily or map(comparison_key, options.project.comparisons)), report_key(SIGHTINGS)],
                freshness_policy=dg.FreshnessPolicy.time_window(STALE_AFTER) if daily else None,
            ),
            spec(HISTORY, [PERSISTENT_KEY]),
        ],
        check_specs=[check],
        name="consistencia_gaps",
        **options.step_options(None, options.partitions if daily else None),
    )
    def gaps(
        context: dg.AssetExecutionContext,
        consistencia: dg.ResourceParam[Session],
    ) -> Events:
        with failing_clearly(context, consistencia.settings):
            if not consistencia.views_are_fresh:
                require_a_run(consistencia.systems, consistencia.project.layers)
                consistencia.refresh_views()
            metadata, result = _count_gaps(consistencia)
        for key, counts in metadata.items():
            yield dg.MaterializeResult(asset_key=key, metadata=counts)
        yield result

    findings = [layer_key(layer, "findings") for layer in layers]
    of_invoices = [spec(ATTEMPTS, [PERSISTENT_KEY]), spec(QUARANTINE, findings)] if layers else []
    return [gaps, spec(SIGHTINGS, missing), *of_invoices]


def observe_gaps(context: Context, consistencia: Session) -> None:
    """An observation leaves freshness alone, which only a daily layer's run should renew."""
    metadata, result = _count_gaps(consistencia)
    for key, counts in metadata.items():
        context.log_event(dg.AssetObservation(key, metadata=counts))
    checks.log_result(context, PERSISTENT_KEY, result)


def _count_gaps(consistencia: Session) -> tuple[dict[dg.AssetKey, Metadata], dg.AssetCheckResult]:
    gaps = gaps_of(consistencia.systems, consistencia.project.layers)
    # A comparison's groups are values, which never reach Dagster.
    named = {layer.name for layer in consistencia.project.layers if layer.groups_are}
    by_rfc, by_layer = [row for row in gaps.open_by_group() if row["layer"] in named], gaps.counts_by_layer()

    def totals(*counts: str) -> dict[str, int]:
        return {name: sum(row[name] for row in by_layer) for name in counts}

    still_open = totals("abiertos", "persistentes", "en_reproceso", "agotados", "aceptados")
    metadata = {
        PERSISTENT_KEY: {**still_open, **table("worst_rfcs", by_rfc)},
        HISTORY_KEY: {**totals("abiertos", "resueltos", "vencidos"), **table("by_layer", by_layer)},
    }
    lasting = [row for row in by_rfc if row["persistentes"] or row["agotados"]]
    result = checks.result(PERSISTENCE_CHECK, still_open["persistentes"], "persistent gap(s)", lasting)
    return metadata, result
