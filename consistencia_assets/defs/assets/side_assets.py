"""The external assets around declared comparisons and feeds: their sides, and the report tables that they share."""

import re
import unicodedata

import dagster as dg

from consistencia_assets.defs.assets.keys import findings_key, report_key, typed_key
from consistencia_assets.defs.assets.steps import AssetOptions
from consistencia_assets.defs.display.metadata import schema_metadata
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.project.project import Project
from consistencia_assets.systems.side import Side
from consistencia_assets.tracking.layers.layer import DeclaredSide, Layer
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES, COMPARISON_RUNS


def side_keys(layer: Layer, project: Project) -> list[dg.AssetKey]:
    """The assets of the layer's declared source and copy, in that order."""
    return [_existing_key(declared, project) or _new_key(declared.side) for declared in layer.declared_sides]


def own_side_keys(layer: Layer, project: Project) -> list[dg.AssetKey]:
    """Those of `side_keys` that are external assets of `side_specs`."""
    return [_new_key(declared.side) for declared in layer.declared_sides if not _existing_key(declared, project)]


def table_key(feed: Feed) -> dg.AssetKey:
    """The asset of the feed's table. dbt gives a source the same key, so a model of that table follows the feed."""
    return dg.AssetKey([_as_dagster_name(feed.copy.target.dataset), _as_dagster_name(feed.copy.target.name)])


def side_specs(options: AssetOptions) -> list[dg.AssetSpec]:
    """An external asset for each declared side that no other asset represents."""
    project = options.project
    sides = {
        _new_key(declared.side): declared.side
        for layer in project.layers
        for declared in layer.declared_sides
        if not _existing_key(declared, project)
    }
    return [
        dg.AssetSpec(
            key,
            description=f"{side.label}, which is only read.",
            group_name=f"{side.system}_sides",
            kinds={side.icon or options.warehouse},
        )
        for key, side in sides.items()
    ]


def shared_table_specs(options: AssetOptions) -> list[dg.AssetSpec]:
    """An external asset for comparison_runs and for comparison_differences, if some layer writes to that table."""
    specs = []
    for schema in (COMPARISON_RUNS, COMPARISON_DIFFERENCES):
        if writers := [layer for layer in options.project.layers if schema in layer.report.tables.values()]:
            specs.append(
                dg.AssetSpec(
                    report_key(schema),
                    deps=[findings_key(layer) for layer in writers],
                    description=schema.description,
                    metadata=schema_metadata(schema),
                    group_name="gaps",
                    kinds={options.warehouse},
                )
            )
    return specs


def _existing_key(declared: DeclaredSide, project: Project) -> dg.AssetKey | None:
    """The asset that represents the side already: one that the user named, or else a feed's table. None if neither."""
    if declared.asset:
        return typed_key(declared.asset)
    for feed in project.feeds:
        if feed.copy.target == declared.side.warehouse_table:
            return table_key(feed)
    return None


def _new_key(side: Side) -> dg.AssetKey:
    """A key for the side, made of the last three parts of its label.

    The key starts with the side's system. So if another Dagster project has an asset for the same table, and the two
    projects are merged, their keys do not clash.
    """
    parts = [_as_dagster_name(part) for part in re.split(side.label_separator, side.label)[-3:] if part]
    return dg.AssetKey([side.system, *parts])


def _as_dagster_name(text: str) -> str:
    """The text in the ASCII characters that Dagster allows in a name.

    Accents are dropped, punctuation becomes an underscore, and any other letter becomes its code point, such as u65e5.
    """
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    words = re.sub(r"[^\w-]+", "_", unaccented)
    return re.sub(r"[^\x00-\x7f]", lambda letter: f"u{ord(letter[0]):x}", words)
