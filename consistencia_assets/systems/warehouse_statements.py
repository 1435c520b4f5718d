"""How DuckDB and BigQuery quote the values of a statement that would mend a table."""

import json
import re
from typing import Self

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.names import identifier
from consistencia_assets.systems.sql.statements import Statements
from consistencia_assets.warehouse.interface import Table


class DuckDBStatements(Statements):
    opening = ("SET TimeZone = 'UTC'", "BEGIN")

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(f"{identifier(table.dataset)}.{identifier(table.name)}")

    def converted(self, column: Field, text: str) -> str:
        """A list or a record is converted from JSON, since DuckDB's own text for one has other rules."""
        return f"{self.text_literal(text)}::JSON" if column.kind == "json" else self.text_literal(text)

    def bytes_literal(self, hexadecimal: str) -> str:
        return f"unhex('{hexadecimal}')"

    def has_exactly(self, name: str, literal: str) -> str:
        return f"encode({name}::VARCHAR) = encode({literal})"


class BigQueryStatements(Statements):
    opening = ("BEGIN TRANSACTION",)

    def identifier(self, name: str) -> str:
        return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"

    def converted(self, column: Field, text: str) -> str:
        """BigQuery converts few quoted values by itself, so each is cast to its column's type."""
        if column.type_name.startswith(("ARRAY", "STRUCT", "RANGE")):
            raise Refused(f"No statement can be written for {column.name}, which is {column.type_name}. Ignore it.")
        quoted = self.text_literal(text.removesuffix("+00") if column.type_name == "DATETIME" else text)
        forms = {"STRING": quoted, "JSON": f"PARSE_JSON({quoted})", "GEOGRAPHY": f"ST_GEOGFROMTEXT({quoted})"}
        return forms.get(column.type_name, f"CAST({quoted} AS {column.type_name})")

    def text_literal(self, text: str) -> str:
        """A JSON string is also a string of GoogleSQL, with the same meaning."""
        return json.dumps(text, ensure_ascii=False)

    def bytes_literal(self, hexadecimal: str) -> str:
        return f"FROM_HEX('{hexadecimal}')"

    def has_exactly(self, name: str, literal: str) -> str:
        return f"COLLATE({name}, '') = {literal}"
