"""Tries each setting and connection that a run needs. It changes nothing, and sends only a test alert, if asked."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Literal

from consistencia_assets.connectors.index.layout import read_layout
from consistencia_assets.connectors.index.probe import probe
from consistencia_assets.connectors.notifications import channels
from consistencia_assets.connectors.syntage import directory, lookup
from consistencia_assets.connectors.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.files import require_free_disk
from consistencia_assets.connectors.warehouse.interface import TableNotVisible
from consistencia_assets.core.errors import ConsistenciaError, Refused, SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import show
from consistencia_assets.core.window import Window
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.ingestion.layer import INGESTION
from consistencia_assets.layers.items.layer import ITEMS as ITEMS_LAYER
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.scans import scanning
from consistencia_assets.layers.source.layer import SOURCE
from consistencia_assets.layers.transform.layer import TRANSFORM
from consistencia_assets.monitoring.estimates import bytes_read
from consistencia_assets.store.adoption import inspect
from consistencia_assets.store.ledgers import LEDGERS, in_report
from consistencia_assets.store.upstream import ITEMS, LOG, MODEL, Upstream
from consistencia_assets.store.work import Work

_RECENT = timedelta(days=2)


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    verdict: Literal["ok", "warning", "FAILED"]
    # What was found or, if it is not well, the cause and its remedy.
    text: str


class _Unwell(Exception):
    """Worth knowing, but no run that has been set up would fail for it."""


def examine(systems: Systems, *, send_alert: bool = False) -> Iterator[Diagnosis]:
    examinations: dict[str, Callable[[Systems], str]] = {
        "free disk": _disk,
        "log": _log,
        "model": lambda systems: _optional_table(systems, MODEL, TRANSFORM),
        "items": lambda systems: _optional_table(systems, ITEMS, ITEMS_LAYER),
        "report": _report,
        "other writers": _other_writers,
        "Elasticsearch": _index,
        "Syntage": _syntage,
        "Pub/Sub": _topic,
        "alerts": lambda systems: _alerts(systems, send_alert),
        "heartbeat": _heartbeat,
    }
    for subject, examination in examinations.items():
        systems.progress(f"Checking {subject}", 0, None)
        yield diagnose(subject, partial(examination, systems), systems.settings)


def diagnose(subject: str, examination: Callable[[], str], settings: Settings) -> Diagnosis:
    try:
        return Diagnosis(subject, "ok", examination())
    except _Unwell as warning:
        return Diagnosis(subject, "warning", str(warning))
    except (ConsistenciaError, OSError) as error:
        return Diagnosis(subject, "FAILED", settings.redact(str(error)))


def _disk(systems: Systems) -> str:
    require_free_disk(systems.settings)
    return f"{systems.settings.consistencia_home} has room."


def _log(systems: Systems) -> str:
    LOG.require(systems)
    told = _dry_runs(systems, LOG, [INGESTION, SOURCE])
    if not _logged_ids(systems):
        raise Refused(
            f"{LOG.table(systems.settings)} has no invoice in the window."
            " Check LOG_TABLE, WINDOW_DAYS and SETTLE_BUFFER_HOURS."
        )
    return told


def _optional_table(systems: Systems, upstream: Upstream, layer: Layer) -> str:
    table = upstream.table(systems.settings)
    if upstream.setting.lower() not in systems.settings.model_fields_set and not _is_visible(systems, upstream):
        raise _Unwell(f"{table} cannot be seen, so {layer.name} cannot run. Set {upstream.setting} to use it.")
    upstream.require(systems)
    return _dry_runs(systems, upstream, [layer])


def _is_visible(systems: Systems, upstream: Upstream) -> bool:
    try:
        return systems.warehouse.columns(upstream.table(systems.settings)) is not None
    except TableNotVisible:
        return False


def _dry_runs(systems: Systems, upstream: Upstream, layers: Sequence[Layer]) -> str:
    sizes = {layer.name: bytes_read(systems, layer) for layer in layers}
    told = f"{upstream.table(systems.settings)} has the columns needed, and its queries pass a dry run."
    bills = " and ".join(f"{name} {size / 1e9:,.1f} GB" for name, size in sizes.items())
    return f"{told} A run would bill: {bills}, plus its work tables." if systems.settings.gcp_project_id else told


def _logged_ids(systems: Systems) -> list[str]:
    """Of the newest invoices in the window."""
    recent = scanning(Work(systems), LOG, INGESTION.timing.window_at(systems.settings.now(), systems.settings))
    return [row["id_original"] for row in recent.rows("monitoring/newest_ids.sql")]


def _report(systems: Systems) -> str:
    found = inspect(systems, [*(schema for layer in LAYERS for schema in layer.report.tables.values()), *LEDGERS])
    existing = {schema: columns for schema, columns in found.items() if columns}
    for schema, columns in existing.items():
        systems.warehouse.require_appendable(in_report(systems.settings, schema), columns[0].name)
    systems.warehouse.require_creatable()
    return (
        f"Tables can be created in {systems.settings.report_dataset}, and the {len(existing)} there can take our rows."
    )


def _other_writers(systems: Systems) -> str:
    for layer in LAYERS:
        table = in_report(systems.settings, layer.report.summary)
        names = {column.name for column in systems.warehouse.columns(table) or ()}
        if "run_at" not in names:
            continue
        theirs = "run_id IS NULL" if "run_id" in names else "TRUE"
        text = f"SELECT MAX(CAST(run_at AS TIMESTAMP)) AS latest FROM {{runs}} WHERE {theirs}"
        [row] = systems.warehouse.rows(Work(systems).naming(runs=table).bind("other_writers", text))
        if row["latest"] and systems.settings.now() - row["latest"] < _RECENT:
            raise _Unwell(
                f"Another job wrote to {table} at {show(row['latest'])}. Its rows are ignored here, but"
                " dashboards on that table mix both: pause its scheduler."
            )
    return "No other job has written to the report in two days."


def _index(systems: Systems) -> str:
    if not systems.settings.elk_host and systems.settings.syntage_api_key:
        raise _Unwell("ELK_HOST is not set, so the ingestion layer cannot run.")
    layout = read_layout(systems.elk)
    if notes := probe(systems.elk, layout):
        raise _Unwell(" ".join(notes))
    return f"A listing, a filter by RFC and a look-up all work in {', '.join(layout.indices)}."


def _syntage(systems: Systems) -> str:
    api = systems.syntage
    if not api.settings.syntage_api_key:
        raise _Unwell("SYNTAGE_API_KEY is not set, so the source and items layers cannot run.")
    logged: list[str] = []
    has_items = False
    with suppress(SystemFault):  # The tables have lines of their own.
        has_items = _is_visible(systems, ITEMS)
        logged = list(filter(None, _logged_ids(systems)))
    with api.in_turn():
        on_entities = api.settings.syntage_route == "entities"
        paths = directory.entity_paths(api) if on_entities else directory.taxpayer_paths(directory.credential_rfcs(api))
        # An hour of a few RFCs takes the same requests as a sweep, and shows whether its date filter works.
        end = SOURCE.timing.window_at(api.settings.now(), api.settings).end
        taxpayers = [Taxpayer(rfc, paths[rfc]) for rfc in sorted(paths)[:3]]
        deque(Sweep(api, Window(end - timedelta(hours=1), end)).pages(taxpayers), maxlen=0)
        if failed := next((taxpayer for taxpayer in taxpayers if taxpayer.error), None):
            raise Refused(f"The invoices of {failed.rfc} cannot be listed: {failed.error}.")
        if not any(taxpayer.known for taxpayer in taxpayers):
            raise Refused(f"Syntage knows no RFC on this route. {directory.other_route(api)}")
        if logged:
            lookup.require_our_account(api, logged)
        if has_items:
            lookup.require_line_items(api, paths if on_entities else directory.entity_paths(api))
    tried = "A listing and a look-up work" if logged else "A listing works"
    return f"{tried}, and the {api.settings.syntage_route} route has {len(paths):,} RFC(s)."


def _topic(systems: Systems) -> str:
    settings = systems.settings
    if not (settings.gcp_project_id or settings.reprocess_apply or "pubsub_topic" in settings.model_fields_set):
        raise _Unwell("Neither GCP_PROJECT_ID nor PUBSUB_TOPIC is set, so reprocess cannot publish.")
    with closing(systems.open_topic()) as topic:
        if caveat := topic.require_subscription():
            raise _Unwell(caveat)
    return "The topic has its subscription."


def _alerts(systems: Systems, send: bool) -> str:
    if not systems.settings.alert_urls:
        if send:
            raise Refused("ALERT_URLS is not set, so there is nowhere to send a test alert.")
        raise _Unwell("ALERT_URLS is not set, so alerts show only in the sensor's log.")
    found = channels(systems.settings)
    if invalid := [channel.name for channel in found if not channel.is_valid] or (not found and ["ALERT_URLS"]):
        raise Refused(f"Apprise does not understand {', '.join(invalid)}. A webhook is written jsons://HOST/PATH.")
    if not send:
        return f"Apprise understands all {len(found)} URL(s). Add --alert to send a test."
    title, body = "consistencia: a test alert", "`consistencia doctor --alert` sent this. Nothing is wrong."
    if failed := [channel.name for channel in found if not channel.send(title, body)]:
        raise Refused(f"The test alert could not be delivered to {', '.join(failed)}.")
    return f"A test alert was delivered to all {len(found)} URL(s)."


def _heartbeat(systems: Systems) -> str:
    if not systems.settings.heartbeat_url:
        raise _Unwell("HEARTBEAT_URL is not set, so nobody would hear of a dead daemon.")
    return "HEARTBEAT_URL is set. It was not pinged."
