"""What a result covers: on each side, every row and column that was read is judged, or set aside for a reason."""

from collections.abc import Iterator, Mapping
from typing import Literal, Self

from pydantic import BaseModel

from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.text import count_of, escape_controls
from consistencia_assets.warehouse.interface import Row

SideName = Literal["source", "target"]
SIDES: tuple[SideName, ...] = ("source", "target")
# Each reason for which a row is not judged, and the words that follow a number of such rows.
ROW_REASONS = {
    "no_key": "with no key",
    "pending": "that changed too recently to be judged (pending)",
    "changed_during_run": "that appeared, went or left the window during the run",
    "superseded": "replaced by a later or an equal event of the same key",
    "unordered": "with NULL in `latest_by`, taken to be older than the key's other events",
    "outside_window": "whose key's latest event is outside the window",
    "above_header": "above the header",
    "repeated": "that a listing gave a second time, with the same id and the same values",
    "empty": "with no value in any declared column",
    "total": "with the total of other rows",
    "replaced": "that a later mail replaced",
    "quarantined": "in the quarantine",
    "unproved": "of files that the mailbox no longer gives",
}
# Each reason for which a column is not compared, and the words that introduce a list of such columns.
COLUMN_REASONS = {
    "ignored": "ignored",
    "not_named": "not among the columns that were named",
    "only_in_target": "only in the target",
    "not_listed": "in the data, but not declared or mapped",
}
_MOST_NAMES_SHOWN = 30


class Tally(BaseModel, frozen=True):
    """Accounts for the rows, or for the columns, of one side. Those that were read are judged or set aside."""

    read: int
    judged: int
    # How many were set aside for each reason of ROW_REASONS or COLUMN_REASONS.
    set_aside: dict[str, int] = {}

    @property
    def adds_up(self) -> bool:
        parts = [self.judged, *self.set_aside.values()]
        return self.read == sum(parts) and min(parts) >= 0

    def require_sum(self, what: str) -> None:
        """Raises InvalidFindings unless the parts add up. `what` names the things counted, for the message."""
        if not self.adds_up:
            raise InvalidFindings(
                f"The findings contradict themselves, so none stand: of {what}, {self.read:,} were read,"
                f" {self.judged:,} judged and {sum(self.set_aside.values()):,} set aside."
            )

    def with_unread(self, counts: Mapping[str, int]) -> Self:
        """This tally plus what the side skipped before the engine saw it. `counts` has a number for each reason."""
        more = {reason: self.set_aside.get(reason, 0) + count for reason, count in counts.items() if count}
        return self.model_copy(update={"read": self.read + sum(counts.values()), "set_aside": self.set_aside | more})


class TypeChange(BaseModel, frozen=True):
    """A column that has another type in the target than in the source, with the names of both types."""

    column: str
    source: str
    target: str


class ColumnCoverage(BaseModel, frozen=True):
    """Which columns were compared, how, and why the others were not."""

    tallies: dict[SideName, Tally]
    # The compared columns as the source names them, starting with the key.
    compared: list[str]
    # The other columns' names, under each reason of COLUMN_REASONS. A column that both sides have is named once.
    not_compared: dict[str, list[str]] = {}
    # For each column that was not compared exactly and as its own type, how it was compared.
    compared_as: dict[str, str] = {}
    type_changes: list[TypeChange] = []

    @property
    def left_out(self) -> list[str]:
        """The names of the columns that were not compared, whatever the reason."""
        return [name for names in self.not_compared.values() for name in names]

    def with_unlisted(self, side: SideName, names: tuple[str, ...]) -> Self:
        """This coverage plus the columns that a side did not declare, and that turned up only while it was read."""
        if not names:
            return self
        tallies = self.tallies | {side: self.tallies[side].with_unread({"not_listed": len(names)})}
        unlisted = list(dict.fromkeys([*self.not_compared.get("not_listed", ()), *names]))
        return self.model_copy(
            update={"tallies": tallies, "not_compared": self.not_compared | {"not_listed": unlisted}}
        )


class Coverage(BaseModel, frozen=True):
    """What one result covers. It is stored as JSON with each run, and has counts and column names but no values."""

    rows: dict[SideName, Tally]
    columns: ColumnCoverage
    # Which rows were asked for, such as "rows of the last 30 days". None means all of them.
    scope: str | None = None
    # Complete sentences on what else was left out, or not looked for.
    notes: list[str] = []

    def with_unread(self, side: SideName, rows: Mapping[str, int]) -> Self:
        """This coverage plus the rows that a side skipped before the engine saw them, counted by reason."""
        return self.model_copy(update={"rows": self.rows | {side: self.rows[side].with_unread(rows)}})

    def require_valid(self) -> None:
        """Raises InvalidFindings unless the rows and the columns of each side add up."""
        for what, tallies in (("rows", self.rows), ("columns", self.columns.tallies)):
            for side, tally in tallies.items():
                tally.require_sum(f"the {side}'s {what}")

    @property
    def is_partial(self) -> bool:
        """Whether any column or row of either side was not judged, or was judged with a tolerance."""
        has_a_tolerance = any("within" in how for how in self.columns.compared_as.values())
        return bool(
            has_a_tolerance
            or self.columns.left_out
            or self.scope
            or any(tally.set_aside for tally in self.rows.values())
        )

    @property
    def extent(self) -> str:
        """The words that follow "Nothing differs", such as "in 2 of 9 columns, for rows of the last 30 days"."""
        compared, left_out = len(self.columns.compared), len(self.columns.left_out)
        columns = {1: "the only column", 2: "the 2 columns"}.get(compared, f"all {compared:,} columns")
        extent = f"in {compared:,} of {compared + left_out:,} columns" if left_out else f"in {columns}"
        if self.scope:
            extent += f", for {self.scope}"
        if set_aside := sum(sum(tally.set_aside.values()) for tally in self.rows.values()):
            extent += f", apart from {count_of(set_aside, 'row')} set aside"
        return extent

    def sentences(self, *, in_own_words: bool = False) -> Iterator[str]:
        """A sentence for each thing that was left out, or that was not compared as its own type.

        The name of an undeclared column may itself be data, as in a sheet with a column for each person. With
        `in_own_words`, which is for alerts and Dagster, such columns are counted and not named.
        """
        for side, tally in self.rows.items():
            reasons = [f"{count_of(rows, 'row')} {ROW_REASONS[reason]}" for reason, rows in tally.set_aside.items()]
            if reasons:
                yield f"Set aside in the {side}: {'; '.join(reasons)}."
        yield from self.notes
        columns = self.columns
        for reason, names in columns.not_compared.items():
            shown = count_of(len(names), "column") if in_own_words and reason == "not_listed" else _listed(names)
            yield f"Not compared ({COLUMN_REASONS[reason]}): {shown}."
        for how in dict.fromkeys(columns.compared_as.values()):
            yield f"Compared as {how}: {_listed([name for name, its in columns.compared_as.items() if its == how])}."
        if changes := [f"{change.column} ({change.source} to {change.target})" for change in columns.type_changes]:
            yield f"The type differs: {_listed(changes)}."

    def row(self) -> Row:
        """The coverage as `--json` prints it."""
        columns = self.columns
        return {
            "columns": columns.compared,
            "not_compared": columns.left_out,
            "type_changes": [change.model_dump() for change in columns.type_changes],
            "compared_as": columns.compared_as,
            "coverage": {
                **{side: tally.model_dump() for side, tally in self.rows.items()},
                "scope": self.scope,
                "notes": self.notes,
            },
        }


def _listed(names: list[str]) -> str:
    shown, more = ", ".join(map(escape_controls, names[:_MOST_NAMES_SHOWN])), len(names) - _MOST_NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
