"""The assets that all layers feed: the gaps, the attempts and the quarantine."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Schema
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import Metadata, documented, report_key, table, warehouse_kind
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.steps import Events, Shared, layer_key
from consistencia_assets.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.gaps.states import gap_counts_by_layer, open_gaps_by_rfc, refresh_gap_views
from consistencia_assets.layers.layer import Layer
from consistencia_assets.monitoring.dashboards import refresh_dashboards
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.ledgers import ATTEMPTS, LEDGERS, QUARANTINE

PERSISTENT_KEY, HISTORY_KEY = report_key(PERSISTENT), report_key(HISTORY)
PERSISTENCE_CHECK = "no_persistent_gap"


def gap_assets(layers: Sequence[Layer], shared: Shared) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    def spec(schema: Schema, deps: Sequence[dg.AssetKey], **options: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            report_key(schema),
            deps=deps,
            description=schema.description,
            metadata=documented(schema),
            group_name="gaps",
            kinds={warehouse_kind(shared.settings)},
            **options,
        )

    missing = [report_key(layer.report.missing) for layer in layers]
    check = dg.AssetCheckSpec(
        PERSISTENCE_CHECK, asset=PERSISTENT_KEY, description="No open gap, of any layer, is persistent."
    )

    @dg.multi_asset(
        specs=[
            spec(PERSISTENT, missing, freshness_policy=dg.FreshnessPolicy.time_window(STALE_AFTER)),
            spec(HISTORY, [PERSISTENT_KEY]),
        ],
        check_specs=[check],
        **shared.step_options,
    )
    def gaps(context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems]) -> Events:
        with failing_clearly(context, systems.settings):
            adopt(systems, LEDGERS)
            refresh_gap_views(systems)
            refresh_dashboards(systems)
            metadata, result = _count_gaps(systems)
        for key, counts in metadata.items():
            yield dg.MaterializeResult(asset_key=key, metadata=counts)
        yield result

    findings = [layer_key(layer, "findings") for layer in layers]
    return [gaps, spec(ATTEMPTS, [PERSISTENT_KEY]), spec(QUARANTINE, findings)]


def observe_gaps(context: dg.OpExecutionContext, systems: Systems) -> None:
    """For a repair's job. An observation leaves freshness alone, which only a layer's run should renew."""
    metadata, result = _count_gaps(systems)
    for key, counts in metadata.items():
        context.log_event(dg.AssetObservation(key, metadata=counts))
    evaluation = dg.AssetCheckEvaluation(
        PERSISTENT_KEY,
        PERSISTENCE_CHECK,
        result.passed,
        result.metadata,
        severity=result.severity,
        description=result.description,
    )
    context.log_event(evaluation)  # type: ignore[arg-type]


def _count_gaps(systems: Systems) -> tuple[dict[dg.AssetKey, Metadata], dg.AssetCheckResult]:
    by_rfc, by_layer = open_gaps_by_rfc(systems), gap_counts_by_layer(systems)

    def totals(*counts: str) -> dict[str, int]:
        return {name: sum(row[name] for row in by_layer) for name in counts}

    still_open = totals("abiertos", "persistentes", "en_reproceso", "agotados")
    metadata = {
        PERSISTENT_KEY: {**still_open, **table("worst_rfcs", by_rfc)},
        HISTORY_KEY: {**totals("abiertos", "resueltos", "vencidos"), **table("by_layer", by_layer)},
    }
    lasting = [row for row in by_rfc if row["persistentes"] or row["agotados"]]
    result = checks.result(PERSISTENCE_CHECK, still_open["persistentes"], "persistent gap(s)", lasting)
    return metadata, result.with_metadata({**result.metadata, **table("by_layer", by_layer)})
