"""Decides which of the rows that a source lacks are deleted from the copy now.

A source that is being restored or reloaded, or a wrong `where`, looks just like a large deletion.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.runs.record import Notice

GUARDED_FROM_ROWS = 100
_GONE = """(
SELECT gone.*, earlier.record_key IS NOT NULL AS was_a_gap
FROM (SELECT *, {record_key} AS record_key FROM {gone}) AS gone
LEFT JOIN {earlier} AS earlier ON earlier.record_key = gone.record_key
)"""


@dataclass(frozen=True)
class Deletions:
    """Counts of the rows in the work table `gone`."""

    # The rows that go now, with `record_key` and `was_a_gap`. None: no row goes.
    going: Sql | None = None
    # Those that stay as gaps, until the next proof agrees.
    held: int = 0
    # Of those, the ones that were no gaps before.
    newly_held: int = 0
    # Of the rows that go, the ones that an earlier proof held.
    confirmed: int = 0

    def notices(self, copy: Copy) -> list[Notice]:
        if not self.newly_held:
            return []
        headline = f"its source lacks {count_of(self.held, 'row')}, which were not deleted from the copy"
        detail = "They are gaps for now, and are deleted if the next proof finds them gone too."
        step = (
            "see whether the source is being reloaded or was restored."
            f" The keys: consistencia investigate --layer {copy.name}"
        )
        return [Notice(headline=headline, type="failure", details=(detail,), step=step)]


def judge_deletions(
    work: WorkArea, copy: Copy, gone: int, sizes: Sequence[int], gaps: Sql | None, *, is_empty: bool
) -> Deletions:
    """`sizes` has the copy's earlier sizes too, since rows that were loaded in their place must not hide a loss."""
    if not gone:
        return Deletions()
    for rows in sizes:
        if gone > rows / 2 and rows and (rows >= GUARDED_FROM_ROWS or is_empty):
            require_deletions_accepted(copy, min(gone, rows), rows)

    def is_large(count: int) -> bool:
        return count >= GUARDED_FROM_ROWS and any(count > rows / 10 for rows in sizes if rows)

    earlier = Sql("(SELECT '' AS record_key LIMIT 0)")
    if gaps:
        earlier = Sql("(SELECT clave AS record_key FROM {gaps} WHERE tipo = 'excedente')", {"gaps": gaps})
    all_gone = Sql(_GONE, {"earlier": earlier})
    were_gaps = work.count(earlier) if gaps else 0
    still = work.count(Sql("(SELECT 1 AS one FROM {all} WHERE was_a_gap)", {"all": all_gone})) if were_gaps else 0
    # A source that is regaining its rows is still being reloaded.
    agrees = bool(still) and were_gaps - still <= were_gaps / 100
    is_guarded = not copy.accepts_deletions
    holds_old = is_guarded and not agrees and (is_large(were_gaps) or is_large(gone))
    holds_new = is_guarded and is_large(gone - still if agrees else gone)
    held_old, held_new = still if holds_old else 0, gone - still if holds_new else 0
    going = Sql(
        "(SELECT * FROM {all} WHERE NOT IF(was_a_gap, @holds_old, @holds_new))",
        {"all": all_gone},
        {"holds_old": holds_old, "holds_new": holds_new},
    )
    held = held_old + held_new
    return Deletions(going if held < gone else None, held, held_new, still - held_old)


def require_deletions_accepted(copy: Copy, gone: int, rows: int) -> None:
    if not copy.accepts_deletions:
        state = "is empty, or lacks all" if gone == rows else f"lacks {gone:,} of"
        raise Refused(
            f"{copy.source.label} {state} the {rows:,} rows of {copy.target}. None was deleted from the copy."
            f" If they are truly gone: consistencia run {copy.name} --accept-deletions",
            remedy="see whether the rows are truly gone. If not, restore the source",
        )
