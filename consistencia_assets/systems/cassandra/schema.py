"""What Cassandra's schema says of a table."""

import re
from dataclasses import dataclass
from typing import Any

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.cassandra.session import Session
from consistencia_assets.systems.cassandra.values import VECTOR_WIDTHS, CqlType
from consistencia_assets.systems.postgres.client import identifier

_NAME = re.compile(r'\s*(?:"?(\w+)"?\s*\.\s*)?"?(\w+)"?\s*')
_TABLES = "SELECT keyspace_name, table_name, id, flags FROM system_schema.tables"
_COLUMNS = """
SELECT column_name, type, kind, position FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?
"""


@dataclass(frozen=True)
class CqlColumn:
    name: str
    declared_type: str
    type: CqlType


@dataclass(frozen=True)
class CqlTable:
    cql: str
    # A table that is dropped and made again has another.
    id: bytes | None
    columns: tuple[CqlColumn, ...]
    partition_key: tuple[str, ...]
    clustering_key: tuple[str, ...]
    has_static_columns: bool


def describe(session: Session, typed: str) -> CqlTable:
    """`keyspace.table`, or a table of the URL's keyspace. Names match in any case, unless one is spelt just so."""
    keyspace, name, table_id, flags = find_table(session, typed)
    cql = f"{identifier(keyspace)}.{identifier(name)}"
    rows = session.rows(_COLUMNS, keyspace, name)
    declared = {_text(row[0]): _text(row[1]) for row in rows}
    # Only a statement's metadata spells out user-defined types.
    types = {column: _type(one) for _, _, column, one in session.prepare(f"SELECT * FROM {cql}").result_metadata}
    # The schema of a table with COMPACT STORAGE lists columns of Cassandra's own, which CQL cannot select.
    is_compact = b"dense" in flags or b"compound" not in flags
    if not (types.keys() <= declared.keys() if is_compact else types.keys() == declared.keys()):
        raise changed(session.label)
    rows = [row for row in rows if _text(row[0]) in types]

    def key(kind: bytes) -> tuple[str, ...]:
        return tuple(_text(column) for _, column in sorted((row[3], row[0]) for row in rows if row[2] == kind))

    columns = tuple(CqlColumn(column, declared[column], one) for column, one in types.items())
    return CqlTable(cql, table_id, columns, key(b"partition_key"), key(b"clustering"), bool(key(b"static")))


def changed(label: str) -> SystemFault:
    return SystemFault("cassandra", f"The table {label} was changed while it was read. Run it again.", transient=True)


def all_tables(session: Session) -> list[tuple[str, str, bytes | None, bytes]]:
    """The keyspace, the name, the id and the flags of each."""
    return [(_text(space), _text(name), its_id, flags or b"") for space, name, its_id, flags in session.rows(_TABLES)]


def find_table(session: Session, typed: str) -> tuple[str, str, bytes | None, bytes]:
    parts = _NAME.fullmatch(typed)
    if not (parts and (keyspace := parts[1] or session.url.keyspace)):
        raise Refused(f"Write {session.label} as keyspace.table, or as a table of the keyspace that ends the URL.")
    tables = all_tables(session)
    found = [one for one in tables if (one[0].lower(), one[1].lower()) == (keyspace.lower(), parts[2].lower())]
    found = [one for one in found if one[:2] == (keyspace, parts[2])] or found
    if not found:
        raise SystemFault("cassandra", f"The table {session.label} does not exist in the keyspace {keyspace}.")
    if len(found) > 1:
        raise Refused(f"{session.label} could be {' or '.join(sorted(f'{one[0]}.{one[1]}' for one in found))}.")
    return found[0]


def _type(of_driver: Any) -> CqlType:
    from cassandra.cqltypes import UserType

    if issubclass(of_driver, UserType):
        return CqlType("udt", tuple(map(_type, of_driver.subtypes)), tuple(of_driver.fieldnames))
    if (element := getattr(of_driver, "subtype", None)) and element.typename in VECTOR_WIDTHS:
        return CqlType("vector", (_type(element),))
    has_parts = of_driver.typename in ("list", "set", "map", "tuple")
    return CqlType(of_driver.typename, tuple(map(_type, of_driver.subtypes)) if has_parts else ())


def _text(value: bytes | None) -> str:
    return (value or b"").decode()
