"""The outside things that the layers compare, as external assets."""

import dagster as dg

from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.display import documented, warehouse_kind
from consistencia_assets.store.upstream import LOG, Upstream


def upstream_specs(settings: Settings) -> dict[str, dg.AssetSpec]:
    """By the names that a snapshot's `reads` uses."""

    def table(upstream: Upstream) -> dg.AssetSpec:
        name = upstream.table(settings)
        return dg.AssetSpec(
            [name.dataset, name.name],
            description=upstream.schema.description,
            kinds={warehouse_kind(settings)},
            metadata={"dagster/table_name": str(name), **documented(upstream.schema)},
        )

    specs = {
        "log": table(LOG),
        "index": dg.AssetSpec(
            ["elasticsearch", "invoices"],
            description="The index: a document per invoice, with its uuid for `_id`, routed by RFC.",
            kinds={"elasticsearch"},
            metadata={"indices": settings.elk_indices},
        ),
    }
    return {name: spec.replace_attributes(group_name="upstream") for name, spec in specs.items()}
