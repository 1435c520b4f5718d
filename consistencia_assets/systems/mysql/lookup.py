"""The conditions by which the second look asks MySQL for certain keys, in a form that an index can serve.

A collation that takes `a` for `A`, or ignores trailing spaces, only makes the server give more rows than were asked
for. The engine then compares the keys letter for letter.
"""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from consistencia_assets.systems.mysql.types import MySqlColumn, identifier
from consistencia_assets.systems.side import Kind, Selection

# The server refuses a statement over its max_allowed_packet, which is 4 MB by default in MySQL 5.7.
_MOST_CHARACTERS = 3_500_000
_NUMBER = re.compile(r"-?[0-9]{1,65}(\.[0-9]{1,30})?")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEXADECIMAL = re.compile(r"([0-9a-f]{2})*")
# Text that needs no escaping in any sql_mode, and that every character set has.
_PLAIN = re.compile(r"[A-Za-z0-9 .:/+-]+")
_NUMBER_TYPES = ("tinyint", "smallint", "mediumint", "int", "bigint", "decimal")
_TEXT_TYPES = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")


def text_literal(text: str) -> str:
    """The text as a literal. Hexadecimal has one meaning, whether or not the sql_mode lets a backslash escape."""
    return f"'{text}'" if _PLAIN.fullmatch(text) else f"_utf8mb4 X'{text.encode().hex()}'"


def key_conditions(selection: Selection, columns: Sequence[MySqlColumn], keys: pa.Table) -> Iterator[str]:
    """Conditions that every row with one of the keys meets. A column that cannot be searched reliably adds none.

    `keys` has a row for each key, with its parts as text. `columns` describes the selected columns, the key's first.
    """
    room = _MOST_CHARACTERS
    for selected, column, part in zip(selection.columns, columns, keys.columns, strict=False):
        literals = _literals(column, selected.compared_as, part.unique().to_pylist())
        if literals is None:
            continue
        condition = f"{identifier(column.name)} IN ({','.join(literals)})" if literals else "FALSE"
        if len(condition) <= room:
            room -= len(condition)
            yield condition


def _literals(column: MySqlColumn, compared_as: Kind, texts: Sequence[str]) -> list[str] | None:
    """A literal for each of the texts that a row could have, or None if no search is sure to find every such row."""
    if column.data_type in _NUMBER_TYPES:
        return None if compared_as == "boolean" else list(filter(_NUMBER.fullmatch, texts))
    if column.kind == "uuid":
        return [f"'{text}'" for text in texts if _UUID.fullmatch(text)]
    if column.kind == "bytes":
        return [f"X'{text}'" for text in texts if _HEXADECIMAL.fullmatch(text)]
    if column.data_type not in _TEXT_TYPES or not column.collation:
        return None
    # The keys of a uuid are in lower case, and the column may have it in any case.
    if compared_as != "text" and not (compared_as == "uuid" and column.collation.endswith("_ci")):
        return None
    # The server refuses to compare a column with a character that the column's own character set lacks.
    if column.charset != "utf8mb4" and not all(map(str.isascii, texts)):
        return [f"CONVERT({text_literal(text)} USING {column.charset}) COLLATE {column.collation}" for text in texts]
    return list(map(text_literal, texts))
