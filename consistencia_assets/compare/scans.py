"""Reads a table of the warehouse by date, since BigQuery bills for each partition and column that a query reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pyarrow.compute as pc

from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.store.work import Sql, WorkArea

# BigQuery reads fewer partitions only for a condition on the bare column, before any window function.
_WITHIN = "(bare_date >= @scan_from{0} AND bare_date < @scan_to{0})"
_UNDATED = "(bare_date IS NULL OR bare_date < @all_time_from OR bare_date >= @all_time_to)"
# More ranges would spare few partitions, and each is one more condition to test on every row.
_MOST_RANGES = 32


@dataclass(frozen=True)
class DatedRows:
    """A query that has `bare_date`, its table's date column as it is stored, and `dated`, that as a TIMESTAMP."""

    rows: Sql
    # TIMESTAMP, DATETIME or DATE.
    date_type: str

    def within(self, window: Window) -> Sql:
        """Of a DATE, whole days."""
        return self._where(_WITHIN.format(0), [window])

    def within_or_undated(self, *windows: Window) -> Sql:
        return self._where(" OR ".join([*map(_WITHIN.format, range(len(windows))), _UNDATED]), windows)

    def beyond(self, window: Window) -> Sql:
        return self._where("bare_date < @scan_from0 OR bare_date >= @scan_to0 OR bare_date IS NULL", [window])

    def at_any_date(
        self, work: WorkArea, name: str, window: Window, column: str, wanted: Sql, also: str = "FALSE"
    ) -> Sql:
        """At least the window's rows, those whose `column` is among the `wanted`, and those that meet `also`.

        Only that column and the date are read of the whole table, into the work table `name`. The other columns
        are then read only for the days that were found. `wanted` may name the rows outside the window as `{beyond}`.
        """
        text = f"SELECT DISTINCT {column}, dated FROM {{beyond}} WHERE {column} IN {{wanted}} OR {also}"
        work.naming(beyond=self.beyond(window), wanted=wanted).build_from(name, text)
        return self._also_on_days_of(work, name, window)

    def on_each_day_with(self, work: WorkArea, name: str, window: Window, condition: str) -> Sql:
        """At least the window's rows, the undated ones, and those that meet the condition. Fills the table `name`."""
        text = f"SELECT DISTINCT dated FROM {{beyond}} WHERE {condition}"
        work.naming(beyond=self.beyond(window)).build_from(name, text)
        return self._also_on_days_of(work, name, window)

    def _also_on_days_of(self, work: WorkArea, name: str, window: Window) -> Sql:
        return self.within_or_undated(*joined([window, *_days_of(work, name, "dated")], _MOST_RANGES))

    def _where(self, condition: str, windows: Sequence[Window]) -> Sql:
        bounds = {"all_time_from": self._stored(ALL_TIME.lower), "all_time_to": self._stored(ALL_TIME.end)}
        for n, window in enumerate(windows):
            bounds[f"scan_from{n}"] = self._stored(window.lower)
            bounds[f"scan_to{n}"] = self._stored(window.end, is_end=True)
        return Sql(f"(SELECT * EXCEPT (bare_date) FROM {{rows}} WHERE {condition})", {"rows": self.rows}, bounds)

    def _stored(self, moment: datetime, *, is_end: bool = False) -> date:
        """In the column's own type, so that it needs no cast."""
        moment = moment.astimezone(UTC)
        if self.date_type == "DATE":
            return moment.date() + timedelta(days=is_end)
        return moment.replace(tzinfo=UTC if self.date_type == "TIMESTAMP" else None)


def dates_of(work: WorkArea, name: str, column: str) -> Window | None:
    """A window of whole days, with every usable time of that work table's column in it."""
    return next(iter(joined(_days_of(work, name, column), 1)), None)


def joined(windows: Sequence[Window], most: int) -> list[Window]:
    """At most that many windows that cover all of these. The longest stretches between them are left out."""
    apart: list[Window] = []
    for window in sorted(windows, key=lambda one: one.lower):
        if apart and window.lower <= apart[-1].end:
            apart[-1] = Window(apart[-1].lower, max(apart[-1].end, window.end))
        else:
            apart.append(window)
    if len(apart) <= most:
        return apart
    longest = sorted(range(1, len(apart)), key=lambda n: apart[n - 1].end - apart[n].lower)[: most - 1]
    cuts = [0, *sorted(longest), len(apart)]
    return [Window(apart[first].lower, apart[after - 1].end) for first, after in pairwise(cuts)]


def _days_of(work: WorkArea, name: str, column: str) -> list[Window]:
    """Each UTC day on which that work table's column has a usable time."""
    days: set[datetime] = set()
    for batch in work.batches(name):
        times = batch[column]
        usable = times.filter(pc.and_(pc.greater_equal(times, ALL_TIME.lower), pc.less(times, ALL_TIME.end)))
        days.update(pc.unique(pc.floor_temporal(usable, unit="day")).to_pylist())
    return [Window(day, day + timedelta(days=1)) for day in days]
