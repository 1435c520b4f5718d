"""Decides which keys are pending: they do not match, but their rows changed too recently to be judged.

A *mismatch* is anything that is wrong with a key, whether or not it is judged yet.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from consistencia_assets.compare.key import Key
from consistencia_assets.warehouse.interface import Column, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea

UNSETTLED = Schema(
    "unsettled",
    (
        Column("record_key", "STRING", "The key, as a JSON array if it is composite."),
        Column("kind", "STRING", "One of: missing, surplus, different, duplicated.", required=True),
        Column("column_name", "STRING", "For `different`, the column, as the source names it."),
        Column("fingerprint", "STRING", "A hash of the key, the mismatch and the copy's value.", required=True),
        Column("pending_since", "TIMESTAMP", "`run_at` of the first of the runs in a row that found it.", True),
        Column("unmatched_since", "TIMESTAMP", "Likewise, of the runs that found any mismatch of the key.", True),
    ),
)
# The copy of a busy row may be behind in every run, with another value each time. After this long, that is a finding.
_LONGEST_PENDING = timedelta(days=7)


@dataclass(frozen=True)
class EarlierRuns:
    """What earlier runs found. It keeps a key from staying pending for ever just because its row is often touched."""

    # The table UNSETTLED of the latest run. None means that there is none.
    unsettled: Relation | None = None
    # The `record_key` of each key that has an open gap as missing. None means that there is no open gap.
    missing_keys: Relation | None = None


@dataclass(frozen=True)
class Pending:
    # The mismatches of rows that are still changing, as UNSETTLED. The next run gets them back in `EarlierRuns`.
    unsettled: WorkTable
    # The `record_key` of each of those keys that this run does not judge.
    keys: Query


def find_pending(
    work: WorkArea, key: Key, mismatches: Relation, earlier: EarlierRuns, now: datetime, settle: timedelta
) -> Pending:
    """Stores the mismatches of the rows that are not `due`, and finds which of their keys this run does not judge.

    The key of such a row is normally not judged. It is judged all the same if one mismatch has lasted longer than
    `settle`, if the key has not matched for _LONGEST_PENDING, or if it is missing and an open gap already says so.
    """
    query = sql_file("compare/tables/unsettled.sql", key=key, mismatches=mismatches, earlier=earlier.unsettled, now=now)
    unsettled = work.build(UNSETTLED.name, query)
    keys = sql_file(
        "compare/tables/pending_keys.sql",
        unsettled=unsettled,
        missing_keys=earlier.missing_keys,
        settled_before=now - settle,
        overdue_before=now - max(settle, _LONGEST_PENDING),
    )
    return Pending(unsettled, keys)
