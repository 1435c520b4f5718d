"""The report's record of what proofs have repaired. It has keys and the names of columns, and never a value.

The table's name, the option --mended and the messages call a repair "mending".
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.notices import short_list
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.dataset import as_declared
from consistencia_assets.warehouse.interface import Column, Insert, Schema, WorkTable
from consistencia_assets.warehouse.publishing import stamp
from consistencia_assets.warehouse.sql import Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

REPAIRED_KEYS = Schema(
    "feed_mended",
    (
        c.RUN_ID,
        c.RUN_AT,
        Column("feed", "STRING", "The feed's name.", required=True),
        Column("record_key", "STRING", "The key, as a JSON array if it is composite.", required=True),
        Column("kind", "STRING", "What was wrong: missing, different, duplicated or surplus.", required=True),
        Column("column_names", "STRING", "For `different`, the columns, with commas between them."),
    ),
    "A row per key that a feed's proof mended in its copy. It is written in the same transaction.",
    key=("run_id", "feed", "record_key", "kind"),
    partitioned_by="run_at",
    clustered_by=("feed",),
    expires=True,
)


class RepairRecord(NamedTuple):
    """What to store about a repair, in the same transaction as the repair."""

    # The insert into REPAIRED_KEYS, or nothing if no key is repaired.
    inserts: list[Insert]
    # A notice, which is alerted once, if at least ALERT_MIN keys are repaired. Otherwise the list is empty.
    notices: list[Notice]


def record_repairs(
    systems: Systems,
    work: WorkArea,
    run: Run,
    feed: str,
    findings: Relation,
    changed_keys: Relation,
    already_alerted: int = 0,
) -> RepairRecord:
    """Prepares the record of the engine's `findings` whose `record_key` is among `changed_keys`.

    `changed_keys` are the keys whose rows the repair changes. `already_alerted` is the number of deleted rows that an
    earlier alert announced. They do not count towards ALERT_MIN.
    """
    query = sql_file("feeds/copy/repaired_keys.sql", findings=findings, changed_keys=changed_keys, feed=feed)
    repaired = work.build("repaired_keys", query)
    if not repaired.row_count:
        return RepairRecord([], [])
    # To adopt a table is to create it, or to add the columns that it lacks.
    systems.report_dataset.adopt([REPAIRED_KEYS])
    insert = systems.report_dataset.insert(REPAIRED_KEYS, repaired, constants=stamp(run))
    if repaired.row_count - already_alerted < systems.settings.alert_min:
        return RepairRecord([insert], [])
    return RepairRecord([insert], [_notice_of_repair(work, feed, repaired)])


def gather_repaired_keys(systems: Systems, work: WorkArea, feeds: Sequence[str], since: datetime) -> WorkTable:
    """The stored rows of REPAIRED_KEYS for these feeds, from that time on."""
    # The table does not exist until a first key is repaired.
    if not systems.report_dataset.is_adopted(REPAIRED_KEYS):
        return work.load(REPAIRED_KEYS, [])
    query = sql(
        "SELECT {{ columns }} FROM {{ stored }} WHERE feed IN UNNEST({{ feeds }}) AND run_at >= {{ since }}",
        columns=as_declared(REPAIRED_KEYS),
        stored=systems.report_dataset.table(REPAIRED_KEYS),
        feeds=list(feeds),
        since=since,
    )
    return work.build(REPAIRED_KEYS.name, query)


def _notice_of_repair(work: WorkArea, feed: str, repaired: WorkTable) -> Notice:
    """Says how many keys were repaired, by the kind of their finding and by the columns that differed."""
    by_kind, by_column = Counter[str](), Counter[str]()
    groups = sql("SELECT kind, column_names, COUNT(*) AS n FROM {{ repaired }} GROUP BY 1, 2", repaired=repaired)
    for group in work.rows(groups):
        by_kind[group["kind"]] += group["n"]
        if group["column_names"]:
            by_column.update(dict.fromkeys(group["column_names"].split(", "), group["n"]))
    details = [f"By kind: {_largest_first(by_kind)}."]
    if by_column:
        details.append(f"By column: {_largest_first(by_column)}.")
    return Notice(
        headline=f"a proof mended {count_of(repaired.row_count, 'row')}",
        details=tuple(details),
        step=f"see why the loads missed them. The keys: consistencia investigate --layer {feed} --mended",
    )


def _largest_first(counts: Counter[str]) -> str:
    return short_list([f"{name} ({count:,})" for name, count in counts.most_common()])
