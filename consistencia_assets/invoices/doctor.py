"""Tries the tables and the systems that the invoice layers read and write."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.times import show
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.index.layout import read_layout
from consistencia_assets.invoices.index.probe import probe
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.ingestion.sides import inspect_index
from consistencia_assets.invoices.items.layer import ITEMS as ITEMS_LAYER
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.log.newest import newest_ids
from consistencia_assets.invoices.source.layer import SOURCE
from consistencia_assets.invoices.syntage import directory, lookup
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.transform.layer import TRANSFORM
from consistencia_assets.invoices.transform.sides import compared_values
from consistencia_assets.invoices.upstream import ITEMS, LOG, MODEL, Upstream
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.doctor import DoctorWarning
from consistencia_assets.warehouse.sql import Fragment, sql

_RECENT = timedelta(days=2)


def diagnostics(layers: Sequence[InvoiceLayer]) -> dict[str, Callable[[Systems], str]]:
    reads = {name for layer in layers for name in layer.reads}
    needed: list[tuple[str, object, Callable[[Systems], str]]] = [
        ("log", "log" in reads, _log),
        ("model", "model" in reads, lambda systems: _optional_table(systems, MODEL, TRANSFORM)),
        ("items", "items" in reads, lambda systems: _optional_table(systems, ITEMS, ITEMS_LAYER)),
        ("other writers", layers, _other_writers),
        ("Elasticsearch", "index" in reads, _index),
        ("Syntage", "syntage" in reads, _syntage),
        ("values", "log" in reads, partial(_values, layers)),
        ("Pub/Sub", any(layer.repair for layer in layers), _topic),
    ]
    return {subject: diagnostic for subject, is_needed, diagnostic in needed if is_needed}


def _bytes_read(systems: Systems, layer: InvoiceLayer) -> int:
    """What BigQuery would bill a run for the users' tables, from dry runs of its snapshot and its second look."""
    window, scans = layer.timing.window_at(systems.settings.now(), systems.settings), []
    for table in (table for table in (LOG, MODEL, ITEMS) if table.schema.name in layer.reads):
        if table is ITEMS:
            of_table = [table.rows(systems)] * 2
        else:
            dated, columns = table.dated(systems, with_values=True), f"{layer.report.compared_by}, dated"
            if table is LOG and "syntage" not in layer.reads:
                # Where the log is the source, a run also searches it for recent writes.
                columns += ", load_dts"
            beyond = sql("SELECT {{ columns }} FROM {{ rows }}", columns=Fragment(columns), rows=dated.beyond(window))
            of_table = [dated.within(window), beyond, dated.within_or_undated(window)]
        scans += [scan.named(f"reading the {table.schema.name}") for scan in of_table]
    return sum(map(systems.warehouse.dry_run, scans))


def _log(systems: Systems) -> str:
    LOG.require(systems)
    told = _dry_runs(systems, LOG, [INGESTION, SOURCE])
    if not _logged_ids(systems):
        raise Refused(
            f"{LOG.table(systems.settings)} has no invoice in the window that has a uuid and an RFC."
            " Check LOG_TABLE, WINDOW_DAYS and SETTLE_BUFFER_HOURS."
        )
    return told


def _optional_table(systems: Systems, upstream: Upstream, layer: InvoiceLayer) -> str:
    table = upstream.table(systems.settings)
    if upstream.setting.lower() not in systems.settings.model_fields_set and not upstream.is_visible(systems):
        raise DoctorWarning(f"{table} cannot be seen, so {layer.name} cannot run. Set {upstream.setting} to use it.")
    upstream.require(systems)
    return _dry_runs(systems, upstream, [layer])


def _dry_runs(systems: Systems, upstream: Upstream, layers: Sequence[InvoiceLayer]) -> str:
    sizes = {layer.name: _bytes_read(systems, layer) for layer in layers}
    told = f"{upstream.table(systems.settings)} has the columns needed, and its queries pass a dry run."
    bills = " and ".join(f"{name} {size / 1e9:,.1f} GB" for name, size in sizes.items())
    return f"{told} A run would bill: {bills}, plus its work tables." if systems.settings.gcp_project_id else told


def _logged_ids(systems: Systems) -> list[str | None]:
    return newest_ids(systems, INGESTION.timing.window_at(systems.settings.now(), systems.settings))


def _other_writers(systems: Systems) -> str:
    for layer in LAYERS:
        table = systems.report_dataset.table(layer.report.summary)
        names = {column.name for column in systems.warehouse.columns(table) or ()}
        if "run_at" not in names:
            continue
        theirs = "run_id IS NULL" if "run_id" in names else "TRUE"
        template = "SELECT MAX(CAST(run_at AS TIMESTAMP)) AS latest FROM {{ runs }} WHERE {{ theirs }}"
        [row] = systems.warehouse.rows(sql(template, runs=table, theirs=Fragment(theirs)).named("other_writers"))
        if row["latest"] and systems.settings.now() - row["latest"] < _RECENT:
            raise DoctorWarning(
                f"Another job wrote to {table} at {show(row['latest'])}. Its rows are ignored here, but"
                " dashboards on that table mix both: pause its scheduler."
            )
    return "No other job has written to the report in two days."


def _index(systems: Systems) -> str:
    if not systems.settings.elk_host and systems.settings.syntage_api_key:
        raise DoctorWarning("ELK_HOST is not set, so the ingestion layer cannot run.")
    layout = read_layout(systems.elk)
    if notes := probe(systems.elk, layout):
        raise DoctorWarning(" ".join(notes))
    return f"A listing, a filter by RFC and a look-up all work in {', '.join(layout.indices)}."


def _syntage(systems: Systems) -> str:
    api = systems.syntage
    if not api.settings.syntage_api_key:
        raise DoctorWarning("SYNTAGE_API_KEY is not set, so the source and items layers cannot run.")
    logged: list[str] = []
    has_items = False
    with suppress(SystemFault):  # The tables have lines of their own.
        has_items = ITEMS.is_visible(systems)
        logged = list(filter(None, _logged_ids(systems)))
    with api.session():
        on_entities = api.settings.syntage_route == "entities"
        paths = directory.entity_paths(api) if on_entities else directory.taxpayer_paths(directory.credential_rfcs(api))
        # An hour of a few RFCs takes the same requests as a sweep, and shows whether its date filter works.
        end = SOURCE.timing.window_at(api.settings.now(), api.settings).end
        taxpayers = [Taxpayer(rfc, paths[rfc]) for rfc in sorted(paths)[:3]]
        deque(Sweep(api, Window(end - timedelta(hours=1), end)).pages(taxpayers), maxlen=0)
        if failed := next((taxpayer for taxpayer in taxpayers if taxpayer.error), None):
            raise Refused(f"The invoices of {failed.rfc} cannot be listed: {foreign(failed.error)}.")
        if not any(taxpayer.known for taxpayer in taxpayers):
            raise Refused(f"Syntage knows no RFC on this route. {directory.other_route(api)}")
        if logged:
            lookup.require_our_account(api, logged)
        if has_items:
            lookup.require_line_items(api, paths if on_entities else directory.entity_paths(api))
    tried = "A listing and a look-up work" if logged else "A listing works"
    return f"{tried}, and the {api.settings.syntage_route} route has {len(paths):,} RFC(s)."


def _values(layers: Sequence[InvoiceLayer], systems: Systems) -> str:
    """Fails as a run would for a column of COMPARE_COLUMNS. A system that fails has a line of its own."""
    settings, compared = systems.settings, {}
    with suppress(SystemFault):
        logged = LOG.values(systems)
        if SOURCE in layers:
            compared["source"] = [field.name.lower() for field in logged.fields.values()]
        if TRANSFORM in layers and MODEL.is_visible(systems):
            compared["transform"] = compared_values(systems).names
        if INGESTION in layers and settings.elk_host and logged.fields:
            compared["ingestion"] = inspect_index(systems).values.names
    told = "; ".join(f"{layer} {', '.join(names) or 'none'}" for layer, names in compared.items())
    return f"Compared: {told or 'none'}."


def _topic(systems: Systems) -> str:
    settings = systems.settings
    if not (settings.gcp_project_id or settings.reprocess_apply or "pubsub_topic" in settings.model_fields_set):
        raise DoctorWarning("Neither GCP_PROJECT_ID nor PUBSUB_TOPIC is set, so reprocess cannot publish.")
    with closing(systems.open_topic()) as topic:
        if caveat := topic.require_subscription():
            raise DoctorWarning(caveat)
    return "The topic has its subscription."
