"""How SQLite quotes the values of a statement that would mend a table."""

import re

from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.statements import NUMBER, Statements


class SqliteStatements(Statements):
    character = "char"

    def converted(self, column: Field, text: str) -> str:
        """A column with no type would keep a quoted number as text, and one of text would round a bare number."""
        # SQLite's functions read a time with no zone as UTC, and cannot read the zone +00.
        text = text.removesuffix("+00") if column.kind == "timestamp" else text
        is_number = column.kind in ("integer", "decimal", "float") and NUMBER.fullmatch(text)
        keeps_text = re.search("(?i)CHAR|CLOB|TEXT", column.type_name)
        return text if is_number and not keeps_text else self.text_literal(text)

    def has(self, name: str, literal: str) -> str:
        """A column of text may hold numbers too, which were read as text."""
        unquoted = literal.strip("'")
        return (
            f"{name} IN ({literal}, {unquoted})"
            if unquoted != literal and NUMBER.fullmatch(unquoted)
            else super().has(name, literal)
        )

    def has_exactly(self, name: str, literal: str) -> str:
        return f"CAST({name} AS TEXT) = {literal} COLLATE BINARY"
