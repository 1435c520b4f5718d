"""The assets that all layers feed: the gaps and the quarantine."""

from collections.abc import Sequence

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Schema
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import documented, report_key, table, warehouse_kind
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.layer_assets import Events, Shared, layer_key
from consistencia_assets.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.gaps.states import closed_gap_counts, open_gaps_by_rfc, refresh_gap_views
from consistencia_assets.layers.layer import Layer
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.ledgers import LEDGERS, QUARANTINE

GAP_KEYS = (report_key(PERSISTENT), report_key(HISTORY))


def gap_assets(layers: Sequence[Layer], shared: Shared) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    def spec(schema: Schema, deps: Sequence[dg.AssetKey], **options: object) -> dg.AssetSpec:
        return dg.AssetSpec(
            report_key(schema),
            deps=deps,
            description=schema.description,
            metadata=documented(schema),
            group_name="gaps",
            kinds={warehouse_kind(shared.settings)},
            **options,  # type: ignore[arg-type]
        )

    missing = [report_key(layer.report.missing) for layer in layers]
    persistent = spec(PERSISTENT, missing, freshness_policy=dg.FreshnessPolicy.time_window(STALE_AFTER))
    history = spec(HISTORY, [persistent.key])
    check = dg.AssetCheckSpec(
        "no_persistent_gap", asset=persistent.key, description="No open gap, of any layer, is persistent."
    )

    @dg.multi_asset(specs=[persistent, history], check_specs=[check], **shared.step_options)
    def gaps(context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems]) -> Events:
        with failing_clearly(context, systems.settings):
            adopt(systems, LEDGERS)
            refresh_gap_views(systems)
            by_rfc = open_gaps_by_rfc(systems)
            closed = closed_gap_counts(systems)
        counts = ("abiertos", "persistentes", "en_reproceso", "agotados")
        totals = {name: sum(row[name] for row in by_rfc) for name in counts}
        worst = table("worst_rfcs", by_rfc)
        yield dg.MaterializeResult(asset_key=persistent.key, metadata={**totals, **worst})
        yield dg.MaterializeResult(asset_key=history.key, metadata={"abiertos": totals["abiertos"], **closed})
        lasting = [row for row in by_rfc if row["persistentes"]]
        yield checks.result(check.name, totals["persistentes"], "persistent gaps", lasting)

    return [gaps, spec(QUARANTINE, [layer_key(layer, "findings") for layer in layers])]
