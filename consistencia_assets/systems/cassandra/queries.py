"""Builds the CQL that reads a whole table, or some of its keys. Values are always bound, and never written into it.

A *token* is the hash of a row's partition key, by which Cassandra orders the rows and spreads them over its nodes.
"""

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
from consistencia_assets.systems.side import Selected, Selection, Since
from consistencia_assets.systems.sql.names import identifier

# A scan splits the table into this many token ranges. The other two say how many queries run at once.
_RANGES, _RANGES_AT_ONCE, _KEYS_AT_ONCE = 16, 4, 16
# No key has the least token of the Murmur3 partitioner, so each range can leave out its start.
_TOKEN_RANGES = list(pairwise([*range(-(2**63), 2**63, 2**64 // _RANGES), 2**63 - 1]))
# A longer key, in characters, is not looked up, because the server refuses a key of over 65,535 bytes.
_LONGEST_KEY = 10_000
# The types that a lookup can ask for. A decimal is not among them, because it is stored with its scale. Neither is a
# timestamp, because as a key it may have been cut to a coarser precision.
_SEARCHABLE = ("text", "varchar", "ascii", "inet", *INTEGER_BITS, "varint", "uuid", "timeuuid", "date", "blob")
# One lexeme of CQL: a string, a quoted name, a comment, a word, or any other character.
_LEXEME = re.compile(
    r"""'(?:[^']|'')*'|\$\$.*?\$\$|"(?:[^"]|"")*"|(?P<comment>(?:--|//)[^\n]*|/\*.*?\*/)|\w+|.""", re.S
)


@dataclass(frozen=True)
class Where:
    """The user's condition. `cql` is empty if there is none."""

    cql: str
    # The condition's lexemes in lower case, with names unquoted. Every column that it names is among them.
    words: frozenset[str]

    @classmethod
    def parse(cls, typed: str | None, label: str) -> "Where":
        """Drops comments and a final ALLOW FILTERING, and refuses anything but conditions joined by AND."""
        bare = _LEXEME.sub(lambda lexeme: " " if lexeme["comment"] else lexeme[0], typed or "")
        cql = re.sub(r"(?i)(\ballow\s+filtering\s*)?;?$", "", bare.strip()).strip()
        words = [lexeme[0].lower() for lexeme in _LEXEME.finditer(cql)]
        # LIMIT and GROUP BY would leave rows out, OR would match rows outside the token range that a scan asks for, and
        # a ? would take a value that is meant for one of our own placeholders.
        if {"limit", "by", "or", "?", ";"} & set(words):
            raise Refused(f"The `where` of {label} should be conditions alone, joined by AND, as in paid = true.")
        return cls(cql, frozenset(word.removeprefix('"').removesuffix('"').replace('""', '"') for word in words))

    def leaves_free(self, column: str) -> bool:
        """Whether the condition does not name the column, so that we may add a condition of our own on it.

        CQL refuses most second conditions on a column of the primary key.
        """
        return column.lower() not in self.words


@dataclass(frozen=True)
class CqlQuery:
    """A statement with `?` placeholders, and the values to run it with."""

    cql: str
    # The statement is run once for each sequence of values.
    bindings: Iterable[Sequence[object]]
    # How many of those runs may be under way at once.
    at_once: int


def scan_query(
    table: CqlTable, columns: Sequence[CqlColumn], where: Where, partitioner: str, since: Since | None = None
) -> CqlQuery:
    """The query for every row that `where` keeps. It is split into token ranges where that is possible.

    A feed gives `since` to ask only for new rows: those whose column `since.cursor` is at least `since.start`. The
    older rows are left out if the server can skip them.
    """
    conditions: list[str] = []
    bindings: list[tuple[object, ...]] = [()]
    if partitioner.endswith(".Murmur3Partitioner") and all(map(where.leaves_free, table.partition_key)):
        token = f"token({', '.join(map(identifier, table.partition_key))})"
        conditions, bindings = [f"{token} > ?", f"{token} <= ?"], list(_TOKEN_RANGES)
    if since and _can_start_at(table, where, since):
        start = since.start.date() if isinstance(since.start, datetime) and since.cursor.kind == "date" else since.start
        where = Where(" AND ".join(filter(None, (where.cql, f"{identifier(since.cursor.name)} >= ?"))), where.words)
        bindings = [(start, *bounds) for bounds in bindings]
    return CqlQuery(_select(table, columns, where, *conditions), bindings, _RANGES_AT_ONCE)


def _can_start_at(table: CqlTable, where: Where, since: Since) -> bool:
    """Whether the server can skip the rows before the cursor's start.

    That needs the cursor to be the first clustering column, by which each partition is sorted. A condition on any other
    column would save the server nothing, and would leave out the rows where that column is NULL. A clustering column is
    NULL only in a partition that has nothing but static values, so a table with static columns never qualifies.
    """
    return (
        table.clustering_key[:1] == (since.cursor.name,)
        and since.cursor.kind in ("integer", "timestamp", "date")
        and where.leaves_free(since.cursor.name)
        and not table.has_static_columns
    )


def lookup_query(
    table: CqlTable, columns: Sequence[CqlColumn], where: Where, selection: Selection, keys: pa.Table
) -> CqlQuery | None:
    """The query for the rows of these keys, by as many leading columns of the primary key as the keys give.

    It is None if the keys do not give the whole partition key, or if one is too long. The caller must then scan the
    table.
    """
    # `keys` has only the key's columns, so the zip stops after those.
    searchable = {
        column.name: (column, texts)
        for selected, column, texts in zip(selection.columns, columns, keys.columns, strict=False)
        if _is_searchable(selected, column) and where.leaves_free(column.name)
    }
    names = list(takewhile(searchable.__contains__, (*table.partition_key, *table.clustering_key)))
    if len(names) < len(table.partition_key):
        return None
    types = [searchable[name][0].type.name for name in names]
    # This is a set, because a row that was asked for twice would look duplicated.
    wanted = set()
    for texts in zip(*(searchable[name][1].to_pylist() for name in names), strict=True):
        if sum(map(len, texts)) > _LONGEST_KEY:
            return None
        # No row has an empty key, or one that does not fit its type, and the server would refuse to look for it.
        with suppress(ValueError):
            values = tuple(map(_bound_value, types, texts))
            # A partition key of several columns is not empty, even if its first column is.
            if values[0] not in ("", b"") or len(table.partition_key) > 1:
                wanted.add(values)
    return CqlQuery(
        _select(table, columns, where, *(f"{identifier(name)} = ?" for name in names)), wanted, _KEYS_AT_ONCE
    )


def _select(table: CqlTable, columns: Sequence[CqlColumn], where: Where, *conditions: str) -> str:
    """The SELECT of the columns, with the user's condition first and then ours.

    ALLOW FILTERING is added only with a condition of the user's, since ours never need it.
    """
    cql = f"SELECT {', '.join(identifier(column.name) for column in columns)} FROM {table.cql}"
    if where.cql:
        return f"{cql} WHERE {' AND '.join((where.cql, *conditions))} ALLOW FILTERING"
    return f"{cql} WHERE {' AND '.join(conditions)}" if conditions else cql


def _is_searchable(selected: Selected, column: CqlColumn) -> bool:
    """Whether a key's value can be asked for exactly.

    Text that is compared as a uuid or a time has many forms, so it cannot.
    """
    return column.type.name in _SEARCHABLE and (selected.field.kind != "text" or selected.compared_as == "text")


def _bound_value(type_name: str, text: str) -> object:
    """Parses a key's text into the value that the driver binds. It raises ValueError if the type has no such value."""
    if type_name in (*INTEGER_BITS, "varint"):
        # This goes through Decimal because `int` refuses a text of over 4,300 digits, which a varint may have.
        number = int(Decimal(text)) if re.fullmatch(r"-?[0-9]+", text) else None
        bits = INTEGER_BITS.get(type_name)
        if number is None or (bits and not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)):
            raise ValueError(type_name)
        return number
    # The 13th digit of a uuid is its version, and a timeuuid must be of version 1.
    if (type_name == "timeuuid" and UUID(text).hex[12] != "1") or (type_name == "ascii" and not text.isascii()):
        raise ValueError(type_name)
    return _PARSERS.get(type_name, str)(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    "uuid": UUID,
    "timeuuid": UUID,
    "date": date.fromisoformat,
    "blob": bytes.fromhex,
    # The address goes through its bytes, which drops an IPv6 zone.
    "inet": lambda text: str(ip_address(ip_address(text).packed)),
}
