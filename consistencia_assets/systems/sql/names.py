"""Names and text in standard SQL: how to quote them, and how to read a table's name as a user writes it."""

import re
import unicodedata
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.catalog import TableName

# One part of a dotted name: in double quotes, or else anything up to the next dot.
_PART = r'\s*("(?:[^"]|"")+"|[^."]+?)\s*'


def identifier(name: str) -> str:
    """The name in double quotes, so that nothing in it is read as SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """The text as a string literal. The session must treat a backslash as an ordinary character."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class WrittenName:
    """A table's name as a user wrote it, without its quotes. `schema` is None if the user gave none."""

    schema: str | None
    name: str

    @classmethod
    def parse(cls, text: str, label: str) -> "WrittenName":
        """Parses `schema.table` or `table`. `label` names the table in an error."""
        if not (parts := re.fullmatch(rf"(?:{_PART}\.)?{_PART}", unicodedata.normalize("NFC", text))):
            raise Refused(f'{label} is not the name of a table. Write it as schema.table, or "a.b"."c.d".')
        return cls(_unquoted(parts[1]) if parts[1] else None, _unquoted(parts[2]))

    def choose_among(self, tables: list[TableName], label: str) -> TableName | None:
        """The table that this name means, or None if it matches none. It raises if it could mean several.

        A name matches in any letter case, unless a table has exactly that name.
        """
        similar = [
            table
            for table in tables
            if table.name.lower() == self.name.lower() and table.schema.lower() == (self.schema or table.schema).lower()
        ]
        exact = [table for table in similar if table.name == self.name and self.schema in (None, table.schema)]
        found = exact or similar
        if len(found) > 1:
            names = " or ".join(sorted(f"{table.schema}.{table.name}" for table in found))
            raise Refused(f"{label} could be {names}.")
        return found[0] if found else None


def _unquoted(part: str) -> str:
    return part.removeprefix('"').removesuffix('"').replace('""', '"')
