"""How SQLite quotes the values of a statement that would mend a table."""

from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.statements import NUMBER, Statements


class SqliteStatements(Statements):
    character = "char"

    def converted(self, column: Field, text: str) -> str:
        """A column that is declared with no type would keep a quoted number as text."""
        is_number = column.kind in ("integer", "decimal", "float") and NUMBER.fullmatch(text)
        return text if is_number else self.text_literal(text)

    def has_exactly(self, name: str, literal: str) -> str:
        return f"{name} = {literal} COLLATE BINARY"
