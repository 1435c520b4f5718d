"""Turns what one side gives into the rows that the engine compares.

A *log of events* is a side of which only each key's latest row is compared, in the order of its `latest_by` columns.
"A log" in this module is any such side, and not the invoices' log. Some columns have a *role*: `dated_by` puts a row in
the window, `updated` says when the row last changed, and `group_by` gives its group.

A side gives its columns as c0, c1 and so on. The engine gets the key as k0, k1…, the other compared columns as v0, v1…,
the terms that sort a log's events as o0, o1…, and `group_name`, `in_window` and `due`.

A column of a CSV or a sheet (`is_cell`) is always text, and its `cell_kind` is the kind that all its cells parse as.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import pyarrow as pa

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.scans import DatedRows
from consistencia_assets.compare.tables.plan import Plan, Roles
from consistencia_assets.compare.values import Rule, instant
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.core.window import Window
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Buckets, Field, Selected, Selection, Side, StreamedSide
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# A row that claims to have changed further in the future than this would never settle, so it is judged at once.
_LATEST_CHANGE_AHEAD = timedelta(days=1)


@dataclass(frozen=True)
class TableRead:
    """One side, read for the first pass."""

    # What `Side.read` returned. The side gets it back for the second look, so that an unchanged file is read once.
    given: Relation
    # The rows that the run covers, with the columns of side_rows.sql. For a log of events, these are all its events.
    rows: Query


@dataclass(frozen=True)
class SideRows:
    """One side of a comparison, with the plan and the scope that say which of its columns and rows are wanted."""

    systems: Systems
    work: WorkArea
    name: SideName
    side: Side
    plan: Plan
    scope: Scope

    def read(self, buckets: Buckets | None = None, *, into: str = "") -> TableRead:
        """Reads the side for the first pass. Of a table that is partitioned by date, only the days needed are read.

        `buckets` limits the rows of a side that is a `SummingDatabase`. `into` names the work table, for a read that
        must not replace that of the first pass.
        """
        selection = replace(self.selection, buckets=buckets)
        given = self.side.read(self.systems, self.work, into or f"{self.name}_read", selection)
        rows, window = self._as_compared(given), self.selection.window
        if not window:
            return TableRead(given, rows)
        if dated := self._by_date(rows):
            if not self.roles.updated:
                rows = dated.within_or_undated(window)
            # A work area without an id, as `doctor` has, can store nothing. Its query then reads the whole table.
            elif self.work.id:
                # A row that was updated in the window counts at any date, so the days of such rows are read too.
                changed = sql("SELECT DISTINCT dated FROM {{ rows }} WHERE in_window", rows=dated.beyond(window))
                changed_days = self.work.build(f"{self.name}_changed_days", changed)
                rows = dated.within_or_on_days_of(self.work, window, changed_days)
        return TableRead(given, sql("SELECT * FROM {{ rows }} WHERE in_window", rows=rows))

    def signed(self, rows: Relation) -> Query:
        """The rows with a `signature`, and with `set_aside`: the reason why an event of a log is not judged, or NULL.

        This is a step of its own so that the second look works these columns out only for the keys that it wants.
        """
        signed = self.plan.compared_values.signed(rows, self.name)
        if not (latest_by := self.roles.latest_by):
            return sql("SELECT *, CAST(NULL AS STRING) AS set_aside FROM {{ signed }}", signed=signed)
        latest_first = ", ".join(f"o{n} DESC" for n in range(len(self._sort_terms(latest_by))))
        # The last of a column's sort terms is the column as it was read, which is NULL only if the value is.
        first_column = f"o{len(self._sort_terms(latest_by[:1])) - 1}"
        return sql_file(
            "compare/tables/events.sql",
            events=signed,
            key=self.plan.key,
            latest_first=Fragment(latest_first),
            first_column=Fragment(first_column),
        )

    def look_up(self, keys: WorkTable, key_values: pa.Table | None, first_read: Relation | None) -> WorkTable:
        """The rows that the side has now for these keys, at any date. For a log, these are the keys' latest events.

        `key_values` has the same keys in memory, or is None if they are too many to ask the side for. `first_read` is
        the `TableRead.given` of this run's first pass, or None if there was none.
        """
        selection = replace(self.selection, window=None)
        given = self.side.look_up(self.systems, self.work, f"{self.name}_read_again", selection, key_values, first_read)
        rows = self._as_compared(given)
        if (dated := self._by_date(rows)) and (window := self.scope.times):
            # The key's first column and the date are cheap to read, and show on which other days these keys may be.
            template = "SELECT DISTINCT k0, dated FROM {{ beyond }} WHERE k0 IN (SELECT k0 FROM {{ keys }})"
            beyond = self.work.build(f"{self.name}_beyond", sql(template, beyond=dated.beyond(window), keys=keys))
            rows = dated.within_or_on_days_of(self.work, window, beyond)
        signed = self.signed(sql_file("compare/tables/rows_of_keys.sql", rows=rows, key=self.plan.key, keys=keys))
        # A key whose latest event is outside the window still exists on this side, so that event is kept.
        latest = sql("SELECT * FROM {{ rows }} WHERE set_aside IS NULL OR set_aside = 'outside_window'", rows=signed)
        return self.work.build(f"{self.name}_lookup", latest)

    def count(self) -> int:
        """Reads the side, and counts the rows that a run compares. For a log of events, that is one for each key."""
        rows = self.read().rows
        if self.roles.latest_by:
            rows = sql("SELECT 1 AS one FROM {{ rows }} WHERE set_aside IS NULL", rows=self.signed(rows))
        return self.work.count(rows)

    def rehearse(self) -> int:
        """Starts to read the side, so that it fails as a run would. Returns the bytes that BigQuery would bill."""
        if isinstance(self.side, StreamedSide):
            next(self.side.batches(self.systems, self.selection), None)
            return 0
        return self.systems.warehouse.dry_run(replace(self.signed(self.read().rows), name=self.name))

    def require_readable_times(self) -> None:
        """Raises Refused if a column that the window depends on has text that is no time."""
        if not self.scope.window:
            return
        for field in filter(None, (self.roles.dated_by, self.roles.updated)):
            if field.kind != "text" or field.cell_kind in ("date", "timestamp"):
                continue
            template = "SELECT c0 FROM {{ times }} WHERE TRIM(c0) != '' AND parsed IS NULL"
            if unreadable := self.work.count(sql(template, times=self._read_times(field))):
                raise Refused(
                    f"In {self.side.label}, {field.name} is text that is no time in {count_of(unreadable, 'row')},"
                    " which no window can place. Write it as 2026-07-27 14:30, or compare a view that parses it."
                )

    def has_dated_rows(self) -> bool:
        """Whether the side has any row, at any date, with a time in the window's column."""
        if not (field := self.roles.dated_by):
            return False
        dated = sql("SELECT c0 FROM {{ times }} WHERE parsed IS NOT NULL", times=self._read_times(field))
        return bool(self.work.count(dated))

    @property
    def roles(self) -> Roles:
        return self.plan.source if self.name == "source" else self.plan.target

    @property
    def ordered_by_text(self) -> list[str]:
        """The columns of `latest_by` whose order is a guess, since they are neither numbers nor times."""
        return [field.name for field in self.roles.latest_by if (field.cell_kind or field.kind) == "text"]

    @property
    def may_repeat_a_key(self) -> bool:
        """Whether a key may have a second row outside the window, which the first pass would not see.

        It cannot if a column of the key is unique, or if the side is a log of events, which is read at every date.
        """
        return not (self.roles.latest_by or any(self.field(rule).is_unique for rule in self.plan.keys))

    def field(self, rule: Rule) -> Field:
        """This side's column of the two that the rule compares."""
        return rule.source if self.name == "source" else rule.target

    @cached_property
    def selection(self) -> Selection:
        """What the side is asked for: the key, the values, and the columns that have a role."""
        roles = self.roles
        # A key that is compared as a number is still read as text, so that a file's 007 is not turned into 7.
        keys = [Selected(self.field(rule), "text" if rule.kind == "decimal" else rule.kind) for rule in self.plan.keys]
        others = [Selected(self.field(rule), rule.kind) for rule in self.plan.values]
        others += [_as_time(field) for field in (roles.dated_by, roles.updated) if field]
        others += [_for_sorting(field) for field in roles.latest_by]
        others += [_as_itself(roles.group_by)] if roles.group_by else []
        columns = (*keys, *(selected for selected in dict.fromkeys(others) if selected not in keys))
        dated_by = columns.index(_as_time(roles.dated_by)) if roles.dated_by else None
        times = tuple(columns.index(_as_time(field)) for field in (roles.dated_by, roles.updated) if field)
        # A key's latest event may be dated outside the window, so a log of events is read at every date.
        return Selection(columns, len(keys), dated_by, None if roles.latest_by else self.scope.times, times)

    def _column(self, selected: Selected) -> str:
        """The name of that column in what the side gives."""
        return f"c{self.selection.columns.index(selected)}"

    def _time(self, field: Field | None) -> Fragment | None:
        return Fragment(instant(field, self._column(_as_time(field)))) if field else None

    def _as_compared(self, given: Relation) -> Query:
        """The side's rows with the columns that the engine gets, from the `given` columns c0, c1 and so on.

        They also have the key as the side has it, as w0, w1 and so on, since comparing may change its case or digits.
        """
        plan, roles, now = self.plan, self.roles, self.scope.now
        values = [self._column(Selected(self.field(rule), rule.kind)) for rule in plan.values]
        columns = [
            *(f"{rule.key(self.field(rule), f'c{n}')} AS k{n}" for n, rule in enumerate(plan.keys)),
            *(f"c{n} AS w{n}" for n in range(len(plan.keys))),
            *(f"{column} AS v{n}" for n, column in enumerate(values)),
            *(f"{term} AS o{n}" for n, term in enumerate(self._sort_terms(roles.latest_by))),
        ]
        # A copy may stamp every row whenever it is rebuilt, so only the source can say that a row is too new to judge.
        waits = self.name == "source" and roles.updated and plan.settle
        return sql_file(
            "compare/tables/side_rows.sql",
            given=given,
            columns=Fragment(", ".join(columns)),
            group=Fragment(self._column(_as_itself(roles.group_by)) if roles.group_by else "NULL"),
            window=self.scope.times if roles.dated_by else None,
            dated=self._time(roles.dated_by),
            updated=self._time(roles.updated),
            has_bare_date=self._date_type is not None,
            settling=Window(now - plan.settle, now + _LATEST_CHANGE_AHEAD) if waits else None,
        )

    def _sort_terms(self, fields: Sequence[Field]) -> list[str]:
        """Expressions that sort by these columns. A column that is read as text sorts as a number or a time first."""
        terms = []
        for field in fields:
            column, kind = self._column(_for_sorting(field)), field.cell_kind or field.kind
            if kind in ("decimal", "text"):
                # FLOAT64 orders numbers of any size, and NUMERIC breaks the ties that its rounding leaves.
                terms += [f"SAFE_CAST({column} AS FLOAT64)", f"SAFE_CAST({column} AS NUMERIC)"]
            if kind in ("timestamp", "text"):
                terms.append(instant(field, column))
            terms.append(column)
        return terms

    def _read_times(self, field: Field) -> Query:
        """Reads that column alone, at any date. The result has it as it is written, c0, and as a time, `parsed`."""
        times = self.side.read(self.systems, self.work, f"{self.name}_dates", Selection((_as_time(field),), 1))
        parsed = Fragment(instant(field, "c0"))
        return sql("SELECT c0, {{ parsed }} AS parsed FROM {{ times }}", parsed=parsed, times=times)

    @property
    def _date_type(self) -> str | None:
        """The stored type of the window's column, or None if the side is no table that can be read by date."""
        field = self.roles.dated_by
        if not (field and self.side.warehouse_table and field.kind in ("timestamp", "date")):
            return None
        return field.type_name if field.type_name in ("DATE", "DATETIME") else "TIMESTAMP"

    def _by_date(self, rows: Query) -> DatedRows | None:
        """The rows with a way to read only some days of them, or None if the side cannot be read by date."""
        return DatedRows(rows, self._date_type) if self._date_type else None


def _as_time(field: Field) -> Selected:
    return Selected(field, "timestamp")


def _for_sorting(field: Field) -> Selected:
    """How to read a column of `latest_by`.

    A file's column of mixed text is read as times, so that one cell such as `n/a` does not spoil the order.
    """
    if field.is_cell and field.cell_kind == "text" and not field.has_codes:
        return _as_time(field)
    return _as_itself(field)


def _as_itself(field: Field) -> Selected:
    """The column, read as its own kind. For a file's column, that is the kind that all its cells parse as."""
    return Selected(field, field.cell_kind or field.kind)
