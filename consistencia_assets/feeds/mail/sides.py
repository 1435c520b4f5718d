"""The two sides of a mail feed's proof. Both lie in the warehouse, and their key is `_hash` and `_row`.

`_hash` is a row's file, and `_row` is its line there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.feeds.mail.columns import MailColumns
from consistencia_assets.feeds.mail.declaration import ROW_KEY
from consistencia_assets.feeds.mail.tables import stored_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import KEY
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


def proof_comparison(columns: MailColumns, wanted_rows: Relation) -> Comparison:
    """The comparison of the mailbox's files with the copy.

    `wanted_rows` has the rows that the copy should have. Those that are not `is_from_the_file` are of a file that can
    no longer be read. They are *unproved*, and are on neither side.
    """
    mailed = sql("SELECT * FROM {{ wanted_rows }} WHERE is_from_the_file", wanted_rows=wanted_rows)
    provable = sql_file("feeds/mail/provable_rows.sql", stored_rows=stored_rows(columns), wanted_rows=wanted_rows)
    return Comparison(_MailedRows(columns, mailed), _CopiedRows(columns, provable), KEY)


@dataclass(frozen=True)
class _Rows(Side):
    """A side that is given as a query."""

    columns: MailColumns
    # The side's rows, with `_hash`, `_row`, and the other columns as v0, v1 and so on.
    rows: Query

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self.columns.copy.source_side.fields(systems)

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Query:
        values = []
        for n, selected in enumerate(selection.columns):
            field = selected.field
            column = field.name if field in ROW_KEY else self.columns.alias(field.name)
            values.append(f"CAST({column} AS {field.sql_type}) AS c{n}")
        return sql("SELECT {{ values }} FROM {{ rows }}", values=Fragment(", ".join(values)), rows=self.rows)


class _MailedRows(_Rows):
    """The source: the rows that the files in the mailbox give."""

    system = "mail"
    icon = "gmail"

    @property
    def label(self) -> str:
        return self.columns.copy.source.label


class _CopiedRows(_Rows):
    """The target: the live rows of the copy that can be proved."""

    system = "warehouse"

    @property
    def label(self) -> str:
        return str(self.columns.copy.target)

    def fields(self, systems: Systems) -> Sequence[Field]:
        """The source's columns, and then those that only the copy has, so that a result names them as not compared."""
        return [*super().fields(systems), *(Field(name, "other", "") for name in self.columns.others)]
