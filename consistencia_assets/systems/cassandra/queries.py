"""The CQL that reads a whole table, or some of its keys. Values are bound, and never written into it."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from ipaddress import ip_address
from itertools import pairwise, takewhile
from uuid import UUID

import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.cassandra.schema import CqlColumn, CqlTable
from consistencia_assets.systems.cassandra.values import INTEGER_BITS
from consistencia_assets.systems.postgres.client import identifier
from consistencia_assets.systems.side import Selected, Selection, Since

_RANGES, _RANGES_AT_ONCE, _KEYS_AT_ONCE = 16, 4, 16
# No key has Murmur3's least token, so each range can leave out its start.
_TOKEN_RANGES = list(pairwise([*range(-(2**63), 2**63, 2**64 // _RANGES), 2**63 - 1]))
# In characters. The server refuses a key of over 65,535 bytes.
_LONGEST_KEY = 10_000
# A decimal is stored with its scale, and a timestamp as a key may stand for a span, so neither can be asked for.
_SEARCHABLE = ("text", "varchar", "ascii", "inet", *INTEGER_BITS, "varint", "uuid", "timeuuid", "date", "blob")
# A string, a quoted name, a comment, a word, or any other character.
_TOKEN = re.compile(r"""'(?:[^']|'')*'|\$\$.*?\$\$|"(?:[^"]|"")*"|(?P<comment>(?:--|//)[^\n]*|/\*.*?\*/)|\w+|.""", re.S)


@dataclass(frozen=True)
class Where:
    cql: str
    # In lower case. Every column that it names is among them.
    words: frozenset[str]

    @classmethod
    def typed(cls, typed: str | None, label: str) -> "Where":
        bare = _TOKEN.sub(lambda token: " " if token["comment"] else token[0], typed or "")
        cql = re.sub(r"(?i)(\ballow\s+filtering\s*)?;?$", "", bare.strip()).strip()
        tokens = [token[0].lower() for token in _TOKEN.finditer(cql)]
        # LIMIT and GROUP BY would leave rows out, OR would escape a token range, and ? would take its bound.
        if {"limit", "by", "or", "?", ";"} & set(tokens):
            raise Refused(f"The `where` of {label} should be conditions alone, joined by AND, as in paid = true.")
        return cls(cql, frozenset(token.removeprefix('"').removesuffix('"').replace('""', '"') for token in tokens))

    def leaves_free(self, column: str) -> bool:
        """CQL refuses most second conditions on a column of the primary key."""
        return column.lower() not in self.words


@dataclass(frozen=True)
class Query:
    cql: str
    # It is run once for each.
    bindings: Iterable[Sequence[object]]
    at_once: int


def scan(
    table: CqlTable, columns: Sequence[CqlColumn], where: Where, partitioner: str, since: Since | None = None
) -> Query:
    conditions: list[str] = []
    bindings: list[tuple[object, ...]] = [()]
    if partitioner.endswith(".Murmur3Partitioner") and all(map(where.leaves_free, table.partition_key)):
        token = f"token({', '.join(map(identifier, table.partition_key))})"
        conditions, bindings = [f"{token} > ?", f"{token} <= ?"], list(_TOKEN_RANGES)
    if since and _can_start_at(table, where, since):
        start = since.start.date() if isinstance(since.start, datetime) and since.cursor.kind == "date" else since.start
        where = Where(" AND ".join(filter(None, (where.cql, f"{identifier(since.cursor.name)} >= ?"))), where.words)
        bindings = [(start, *bounds) for bounds in bindings]
    return Query(_select(table, columns, where, *conditions), bindings, _RANGES_AT_ONCE)


def _can_start_at(table: CqlTable, where: Where, since: Since) -> bool:
    """Each partition is sorted by its first clustering column, so the server can skip the rows before the start.

    A condition on any other column would save the server nothing, and would leave out the rows where it is NULL.
    A clustering column is NULL only in a partition that has nothing but static values.
    """
    return (
        table.clustering_key[:1] == (since.cursor.name,)
        and since.cursor.kind in ("integer", "timestamp", "date")
        and where.leaves_free(since.cursor.name)
        and not table.has_static_columns
    )


def look_up(
    table: CqlTable, columns: Sequence[CqlColumn], where: Where, selection: Selection, keys: pa.Table
) -> Query | None:
    """By as much of the primary key as the keys give. None if that is less than the partition key."""
    searchable = {
        column.name: (column, texts)
        for selected, column, texts in zip(selection.columns, columns, keys.columns, strict=False)
        if _is_searchable(selected, column) and where.leaves_free(column.name)
    }
    names = list(takewhile(searchable.__contains__, (*table.partition_key, *table.clustering_key)))
    if len(names) < len(table.partition_key):
        return None
    types = [searchable[name][0].type.name for name in names]
    # A set, since a row that was asked for twice would look duplicated.
    sought = set()
    for texts in zip(*(searchable[name][1].to_pylist() for name in names), strict=True):
        if sum(map(len, texts)) > _LONGEST_KEY:
            return None
        # No row has an empty key, or one that does not fit its type, and the server would refuse to look for it.
        with suppress(ValueError):
            values = tuple(map(_value, types, texts))
            if values[0] not in ("", b"") or len(table.partition_key) > 1:
                sought.add(values)
    return Query(_select(table, columns, where, *(f"{identifier(name)} = ?" for name in names)), sought, _KEYS_AT_ONCE)


def _select(table: CqlTable, columns: Sequence[CqlColumn], where: Where, *conditions: str) -> str:
    cql = f"SELECT {', '.join(identifier(column.name) for column in columns)} FROM {table.cql}"
    if where.cql:
        return f"{cql} WHERE {' AND '.join((where.cql, *conditions))} ALLOW FILTERING"
    return f"{cql} WHERE {' AND '.join(conditions)}" if conditions else cql


def _is_searchable(selected: Selected, column: CqlColumn) -> bool:
    """Text that is compared as a uuid or a time may be spelt in many ways."""
    return column.type.name in _SEARCHABLE and (selected.field.kind != "text" or selected.compared_as == "text")


def _value(type_name: str, text: str) -> object:
    """As the driver binds it. Raises ValueError if no value of the type is spelt so."""
    if type_name in (*INTEGER_BITS, "varint"):
        number = int(Decimal(text)) if re.fullmatch(r"-?[0-9]+", text) else None
        bits = INTEGER_BITS.get(type_name)
        if number is None or (bits and not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)):
            raise ValueError(type_name)
        return number
    if (type_name == "timeuuid" and UUID(text).hex[12] != "1") or (type_name == "ascii" and not text.isascii()):
        raise ValueError(type_name)
    return _PARSERS.get(type_name, str)(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    "uuid": UUID,
    "timeuuid": UUID,
    "date": date.fromisoformat,
    "blob": bytes.fromhex,
    # Through its bytes, which drops an IPv6 zone.
    "inet": lambda text: str(ip_address(ip_address(text).packed)),
}
