"""The steps of the ingestion layer. docs/comparison.md says why they are these."""

from collections.abc import Iterable, Iterator
from datetime import time, timedelta

from consistencia_assets.connectors.index import reading as index
from consistencia_assets.connectors.index.layout import Layout, read_layout
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.layers.ingestion.schemas import HOMES, INDEX_SECOND_LOOK, INDEX_SNAPSHOT, LOG_SNAPSHOT, REPORT
from consistencia_assets.layers.layer import Layer, Snapshot, require_truth
from consistencia_assets.store.report import percentage
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work


def snapshot_log(work: Work, reading: Reading) -> int:
    LOG.require(work.systems)
    return require_truth(work.build("layers/ingestion/log_snapshot.sql"), reading, "warehouse", "The log")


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
    rfcs = work.column("side_counts", "rfc")
    homes = [
        {"rfc": rfc, "index_name": name, "has_updatedat": layout.mapped[name].has_updatedat}
        for rfc in rfcs
        for name in layout.names[layout.home(rfc)]
    ]
    work.load_rows(HOMES, homes)

    work.build("layers/ingestion/suspects.sql")
    work.build("layers/ingestion/log_second_look.sql")
    ids = work.build("layers/ingestion/ids_to_look_up.sql")
    _look_up(work, layout, work.column("ids_to_look_up", "uuid_original"), ids)

    work.build_all("layers/ingestion", "moved_out", "verdicts", "missing", "anomalies", "detail", "looks")
    require_truth(sum(work.column("detail", "bq_uuid")), reading, "warehouse", "The log")


def look(work: Work) -> None:
    work.load(INDEX_SNAPSHOT, [])
    _look_up(work, read_layout(work.systems.elk), work.column("open_gaps", "uuid_original"), None)
    work.build("layers/ingestion/looks.sql")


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
        no_history_because="the index is pruned, and never had the older history",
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
