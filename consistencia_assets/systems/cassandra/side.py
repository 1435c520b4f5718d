"""A table of Cassandra."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import pyarrow as pa

from consistencia_assets.core.errors import Refused, TooFewReplicas
from consistencia_assets.systems.cassandra.queries import Where, look_up, scan
from consistencia_assets.systems.cassandra.schema import CqlColumn, CqlTable, changed, describe
from consistencia_assets.systems.cassandra.session import MOST_PAGE_ROWS, PAGE_BYTES, Row, Session, connect, size_of
from consistencia_assets.systems.cassandra.values import INTEGER_BITS, TEXTS, decode
from consistencia_assets.systems.connections import address_of, connection_url
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Identity, Kind, Selection, Since, StreamedSide
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea

_TYPES: dict[Kind, tuple[str, ...]] = {
    "text": (*TEXTS, "inet"),
    "integer": tuple(INTEGER_BITS),
    "float": ("double",),
    "decimal": ("varint", "decimal", "float"),
    "boolean": ("boolean",),
    "timestamp": ("timestamp",),
    "date": ("date",),
    "time": ("time",),
    "interval": ("duration",),
    "uuid": ("uuid", "timeuuid"),
    "json": ("list", "set", "map", "tuple", "udt", "vector"),
    "bytes": ("blob",),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}


@dataclass(frozen=True)
class CassandraTable(StreamedSide):
    """Cassandra has no snapshots: each row is as it was when its page was read."""

    # The name of the setting that holds the URL.
    connection: str
    table: str
    # CQL.
    where: str | None = None
    is_copied: bool = False
    since: Since | None = None
    asks_every_replica: bool = False

    system = "cassandra"

    @property
    def label(self) -> str:
        return f"{self.connection}:{self.table}"

    def fields(self, systems: Systems) -> Sequence[Field]:
        with self._connect(systems) as session:
            return list(map(field_of, describe(session, self.table).columns))

    def for_feed(self, since: Since | None = None) -> "CassandraTable":
        return replace(self, is_copied=True, since=since)

    def from_every_replica(self) -> "CassandraTable":
        return replace(self, asks_every_replica=True)

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """A feed looks again at every replica, since a row that was written at ONE may have reached no quorum yet."""
        if self.is_copied and first_read is not None:
            # With a replica down, the quorum still shows what else differs. The feed then marks no row as deleted.
            with suppress(TooFewReplicas):
                return StreamedSide.look_up(self.from_every_replica(), systems, work, name, selection, keys, first_read)
        return super().look_up(systems, work, name, selection, keys, first_read)

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity]:
        with self._connect(systems) as session:
            table = describe(session, self.table)
        address = address_of(connection_url(systems.settings, self.connection))
        return list(map(field_of, table.columns)), Identity(f"{address} {self.table.lower()}", str(table.id))

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        where = Where.typed(self.where, self.label)
        if keys is not None and not keys.num_rows:
            return
        with self._connect(systems) as session:
            table = describe(session, self.table)
            columns = self._columns(table, selection)
            query = None if keys is None else look_up(table, columns, where, selection, keys)
            query = query or scan(table, columns, where, session.partitioner, self.since)
            level = session.strictest_level if self.asks_every_replica else None
            with closing(session.pages(query.cql, query.bindings, query.at_once, level)) as pages:
                for rows in _gathered(pages):
                    yield self._batch(rows, columns, selection.schema.arrow)
            # Otherwise the rows may be of two tables, or have been decoded as the wrong types.
            now = describe(session, self.table)
            if now.id != table.id or not set(columns) <= set(now.columns):
                raise changed(self.label)

    def _connect(self, systems: Systems) -> Session:
        return connect(connection_url(systems.settings, self.connection), self.label, systems.settings)

    def _columns(self, table: CqlTable, selection: Selection) -> list[CqlColumn]:
        known = {field_of(column): column for column in table.columns}
        for field in (one.field for one in selection.columns):
            if field not in known:
                raise changed(self.label)
        return [known[one.field] for one in selection.columns]

    def _batch(self, rows: Sequence[Row], columns: Sequence[CqlColumn], schema: pa.Schema) -> pa.RecordBatch:
        arrays = []
        for column, values, arrow_type in zip(columns, zip(*rows, strict=True), schema.types, strict=True):
            try:
                arrays.append(decode(column.type, values, arrow_type))
            except (OverflowError, ValueError, struct.error) as error:
                what = "a day outside the years 1 to 9999" if type(error) is OverflowError else "a corrupt value"
                raise Refused(f"In {self.label}, {column.name} has {what}. Mend it, or ignore the column.") from None
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def field_of(column: CqlColumn) -> Field:
    kind = _KINDS.get(column.type.name, "other")
    return Field(column.name, kind, column.declared_type, 3 if kind == "timestamp" else 6)


def _gathered(pages: Iterable[list[Row]]) -> Iterator[list[Row]]:
    """Small pages together, since a look-up has one for each key."""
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
