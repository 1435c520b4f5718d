"""Builds a `Project` from a declaration that has been validated."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings, read_named
from consistencia_assets.feeds.due import with_frequencies
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.items.rotating import rotating_items
from consistencia_assets.invoices.items.rotation import Rotation
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.feeds import feed_of
from consistencia_assets.project.project import Project
from consistencia_assets.project.repair import route_of
from consistencia_assets.project.sections import ColumnSpec, ComparisonSpec, ItemsSpec, LayerSpec
from consistencia_assets.project.sides import side_of
from consistencia_assets.project.values import as_timedelta, as_tuple
from consistencia_assets.tracking.layers.declared_comparison import DeclaredComparison


def project_of(declared: Declaration, settings: Settings, folder: Path) -> Project:
    """Builds the layers of a declaration, without reaching any system. The paths of files start from `folder`."""
    timezone = declared.timezone
    comparisons = tuple(
        _comparison_layer(name, spec, timezone, settings, folder) for name, spec in declared.comparisons.items()
    )
    ignored = as_tuple(declared.feed_defaults.ignore)
    feeds = tuple(feed_of(name, spec, timezone, settings, ignored, folder) for name, spec in declared.feeds.items())
    invoice_layers = _invoice_layers(declared, settings)
    if not (invoice_layers or comparisons or feeds):
        raise Refused("The declaration has no layer, comparison or feed, so there is nothing to run.")
    own_periods = {name: as_timedelta(spec.every) for name, spec in declared.feeds.items() if spec.every}
    feeds, every = with_frequencies(feeds, own_periods, as_timedelta(declared.feed_cycle.every))
    # For each connection, the source tables of its feeds.
    fed_tables: dict[str, list[str]] = {}
    for source in (spec.source for spec in declared.feeds.values()):
        if source.connection and source.table:
            fed_tables.setdefault(source.connection.upper(), []).append(source.table)
    named = {name for layer in (*feeds, *comparisons) for name in layer.setting_names}
    return Project(
        invoice_layers,
        comparisons,
        timezone,
        feeds,
        every=every,
        pause=as_timedelta(declared.feed_cycle.pause),
        fed_tables=fed_tables,
        skip_tables=as_tuple(declared.skip_tables),
        named_settings=read_named(named),
    )


def _invoice_layers(declared: Declaration, settings: Settings) -> tuple[InvoiceLayer, ...]:
    """The built-in layers that are in use, with their declared schedules.

    Without a section `layers`, all of them are in use if a setting for invoices is set, or if nothing else is declared.
    ELK_HOST is such a setting only if no declared side needs it.
    """
    sides = [side for one in declared.comparisons.values() for side in (one.source, one.target)]
    declares_an_index = any(side.index for side in sides) or any(feed.source.index for feed in declared.feeds.values())
    has_invoice_settings = (
        (settings.elk_host and not declares_an_index)
        or settings.syntage_api_key
        or {"log_table", "model_table", *(["elk_indices"] if settings.elk_host else [])} & settings.model_fields_set
    )
    specs: dict[str, LayerSpec | None] = {}
    if declared.layers is not None:
        specs = declared.layers.in_use()
    elif has_invoice_settings or not (declared.comparisons or declared.feeds):
        specs = {layer.name: None for layer in LAYERS}
    return tuple(_with_schedule(layer, specs[layer.name], declared.timezone) for layer in LAYERS if layer.name in specs)


def _with_schedule(layer: InvoiceLayer, spec: LayerSpec | None, timezone: str) -> InvoiceLayer:
    """The built-in layer with the time zone and the schedule that its section declares.

    With `max_requests`, a run of the layer `items` that is given no RFCs takes those that were checked longest ago.
    """
    timing = replace(layer.timing, timezone=timezone)
    if isinstance(spec, ItemsSpec) and spec.max_requests:
        rotation = Rotation(spec.max_requests, typed_rfcs(as_tuple(spec.rfcs or [])))
        schedule = Schedule(spec.schedule, timezone) if spec.schedule else None
        return rotating_items(replace(layer, timing=timing), rotation, schedule)
    # `schedule: null` switches the schedule off, while a section without that key keeps the layer's own.
    if spec and "schedule" in spec.model_fields_set:
        timing = replace(timing, cron=spec.schedule or timing.cron, is_scheduled=spec.schedule is not None)
    return replace(layer, timing=timing)


def _comparison_layer(
    name: str, spec: ComparisonSpec, timezone: str, settings: Settings, folder: Path
) -> DeclaredComparison:
    """The layer for one comparison of the declaration."""
    columns = dict.fromkeys(spec.columns) if isinstance(spec.columns, list) else spec.columns
    options = {column: one or ColumnSpec() for column, one in (columns or {}).items()}
    renamed = {column: one.target for column, one in options.items() if one.target} | spec.rename
    in_target, key = {column.lower(): other for column, other in renamed.items()}, as_tuple(spec.key)
    target_key = tuple(in_target.get(column.lower(), column) for column in key)
    source = side_of(spec.source, settings, folder, f"the source of {name}", key)
    target = side_of(spec.target, settings, folder, f"the target of {name}", target_key)
    comparison = Comparison(
        source,
        target,
        key=key,
        columns=None if columns is None else tuple(Pairing(n, one.target, one.tolerance) for n, one in options.items()),
        ignore=as_tuple(spec.ignore),
        source_latest_by=as_tuple(spec.source.latest_by),
        target_latest_by=as_tuple(spec.target.latest_by),
        group_by=spec.group_by,
        window_column=spec.window.column if spec.window else None,
        updated=spec.updated,
        settle=as_timedelta(spec.settle) if spec.settle else timedelta(0),
        adjusted=(
            *(Pairing(column, target=other) for column, other in spec.rename.items()),
            *(Pairing(column, tolerance=tolerance) for column, tolerance in spec.tolerance.items()),
        ),
        show_values=spec.show_values,
    )
    layer = DeclaredComparison(
        name=name,
        question=f"Is {target.label} a true copy of {source.label}?",
        no_repair_because=None if spec.repair else "the remedy lies in whatever writes the copy",
        comparison=comparison,
        cron=spec.schedule,
        timezone=timezone,
        window_days=spec.window.days if spec.window else None,
        scope=_scope_digest(spec, [side.query for side in (source, target) if side.query]),
        source_asset=spec.source.asset,
        target_asset=spec.target.asset,
        is_blocking=spec.blocking,
        repair_arrival=as_timedelta(spec.repair.arrival) if spec.repair else timedelta(0),
    )
    return replace(layer, repair=route_of(spec.repair, layer)) if spec.repair else layer


def _scope_digest(spec: ComparisonSpec, queries: list[str]) -> str:
    """A digest of those parts of the declaration that decide which rows are compared.

    Runs with different digests do not cover the same rows. `queries` has the sides' texts, which may be in files.
    """
    parts = {"table", "connection", "index", "file", "sheet", "where", "latest_by", "query", "path", "for_each"}
    declared = spec.model_dump_json(include={"source": parts, "target": parts, "window": True}, exclude_defaults=True)
    return hashlib.sha256("".join([declared, *queries]).encode()).hexdigest()[:16]
