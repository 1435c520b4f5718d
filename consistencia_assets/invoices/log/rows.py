"""Reads the log, which has a row for each event of an invoice, and finds each invoice's latest row.

"The values" are the columns of COMPARE_COLUMNS, such as the total. "Beyond" means at any date outside the window.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.compare.key import Key
from consistencia_assets.compare.scans import DatedRows, window_around
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# A row's `updatedat` as a version number. It counts whole seconds, since the systems keep different fractions.
VERSION = Fragment("DIV(UNIX_MICROS(updatedat), 1000000)")


@dataclass(frozen=True)
class Log:
    """The log as one run of one layer sees it. Each layer has its own key, and its own idea of the latest row."""

    systems: Systems
    work: WorkArea
    scope: InvoiceScope
    key: Key
    # An ORDER BY list that puts the row by which a key is judged before its other rows.
    latest_first: Fragment
    # A row with NULL in one of these columns cannot be compared.
    needs: tuple[str, ...] = ("uuid", "id", "rfc", "issuedat")
    # A condition that is true for a row whose invoice is judged even outside the window, because the row was written
    # recently. It is None in the layer where the log is the copy.
    is_recent_write: Fragment | None = None

    def build_snapshot(self, name: str, columns: Sequence[Fragment]) -> WorkTable:
        """A row for each key that has a row in the window: the latest of those, with these columns and the values.

        If a key has a still later row outside the window, the run does not count it. `moved_out` finds such keys later.
        """
        scope, is_by_rfc = self.scope, "rfc" in self.key.names
        # If the RFC is no part of the key, a key's RFC is that of its latest row. So the run's filter by RFC must then
        # wait until that row has been chosen.
        in_window = sql(
            "SELECT *, {{ is_comparable }} AS is_comparable FROM {{ rows }} WHERE {{ is_wanted }}",
            is_comparable=self._is_comparable,
            rows=self._dated.within(scope.window),
            is_wanted=scope.is_wanted_rfc if is_by_rfc else Fragment("TRUE"),
        )
        query = sql_file(
            "invoices/log/snapshot.sql",
            latest=self._first_of_each_key(in_window),
            columns=[*columns, *map(Fragment, LOG.values(self.systems).fields)],
            is_wanted=Fragment("TRUE") if is_by_rfc else scope.is_wanted_rfc,
        )
        return self.work.build(name, LOG.with_values_converted(self.systems, query.named(name), for_signatures=True))

    def look_up(self, keys: Relation | None, snapshot: WorkTable) -> WorkTable:
        """The live log's rows for a run's second look, at any date. They have the columns of log_rows.sql.

        Besides the rows of `keys`, these are the rows of the invoices that were written recently, the rows of the
        snapshot's keys that also have a row outside the window, and the rows that cannot be compared.
        """
        dated, window = self._dated, self.scope.window
        query = sql_file(
            "invoices/log/beyond.sql",
            column=self._searched_column,
            beyond=dated.beyond(window),
            snapshot=snapshot,
            keys=keys,
            is_recent_write=self.is_recent_write if self.scope.run.is_current else None,
        )
        beyond = self.work.build("log_beyond", query)
        query = sql_file(
            "invoices/log/lookup.sql",
            column=self._searched_column,
            rows=dated.within_or_on_days_of(self.work, window, beyond),
            beyond=beyond,
            keys=keys,
            is_set_aside=self._is_set_aside,
        )
        return self._build_lookup(query)

    def look_up_gaps(self, keys: Relation, open_gaps: WorkTable, *, at_any_date: bool = False) -> WorkTable:
        """The live log's rows for the keys of open gaps, with the columns of log_rows.sql.

        Nearly every gap is still at its own date of issue, and those dates are far cheaper to read than all. So other
        dates are read only if some key is not found there, or if the caller asks for them with `at_any_date`.
        """
        dated, column, now = self._dated, self._searched_column, self.scope.run.run_at
        # If no gap has a date of issue, the window is empty.
        window = window_around(self.work, open_gaps, "issuedat") or Window(now, now)
        is_wanted = fragment("{{ column }} IN (SELECT {{ column }} FROM {{ keys }})", column=column, keys=keys)

        def build(rows: Query) -> WorkTable:
            return self._build_lookup(sql("SELECT * FROM {{ rows }} WHERE {{ wanted }}", rows=rows, wanted=is_wanted))

        if not at_any_date:
            found = build(dated.within(window))
            template = "SELECT {{ key }} FROM {{ keys }} EXCEPT DISTINCT SELECT {{ key }} FROM {{ found }}"
            if not self.work.count(sql(template, key=self.key.columns, keys=keys, found=found)):
                return found
        template = "SELECT DISTINCT {{ column }}, dated FROM {{ rows }} WHERE {{ wanted }}"
        beyond = self.work.build(
            "log_beyond", sql(template, column=column, rows=dated.beyond(window), wanted=is_wanted)
        )
        return build(dated.within_or_on_days_of(self.work, window, beyond))

    def latest(self, lookup: Relation) -> Query:
        """Each key's latest row in the result of a lookup, with two flags that say whether the run judges the key.

        `in_window` says that the row can be compared and was issued in the window. `is_outside` says that it was issued
        outside the window, and that the key was written recently.
        """
        flagged = sql_file(
            "invoices/log/latest.sql",
            lookup=lookup,
            key=self.key,
            is_comparable=self._is_comparable,
            is_in_window=self.scope.is_in_window,
            is_recent_write=self.is_recent_write,
        )
        return self._first_of_each_key(flagged)

    def moved_out(self, snapshot: WorkTable, lookup: Relation) -> Query:
        """The snapshot's keys whose latest row of all is outside the window. The run does not count these."""
        return sql_file("invoices/log/moved_out.sql", key=self.key, snapshot=snapshot, latest=self.latest(lookup))

    def uncomparable(self, lookup: Relation) -> Query:
        """The rows of a lookup that go to the quarantine."""
        is_set_aside, is_wanted = self._is_set_aside, self.scope.is_wanted_rfc
        return sql_file("invoices/log/uncomparable.sql", lookup=lookup, is_set_aside=is_set_aside, is_wanted=is_wanted)

    @property
    def _dated(self) -> DatedRows:
        return LOG.dated(self.systems, with_values=True)

    @property
    def _searched_column(self) -> Fragment:
        """The column by which the log is searched: uuid or id. A search finds that value's rows under every RFC."""
        return self.key.parts[0]

    @property
    def _is_comparable(self) -> Fragment:
        return Fragment(f"({' AND '.join(f'{name} IS NOT NULL' for name in self.needs)})")

    @property
    def _is_set_aside(self) -> Fragment:
        """A condition that is true for a row that cannot be compared, and that this run should quarantine.

        That is a row of the window or a recent write. A row without `issuedat` is placed by when it was written, and
        one with neither time belongs to every window.
        """
        return fragment(
            "(NOT {{ is_comparable }} AND ({{ is_recent_write }} OR COALESCE("
            "COALESCE(issuedat, load_dts) >= {{ window.lower }} AND COALESCE(issuedat, load_dts) < {{ window.end }},"
            " TRUE)))",
            is_comparable=self._is_comparable,
            is_recent_write=self.is_recent_write or Fragment("FALSE"),
            window=self.scope.window,
        )

    def _first_of_each_key(self, rows: Query) -> Query:
        return sql_file("invoices/log/first_of_each_key.sql", rows=rows, key=self.key, latest_first=self.latest_first)

    def _build_lookup(self, rows: Query) -> WorkTable:
        return self.work.build("log_lookup", LOG.with_values_converted(self.systems, rows.named("log_lookup")))
