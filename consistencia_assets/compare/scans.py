"""Reads a table of the warehouse by date, since BigQuery bills for each partition and column that a query reads.

A time is *usable* if it is within `ALL_TIME`, from 1970 to the year 3000.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pyarrow.compute as pc

from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql
from consistencia_assets.warehouse.work import WorkArea

# More ranges of days would spare few partitions, and each range is one more condition to test on every row.
_MOST_RANGES = 32


@dataclass(frozen=True)
class DatedRows:
    """The rows of a table that may be partitioned by date.

    BigQuery skips partitions only for a condition on the stored column itself, with no cast, that comes before any
    window function. Each method adds such a condition, and drops the column `bare_date` from the result.
    """

    # A query that has `bare_date`, the table's date column as it is stored, and `dated`, the same as a TIMESTAMP.
    rows: Relation
    # The type of `bare_date`: TIMESTAMP, DATETIME or DATE.
    date_type: str

    def within(self, window: Window) -> Query:
        """The rows in the window. If the column is a DATE, these are the rows of every day that the window touches."""
        return self._where(self._is_within(window))

    def within_or_undated(self, *windows: Window) -> Query:
        """The rows in any of the windows, and the rows whose date is NULL or no usable time, such as the year 1."""
        return self._where(join_with(" OR ", [*map(self._is_within, windows), self._is_beyond(ALL_TIME)]))

    def beyond(self, window: Window) -> Query:
        """Every row that `within` leaves out. This reads all partitions, so callers select few columns of it."""
        return self._where(self._is_beyond(window))

    def within_or_on_days_of(self, work: WorkArea, window: Window, found: WorkTable) -> Query:
        """The window's rows, the undated ones, and at least those of each day that `found` has in its column `dated`.

        This is the second half of a cheap search at any date. First the caller builds `found` from `beyond`, which
        reads only a key and the date of the whole table. The other columns are then read only for the days that matter.
        """
        return self.within_or_undated(*merge_windows([window, *_days_of(work, found, "dated")], _MOST_RANGES))

    def _where(self, condition: Fragment) -> Query:
        template = "SELECT * EXCEPT (bare_date) FROM {{ rows }} WHERE {{ condition }}"
        return sql(template, rows=self.rows, condition=condition)

    def _is_within(self, window: Window) -> Fragment:
        lower, end = self._bounds(window)
        return fragment("(bare_date >= {{ lower }} AND bare_date < {{ end }})", lower=lower, end=end)

    def _is_beyond(self, window: Window) -> Fragment:
        lower, end = self._bounds(window)
        template = "(bare_date IS NULL OR bare_date < {{ lower }} OR bare_date >= {{ end }})"
        return fragment(template, lower=lower, end=end)

    def _bounds(self, window: Window) -> tuple[date, date]:
        """The window's start and end in the column's own type, so that the column needs no cast."""
        lower, end = window.lower.astimezone(UTC), window.end.astimezone(UTC)
        if self.date_type == "DATE":
            return lower.date(), end.date() + timedelta(days=1)
        zone = UTC if self.date_type == "TIMESTAMP" else None
        return lower.replace(tzinfo=zone), end.replace(tzinfo=zone)


def window_around(work: WorkArea, table: WorkTable, column: str) -> Window | None:
    """The shortest window of whole UTC days that holds every usable time in that column, or None if it has none."""
    return next(iter(merge_windows(_days_of(work, table, column), 1)), None)


def merge_windows(windows: Sequence[Window], most: int) -> list[Window]:
    """At most `most` windows that together cover all the given ones, and leave out the longest stretches between."""
    apart: list[Window] = []
    for window in sorted(windows, key=lambda window: window.lower):
        if apart and window.lower <= apart[-1].end:
            apart[-1] = Window(apart[-1].lower, max(apart[-1].end, window.end))
        else:
            apart.append(window)
    if len(apart) <= most:
        return apart
    # The list is cut before each of the windows that have the longest stretch of time before them. The sort key is
    # that stretch negated, so the longest come first.
    by_stretch_before = sorted(range(1, len(apart)), key=lambda n: apart[n - 1].end - apart[n].lower)
    cuts = [0, *sorted(by_stretch_before[: most - 1]), len(apart)]
    return [Window(apart[first].lower, apart[after - 1].end) for first, after in pairwise(cuts)]


def _days_of(work: WorkArea, table: WorkTable, column: str) -> list[Window]:
    """A window for each UTC day on which that column has a usable time."""
    days: set[datetime] = set()
    for batch in work.batches(table):
        times = batch[column]
        usable = times.filter(pc.and_(pc.greater_equal(times, ALL_TIME.lower), pc.less(times, ALL_TIME.end)))
        days.update(pc.unique(pc.floor_temporal(usable, unit="day")).to_pylist())
    return [Window(day, day + timedelta(days=1)) for day in days]
