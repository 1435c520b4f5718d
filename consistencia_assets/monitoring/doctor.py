"""Tries each setting and connection that a run needs. It changes nothing."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from consistencia_assets.connectors.index.layout import read_layout
from consistencia_assets.connectors.index.probe import probe
from consistencia_assets.connectors.notifications import channels
from consistencia_assets.connectors.syntage import directory
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.files import require_free_disk
from consistencia_assets.core.errors import ConsistenciaError, Refused
from consistencia_assets.core.reading import Request, open_reading
from consistencia_assets.core.times import show
from consistencia_assets.layers.catalogue import LAYERS, layer_named
from consistencia_assets.store.adoption import inspect
from consistencia_assets.store.ledgers import LEDGERS, in_report
from consistencia_assets.store.upstream import ITEMS, LOG, MODEL, Upstream
from consistencia_assets.store.work import Work

# For each of the users' tables, the layers' first queries of it. The later ones read work tables.
_FIRST_QUERIES = {
    LOG.setting: ("ingestion/log_snapshot", "source/warehouse_ids", "transform/log_snapshot"),
    MODEL.setting: ("transform/model_snapshot",),
    ITEMS.setting: ("items/warehouse_ids",),
}
_RECENT = timedelta(days=2)


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    verdict: Literal["ok", "warning", "FAILED"]
    # What was found or, if it is not well, the cause and its remedy.
    text: str


class _Unwell(Exception):
    """Worth knowing, but no run that has been set up would fail for it."""


def examine(systems: Systems) -> Iterator[Diagnosis]:
    examinations: dict[str, Callable[[Systems], str]] = {
        "free disk": _disk,
        "log": lambda systems: _table(systems, LOG, needed=True),
        "model": lambda systems: _table(systems, MODEL),
        "items": lambda systems: _table(systems, ITEMS),
        "report": _report,
        "other writers": _other_writers,
        "Elasticsearch": _index,
        "Syntage": _syntage,
        "Pub/Sub": _topic,
        "alerts": _alerts,
        "heartbeat": _heartbeat,
    }
    for subject, examination in examinations.items():
        systems.progress(f"Checking {subject}", 0, None)
        try:
            yield Diagnosis(subject, "ok", examination(systems))
        except _Unwell as warning:
            yield Diagnosis(subject, "warning", str(warning))
        except (ConsistenciaError, OSError) as error:
            yield Diagnosis(subject, "FAILED", systems.settings.redact(str(error)))


def _disk(systems: Systems) -> str:
    require_free_disk(systems.settings)
    return f"{systems.settings.consistencia_home} has room."


def _table(systems: Systems, upstream: Upstream, *, needed: bool = False) -> str:
    settings = systems.settings
    table = upstream.table(settings)
    chosen = upstream.setting.lower() in settings.model_fields_set
    if not (needed or chosen or systems.warehouse.columns(table)):
        raise _Unwell(f"{table} does not exist, so its layer cannot run. Set {upstream.setting} to use it.")
    upstream.require(systems)
    for query in _FIRST_QUERIES[upstream.setting]:
        layer = layer_named(query.partition("/")[0])
        reading = open_reading("", layer.timing, Request(rfcs=() if layer.timing.daily_at else ("any",)), settings)
        systems.warehouse.dry_run(layer.work(systems, reading).query(f"layers/{query}.sql"))
    return f"{table} has the columns needed, and its queries pass a dry run."


def _report(systems: Systems) -> str:
    found = inspect(systems, [*(schema for layer in LAYERS for schema in layer.report.tables.values()), *LEDGERS])
    existing = {schema: columns for schema, columns in found.items() if columns}
    for schema, columns in existing.items():
        systems.warehouse.require_appendable(in_report(systems.settings, schema), columns[0].name)
    dataset = systems.settings.report_dataset
    if not existing:
        return f"{dataset} has none of our tables yet. The first run creates them, if it has the right."
    return f"The {len(existing)} table(s) already in {dataset} can take our rows."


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
    with api.in_turn():
        on_entities = api.settings.syntage_route == "entities"
        paths = directory.entity_paths(api) if on_entities else directory.taxpayer_paths(directory.credential_rfcs(api))
        firsts = (api.url(f"{paths[rfc][0]}/invoices", {"itemsPerPage": 1}) for rfc in sorted(paths)[:3])
        if not any(api.get(url).body for url in firsts):
            raise Refused(f"Syntage knows no RFC on this route. {directory.other_route(api)}")
    return f"The key works, and the {api.settings.syntage_route} route has {len(paths):,} RFC(s)."


def _topic(systems: Systems) -> str:
    settings = systems.settings
    if not (settings.gcp_project_id or settings.reprocess_apply or "pubsub_topic" in settings.model_fields_set):
        raise _Unwell("Neither GCP_PROJECT_ID nor PUBSUB_TOPIC is set, so reprocess cannot publish.")
    with closing(systems.open_topic()) as topic:
        if caveat := topic.require_subscription():
            raise _Unwell(caveat)
    return "The topic has its subscription."


def _alerts(systems: Systems) -> str:
    if not systems.settings.alert_urls:
        raise _Unwell("ALERT_URLS is not set, so alerts show only in the sensor's log.")
    found = channels(systems.settings)
    if invalid := [channel.name for channel in found if not channel.is_valid] or (not found and ["ALERT_URLS"]):
        raise Refused(f"Apprise does not understand {', '.join(invalid)}. A webhook is written jsons://HOST/PATH.")
    return f"Apprise understands all {len(found)} URL(s). Nothing was sent."


def _heartbeat(systems: Systems) -> str:
    if not systems.settings.heartbeat_url:
        raise _Unwell("HEARTBEAT_URL is not set, so nobody would hear of a dead daemon.")
    return "HEARTBEAT_URL is set. It was not pinged."
