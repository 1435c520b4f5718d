"""What `consistencia doctor` tries for the invoice layers: the tables and the systems that they read and write.

A check here is a function that gives one line of the command's output, and a *diagnostic* is a check with the name and
the place of its line. Each layer names the diagnostics that it needs, from those at the end of this file. A check is
given the layers that named it, and returns a sentence that says what it found. It raises DoctorWarning to warn, and any
other error to fail.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.layout import read_layout
from consistencia_assets.invoices.index.probe import probe
from consistencia_assets.invoices.ingestion.sides import inspect_index
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.log.newest import newest_ids
from consistencia_assets.invoices.syntage import directory, lookup
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.transform.sides import compared_values
from consistencia_assets.invoices.upstream import ITEMS, LOG, MODEL, Upstream
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.diagnostic import Diagnostic, DoctorWarning
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, sql

# Another job that has written to the report within this time is taken to be still scheduled.
_RECENT = timedelta(days=2)


def _check_log(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Checks that the log has the columns that are needed, and an invoice in the window."""
    LOG.require(systems)
    # The cost of a layer that also reads the model is reported on the model's line, so that layer is left out here.
    sentences = _check_queries(systems, LOG, [layer for layer in layers if "model" not in layer.reads])
    if not newest_ids(systems, _window_now(systems, layers[0])):
        raise Refused(
            f"{LOG.table(systems.settings)} has no invoice in the window that has a uuid and an RFC."
            " Check LOG_TABLE, WINDOW_DAYS and SETTLE_BUFFER_HOURS."
        )
    return sentences


def _check_optional_table(upstream: Upstream, systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Checks a table that only one layer reads. If no setting names the table, its absence is only a warning."""
    [layer] = layers
    # pydantic's `model_fields_set` has the settings that the user has given, and not those left at their default.
    is_named = upstream.setting.lower() in systems.settings.model_fields_set
    if not is_named and not upstream.is_visible(systems):
        table = upstream.table(systems.settings)
        raise DoctorWarning(f"{table} cannot be seen, so {layer.name} cannot run. Set {upstream.setting} to use it.")
    upstream.require(systems)
    return _check_queries(systems, upstream, layers)


def _check_queries(systems: Systems, upstream: Upstream, layers: Sequence[InvoiceLayer]) -> str:
    """Gives the layers' queries a dry run. Returns the line for the table, with what a run would bill on BigQuery."""
    billed = {layer.name: sum(map(systems.warehouse.dry_run, _scans_of_a_run(systems, layer))) for layer in layers}
    if not billed:
        return f"{upstream.table(systems.settings)} has the columns needed."
    passed = f"{upstream.table(systems.settings)} has the columns needed, and its queries pass a dry run."
    if not systems.settings.gcp_project_id:
        return passed
    bills = " and ".join(f"{name} {size / 1e9:,.1f} GB" for name, size in billed.items())
    return f"{passed} A run would bill: {bills}, plus its work tables."


def _scans_of_a_run(systems: Systems, layer: InvoiceLayer) -> Iterator[Query]:
    """Yields queries that read as much of the users' tables as the layer's snapshots and its second look do."""
    for table in (LOG, MODEL, ITEMS):
        if table.schema.name in layer.reads:
            for scan in _scans_of_table(systems, layer, table):
                yield scan.named(f"reading the {table.schema.name}")


def _scans_of_table(systems: Systems, layer: InvoiceLayer, table: Upstream) -> list[Query]:
    """A query for each time that a run of the layer reads this table."""
    if table is ITEMS:
        # Line items have no date, so the snapshot and the second look each read all of them.
        return [table.rows(systems)] * 2
    window, dated = _window_now(systems, layer), table.dated(systems, with_values=True)
    columns = f"{layer.report.compared_by}, dated"
    if table is LOG and "syntage" not in layer.reads:
        # Where the log is the source, a run also searches it for recent writes.
        columns += ", load_dts"
    # The snapshot reads the window. The second look reads a few columns of all other dates, and then the window again.
    beyond = sql("SELECT {{ columns }} FROM {{ rows }}", columns=Fragment(columns), rows=dated.beyond(window))
    return [dated.within(window), beyond, dated.within_or_undated(window)]


def _window_now(systems: Systems, layer: InvoiceLayer) -> Window:
    """The window that the layer's run would have if it were scheduled for this moment."""
    return layer.timing.window_at(systems.settings.now(), systems.settings)


def _check_other_writers(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Warns if the job that the users ran before this product still writes to a layer's summary.

    That job's rows have no `run_id`.
    """
    for layer in layers:
        table = systems.report_dataset.table(layer.report.summary)
        names = {column.name for column in systems.warehouse.columns(table) or ()}
        if "run_at" not in names:
            continue
        # A table that we have never written to lacks the column, and then every row is theirs.
        is_theirs = Fragment("run_id IS NULL" if "run_id" in names else "TRUE")
        template = "SELECT MAX(CAST(run_at AS TIMESTAMP)) AS latest FROM {{ runs }} WHERE {{ is_theirs }}"
        [row] = systems.warehouse.rows(sql(template, runs=table, is_theirs=is_theirs).named("other_writers"))
        if row["latest"] and systems.settings.now() - row["latest"] < _RECENT:
            latest = show(row["latest"], systems.settings.timezone)
            raise DoctorWarning(
                f"Another job wrote to {table} at {latest}. Its rows are ignored here, but"
                " dashboards on that table mix both: pause its scheduler."
            )
    return "No other job has written to the report in two days."


def _check_index(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Tries each kind of request that a run makes of Elasticsearch."""
    # Someone who has set up only Syntage may have no index. With neither set up, the missing host is a failure.
    if not systems.settings.elk_host and systems.settings.syntage_api_key:
        raise DoctorWarning("ELK_HOST is not set, so the ingestion layer cannot run.")
    layout = read_layout(systems.elk)
    if notes := probe(systems.elk, layout):
        raise DoctorWarning(" ".join(notes))
    return f"A listing, a filter by RFC and a look-up all work in {', '.join(layout.indices)}."


def _check_syntage(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Tries each kind of request that a run makes of Syntage, and checks that the API key is of the log's account.

    SYNTAGE_ROUTE chooses the URL paths under which an RFC's invoices are listed: `entities` or `taxpayers`.
    """
    api, window = systems.syntage, _window_now(systems, layers[0])
    if not api.settings.syntage_api_key:
        raise DoctorWarning("SYNTAGE_API_KEY is not set, so the source and items layers cannot run.")
    logged_ids: list[str] = []
    has_items = False
    # A table that cannot be read is reported on its own line. Here it only means that less is tried.
    with suppress(SystemFault):
        has_items = ITEMS.is_visible(systems)
        logged_ids = list(filter(None, newest_ids(systems, window)))
    with api.session():
        on_entities = api.settings.syntage_route == "entities"
        paths = directory.entity_paths(api) if on_entities else directory.taxpayer_paths(directory.credential_rfcs(api))
        # Listing one hour of three RFCs takes the same kinds of request as a run, and shows that the date filter works.
        taxpayers = [Taxpayer(rfc, paths[rfc]) for rfc in sorted(paths)[:3]]
        last_hour = Window(window.end - timedelta(hours=1), window.end)
        # The pages are discarded. Listing them sets `error` and `known` (Syntage has the RFC) on each taxpayer.
        deque(Sweep(api, last_hour).pages(taxpayers), maxlen=0)
        if failed := next((taxpayer for taxpayer in taxpayers if taxpayer.error), None):
            raise Refused(f"The invoices of {failed.rfc} cannot be listed: {foreign(failed.error)}.")
        if not any(taxpayer.known for taxpayer in taxpayers):
            raise Refused(f"Syntage knows no RFC on this route. {directory.other_route(api)}")
        if logged_ids:
            lookup.require_our_account(api, logged_ids)
        if has_items:
            lookup.require_line_items(api, paths if on_entities else directory.entity_paths(api))
    tried = "A listing and a look-up work" if logged_ids else "A listing works"
    return f"{tried}, and the {api.settings.syntage_route} route has {count_of(len(paths), 'RFC')}."


def _check_values(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Says which columns of COMPARE_COLUMNS each layer compares, and fails as a run would for one that it cannot."""
    clauses = []
    # A system that fails is reported on its own line. The index is asked last, so that its failure hides no layer.
    with suppress(SystemFault):
        logged = [field.name.lower() for field in LOG.values(systems).fields.values()]
        for layer in sorted(layers, key=lambda layer: "index" in layer.reads):
            if (names := _compared_columns(systems, layer, logged)) is not None:
                clauses.append(f"{layer.name} {', '.join(names) or 'none'}")
    return f"Compared: {'; '.join(clauses) or 'none'}."


def _compared_columns(systems: Systems, layer: InvoiceLayer, logged: Sequence[str]) -> Sequence[str] | None:
    """The value columns that the layer compares, given those that the log has (`logged`).

    None means that the layer's copy is not asked: the model cannot be seen, or there is no index, or no value to
    compare with it.
    """
    if "model" in layer.reads:
        return compared_values(systems).names if MODEL.is_visible(systems) else None
    if "index" in layer.reads:
        return inspect_index(systems).values.names if systems.settings.elk_host and logged else None
    return logged


def _check_topic(systems: Systems, layers: Sequence[InvoiceLayer]) -> str:
    """Checks that the Pub/Sub topic to which repairs are sent has a subscription. It publishes nothing."""
    settings = systems.settings
    # The topic has a default name, so one of these settings must show that the user means to repair at all.
    if not (settings.gcp_project_id or settings.reprocess_apply or "pubsub_topic" in settings.model_fields_set):
        raise DoctorWarning("Neither GCP_PROJECT_ID nor PUBSUB_TOPIC is set, so reprocess cannot publish.")
    with closing(systems.open_topic()) as topic:
        if caveat := topic.require_subscription():
            raise DoctorWarning(caveat)
    return "The topic has its subscription."


LOG_TABLE = Diagnostic("log", _check_log, position=1)
MODEL_TABLE = Diagnostic("model", partial(_check_optional_table, MODEL), position=2)
ITEMS_TABLE = Diagnostic("items", partial(_check_optional_table, ITEMS), position=3)
OTHER_WRITERS = Diagnostic("other writers", _check_other_writers, position=4)
INDEX = Diagnostic("Elasticsearch", _check_index, position=5)
SYNTAGE = Diagnostic("Syntage", _check_syntage, position=6)
VALUES = Diagnostic("values", _check_values, position=7)
TOPIC = Diagnostic("Pub/Sub", _check_topic, position=8)
