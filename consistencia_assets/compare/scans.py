"""Reads a table of the warehouse by date, since BigQuery bills for each partition and column that a query reads."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pyarrow.compute as pc

from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.store.work import Sql, WorkArea

# BigQuery reads fewer partitions only for a condition on the bare column, before any window function.
_WITHIN = "(bare_date >= @scan_from AND bare_date < @scan_to)"
_UNDATED = "(bare_date IS NULL OR bare_date < @all_time_from OR bare_date >= @all_time_to)"


@dataclass(frozen=True)
class DatedRows:
    """A query that has `bare_date`, its table's date column as it is stored, and `dated`, that as a TIMESTAMP."""

    rows: Sql
    # TIMESTAMP, DATETIME or DATE.
    date_type: str

    def within(self, window: Window) -> Sql:
        """Of a DATE, whole days."""
        return self._where(_WITHIN, window)

    def within_or_undated(self, window: Window) -> Sql:
        return self._where(f"{_WITHIN} OR {_UNDATED}", window)

    def beyond(self, window: Window) -> Sql:
        return self._where("bare_date < @scan_from OR bare_date >= @scan_to OR bare_date IS NULL", window)

    def at_any_date(self, work: WorkArea, name: str, window: Window, column: str, wanted: Sql) -> Sql:
        """At least the window's rows, and every row whose `column` is among the `wanted`.

        Only that column and the date are read of the whole table, into the work table `name`. The other columns
        are then read only for the span of dates that was found.
        """
        text = f"SELECT DISTINCT {column}, dated FROM {{beyond}} WHERE {column} IN {{wanted}}"
        work.naming(beyond=self.beyond(window), wanted=wanted).build_from(name, text)
        return self.within_or_undated(dates_of(work, name, "dated", window) or window)

    def _where(self, condition: str, window: Window) -> Sql:
        bounds = {
            "scan_from": self._stored(window.lower),
            "scan_to": self._stored(window.end, is_end=True),
            "all_time_from": self._stored(ALL_TIME.lower),
            "all_time_to": self._stored(ALL_TIME.end),
        }
        return Sql(f"(SELECT * EXCEPT (bare_date) FROM {{rows}} WHERE {condition})", {"rows": self.rows}, bounds)

    def _stored(self, moment: datetime, *, is_end: bool = False) -> date:
        """In the column's own type, so that it needs no cast."""
        moment = moment.astimezone(UTC)
        if self.date_type == "DATE":
            return moment.date() + timedelta(days=is_end)
        return moment.replace(tzinfo=UTC if self.date_type == "TIMESTAMP" else None)


def dates_of(work: WorkArea, name: str, column: str, including: Window | None = None) -> Window | None:
    """A window with every usable time of that work table's column in it."""
    spans = [including] if including else []
    for batch in work.batches(name):
        times = batch[column].filter(
            pc.and_(pc.greater_equal(batch[column], ALL_TIME.lower), pc.less(batch[column], ALL_TIME.end))
        )
        if len(times):
            spans.append(Window(pc.min(times).as_py(), pc.max(times).as_py() + timedelta(seconds=1)))
    return Window(min(span.lower for span in spans), max(span.end for span in spans)) if spans else None
