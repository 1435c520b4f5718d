"""How MySQL and MariaDB quote the values of a statement that would mend a table."""

from consistencia_assets.systems.mysql import lookup, types
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql import names
from consistencia_assets.systems.sql.statements import NUMBER, Statements


class MySqlStatements(Statements):
    # Without these modes, the server would cut a value that does not fit, and give an id of 0 the next free number.
    opening = (
        "SET NAMES utf8mb4",
        "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'",
        "START TRANSACTION",
    )

    def identifier(self, name: str) -> str:
        return types.identifier(name)

    def converted(self, column: Field, text: str) -> str:
        """A number has no quotes, because the server would compare a quoted one as a float."""
        if column.kind in ("integer", "decimal", "float") and NUMBER.fullmatch(text):
            return text
        return self.text_literal(text.removesuffix("+00") if column.kind == "timestamp" else text)

    def text_literal(self, text: str) -> str:
        """A backslash means what the session's sql_mode says, so a text that has one is written in hexadecimal."""
        return names.literal(text) if text.isprintable() and "\\" not in text else lookup.text_literal(text)

    def has_exactly(self, name: str, literal: str) -> str:
        return f"CAST(CONVERT({name} USING utf8mb4) AS BINARY) = CAST({literal} AS BINARY)"
