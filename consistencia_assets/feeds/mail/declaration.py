"""What a mail feed copies, and the columns that its copy has for that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.table.layout import require_owned
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import KEY, Attachments
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.warehouse_table import DELETED_AT
from consistencia_assets.warehouse.interface import Column, Schema, Table

ROW_KEY = (Field(KEY[0], "text", "text"), Field(KEY[1], "integer", "integer"))


@dataclass(frozen=True)
class MailCopy:
    # The feed's.
    name: str
    attachments: Attachments
    target: Table
    # Of two rows that are equal in these columns, the later mail's stands. Empty: every row stands.
    key: tuple[str, ...]
    # Stands for the declaration of the source and the columns.
    scope: str
    # Whether a row that no file gives is removed from the copy. Otherwise it is marked.
    erases: bool = False
    # For a declared column, its name in the copy.
    rename: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        names = [self.rename.get(one.name, one.name).lower() for one in (*self.attachments.fields, *ROW_KEY)]
        if not self.rename.keys() <= self.attachments.columns.keys() or len({*names, DELETED_AT.name}) <= len(names):
            raise Refused(f"In the feed {self.name}, `rename` should give some of `columns` names that are not taken.")
        usable = [name for name, kind in self.attachments.columns.items() if kind != "float"]
        usable += ["_from", "_file", "_subject"]
        if unusable := [name for name in self.key if name not in usable]:
            raise Refused(
                f"In the feed {self.name}, {unusable[0]} cannot be in `key`. Choose from {', '.join(usable)}."
            )

    @property
    def dated_by(self) -> str | None:
        """The column that says which day a row is about. A later one may be a date of expiry, which days share."""
        columns = self.attachments.columns
        return next((name for kind in ("date", "timestamp") for name in columns if columns[name] == kind), None)


@dataclass(frozen=True)
class CopyColumns:
    copy: MailCopy
    # The declared columns, then those that say where a row came from. In queries they are v0, v1 and so on.
    values: tuple[Column, ...]
    # The copy's own, by their names in lower case. Empty if there is no copy yet.
    found: Mapping[str, Column]

    @classmethod
    def of(cls, systems: Systems, copy: MailCopy) -> Self:
        """Refuses a table that the feed did not make, and a type that has changed."""
        warehouse, target = systems.warehouse, copy.target
        types = {"date": "DATE", "time": "TIME", "decimal": warehouse.decimal_type((38, 9))}
        values = tuple(
            Column(
                copy.rename.get(one.name, one.name),
                types.get(one.kind, one.sql_type),
                f"{one.type_name} in the source.",
            )
            for one in copy.attachments.fields
        )
        if refused := [column.name for column in values if warehouse.refuses_name(column.name)]:
            raise Refused(f"The warehouse takes no column named {refused[0]}. Give it another name with `rename`.")
        found = {column.name: column for column in warehouse.columns(target) or ()}
        if found:
            require_owned(systems, target, copy.name)
        if found and (lacking := [name for name in (*KEY, DELETED_AT.name) if name not in found]):
            raise Refused(f"{target} has no column {lacking[0]}, which the feed {copy.name} needs. {_anew(target)}")
        for column in values:
            stored = found.get(column.name.lower(), column)
            if column.type not in (stored.type, stored.native_type):
                raise Refused(
                    f"The type of {column.name} has changed: it is {column.type} by `columns` and {stored.type} in the"
                    f" copy. Nothing was loaded. {_anew(f'that column of {target}')}"
                )
        return cls(copy, values, found)

    @property
    def exists(self) -> bool:
        return bool(self.found)

    @property
    def lacking(self) -> list[Column]:
        return [column for column in self.values if column.name.lower() not in self.found]

    @property
    def others(self) -> list[str]:
        """Such as a column that is no longer declared."""
        ours = {DELETED_AT.name, *KEY, *(column.name.lower() for column in self.values)}
        return [column.spelt for name, column in self.found.items() if name not in ours]

    @property
    def to_add(self) -> Schema:
        if self.exists:
            return Schema("", tuple(self.lacking))
        key = (Column(one.name, one.sql_type) for one in reversed(ROW_KEY))
        description = f"The rows of {self.copy.attachments.label}, loaded by the feed {self.copy.name}."
        return Schema("", (*self.values, *key, DELETED_AT), description, clustered_by=KEY[:1])

    def alias(self, name: str) -> str:
        """By the name in the declaration."""
        return f"v{[one.name for one in self.copy.attachments.fields].index(name)}"


def _anew(what: object) -> str:
    return f"Rename {what}, and keep it: the next load makes it again, but only from the mail that is left."
