"""Accounts for every row that the engine read, from the outcome that each pass gave it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from consistencia_assets.compare.coverage import Coverage, SideName, Tally
from consistencia_assets.compare.side_rows import SideRows
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.side import LeftOut
from consistencia_assets.warehouse.interface import Row

# The outcomes of first_pass.sql and outcomes.sql that are no reason for setting a row aside.
_NOT_SET_ASIDE = ("read", "matched", "suspect", "judged")


@dataclass(frozen=True)
class Outcomes:
    """How many keys, and how many rows of each side, had each outcome."""

    rows: Mapping[str, Row]
    # Each side's rows in the buckets whose checksums agreed. They were not grouped by key.
    matched_by_checksum: Mapping[SideName, int]

    def of(self, side: SideName, outcome: str) -> int:
        rows = self.rows[outcome][f"{side}_rows"] if outcome in self.rows else 0
        return int(rows) + (self.matched_by_checksum.get(side, 0) if outcome in ("read", "matched") else 0)

    def compared(self, side: SideName) -> int:
        return self.of(side, "matched") + self.of(side, "suspect")

    def keys(self, outcome: str) -> int:
        return int(self.rows[outcome]["keys"]) if outcome in self.rows else 0

    def tally(self, side: SideName) -> Tally:
        reasons = [outcome for outcome in sorted(self.rows) if outcome not in _NOT_SET_ASIDE]
        return Tally(
            read=self.of(side, "read"),
            judged=self.of(side, "matched") + self.of(side, "judged"),
            set_aside={reason: rows for reason in reasons if (rows := self.of(side, reason))},
        )


def coverage_of(source: SideRows, target: SideRows, outcomes: Outcomes, unread: Mapping[SideName, LeftOut]) -> Coverage:
    """Fails unless the rows and the columns of each side add up."""
    columns = source.plan.columns
    for side, left_out in unread.items():
        columns = columns.with_unlisted(side, left_out.columns)
    coverage = Coverage(
        rows={side: outcomes.tally(side).with_unread(left_out.rows) for side, left_out in unread.items()},
        columns=columns,
        scope=_scope(source, target),
        notes=[*(note for left_out in unread.values() for note in left_out.notes), *_notes(source, target)],
    )
    coverage.require_valid()
    return coverage


def _scope(source: SideRows, target: SideRows) -> str | None:
    window, limits = source.scope.window, []
    if window and window.end == source.scope.now and not (window.end - window.lower).seconds:
        limits.append(f"of the last {count_of((window.end - window.lower).days, 'day')}")
    elif window:
        limits.append(f"from {window}")
    if source.side.where or target.side.where:
        limits.append("that meet `where`")
    return " ".join(["rows", *limits]) if limits else None


def _notes(source: SideRows, target: SideRows) -> Iterator[str]:
    for side in (source, target):
        for name in side.ordered_by_text:
            yield (
                f"In the {side.name}, {name} is text, so `latest_by` takes its numbers as the latest, then its times,"
                " and orders the rest letter by letter."
            )
    if source.scope.window and (source.may_repeat_a_key or target.may_repeat_a_key):
        yield "Where a key's rows in the window match, a second row of it at another date was not looked for."
