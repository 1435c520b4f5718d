"""One side's rows as they are compared: keys and values in their forms, and the latest row of a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import pyarrow as pa

from consistencia_assets.compare.comparison import Plan, Roles
from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.scans import DatedRows
from consistencia_assets.compare.values import Rule, instant, signed
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.side import Field, Kind, Selected, Selection, Side, StreamedSide
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.sql import Relation

# Past this, reading the whole side again is quicker than asking for each key.
MOST_KEYS_LOOKED_UP = 200_000
# A row that claims to have changed further in the future than this would never settle, so its time counts for nothing.
_LATEST_CHANGE_AHEAD = timedelta(days=1)


@dataclass(frozen=True)
class Scope:
    """Which rows are judged."""

    now: datetime
    window: Window | None = None
    settle: timedelta = timedelta(0)

    @property
    def times(self) -> Window | None:
        """The times that put a row in the window. Today's has no end, or no run would reach a mistyped year."""
        if self.window and self.window.end >= self.now:
            return Window(self.window.lower, ALL_TIME.end)
        return self.window


@dataclass(frozen=True)
class FirstRead:
    # What the side gave. A file that has not changed since is not read again.
    given: Relation
    # Those of its rows that were asked for: the window's, or every event of a log.
    rows: Sql

    def among(self, condition: Sql) -> "FirstRead":
        """With only the rows whose key meets the condition."""
        kept = Sql("(SELECT * FROM {rows} WHERE {condition})", {"rows": self.rows, "condition": condition})
        return FirstRead(self.given, kept)


@dataclass(frozen=True)
class SideRows:
    """Its queries have the key as k0, k1…, the values as they were read as v0, v1…, and `group_name`."""

    name: SideName
    side: Side
    plan: Plan
    scope: Scope

    def read(self, work: WorkArea) -> FirstRead:
        given = self.side.read(work.systems, work.new, f"{self.name}_read", self._selection)
        rows, window = self._formed(given), self.scope.times
        if not (window and self._selection.window):
            return FirstRead(given, rows)
        if dated := self._dated(rows):
            if not self._roles.updated:
                rows = dated.within_or_undated(window)
            elif work.id:  # A rehearsal stores nothing, so it is billed for the whole table.
                rows = dated.on_each_day_with(work, f"{self.name}_changed_days", window, "in_window")
        return FirstRead(given, Sql("(SELECT * FROM {rows} WHERE in_window)", {"rows": rows}))

    def signed(self, rows: Sql) -> Sql:
        """With a `signature`, and with `set_aside`: the reason why an event of a log is not judged, or NULL.

        Apart from the other columns, so that the second look works them out only for the rows that it keeps.
        """
        rows = signed(rows, [rule.form(self._field(rule), f"v{n}") for n, rule in enumerate(self.plan.values)])
        if not (size := len(self._order(self._roles.latest_by))):
            return Sql("(SELECT *, CAST(NULL AS STRING) AS set_aside FROM {rows})", {"rows": rows})
        latest_first = Sql(", ".join(f"o{n} DESC" for n in range(size)))
        # The last term of a column's order is the column as it was read.
        first_column = Sql(f"o{len(self._order(self._roles.latest_by[:1])) - 1}")
        return Sql("{compare/events.sql}", {"events": rows, "latest_first": latest_first, "first_column": first_column})

    def count(self, work: WorkArea, read: FirstRead) -> int:
        """The rows that are compared."""
        if not self._roles.latest_by:
            return work.count(read.rows)
        return work.count(
            Sql("(SELECT 1 AS one FROM {rows} WHERE set_aside IS NULL)", {"rows": self.signed(read.rows)})
        )

    def rehearse(self, work: WorkArea) -> int:
        """Starts to read, and stores nothing. Returns the bytes that a read would bill."""
        if isinstance(self.side, StreamedSide):
            next(self.side.batches(work.systems, self._selection), None)
            return 0
        rows = self.signed(self.read(work).rows)
        return work.systems.warehouse.dry_run(work.naming(rows=rows).bind(self.name, "SELECT * FROM {rows}"))

    def look_up(self, work: WorkArea, keys: pa.Table | None, first_read: Relation | None) -> Sql:
        """The live rows of the keys in `sought`, at any date."""
        selection = replace(self._selection, window=None)
        rows = self._formed(
            self.side.look_up(work.systems, work.new, f"{self.name}_read_again", selection, keys, first_read)
        )
        if (dated := self._dated(rows)) and self.scope.times:
            wanted = Sql("(SELECT k0 FROM {sought})")
            rows = dated.at_any_date(work, f"{self.name}_beyond", self.scope.times, "k0", wanted)
        # Not a join, for which DuckDB may never finish the plan of a table with 1,000 columns.
        same = " AND ".join(f"keys.k{n} = side.k{n}" for n in range(len(self.plan.keys)))
        is_sought = f"EXISTS (SELECT 1 FROM {{sought}} AS keys WHERE {same})"
        sought = Sql(f"(SELECT * FROM {{rows}} AS side WHERE {is_sought})", {"rows": rows})
        latest = "SELECT * FROM {rows} WHERE set_aside IS NULL OR set_aside = 'outside_window'"
        work.naming(rows=self.signed(sought)).build_from(f"{self.name}_look", latest)
        return Sql(f"{{{self.name}_look}}")

    @property
    def ordered_by_text(self) -> list[str]:
        """The columns of `latest_by` whose order is a guess, since they are neither numbers nor times."""
        return [field.name for field in self._roles.latest_by if (field.cell_kind or field.kind) == "text"]

    @property
    def may_repeat_a_key(self) -> bool:
        """Outside the rows that were read. A log is read at every date."""
        return not (self._roles.latest_by or any(self._field(rule).is_unique for rule in self.plan.keys))

    @property
    def _roles(self) -> Roles:
        return self.plan.source if self.name == "source" else self.plan.target

    def _field(self, rule: Rule) -> Field:
        return rule.source if self.name == "source" else rule.target

    @cached_property
    def _selection(self) -> Selection:
        roles = self._roles
        # A cell that is a key stays as it is written.
        keys = [Selected(self._field(rule), "text" if rule.kind == "decimal" else rule.kind) for rule in self.plan.keys]
        others = [Selected(self._field(rule), rule.kind) for rule in self.plan.values]
        others += [_as_time(field) for field in (roles.dated_by, roles.updated) if field]
        others += [*map(_for_ordering, roles.latest_by), *([_as_itself(roles.group_by)] if roles.group_by else [])]
        columns = (*keys, *(one for one in dict.fromkeys(others) if one not in keys))
        dated_by = columns.index(_as_time(roles.dated_by)) if roles.dated_by else None
        times = tuple(columns.index(_as_time(field)) for field in (roles.dated_by, roles.updated) if field)
        # A key's latest event may be dated outside the window, so a log is read whole.
        return Selection(columns, len(keys), dated_by, None if roles.latest_by else self.scope.times, times)

    def _column(self, selected: Selected) -> str:
        return f"c{self._selection.columns.index(selected)}"

    def _formed(self, given: Relation) -> Sql:
        roles, scope = self._roles, self.scope
        values = [(rule, self._column(Selected(self._field(rule), rule.kind))) for rule in self.plan.values]
        columns = {
            **{f"k{n}": rule.key(self._field(rule), f"c{n}") for n, rule in enumerate(self.plan.keys)},
            **{f"v{n}": column for n, (_, column) in enumerate(values)},
            **{f"o{n}": order for n, order in enumerate(self._order(roles.latest_by))},
            "group_name": f"CAST({self._column(_as_itself(roles.group_by)) if roles.group_by else 'NULL'} AS STRING)",
            "in_window": "TRUE",
            "due": "TRUE",
        }
        parameters: dict[str, datetime] = {}
        updated = roles.updated and instant(roles.updated, self._column(_as_time(roles.updated)))
        if roles.dated_by and (times := scope.times):
            dated = columns["dated"] = instant(roles.dated_by, self._column(_as_time(roles.dated_by)))
            within = "{0} >= @window_lower AND {0} < @window_end" if times.has_end else "{0} >= @window_lower"
            # A row with no date is in every window.
            columns["in_window"] = f"COALESCE({within.format(dated)}, TRUE)"
            columns["in_window"] += f" OR COALESCE({within.format(updated)}, FALSE)" if updated else ""
            columns |= {"bare_date": "bare_date"} if self._date_type else {}
            parameters |= {"window_lower": times.lower, "window_end": times.end}
        # A copy may stamp each row whenever it is rebuilt, so only the source says that a row is too new to judge.
        if updated and scope.settle and self.name == "source":
            columns["due"] = f"COALESCE({updated} NOT BETWEEN @settling_from AND @settling_to, TRUE)"
            parameters |= {"settling_from": scope.now - scope.settle, "settling_to": scope.now + _LATEST_CHANGE_AHEAD}
        selected = ", ".join(f"{value} AS {name}" for name, value in columns.items())
        return Sql(f"(SELECT {selected} FROM {{given}})", {"given": given}, parameters)

    def _order(self, fields: Sequence[Field]) -> list[str]:
        """What is read as text must still sort as the number or the time that it is."""
        order = []
        for field in fields:
            column, kind = self._column(_for_ordering(field)), field.cell_kind or field.kind
            if kind in ("decimal", "text"):
                order += [f"SAFE_CAST({column} AS FLOAT64)", f"SAFE_CAST({column} AS NUMERIC)"]
            if kind in ("timestamp", "text"):
                order.append(instant(field, column))
            order.append(column)
        return order

    @property
    def _date_type(self) -> str | None:
        """Of the window's column, where the side can be read by date."""
        field = self._roles.dated_by
        if not (field and isinstance(self.side, WarehouseTable) and field.kind in ("timestamp", "date")):
            return None
        return field.type_name if field.type_name in ("DATE", "DATETIME") else "TIMESTAMP"

    def _dated(self, rows: Sql) -> DatedRows | None:
        return DatedRows(rows, self._date_type) if self._date_type else None


def _as_time(field: Field) -> Selected:
    return Selected(field, "timestamp")


def _for_ordering(field: Field) -> Selected:
    """One cell that is no time, such as `n/a`, must not make the others sort as text."""
    return (
        _as_time(field)
        if field.is_cell and field.cell_kind == "text" and not field.has_leading_zeros
        else _as_itself(field)
    )


def _as_itself(field: Field) -> Selected:
    kind: Kind = field.cell_kind or field.kind
    return Selected(field, kind)
