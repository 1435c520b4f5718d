"""The columns of a mail feed's copy, and the SQL expressions over them that the feed's queries share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.writing import TableChange, require_owned
from consistencia_assets.feeds.mail.declaration import ROW_KEY, MailCopy
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import KEY
from consistencia_assets.systems.warehouse_table import DELETED_AT
from consistencia_assets.warehouse.interface import Column, Schema
from consistencia_assets.warehouse.sql import Fragment


@dataclass(frozen=True)
class MailColumns:
    """The columns that the declaration asks for, and those that the copy has now."""

    copy: MailCopy
    # Every column that a load fills, apart from `_hash` and `_row`, which are a row's file and line: the declared
    # columns, and then those that say where a row came from, such as `_from`. They have the copy's names and types
    # here. Queries call them v0, v1 and so on.
    values: tuple[Column, ...]
    # The columns that the copy has, by their names in lower case. It is empty if there is no copy yet.
    existing: Mapping[str, Column]

    @property
    def copy_exists(self) -> bool:
        return bool(self.existing)

    @property
    def declared(self) -> tuple[Column, ...]:
        """Those of `values` that are read from the files."""
        return self.values[: len(self.copy.source.columns)]

    @property
    def lacking(self) -> list[Column]:
        """Those of `values` that the copy does not have yet."""
        return [column for column in self.values if column.name.lower() not in self.existing]

    @property
    def others(self) -> list[str]:
        """The names of the copy's other columns, such as one that is no longer declared. Queries call them o0, o1…"""
        # KEY is `_hash` and `_row`, and not the key that the feed declares. ROW_KEY has the same two, with types.
        written = {DELETED_AT.name, *KEY, *(column.name.lower() for column in self.values)}
        return [column.native_name for name, column in self.existing.items() if name not in written]

    @property
    def table_change(self) -> TableChange:
        """The columns of `values` to add to the copy, or the whole table if the copy does not exist yet."""
        if self.copy_exists:
            return TableChange(Schema("", tuple(self.lacking)))
        key = [Column(field.name, field.sql_type) for field in reversed(ROW_KEY)]
        description = f"The rows of {self.copy.source.label}, loaded by the feed {self.copy.name}."
        schema = Schema("", (*self.values, *key, DELETED_AT), description, clustered_by=("_hash",))
        return TableChange(schema, creates_table=True)

    def alias(self, name: str) -> str:
        """What queries call the column that has this name in the declaration, such as v2."""
        return f"v{[field.name for field in self.copy.source.fields].index(name)}"

    @property
    def value_list(self) -> Fragment:
        """SQL that lists all of `values`."""
        return Fragment(", ".join(f"v{n}" for n in range(len(self.values))))

    @property
    def row_text(self) -> Fragment:
        """SQL for all the declared cells of a row as one text."""
        return Fragment(as_one_text(f"v{n}" for n in range(len(self.declared))))

    @property
    def key_text(self) -> Fragment:
        """SQL for a row's declared key as one text. It is NULL if a cell of the key is empty, or there is no key."""
        key = [self.alias(name) for name in self.copy.key]
        if not key:
            return Fragment("CAST(NULL AS STRING)")
        has_an_empty_cell = " OR ".join(f"{column} IS NULL" for column in key)
        return Fragment(f"IF({has_an_empty_cell}, NULL, {as_one_text(key)})")

    @property
    def day_text(self) -> Fragment:
        """SQL for a row's value in the column that dates it, as text. It is NULL if the feed has no such column."""
        date_column = self.copy.date_column
        return Fragment(f"CAST({self.alias(date_column) if date_column else 'NULL'} AS STRING)")


def read_columns(systems: Systems, copy: MailCopy) -> MailColumns:
    """Inspects the copy. Refuses a table that the feed did not create, and a column whose type has changed."""
    warehouse, target = systems.warehouse, copy.target
    # A declared decimal has the digits of BigQuery's NUMERIC: 38, of which 9 are after the point.
    types = {"date": "DATE", "time": "TIME", "decimal": warehouse.decimal_type((38, 9))}
    values = tuple(
        Column(
            copy.rename.get(field.name, field.name),
            types.get(field.kind, field.sql_type),
            f"{field.type_name} in the source.",
        )
        for field in copy.source.fields
    )
    if refused := [column.name for column in values if warehouse.refuses_name(column.name)]:
        raise Refused(f"The warehouse takes no column named {refused[0]}. Give it another name with `rename`.")
    existing = {column.name: column for column in warehouse.columns(target) or ()}
    if not existing:
        return MailColumns(copy, values, existing)

    require_owned(systems, copy)
    if lacking := [name for name in (*KEY, DELETED_AT.name) if name not in existing]:
        remedy = _how_to_rebuild(str(target))
        raise Refused(f"{target} has no column {lacking[0]}, which the feed {copy.name} needs. {remedy}")
    for column in values:
        stored = existing.get(column.name.lower(), column)
        if column.type not in (stored.type, stored.native_type):
            raise Refused(
                f"The type of {column.name} has changed: it is {column.type} by `columns` and {stored.type} in the"
                f" copy. Nothing was loaded. {_how_to_rebuild(f'that column of {target}')}"
            )
    return MailColumns(copy, values, existing)


def as_one_text(values: Iterable[str]) -> str:
    """SQL for the values as one JSON array, so that two rows can be compared in all of them at once, NULLs included."""
    texts = ", ".join(f"CAST({value} AS STRING)" for value in values)
    return f"CAST(TO_JSON_STRING([{texts}]) AS STRING)"


def _how_to_rebuild(what: str) -> str:
    """The advice for a copy, or a column of it, that cannot be loaded as it is.

    It does not suggest dropping, as the advice for a table's copy does: the rows of deleted mail cannot be read again.
    """
    return f"Rename {what}, and keep it: the next load makes it again, but only from the mail that is left."
