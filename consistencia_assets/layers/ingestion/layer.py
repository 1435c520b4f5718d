"""The steps of the ingestion layer. docs/comparison.md says why they are these."""

from collections.abc import Iterable, Iterator
from datetime import time, timedelta

from consistencia_assets.connectors.index import reading as index
from consistencia_assets.connectors.index.layout import Layout, read_layout
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.layers.deleted import close_deleted
from consistencia_assets.layers.ingestion.pruning import with_pruning
from consistencia_assets.layers.ingestion.schemas import HOMES, INDEX_SECOND_LOOK, INDEX_SNAPSHOT, LOG_SNAPSHOT, REPORT
from consistencia_assets.layers.layer import Layer, Snapshot, require_truth
from consistencia_assets.layers.scans import scanning, scanning_beyond
from consistencia_assets.runs.record import total
from consistencia_assets.store.report import percentage
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work


def snapshot_log(work: Work, reading: Reading) -> int:
    rows = scanning(work, LOG, reading.window).build("layers/ingestion/log_snapshot.sql")
    return require_truth(rows, reading, "warehouse", "The log")


def snapshot_index(work: Work, reading: Reading) -> int:
    elk = work.systems.elk
    layout = read_layout(elk)
    for note in layout.not_checked():
        work.systems.announce(note)
    documents = index.list_window(elk, layout, reading.window, reading.rfcs, work.systems.progress)
    return work.load(INDEX_SNAPSHOT, documents)


def compare(work: Work, reading: Reading) -> None:
    layout = read_layout(work.systems.elk)
    work.build("layers/ingestion/side_counts.sql")
    _load_homes(work, layout, {*work.column("side_counts", "rfc"), *work.column("open_gaps", "rfc")})

    work.build("layers/ingestion/suspects.sql")
    any_date = scanning_beyond(work, LOG, reading.window, "layers/ingestion/rows_beyond.sql")
    any_date.build("layers/ingestion/log_second_look.sql")
    ids = work.build("layers/ingestion/ids_to_look_up.sql")
    _look_up(work, layout, work.column("ids_to_look_up", "uuid_original"), ids)

    work.build_all("layers/ingestion", "moved_out", "sought", "located")
    with_pruning(work, reading, layout).build("layers/ingestion/verdicts.sql")
    work.build_all("layers/ingestion", "missing", "anomalies", "detail", "looks")
    detail = list(work.read("detail"))
    pairs = require_truth(total(detail, "bq_uuid"), reading, "warehouse", "The log")
    if pairs == total(detail, "podados") and not reading.rfcs:
        raise Refused(f"The index has pruned, or never had, everything from {reading.window}.")
    close_deleted(INGESTION, work, reading)


def look(work: Work, reading: Reading) -> None:
    layout = read_layout(work.systems.elk)
    _load_homes(work, layout, set(work.column("open_gaps", "rfc")))
    work.load(INDEX_SNAPSHOT, [])
    _look_up(work, layout, work.column("open_gaps", "uuid_original"), None)
    work.build("layers/ingestion/sought_gaps.sql", into="sought")
    work.build("layers/ingestion/located.sql")
    with_pruning(work, reading, layout).build_all("layers/ingestion", "verdicts", "looks")
    close_deleted(INGESTION, work, reading)


def _load_homes(work: Work, layout: Layout, rfcs: Iterable[str]) -> None:
    homes = [
        {"rfc": rfc, "index_name": name, "has_updatedat": layout.mapped[name].has_updatedat}
        for rfc in rfcs
        for name in layout.names[layout.home(rfc)]
    ]
    work.load_rows(HOMES, homes)


def complete_summary(work: Work, summary: Row, detail: list[Row]) -> Row:
    [distinct] = work.rows("layers/ingestion/distinct_uuids.sql")
    pairs = summary["bq_uuid"]
    return {"pct_uuid_ok": percentage(pairs - summary["faltantes_uuid"], pairs), **distinct}


def _look_up(work: Work, layout: Layout, spellings: Iterable[str], total: int | None) -> None:
    def counted() -> Iterator[str]:
        for done, spelt in enumerate(spellings, 1):
            if done % 1000 == 0 or done == total:
                work.systems.progress("Looking again by id", done, total)
            yield spelt

    work.load(INDEX_SECOND_LOOK, index.find(work.systems.elk, layout, counted()))


INGESTION = Layer(
    name="ingestion",
    question="Is every invoice of the log in the index?",
    timing=Timing(
        mode="elk-ingestion",
        backfill_mode="elk-backfill",
        daily_at=time(4),
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
        retention_days=lambda settings: settings.elk_retention_days,
    ),
    report=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("index_snapshot", INDEX_SNAPSHOT, ("index",), snapshot_index),
    ),
    compare=compare,
    look=look,
    uncomparable={"log": "layers/uncomparable_log_rows.sql", "index": "layers/ingestion/uncomparable_documents.sql"},
    complete_summary=complete_summary,
)
