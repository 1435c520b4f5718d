"""The tables and systems that the invoice layers compare, as external assets in the lineage."""

from collections.abc import Collection

import dagster as dg

from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.display.metadata import schema_metadata, warehouse_kind
from consistencia_assets.invoices.upstream import ITEMS, LOG, MODEL, Upstream

# The Dagster group of each external asset. Each asset has a group of its own and depends on no other, so that the
# lineage's arrows show only which two of them a layer compares.
_GROUPS = {
    "syntage": "syntage_api",
    "log": "invoice_log",
    "index": "search_index",
    "model": "dbt_model",
    "items": "items_table",
}


def upstream_specs(settings: Settings, reads: Collection[str]) -> dict[str, dg.AssetSpec]:
    """The external asset for each name in `reads`, which has what the layers read. The names are keys of _GROUPS."""

    def table(upstream: Upstream, key: str | None = None) -> dg.AssetSpec:
        """The asset of a warehouse table. Its key is the dataset and the table, unless `key` gives another."""
        name = upstream.table(settings)
        return dg.AssetSpec(
            key.split("/") if key else [name.dataset, name.name],
            description=upstream.schema.description,
            kinds={warehouse_kind(settings)},
            metadata={"dagster/table_name": str(name), **schema_metadata(upstream.schema)},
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
