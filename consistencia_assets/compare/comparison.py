"""A comparison of two tables as a user declares it: the sides, the key, the columns, and which rows are judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Self

from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.systems.side import Side


@dataclass(frozen=True)
class Pairing:
    """A column of the source, and how it is compared with the target's."""

    name: str
    # The column's name in the target. None means that it has the same name there.
    target: str | None = None
    # By how much two numbers may differ and still count as equal.
    tolerance: Decimal | None = None


@dataclass(frozen=True)
class Comparison:
    """Which two sides are compared, by which key, and in which columns. Names are as the user typed them."""

    source: Side
    target: Side
    key: tuple[str, ...]
    # The columns to compare. None means every column of the source.
    columns: tuple[Pairing, ...] | None = None
    ignore: tuple[str, ...] = ()
    # These make a side a log of events, of which only the latest row of each key is compared. That is the row with
    # the greatest values in these columns.
    source_latest_by: tuple[str, ...] = ()
    target_latest_by: tuple[str, ...] = ()
    # The source's column by which findings are grouped, such as a customer.
    group_by: str | None = None
    # The source's column whose time puts a row in a run's window.
    window_column: str | None = None
    # The source's column that says when a row last changed. A row that changed within `settle` is not judged yet.
    updated: str | None = None
    settle: timedelta = timedelta(0)
    # Columns that are renamed or have a tolerance. Unlike `columns`, naming one here leaves no other column out.
    adjusted: tuple[Pairing, ...] = ()
    # When this is false, a finding has its key and its column, and neither side's value.
    show_values: bool = True

    @property
    def named_in_source(self) -> list[str]:
        """The source's columns that the user has named, besides the key."""
        paired = [pairing.name for pairing in (*(self.columns or ()), *self.adjusted)]
        roles = [*self.source_latest_by, *filter(None, (self.group_by, self.window_column, self.updated))]
        return [*paired, *self.ignore, *roles]

    def for_a_few_rows(self, known_columns: Sequence[str] = (), *, is_a_trial: bool = False) -> Self:
        """The comparison with each side as `Side.for_a_few_rows` gives it. `known_columns` has the source's names."""
        in_source = [*known_columns, *self.named_in_source]
        renamed = {one.name.lower(): one.target for one in (*(self.columns or ()), *self.adjusted) if one.target}
        in_target = [*(renamed.get(name.lower(), name) for name in known_columns), *self.target_latest_by]
        return replace(
            self,
            source=self.source.for_a_few_rows(in_source, is_a_trial=is_a_trial),
            target=self.target.for_a_few_rows(in_target, is_a_trial=is_a_trial),
        )


@dataclass(frozen=True)
class Scope:
    """Which rows one run of a comparison judges."""

    now: datetime
    # None means that rows of every date are judged.
    window: Window | None = None
    # The time zone in which the result states its window.
    timezone: str = "UTC"

    @property
    def times(self) -> Window | None:
        """The times that put a row in the window, or None if rows of every date are judged.

        A window that reaches the present has no end here. Otherwise no run would judge a row dated far in the future.
        """
        if self.window and self.window.end >= self.now:
            return Window(self.window.lower, ALL_TIME.end)
        return self.window
