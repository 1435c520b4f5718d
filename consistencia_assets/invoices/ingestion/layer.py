"""The steps of the ingestion layer. docs/comparison.md says why they are these."""

from collections.abc import Iterator
from datetime import timedelta

from consistencia_assets.compare.matching import Matching
from consistencia_assets.core.errors import BadRequest, Refused
from consistencia_assets.core.run import Run
from consistencia_assets.invoices import upstream
from consistencia_assets.invoices.index import documents as index
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.index.values import with_values
from consistencia_assets.invoices.ingestion.listing import list_index
from consistencia_assets.invoices.ingestion.pruning import find_pruned
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT, LOG_SNAPSHOT, REPORT
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot, require_truth, tally
from consistencia_assets.invoices.log import VERSION, WRITTEN, Log
from consistencia_assets.invoices.repair.pipeline import PIPELINE
from consistencia_assets.invoices.report import percentage
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.invoices.values.check import ValueCheck
from consistencia_assets.invoices.values.columns import rules_between
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Row

MATCHING = Matching(("uuid", "rfc"), unlike="found < expected")
LOG = Log(MATCHING, "load_dts DESC, issuedat DESC, updatedat DESC", needs=("uuid", "rfc", "issuedat"), written=WRITTEN)

_GAPS = Sql("{open_gaps}")
_LOGGED = Sql(
    "(SELECT uuid, rfc, in_window OR is_outside AS in_window, TRUE AS due,"
    f" IF(load_dts >= @settled_before, NULL, {VERSION}) AS signature FROM {{latest}})"
)
_INDEXED = Sql(
    f"(SELECT uuid, rfc, TRUE AS in_window, TRUE AS due, {VERSION} AS signature"
    " FROM {located} WHERE present OR in_own_index)"
)


def snapshot_log(work: WorkArea, run: Run) -> int:
    rows = LOG.snapshot(work, run, LOG_SNAPSHOT.name, ", ".join(LOG_SNAPSHOT.names))
    return require_truth(rows, run, "warehouse", "The log")


def snapshot_index(work: WorkArea, run: Run) -> int:
    layout, _ = layout_and_check(work.systems)
    for note in layout.not_checked():
        work.systems.announce(note)
    return list_index(work, run, layout)


def find(work: WorkArea, run: Run) -> list[Row]:
    layout, check = layout_and_check(work.systems)
    work = _named(work, layout)
    suspects = MATCHING.suspects(Sql("{invoices/ingestion/source.sql}"), Sql("{invoices/ingestion/target.sql}"))
    # Doc values leave out a text that is too long, so only the second look can tell that a value is NULL.
    unlike = check.suspects(Sql("{log_snapshot}"), Sql("{index_snapshot}"), nulls_too=True)
    _, logged = work.together(
        lambda: MATCHING.gather_sought(work, suspects, gaps=_GAPS, also=unlike),
        lambda: LOG.at_any_date(work, run, LOG_SNAPSHOT.name, INDEX_SNAPSHOT.name, "open_gaps"),
    )
    LOG.look_again(work, logged)
    work.together(
        lambda: work.build("invoices/ingestion/ids_to_look_up.sql"),
        lambda: LOG.add_recent_writes(work),
        lambda: LOG.find_moved_out(work, LOG_SNAPSHOT.name),
    )
    pruned, wrong = _look_at_the_index(work, run, layout, check)
    detail, _ = work.together(lambda: _count(work, check), lambda: _look_at_gaps(work, run, check, pruned, wrong))
    pairs = require_truth(total(detail, "bq_uuid"), run, "warehouse", "The log")
    if pairs and pairs == total(detail, "podados"):
        refusal = Refused if run.is_current else BadRequest
        raise refusal(f"The index has pruned, or never had, everything from {run.window}.")
    return list(detail)


def look_for_gaps(work: WorkArea, run: Run) -> None:
    layout, check = layout_and_check(work.systems)
    work = _named(work, layout)
    work.load(INDEX_SNAPSHOT, [])
    MATCHING.gather_sought(work, gaps=_GAPS)
    LOG.look_for_gaps(work, run)

    def judge() -> None:
        work.build("invoices/ingestion/ids_to_look_up.sql")
        _look_at_gaps(work, run, check, *_look_at_the_index(work, run, layout, check))

    LOG.judge_gaps(work, run, judge)


def complete_summary(work: WorkArea, summary: Row, detail: list[Row]) -> Row:
    [distinct] = work.read("distinct_uuids")
    pairs = summary["bq_uuid"]
    return {"pct_uuid_ok": percentage(pairs - summary["faltantes_uuid"], pairs), **distinct}


def layout_and_check(systems: Systems) -> tuple[Layout, ValueCheck]:
    layout, logged = read_layout(systems.elk), upstream.LOG.values(systems)
    layout, indexed = with_values(systems.elk, layout, systems.settings, logged)
    return layout, ValueCheck(MATCHING, rules_between(systems.settings, logged, indexed))


def _named(work: WorkArea, layout: Layout) -> WorkArea:
    return (
        MATCHING.on(work)
        .naming(version=Sql(VERSION), latest=LOG.latest_looked, own_indices=Sql("{invoices/ingestion/own_indices.sql}"))
        .given(
            dedicated_rfcs=list(filter(None, layout.owners)),
            # No name of an index has a slash.
            owned=[f"{owner}/{index}" for owner, name in layout.owners.items() for index in layout.names[name]],
            exclusive=list(layout.exclusive),
            with_updatedat=[name for name, one in layout.mapped.items() if one.has_updatedat],
            with_uuid_ids=[name for name, one in layout.mapped.items() if one.ids_are_uuids],
        )
    )


def _look_at_the_index(work: WorkArea, run: Run, layout: Layout, check: ValueCheck) -> tuple[int, Sql]:
    """Asks the index for the uuids in `ids_to_look_up`. Fills `verdicts` and `pruned`.

    Returns how many pairs are pruned, and the keys whose wrong values are not shown mended.
    """
    size = work.size("ids_to_look_up")

    def spellings() -> Iterator[str]:
        for done, spelt in enumerate(work.column("ids_to_look_up", "uuid_original"), 1):
            if done % 1000 == 0 or done == size:
                work.systems.progress("Looking again by id", done, size)
            yield spelt

    work.load(index.documents_of(layout, "index_look"), index.find(work.systems.elk, layout, spellings()))
    copies, newest = Sql("{invoices/ingestion/copies.sql}"), "is_its_own DESC, in_own_index DESC, copy.updatedat DESC"
    pruned, wrong = work.together(
        lambda: _judge(work, run, layout),
        lambda: check.look(work, LOG.as_source("@settled_before"), copies, newest),
    )
    return pruned, wrong


def _judge(work: WorkArea, run: Run, layout: Layout) -> int:
    work.build("invoices/ingestion/located.sql")
    pruned, _ = work.together(
        lambda: find_pruned(work, run, layout, INGESTION.gaps(work.systems)),
        lambda: MATCHING.judge(work, _LOGGED, _INDEXED),
    )
    return int(pruned)


def _look_at_gaps(work: WorkArea, run: Run, check: ValueCheck, pruned: int, wrong: Sql) -> None:
    LOG.look_at_gaps(work, run, INGESTION, "bq_uuid", wrong)
    check.judge_gaps(work)
    if pruned:
        work.build("invoices/ingestion/expired.sql", into="looks")


def _count(work: WorkArea, check: ValueCheck) -> list[Row]:
    """Fills the findings, and returns the detail."""
    work.together(
        lambda: work.build("invoices/ingestion/missing.sql"),
        lambda: work.build("invoices/ingestion/anomalies.sql"),
        lambda: check.conclude(work),
    )
    by_rfc, _ = work.together(
        lambda: tally(work, REPORT, "invoices/ingestion/counts.sql"),
        lambda: work.build("invoices/ingestion/distinct_uuids.sql"),
    )
    return list(by_rfc.values())


INGESTION = InvoiceLayer(
    name="ingestion",
    question="Is every invoice of the log in the index?",
    sides=("the log", "the index"),
    timing=Timing(
        mode="elk-ingestion",
        backfill_mode="elk-backfill",
        cron="0 4 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
        retention_days=lambda settings: settings.elk_retention_days,
    ),
    repair=PIPELINE,
    tables=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("index_snapshot", INDEX_SNAPSHOT, ("index",), snapshot_index),
    ),
    find=find,
    look_for_gaps=look_for_gaps,
    uncomparable={"log": LOG.uncomparable, "index": "SELECT * FROM {invoices/ingestion/uncomparable_documents.sql}"},
    complete_summary=complete_summary,
)
