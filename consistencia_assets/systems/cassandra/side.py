"""A table of Cassandra, as one side of a comparison or as the source of a feed."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from consistencia_assets.core.errors import Refused, TooFewReplicas
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.cassandra.catalog import CassandraCatalog
from consistencia_assets.systems.cassandra.queries import Where, lookup_query, scan_query
from consistencia_assets.systems.cassandra.schema import CqlColumn, CqlTable, changed_error, describe
from consistencia_assets.systems.cassandra.session import MOST_PAGE_ROWS, PAGE_BYTES, Row, Session, connect, size_of
from consistencia_assets.systems.cassandra.values import decode
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.database import DatabaseTable
from consistencia_assets.systems.side import Field, Identity, Selection, StreamedSide
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class CassandraTable(DatabaseTable[Session]):
    """A table of a Cassandra cluster, whose `where` is in CQL.

    Cassandra cannot read a table as of one moment, so each row is as it was when its page was read.
    """

    # Whether to read at the strictest consistency level, in place of the URL's.
    asks_every_replica: bool = False

    system = "cassandra"
    icon = "cassandra"

    @classmethod
    def connect(cls, url: str, label: str, settings: Settings) -> Session:
        return connect(url, label, settings)

    @classmethod
    def catalog(cls, connection: str, session: Session) -> CassandraCatalog:
        return CassandraCatalog(connection, session)

    def for_deletions(self) -> Self:
        return replace(self, asks_every_replica=True)

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self.fields_and_identity(systems)[0]

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity]:
        with self.session(systems) as session:
            table = describe(session, self.table)
        identity = Identity(f"{self.address(systems)} {self.table.lower()}", str(table.id))
        return [column.field for column in table.columns], identity

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Loads the rows of the keys into the work table `name`, and returns that table.

        A feed's second look asks every replica, because a row that was written at the level ONE may be on only one
        replica so far.
        """
        # This is a feed's second look: `is_copied` says that a feed is reading, and only a second look has a
        # `first_read`. The inherited `read` also calls this method, without one.
        if self.is_copied and first_read is not None:
            # If a replica is down, a quorum still shows the other differences. The feed then marks no row as deleted.
            with suppress(TooFewReplicas):
                return StreamedSide.look_up(self.for_deletions(), systems, work, name, selection, keys, first_read)
        return super().look_up(systems, work, name, selection, keys, first_read)

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams the rows of the keys if CQL can ask for them, and otherwise scans the table."""
        where = Where.parse(self.where, self.label)
        if keys is not None and not keys.num_rows:
            return
        with self.session(systems) as session:
            table = describe(session, self.table)
            columns = self._selected_columns(table, selection)
            query = None if keys is None else lookup_query(table, columns, where, selection, keys)
            query = query or scan_query(table, columns, where, session.partitioner, self.since)
            level = session.strictest_level if self.asks_every_replica else None
            with closing(session.pages(query.cql, query.bindings, query.at_once, level)) as pages:
                for rows in _join_small_pages(pages):
                    yield self._decode(rows, columns, selection.schema.arrow)
            # If the table has changed meanwhile, the rows may be from two tables, or decoded as the wrong types.
            now = describe(session, self.table)
            if now.id != table.id or not set(columns) <= set(now.columns):
                raise changed_error(self.label)

    def _selected_columns(self, table: CqlTable, selection: Selection) -> list[CqlColumn]:
        """The table's column for each selected field. It raises if one is no longer as `fields` gave it."""
        by_field = {column.field: column for column in table.columns}
        if any(column.field not in by_field for column in selection.columns):
            raise changed_error(self.label)
        return [by_field[column.field] for column in selection.columns]

    def _decode(self, rows: Sequence[Row], columns: Sequence[CqlColumn], schema: pa.Schema) -> pa.RecordBatch:
        """Turns rows of raw bytes into a batch with the schema."""
        arrays = []
        for column, values, arrow_type in zip(columns, zip(*rows, strict=True), schema.types, strict=True):
            try:
                arrays.append(decode(column.type, values, arrow_type))
            except (OverflowError, ValueError, struct.error) as error:
                what = "a day outside the years 1 to 9999" if type(error) is OverflowError else "a corrupt value"
                raise Refused(f"In {self.label}, {column.name} has {what}. Correct it, or ignore the column.") from None
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _join_small_pages(pages: Iterable[list[Row]]) -> Iterator[list[Row]]:
    """Joins pages until they are as large as a full one, because a lookup gives a page for each key."""
    rows: list[Row] = []
    size = 0
    for page in pages:
        rows += page
        size += size_of(page)
        if len(rows) >= MOST_PAGE_ROWS or size >= PAGE_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows
