"""The users' three tables, which the product reads and never writes: the log, the model and the line items."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from consistencia_assets.compare.scans import DatedRows
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.values.columns import SideColumns
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.warehouse_table import WarehouseTable, as_read
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.columns import ISSUEDAT, UPDATEDAT
from consistencia_assets.warehouse.interface import Column, Identifier, Query, Schema, Table, TableNotVisible
from consistencia_assets.warehouse.sql import Fragment, fragment, sql_file

# For each type that a column is declared with here, the types that it may have in the users' table. A DATETIME, which
# has no zone, is read as UTC.
_ACCEPTED_TYPES = {"STRING": ("STRING",), "TIMESTAMP": ("TIMESTAMP", "DATETIME")}

_ID = Column("id", "STRING", "Syntage's id of the invoice, one for each uuid and RFC.")
_RFC = Column("rfc", "STRING", "The client's tax id.")

# The value columns to read: each one's alias in our queries, such as v0, and its name in the table.
_ValueColumns = Sequence[tuple[Fragment, Identifier]]


@dataclass(frozen=True)
class Upstream:
    """One of the users' tables: where it is, which columns it must have, and how to read it."""

    # The columns that the table must have.
    schema: Schema
    # The setting that names the table, and a function that gets its value.
    setting: str
    dotted_name: Callable[[Settings], str]
    # Makes the query that reads the table.
    select: Callable[[Settings, Table, _ValueColumns], Query]

    def table(self, settings: Settings) -> Table:
        return Table.named(self.dotted_name(settings))

    def rows(self, systems: Systems, *, with_values: bool = False) -> Query:
        """Every row, with its keys as they are compared. The values, if asked for, are still as they are stored."""
        fields = self.values(systems).fields if with_values else {}
        values = [(Fragment(alias), Identifier(field.name)) for alias, field in fields.items()]
        return self.select(systems.settings, self.table(systems.settings), values)

    def dated(self, systems: Systems, *, with_values: bool = False) -> DatedRows:
        """The same rows, to be read by `issuedat`. Raises unless the table has every column that is needed."""
        date_type = self.require(systems)["issuedat"]
        return DatedRows(self.rows(systems, with_values=with_values), date_type)

    def with_values_converted(self, systems: Systems, rows: Query, *, for_signatures: bool = False) -> Query:
        """Some rows of this table, with their values converted to the types in which they are compared.

        Apply this after every filter, because formatting an amount as text is slow. Values that are only
        `for_signatures` are never shown, so an amount may be formatted with fewer trailing zeros than it has.
        """
        if not (fields := self.values(systems).fields):
            return rows
        convert = _in_cents_or_as_read if for_signatures else as_read
        values = [(Fragment(alias), convert(field, Fragment(alias))) for alias, field in fields.items()]
        return sql_file("invoices/converted_values.sql", rows=rows, values=values).named(rows.name)

    def values(self, systems: Systems) -> SideColumns:
        """The table's value columns: those of COMPARE_COLUMNS, such as the total, that it has."""
        table = WarehouseTable(self.table(systems.settings))
        return SideColumns.among(systems.settings, f"The table {table.label}", table.fields(systems))

    def is_visible(self, systems: Systems) -> bool:
        """Whether the table exists, and the product has the right to see it."""
        try:
            return systems.warehouse.columns(self.table(systems.settings)) is not None
        except TableNotVisible:
            return False

    def require(self, systems: Systems) -> dict[str, str]:
        """Returns the type of each column. Raises, naming the cause, unless the table has every column it needs."""
        table = self.table(systems.settings)
        columns = systems.warehouse.columns(table)
        if columns is None:
            raise SystemFault("warehouse", f"The table {table} does not exist. Check {self.setting}.")
        types = {column.name: column.type for column in columns}
        if absent := [name for name in self.schema.names if name not in types]:
            raise SystemFault("warehouse", f"The table {table} has no column {', '.join(absent)}.")
        for needed in self.schema.columns:
            if types[needed.name] not in _ACCEPTED_TYPES[needed.type]:
                raise SystemFault(
                    "warehouse",
                    f"The column {needed.name} of {table} is {types[needed.name]}, and must be {needed.type}.",
                )
        return types


def _in_cents_or_as_read(field: Field, column: Fragment) -> Fragment:
    """As `as_read`, but a whole number of cents in one of DuckDB's decimals gets only two decimals.

    DuckDB writes all of a type's decimals, and removing their trailing zeros from the text is slow.
    """
    scale = re.fullmatch(r"DECIMAL\(\d+,([3-9])\)", field.type_name)
    if not scale:
        return as_read(field, column)
    # A decimal of up to 18 digits is a 64-bit integer, with which DuckDB is fast.
    narrow_type = Fragment(f"DECIMAL(18,{scale[1]})")
    narrow = fragment("SAFE_CAST({{ column }} AS {{ narrow_type }})", column=column, narrow_type=narrow_type)
    cents = fragment("CAST({{ narrow }} AS DECIMAL(18,2))", narrow=narrow)
    return fragment(
        "IF({{ narrow }} = SAFE_CAST({{ cents }} AS {{ narrow_type }}), CAST({{ cents }} AS STRING), {{ other }})",
        narrow=narrow,
        cents=cents,
        narrow_type=narrow_type,
        other=as_read(field, column),
    )


LOG = Upstream(
    Schema(
        "log",
        (
            Column("uuid", "STRING", "The invoice's tax id."),
            _ID,
            _RFC,
            ISSUEDAT,
            UPDATEDAT,
            Column("load_dts", "TIMESTAMP", "When the pipeline wrote this row."),
        ),
        "The log: a row per invoice event, appended by the pipeline.",
    ),
    "LOG_TABLE",
    lambda settings: settings.log_table,
    lambda settings, table, values: sql_file(
        "invoices/log_rows.sql", table=table, values=values, now=Clock.of(settings).now
    ),
)
MODEL = Upstream(
    Schema("model", (_ID, _RFC, ISSUEDAT, UPDATEDAT), "The model: a row per id, built from the log by dbt."),
    "MODEL_TABLE",
    lambda settings: settings.model_table,
    lambda settings, table, values: sql_file("invoices/model_rows.sql", table=table, values=values),
)
ITEMS = Upstream(
    Schema("items", (Column("id", "STRING", "Syntage's id of the line item."), _RFC), "A row per line item."),
    "ITEMS_TABLE",
    lambda settings: settings.items_table,
    lambda settings, table, values: sql_file("invoices/items_rows.sql", table=table),
)
