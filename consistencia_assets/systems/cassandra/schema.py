"""What Cassandra's schema tables say about a table: its columns, their types, and its primary key."""

import re
from dataclasses import dataclass
from typing import Any

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.cassandra.session import Session
from consistencia_assets.systems.cassandra.values import INTEGER_BITS, TEXTS, VECTOR_WIDTHS, CqlType
from consistencia_assets.systems.catalog import TableName
from consistencia_assets.systems.side import Field, Kind
from consistencia_assets.systems.sql.names import WrittenName, identifier

# `keyspace.table` or `table`, each perhaps in double quotes.
_NAME = re.compile(r'\s*(?:"?(\w+)"?\s*\.\s*)?"?(\w+)"?\s*')
_TABLES = "SELECT keyspace_name, table_name, id, flags FROM system_schema.tables"
_COLUMNS = """
SELECT column_name, type, kind, position FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?
"""
# The CQL types of each kind. CQL's `float` has 32 bits, and as a FLOAT64 its 0.1 would be 0.10000000149…. So it is read
# in digits, as a decimal. `udt` stands for any user-defined type.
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
class CqlColumn:
    """A column, with its type both as the table declares it and as it is decoded."""

    name: str
    declared_type: str
    type: CqlType

    @property
    def field(self) -> Field:
        """The column in the terms that all sides share. Cassandra keeps a timestamp to the millisecond."""
        kind = _KINDS.get(self.type.name, "other")
        # The digits of a second that are kept. They matter only for a timestamp, and 6 is the default of a `Field`.
        digits = 3 if kind == "timestamp" else 6
        return Field(self.name, kind, self.declared_type, digits, is_float32=self.type.name == "float")


@dataclass(frozen=True)
class CqlTable:
    """The definition of a table."""

    # The keyspace and the name, quoted for a query.
    cql: str
    # A table that is dropped and created again gets another id.
    id: bytes | None
    columns: tuple[CqlColumn, ...]
    # The names of the columns in the two parts of the primary key, in order.
    partition_key: tuple[str, ...]
    clustering_key: tuple[str, ...]
    has_static_columns: bool


@dataclass(frozen=True)
class TableEntry:
    """A table in the cluster's list of tables. The `schema` of its name is the keyspace."""

    name: TableName
    id: bytes | None
    # The table was created WITH COMPACT STORAGE.
    is_compact: bool


def describe(session: Session, typed: str) -> CqlTable:
    """The definition of the table that `find_table` finds. It raises if the table is altered meanwhile."""
    entry = find_table(session, typed)
    cql = f"{identifier(entry.name.schema)}.{identifier(entry.name.name)}"
    rows = session.rows(_COLUMNS, entry.name.schema, entry.name.name)
    declared = {_text(name): _text(declared_type) for name, declared_type, _, _ in rows}
    # Only the metadata of a prepared statement gives the fields of a user-defined type.
    metadata = session.prepare(f"SELECT * FROM {cql}").result_metadata
    types = {name: _cql_type(driver_type) for _, _, name, driver_type in metadata}
    # The schema of a compact table also lists columns of Cassandra's own, which CQL cannot select.
    if not (types.keys() <= declared.keys() if entry.is_compact else types.keys() == declared.keys()):
        raise changed_error(session.label)

    def names_of(wanted_kind: bytes) -> tuple[str, ...]:
        """The names of the selectable columns of one kind, such as `clustering`, in their order in the key."""
        found = [(position, _text(name)) for name, _, kind, position in rows if kind == wanted_kind]
        return tuple(name for _, name in sorted(found) if name in types)

    columns = tuple(CqlColumn(name, declared[name], cql_type) for name, cql_type in types.items())
    partition_key, clustering_key = names_of(b"partition_key"), names_of(b"clustering")
    return CqlTable(cql, entry.id, columns, partition_key, clustering_key, bool(names_of(b"static")))


def changed_error(label: str) -> SystemFault:
    """The error for a table that was altered or replaced during a read. It is transient."""
    return SystemFault("cassandra", f"The table {label} was changed while it was read. Run it again.", transient=True)


def all_tables(session: Session) -> list[TableEntry]:
    """Every table of every keyspace."""
    entries = []
    for keyspace, name, table_id, flags in session.rows(_TABLES):
        # `flags` is a set of words, still as bytes. An ordinary table has `compound` and lacks `dense`.
        is_compact = not flags or b"dense" in flags or b"compound" not in flags
        entries.append(TableEntry(TableName(_text(keyspace), _text(name)), table_id, is_compact))
    return entries


def find_table(session: Session, typed: str) -> TableEntry:
    """The table that a user means by `keyspace.table`, or by the name of a table in the URL's keyspace."""
    parts = _NAME.fullmatch(typed)
    if not (parts and (keyspace := parts[1] or session.url.keyspace)):
        raise Refused(f"Write {session.label} as keyspace.table, or as a table of the keyspace that ends the URL.")
    entries = {entry.name: entry for entry in all_tables(session)}
    if (name := WrittenName(keyspace, parts[2]).choose_among(list(entries), session.label)) is None:
        raise SystemFault("cassandra", f"The table {session.label} does not exist in the keyspace {keyspace}.")
    return entries[name]


def _cql_type(driver_type: Any) -> CqlType:
    """Converts the driver's class for a type. Only the types that are read as JSON get their parts."""
    from cassandra.cqltypes import UserType

    if issubclass(driver_type, UserType):
        return CqlType("udt", tuple(map(_cql_type, driver_type.subtypes)), tuple(driver_type.fieldnames))
    # Only a vector has a `subtype`. A vector of anything but these numbers is left as an unknown type.
    if (element := getattr(driver_type, "subtype", None)) and element.typename in VECTOR_WIDTHS:
        return CqlType("vector", (_cql_type(element),))
    has_parts = driver_type.typename in ("list", "set", "map", "tuple")
    return CqlType(driver_type.typename, tuple(map(_cql_type, driver_type.subtypes)) if has_parts else ())


def _text(value: bytes | None) -> str:
    return (value or b"").decode()
