"""The outside things that the layers compare, as external assets."""

from collections.abc import Collection

import dagster as dg

from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.display.metadata import documented, warehouse_kind
from consistencia_assets.invoices.upstream import ITEMS, LOG, MODEL, Upstream

# A group each, and no arrow between them, so that the lineage's arrows show which two a layer compares.
_GROUPS = {
    "syntage": "syntage_api",
    "log": "invoice_log",
    "index": "search_index",
    "model": "dbt_model",
    "items": "items_table",
}


def upstream_specs(settings: Settings, reads: Collection[str]) -> dict[str, dg.AssetSpec]:
    """By the names that a snapshot's `reads` uses."""

    def table(upstream: Upstream, key: str | None = None) -> dg.AssetSpec:
        name = upstream.table(settings)
        return dg.AssetSpec(
            key.split("/") if key else [name.dataset, name.name],
            description=upstream.schema.description,
            kinds={warehouse_kind(settings)},
            metadata={"dagster/table_name": str(name), **documented(upstream.schema)},
        )

    specs = {
        "syntage": dg.AssetSpec(
            ["syntage_api", "invoices"],
            description="Syntage's API: every invoice and line item, by taxpayer. The pipeline copies from here.",
            metadata={"route": settings.syntage_route},
        ),
        "log": table(LOG),
        "items": table(ITEMS),
        "model": table(MODEL, settings.model_asset_key),
        "index": dg.AssetSpec(
            ["elasticsearch", "invoices"],
            description="The index: a document per invoice, with its uuid for `_id`, routed by RFC.",
            kinds={"elasticsearch"},
            metadata={"indices": settings.elk_indices},
        ),
    }
    return {name: spec.replace_attributes(group_name=_GROUPS[name]) for name, spec in specs.items() if name in reads}
