"""How PostgreSQL quotes the values of a statement that would mend a table."""

import json

from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql import names
from consistencia_assets.systems.sql.statements import Statements


class PostgresStatements(Statements):
    opening = ("SET client_encoding = 'UTF8'", "SET TimeZone = 'UTC'", "BEGIN")

    @property
    def overriding(self) -> str:
        return " OVERRIDING SYSTEM VALUE"

    def converted(self, column: Field, text: str) -> str:
        """An array or a record that is given as JSON is converted by the table's own row type."""
        is_json = (column.base_type or column.type_name) in ("json", "jsonb")
        is_array = (column.base_type or column.type_name).endswith("]")
        if column.kind != "json" or is_json or not text.startswith("[" if is_array else "{"):
            return self.text_literal(text)
        row = self.text_literal(f"{{{json.dumps(column.name, ensure_ascii=False)}: {text}}}")
        return f"(json_populate_record(NULL::{self.table}, {row})).{self.identifier(column.name)}"

    def text_literal(self, text: str) -> str:
        """An escape string has one meaning, whatever the session's standard_conforming_strings says."""
        escaped = "".join(f"\\x{ord(one):02x}" if one < " " or one in "\\\x7f" else one for one in text)
        return names.literal(text) if escaped == text else f"E{names.literal(escaped)}"

    def bytes_literal(self, hexadecimal: str) -> str:
        return f"decode('{hexadecimal}', 'hex')"

    def has_exactly(self, name: str, literal: str) -> str:
        return f'{name}::text COLLATE "C" = {literal}'
