"""The sides of declared comparisons and feeds, and the tables that they all write, in the lineage."""

import re
import unicodedata

import dagster as dg

from consistencia_assets.defs.assets.keys import comparison_key, layer_key, report_key
from consistencia_assets.defs.assets.steps import AssetOptions
from consistencia_assets.defs.display.metadata import schema_metadata, warehouse_kind
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.project.project import Project
from consistencia_assets.systems.side import Side
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES, COMPARISON_RUNS


def side_keys(layer: DeclaredLayer, project: Project) -> list[dg.AssetKey]:
    """Its source's and its target's."""
    return [_known_key(side, asset, project) or _own_key(side) for side, asset in _sides(layer)]


def table_key(feed: Feed) -> dg.AssetKey:
    """As dbt names a source, so that a model of that table follows the feed."""
    return dg.AssetKey([_as_a_name(feed.copy.target.dataset), _as_a_name(feed.copy.target.name)])


def shared_comparison_specs(options: AssetOptions) -> list[dg.AssetSpec]:
    """The sides that no other asset stands for, and the two tables that all comparisons write."""
    layers, warehouse = options.project.declared, warehouse_kind(options.settings)
    every_side = [side for layer in layers for side in _sides(layer)]
    sides = {_own_key(side): side for side, asset in every_side if not _known_key(side, asset, options.project)}
    declared = list(map(comparison_key, layers))
    invoices = [layer_key(layer, "findings") for layer in options.project.invoice_layers if layer.report.has_values]
    return [
        *(
            dg.AssetSpec(
                key,
                description=f"{side.label}, which is only read.",
                group_name=f"{side.system}_sides",
                kinds={side.icon or warehouse},
            )
            for key, side in sides.items()
        ),
        *(
            dg.AssetSpec(
                report_key(schema),
                deps=writers,
                description=schema.description,
                metadata=schema_metadata(schema),
                group_name="gaps",
                kinds={warehouse},
            )
            for schema, writers in ((COMPARISON_RUNS, declared), (COMPARISON_DIFFERENCES, [*declared, *invoices]))
            if writers
        ),
    ]


def _known_key(side: Side, asset: str | None, project: Project) -> dg.AssetKey | None:
    if asset:
        return dg.AssetKey(asset.strip("/").split("/"))
    loads = (feed for feed in project.feeds if isinstance(side, WarehouseTable) and side.table == feed.copy.target)
    return next(map(table_key, loads), None)


def _own_key(side: Side) -> dg.AssetKey:
    """It starts with its system, so that it is not another project's key for the same table."""
    parts = [_as_a_name(part) for part in re.split(side.label_separator, side.label)[-3:] if part]
    return dg.AssetKey([side.system, *parts])


def _as_a_name(text: str) -> str:
    """Dagster's names are ASCII. An accent is dropped, and any other letter is spelt by its number."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return re.sub(r"[^\x00-\x7f]", lambda found: f"u{ord(found[0]):x}", re.sub(r"[^\w-]+", "_", "".join(letters)))


def _sides(layer: DeclaredLayer) -> list[tuple[Side, str | None]]:
    return [(layer.comparison.source, layer.source_asset), (layer.comparison.target, layer.target_asset)]
