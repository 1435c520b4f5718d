"""A table of a SQL database as a side: the one SELECT that reads it, with the conditions that every such read has."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.database import DatabaseTable
from consistencia_assets.systems.side import (
    Field,
    Identity,
    Selected,
    Selection,
    Since,
    unmendable,
)
from consistencia_assets.systems.sql import names
from consistencia_assets.systems.sql.statement import one_select
from consistencia_assets.systems.sql.statements import Statements

# A database's own description of a column, which only that database's code looks into.
ColumnT = TypeVar("ColumnT")
ColumnT_co = TypeVar("ColumnT_co", covariant=True)


@dataclass(frozen=True)
class DescribedTable(Generic[ColumnT_co]):
    """What a database says about one table."""

    # What follows FROM: the table's full name, quoted, or a subquery with an alias.
    sql: str
    columns: Sequence[ColumnT_co]
    # An id that changes when the table is created again, truncated or rewritten. It is empty if there is no such id.
    storage: str


class SqlSession(Protocol[ColumnT_co]):
    """An open, read-only session. It raises each failure of the database as a SystemFault."""

    def describe(self, table: str) -> DescribedTable[ColumnT_co]:
        """The table that a user's text names. It raises if there is no such table."""

    def describe_subquery(self, subquery: str) -> Sequence[ColumnT_co]:
        """The columns of a subquery that has the alias `result`. This reads none of its rows."""

    def batches(self, query: str, *, pauses: bool = False) -> Generator[pa.RecordBatch, None, None]:
        """Streams every row of the query from one snapshot, or raises after the last row that arrived.

        With `pauses`, it first yields an empty batch, without waiting for the server.
        """

    def database_id(self) -> str:
        """An id that tells this database from another one at the same address, as happens with a tunnel."""


SessionT = TypeVar("SessionT", bound=SqlSession[object])


class SqlTable(DatabaseTable[SessionT], Generic[SessionT, ColumnT]):
    """A table that is read with one SELECT.

    A subclass supplies the session and the catalog, and the methods that know the database's types.
    """

    # How a name and a text are quoted. A database that does not follow the standard replaces these.
    identifier = staticmethod(names.identifier)
    literal = staticmethod(names.literal)
    statements_class: ClassVar[type[Statements]]

    @abstractmethod
    def field_of(self, column: ColumnT) -> Field:
        """Describes the column in the terms that all sides share."""

    @abstractmethod
    def value_of(self, column: ColumnT) -> str:
        """The SQL expression that reads the column as its field's `sql_type`."""

    @abstractmethod
    def key_conditions(self, selection: Selection, columns: Sequence[ColumnT], keys: pa.Table) -> Iterable[str]:
        """Conditions that every row with one of the keys meets. With none, the second look reads the whole table.

        `columns` are those of the selection, so the key's come first. `keys` has a row for each key to look up, in the
        form that `StreamedSide.batches` describes.
        """

    def further_conditions(self, table: DescribedTable[ColumnT], selection: Selection) -> list[str]:
        """The conditions that a subclass adds to each read."""
        return []

    def lock_tables(self, session: SessionT, select: str) -> None:
        """Runs just before a read, for a database whose snapshot is safe only under a lock.

        `select` reads the same tables, and has no list of keys or buckets.
        """

    def as_read(
        self, systems: Systems, batches: Iterator[pa.RecordBatch], columns: Sequence[ColumnT], selection: Selection
    ) -> Iterator[pa.RecordBatch]:
        """Brings the session's batches to the types of `selection.schema`. By default, a cast is enough."""
        schema = selection.schema.arrow
        return (batch.cast(schema) for batch in batches)

    def time_literal(self, moment: datetime) -> str:
        """A time in UTC, as a query compares it with a column of times or dates."""
        return self.literal(str(moment))

    def is_read_as_null(self, field: Field) -> str:
        """A condition that holds for at least the rows in which the column is read as NULL."""
        return f"{self.identifier(field.name)} IS NULL"

    def fields(self, systems: Systems) -> Sequence[Field]:
        with self.session(systems) as session:
            return list(map(self.field_of, self._describe(session).columns))

    def statements(self, systems: Systems) -> Statements:
        """A view, or a table with heirs, shows rows of other tables.

        Mending it would write such a row a second time.
        """
        if self.query is not None:
            raise unmendable(self, "is a query")
        with self.session(systems) as session:
            catalog = self.catalog(self.connection, session)
            name = catalog.find_table(self.table)
            if any(table.name == name and table.needless_as == "views" for table in catalog.tables(name.schema)):
                raise unmendable(self, "is a view")
            if catalog.details(name).has_heirs:
                raise unmendable(self, "has tables that inherit from it")
            return self.statements_class(self._describe(session).sql)

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity]:
        with self.session(systems) as session:
            table = self._describe(session)
            identity = Identity(f"{self.address(systems)} {session.database_id()} {table.sql}", table.storage)
        return list(map(self.field_of, table.columns)), identity

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        with self.session(systems) as session:
            table = self._describe(session)
            columns = self._columns_of(table, selection.columns)
            values = ", ".join(f"{self.value_of(column)} AS c{n}" for n, column in enumerate(columns))
            self.lock_tables(session, self._select(values, table, replace(selection, buckets=None)))
            # A read that is abandoned must end before its session does.
            with closing(session.batches(self._select(values, table, selection, keys))) as batches:
                yield from self.as_read(systems, batches, columns, selection)

    def _describe(self, session: SqlSession[Any]) -> DescribedTable[ColumnT]:
        """The table's name and columns, typed as this database's own columns."""
        if self.query is None:
            return session.describe(self.table)
        # The query gets lines of its own, because it may end in a comment.
        subquery = f"(\n{one_select(self.query, str(self.dialect), self.label)}\n) AS result"
        return DescribedTable(subquery, session.describe_subquery(subquery), storage="")

    def _columns_of(self, table: DescribedTable[ColumnT], selected: Sequence[Selected]) -> list[ColumnT]:
        """The table's column for each selected one. It raises if one is no longer as `fields` gave it."""
        by_field = {self.field_of(column): column for column in table.columns}
        if changed := [column.field.name for column in selected if column.field not in by_field]:
            message = f"The column {changed[0]} of {self.label} was changed during the comparison. Run it again."
            raise SystemFault(self.system, message, transient=True)
        return [by_field[column.field] for column in selected]

    def _select(
        self, values: str, table: DescribedTable[ColumnT], selection: Selection, keys: pa.Table | None = None
    ) -> str:
        """The statement that gives the select list `values` for the rows of the selection."""
        # The user's condition gets lines of its own, because it may end in a comment.
        conditions = [f"(\n{self.where.rstrip().removesuffix(';')}\n)" if self.where else "TRUE"]
        if in_window := self._window_condition(selection):
            conditions.append(in_window)
        if keys is not None:
            conditions += self.key_conditions(selection, self._columns_of(table, selection.columns), keys)
        conditions += self.further_conditions(table, selection)
        if self.since:
            conditions.append(self._cursor_condition(self.since))
        return f"SELECT {values} FROM {table.sql} WHERE {' AND '.join(conditions)}"

    def _window_condition(self, selection: Selection) -> str | None:
        """The condition that a row has no date, or has a time in the selection's window. None means no limit.

        `selection.dated_by` is the position of the column that dates a row. `selection.times` also has that of the time
        of its last update, and either time can put a row in the window. If either column is of another type, such as
        text, the database cannot filter by it, so there is no condition.
        """
        window, times = selection.window, [selection.columns[position].field for position in selection.times]
        if not window or selection.dated_by is None or any(field.kind not in ("timestamp", "date") for field in times):
            return None
        conditions = [self.is_read_as_null(selection.columns[selection.dated_by].field)]
        for field in times:
            within = f"{self.identifier(field.name)} >= {self._bound(field, window.lower)}"
            if window.has_end:
                within += f" AND {self.identifier(field.name)} < {self._bound(field, window.end)}"
            conditions.append(within)
        return f"({' OR '.join(conditions)})"

    def _bound(self, field: Field, moment: datetime) -> str:
        """One end of a window. A date counts as its midnight in UTC, so for dates it is the next midnight."""
        moment = moment.astimezone(UTC)
        midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        return self.time_literal(midnight + timedelta(days=1) if field.kind == "date" and midnight < moment else moment)

    def _cursor_condition(self, since: Since) -> str:
        """The condition for a feed's new rows: their cursor column is NULL, or is at least `since.start`.

        The start is an integer for a cursor such as a serial id, and otherwise a time.
        """
        cursor = self.identifier(since.cursor.name)
        start = since.start if isinstance(since.start, int) else self.time_literal(since.start)
        return f"({cursor} >= {start} OR {self.is_read_as_null(since.cursor)})"
