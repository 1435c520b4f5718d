"""The two sides of a mail feed's proof. Both are in the warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.feeds.mail.declaration import ROW_KEY, MailCopy
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.warehouse.sql import Fragment, Relation, sql
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class _Rows(Side):
    copy: MailCopy
    # A query with `_hash`, `_row`, and the other columns as v0, v1 and so on. None if the side is only described.
    rows: Relation | None = None

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [*self.copy.attachments.fields, *ROW_KEY]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        aliases = {field.name: f"v{n}" for n, field in enumerate(self.copy.attachments.fields)}
        values = (
            f"CAST({aliases.get(one.field.name, one.field.name)} AS {one.field.sql_type}) AS c{n}"
            for n, one in enumerate(selection.columns)
        )
        return sql("SELECT {{ values }} FROM {{ rows }}", values=Fragment(", ".join(values)), rows=self.rows)


class MailedRows(_Rows):
    """The rows that the files in the mailbox give."""

    system = "mail"
    icon = "gmail"

    @property
    def label(self) -> str:
        return self.copy.attachments.label

    @property
    def connection_name(self) -> str:
        return self.copy.attachments.connection.upper()


@dataclass(frozen=True)
class CopiedRows(_Rows):
    """The copy's live rows, except those that stay because their files can no longer be read."""

    # The copy's other columns. They are listed so that the result names them.
    others: Sequence[str] = ()

    system = "warehouse"

    @property
    def label(self) -> str:
        return str(self.copy.target)

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [*super().fields(systems), *(Field(name, "other", "") for name in self.others)]
