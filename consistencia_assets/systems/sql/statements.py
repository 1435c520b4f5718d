"""Writes the statements that would mend a table. They go into a file for a person, and we never run them.

Each database has a subclass, with its own rules for quoting. A value arrives as the text in which a comparison reads
it: a time as 2026-07-27 14:30:00+00, bytes in hexadecimal, and an array as JSON.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar

from consistencia_assets.systems.side import Field, Values
from consistencia_assets.systems.sql import names

NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Statements(ABC):
    """Standard SQL, in which the database converts a quoted value to its column's type."""

    # The table's full name, quoted.
    table: str

    opening: ClassVar[Sequence[str]] = ("BEGIN",)
    # The function that gives the character with a certain code.
    character: ClassVar[str] = "chr"

    def delete(self, key: Values) -> str:
        return f"DELETE FROM {self.table} WHERE {self._has(key)};"

    def update(self, key: Values, changed: Values) -> str:
        changes = ", ".join(f"{self.identifier(one.name)} = {self.literal(one, text)}" for one, text in changed)
        return f"UPDATE {self.table} SET {changes} WHERE {self._has(key)};"

    def insert(self, row: Values) -> str:
        columns = ", ".join(self.identifier(column.name) for column, _ in row)
        values = ", ".join(self.literal(column, text) for column, text in row)
        return f"INSERT INTO {self.table} ({columns}){self.overriding} VALUES ({values});"

    @property
    def overriding(self) -> str:
        """The clause that lets an INSERT give its own value to a column that the database numbers."""
        return ""

    def identifier(self, name: str) -> str:
        return names.identifier(name)

    def literal(self, column: Field, text: str | None) -> str:
        """The value as this database writes one for that column."""
        if text is None:
            return "NULL"
        if column.kind == "bytes" and (digits := re.fullmatch(r"(?:\\x|0x)?((?:[0-9a-fA-F]{2})*)", text)):
            return self.bytes_literal(digits[1])
        if column.kind == "boolean" and text.lower() in _BOOLEANS:
            return "TRUE" if _BOOLEANS[text.lower()] else "FALSE"
        if column.may_be_boolean and text.lower() in _BOOLEANS:
            return "1" if _BOOLEANS[text.lower()] else "0"
        if column.kind == "integer" and NUMBER.fullmatch(text) and (whole := int(Decimal(text))) == Decimal(text):
            return str(whole)
        if column.kind == "date":
            text = re.sub(r"[ T]00:00:00(\.0+)?(Z|\+00(:00)?)?$", "", text)
        return self.converted(column, text)

    def converted(self, column: Field, text: str) -> str:
        """The literal for a value that `literal` has no common form for."""
        return self.text_literal(text)

    def text_literal(self, text: str) -> str:
        """The text in quotes.

        A line break or another control character is written by its code, which no editor changes.
        """
        pieces = [
            names.literal(piece) if n % 2 == 0 else f"{self.character}({ord(piece)})"
            for n, piece in enumerate(re.split(r"([\x00-\x1f\x7f])", text))
        ]
        return pieces[0] if len(pieces) == 1 else f"({' || '.join(pieces)})"

    def bytes_literal(self, hexadecimal: str) -> str:
        return f"X'{hexadecimal}'"

    def has(self, name: str, literal: str) -> str:
        """A condition that the column has that value, which an index can serve."""
        return f"{name} = {literal}"

    @abstractmethod
    def has_exactly(self, name: str, literal: str) -> str:
        """A condition that a column of text has that value letter for letter, whatever its collation."""

    def _has(self, key: Values) -> str:
        """The condition that picks the rows with this key."""
        conditions = []
        for column, text in key:
            name, literal = self.identifier(column.name), self.literal(column, text)
            conditions.append(self.has(name, literal))
            if column.kind == "text":
                conditions.append(self.has_exactly(name, literal))
        return " AND ".join(conditions)
