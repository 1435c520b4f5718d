"""The conditions by which the second look asks PostgreSQL for certain keys, in a form that an index can serve."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa

from consistencia_assets.systems.postgres.types import Attribute
from consistencia_assets.systems.side import Kind, Selection
from consistencia_assets.systems.sql.names import identifier, literal

# A column is not searched if one of its keys has more characters than this.
_LONGEST_KEY = 10_000


@dataclass(frozen=True)
class _Search:
    """How to ask for the values of one column of a key."""

    # The column, or an expression on it, that is compared with the values.
    expression: str
    # The SQL of the array of values. `{}` is replaced by an array literal of their texts.
    array_sql: str
    # Returns something false for a text that no row can have, and that the server would refuse to cast.
    fits: Callable[[str], object]


def key_conditions(selection: Selection, columns: Sequence[Attribute], keys: pa.Table) -> Iterator[str]:
    """Conditions that every row with one of the keys meets. A column that cannot be searched reliably adds none.

    `keys` has a row for each key, with its parts as text. `columns` describes the selected columns, the key's first.
    """
    searches: list[_Search] = []
    texts_by_search: list[list[str]] = []
    for selected, column, part in zip(selection.columns, columns, keys.columns, strict=False):
        texts = part.to_pylist()
        if selected.field.kind == "timestamp":
            yield from _days_condition(column, texts)
        elif search := _search_for(column, selected.compared_as, texts):
            searches.append(search)
            texts_by_search.append(texts)
    if searches:
        # The keys that a row could have. One that does not fit its column's type would make the query fail.
        possible = [
            key
            for key in zip(*texts_by_search, strict=True)
            if all(search.fits(text) for search, text in zip(searches, key, strict=True))
        ]
        arrays = [
            search.array_sql.replace("{}", _array_literal(key[n] for key in possible), 1)
            for n, search in enumerate(searches)
        ]
        expressions = ", ".join(search.expression for search in searches)
        yield f"({expressions}) IN (SELECT * FROM unnest({', '.join(arrays)}))"
    elif not keys.num_rows:
        yield "FALSE"  # No key is asked for, so no row is read.


def _days_condition(column: Attribute, texts: Sequence[str]) -> Iterator[str]:
    """Yields the condition for the span of days that holds all these timestamps.

    A timestamp cannot be asked for exactly: as a key, it has been cut to the coarser precision of the two sides.
    Nothing is yielded if one of them has no ordinary day, such as `infinity` or a year BC.
    """
    days = [day for text in texts if "BC" not in text and (day := _parse_day(text[:10]))]
    if days and len(days) == len(texts):
        yield f"{identifier(column.name)} BETWEEN '{min(days)}' AND '{max(days) + timedelta(days=1)}'"


def _search_for(column: Attribute, compared_as: Kind, texts: Sequence[str]) -> _Search | None:
    """How to ask for these values of the column, or None if no search is sure to find every row that has one."""
    name, kind = identifier(column.name), column.kind
    are_ascii = all(map(str.isascii, texts))
    # A database that is not in UTF-8 refuses a query with a character that its encoding lacks.
    if max(map(len, texts), default=0) > _LONGEST_KEY or (kind == "text" and not (column.is_unicode or are_ascii)):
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
    if kind == "date" and all(map(_parse_day, texts)):
        return _Search(name, "{}::date[]", _parse_day)
    if kind == "text" and compared_as == "uuid" and are_ascii:
        # The keys are in lower case, and the column may have a uuid in any case.
        return _Search(f'lower({name}::text COLLATE "C")', "{}::text[]", _has_no_nul)
    if kind == "text" and compared_as == "text":
        # The column is an enum, whose `labels` are its values. `base_sql` is the name of its type, for a cast.
        if column.base_type == "anyenum":
            return _Search(f"{name}::{column.base_sql}", f"{{}}::{column.base_sql}[]", column.labels.__contains__)
        return _Search(name, f"{{}}::{column.base_sql}[]", _has_no_nul)
    return None


def _array_literal(texts: Iterable[str]) -> str:
    """The texts as an array literal. If they were bound as parameters, the driver would hold the result in memory."""
    elements = ('"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in texts)
    return literal("{" + ",".join(elements) + "}")


def _is_int64(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", text)) and -(2**63) <= int(text) < 2**63


def _has_no_nul(text: str) -> bool:
    return "\0" not in text


def _parse_day(text: str) -> date | None:
    """The day that the text gives as YYYY-MM-DD, or None.

    The first and the last day of the calendar are None too, because they also represent `infinity`.
    """
    with suppress(ValueError):
        if date.min < (day := date.fromisoformat(text)) < date.max and str(day) == text:
            return day
    return None
