"""A table or view of PostgreSQL."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, timedelta

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.connections import address_of, connection_url
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.postgres.client import Attribute, Session, array, connect, identifier, literal
from consistencia_assets.systems.side import OUT_OF_RANGE_TIME, Field, Identity, Kind, Selection, Since, StreamedSide

# The shortest decimal of a `real` is not that of a FLOAT64, so it is read in digits.
_TYPES: dict[Kind, tuple[str, ...]] = {
    "text": ("text", "varchar", "bpchar", "name", "char", "citext", "anyenum"),
    "integer": ("int2", "int4", "int8"),
    "float": ("float8",),
    "decimal": ("numeric", "float4", "money"),
    "boolean": ("bool",),
    "timestamp": ("timestamp", "timestamptz"),
    "date": ("date",),
    "time": ("time",),
    "interval": ("interval",),
    "uuid": ("uuid",),
    "json": ("json", "jsonb", "anyarray"),
    "bytes": ("bytea",),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}

_FIRST, _LAST = "'0001-01-01 00:00:00+00'", "'9999-12-31 23:59:59.999999+00'"
# Arrow has no infinity, so it is read as the first or the last instant of the years 1 to 9999.
_FINITE = (
    f"CASE WHEN isfinite({{0}}) THEN {{0}} WHEN {{0}} < {_FIRST} THEN {_FIRST} WHEN {{0}} > {_LAST} THEN {_LAST} END"
)
_FINITE_AND_IN_RANGE = (
    f"CASE WHEN {{0}} BETWEEN {_FIRST} AND {_LAST} THEN {{0}} WHEN isfinite({{0}}) THEN '{OUT_OF_RANGE_TIME}'"
    f" ELSE {_FINITE} END"
)
# Any other is read as text, which also drops the padding of a CHAR(n).
_READ = {
    **dict.fromkeys(_TYPES["integer"], "{0}::int8"),
    **dict.fromkeys(_TYPES["timestamp"], _FINITE),
    "float8": "{0}::float8",
    "bool": "{0}::bool",
    "money": "{0}::numeric::text",
    "anyarray": "to_json({0})::text",
    "bytea": "encode({0}, 'hex')",
}
_LONGEST_KEY = 10_000


@dataclass(frozen=True)
class PostgresTable(StreamedSide):
    # The name of the setting that holds the URL.
    connection: str
    table: str
    # PostgreSQL's own SQL.
    where: str | None = None
    is_copied: bool = False
    since: Since | None = None

    system = "postgresql"

    @property
    def label(self) -> str:
        return f"{self.connection}:{self.table}" if self.connection.isidentifier() else self.table

    def fields(self, systems: Systems) -> Sequence[Field]:
        with self._connect(systems) as session:
            return list(map(self._field, session.describe(self.table).attributes))

    def for_feed(self, since: Since | None = None) -> "PostgresTable":
        return replace(self, is_copied=True, since=since)

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity]:
        address = address_of(connection_url(systems.settings, self.connection))
        with self._connect(systems) as session:
            relation = session.describe(self.table)
            identity = Identity(f"{address} {session.database()} {relation.sql}", relation.storage)
        return list(map(self._field, relation.attributes)), identity

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        with self._connect(systems) as session:
            relation = session.describe(self.table)
            known = {self._field(attribute): attribute for attribute in relation.attributes}
            if changed := [one.field.name for one in selection.columns if one.field not in known]:
                message = f"The column {changed[0]} of {self.label} was changed during the comparison. Run it again."
                raise SystemFault("postgresql", message, transient=True)
            columns = [known[one.field] for one in selection.columns]
            # On a line of its own, since it may end in a comment.
            conditions = [f"(\n{self.where.rstrip().removesuffix(';')}\n)" if self.where else "TRUE"]
            conditions += _in_window(selection, columns)
            if keys is not None:
                conditions += _has_key(selection, columns, keys, is_unicode=relation.is_unicode)
            if self.since:
                cursor, start = identifier(self.since.cursor.name), self.since.start
                conditions.append(
                    f"({cursor} >= {start if isinstance(start, int) else literal(str(start))} OR {cursor} IS NULL)"
                )
            values = ", ".join(f"{self._read(column)} AS c{n}" for n, column in enumerate(columns))
            schema = selection.schema.arrow
            for batch in session.batches(f"SELECT {values} FROM {relation.sql} WHERE {' AND '.join(conditions)}"):
                yield batch.cast(schema)

    def _read(self, column: Attribute) -> str:
        read = _READ.get(column.base_type, "{0}::text")
        return (_FINITE_AND_IN_RANGE if self.is_copied and read == _FINITE else read).format(identifier(column.name))

    def _field(self, column: Attribute) -> Field:
        return copied_field(column) if self.is_copied else _field(column)

    def _connect(self, systems: Systems) -> Session:
        return connect(connection_url(systems.settings, self.connection), self.label, systems.settings)


def _field(column: Attribute) -> Field:
    kind = _KINDS.get(column.base_type, "other")
    digits = column.modifier if kind == "timestamp" and column.modifier >= 0 else 6
    return Field(
        column.name,
        kind,
        column.declared_type,
        digits,
        base_type=column.sized_type,
        is_unique=column.is_primary_key,
        is_padded=column.base_type == "bpchar",
    )


def copied_field(column: Attribute) -> Field:
    """A type that no warehouse has, such as a range, is copied as the text that PostgreSQL reads it back from."""
    field = _field(column)
    return replace(field, kind="text") if field.kind in ("interval", "other") else field


def _in_window(selection: Selection, columns: Sequence[Attribute]) -> Iterator[str]:
    """With its end, since against a date a bound loses its time of day."""
    window, times = selection.window, [columns[position] for position in selection.times]
    if not window or selection.dated_by is None or any(_field(one).kind not in ("timestamp", "date") for one in times):
        return
    lower, end = (literal(str(one.astimezone(UTC))) for one in (window.lower, window.end))
    within = f"BETWEEN {lower} AND {end}" if window.has_end else f">= {lower}"
    conditions = [f"{identifier(columns[selection.dated_by].name)} IS NULL"]
    conditions += [f"{identifier(column.name)} {within}" for column in times]
    yield f"({' OR '.join(conditions)})"


@dataclass(frozen=True)
class _Search:
    """How one column of a key is asked for."""

    expression: str
    # The SQL of an array that the expression can be in, with `{}` for the texts.
    values: str
    # False of a key that no row can have, and that the server would refuse.
    fits: Callable[[str], object]


def _has_key(selection: Selection, columns: Sequence[Attribute], keys: pa.Table, *, is_unicode: bool) -> Iterator[str]:
    """Conditions that an index can serve. A column that cannot be asked for exactly narrows nothing."""
    searches: list[_Search] = []
    sought: list[list[str]] = []
    for selected, column, part in zip(selection.columns, columns, keys.columns, strict=False):
        texts = part.to_pylist()
        if selected.field.kind == "timestamp":
            # A key has the coarser precision of the two sides, so it stands for a span.
            days = [None if "BC" in text else _day(text[:10]) for text in texts]
            if known := all(days) and sorted(filter(None, days)):
                yield f"{identifier(column.name)} BETWEEN '{known[0]}' AND '{known[-1] + timedelta(days=1)}'"
        elif search := _search(column, selected.compared_as, texts, is_unicode=is_unicode):
            searches.append(search)
            sought.append(texts)
    if searches:
        rows = [row for row in zip(*sought, strict=True) if all(map(_fits, searches, row))]
        arrays = [search.values.replace("{}", array(row[n] for row in rows), 1) for n, search in enumerate(searches)]
        expressions = ", ".join(search.expression for search in searches)
        yield f"({expressions}) IN (SELECT * FROM unnest({', '.join(arrays)}))"
    elif not keys.num_rows:
        yield "FALSE"


def _search(column: Attribute, compared_as: Kind, texts: Sequence[str], *, is_unicode: bool) -> _Search | None:
    name, kind = identifier(column.name), _field(column).kind
    are_ascii = all(map(str.isascii, texts))
    if max(map(len, texts), default=0) > _LONGEST_KEY or (kind == "text" and not (is_unicode or are_ascii)):
        return None
    if kind == "integer":
        return _Search(name, "{}::int8[]", _is_int64)
    if column.base_type == "numeric":
        return _Search(name, "{}::numeric[]", re.compile(r"-?[0-9]+(\.[0-9]+)?|NaN|-?Infinity").fullmatch)
    if kind == "uuid":
        return _Search(name, "{}::uuid[]", re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch)
    if kind == "bytes":
        decoded = "ARRAY(SELECT decode(unnest({}::text[]), 'hex'))"
        return _Search(name, decoded, re.compile(r"([0-9a-f]{2})*").fullmatch)
    if kind == "date" and all(map(_day, texts)):
        return _Search(name, "{}::date[]", _day)
    if kind == "text" and compared_as == "uuid" and are_ascii:
        return _Search(f'lower({name}::text COLLATE "C")', "{}::text[]", _is_text)
    if kind == "text" and compared_as == "text":
        if column.base_type == "anyenum":
            return _Search(f"{name}::{column.base_sql}", f"{{}}::{column.base_sql}[]", column.labels.__contains__)
        return _Search(name, f"{{}}::{column.base_sql}[]", _is_text)
    return None


def _fits(search: _Search, text: str) -> object:
    return search.fits(text)


def _is_int64(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", text)) and -(2**63) <= int(text) < 2**63


def _is_text(text: str) -> bool:
    return "\0" not in text


def _day(text: str) -> date | None:
    """None also for the first and the last day, which stand for `infinity` too."""
    with suppress(ValueError):
        if date.min < (day := date.fromisoformat(text)) < date.max and str(day) == text:
            return day
    return None
