"""The users' tables that the product reads and never writes, and the columns that it needs of them."""

from collections.abc import Callable
from dataclasses import dataclass

from consistencia_assets.compare.scans import DatedRows
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.values.columns import SideColumns
from consistencia_assets.store.work import Sql
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.warehouse_table import WarehouseTable, as_read
from consistencia_assets.warehouse.columns import ISSUEDAT, UPDATEDAT
from consistencia_assets.warehouse.interface import Column, Identifier, Schema, Table, TableNotVisible
from consistencia_assets.warehouse.sql import Fragment

# A timestamp without a zone is UTC.
_USABLE = {"STRING": ("STRING",), "TIMESTAMP": ("TIMESTAMP", "DATETIME")}

_ID = Column("id", "STRING", "Syntage's id of the invoice, one for each uuid and RFC.")
_RFC = Column("rfc", "STRING", "The client's tax id.")


@dataclass(frozen=True)
class Upstream:
    schema: Schema
    setting: str
    dotted_name: Callable[[Settings], str]

    def table(self, settings: Settings) -> Table:
        return Table.named(self.dotted_name(settings))

    def rows(self, systems: Systems, *, with_values: bool = False) -> Sql:
        """Its key columns as every layer compares them, and its values as they are stored."""
        fields = self.values(systems).fields if with_values else {}
        values = "".join(f"stored.{{{column}}} AS {column}, " for column in fields)
        named = Sql(values, {column: Identifier(field.name) for column, field in fields.items()})
        table = self.table(systems.settings)
        return Sql(f"{{invoices/{self.schema.name}_rows.sql}}", {self.schema.name: table, "values": named})

    def dated(self, systems: Systems, *, with_values: bool = False) -> DatedRows:
        date_type = self.require(systems)["issuedat"]
        return DatedRows(self.rows(systems, with_values=with_values), date_type)

    def as_compared(self, systems: Systems, query: str) -> str:
        """A query of its rows, with the values as they are compared. Last, since an amount is slow to spell."""
        if not (fields := self.values(systems).fields):
            return query
        values = ", ".join(f"{as_read(field, Fragment(column)).text} AS {column}" for column, field in fields.items())
        return f"SELECT * EXCEPT ({', '.join(fields)}), {values} FROM ({query})"

    def values(self, systems: Systems) -> SideColumns:
        table = WarehouseTable(self.table(systems.settings))
        return SideColumns.among(systems.settings, f"The table {table.label}", table.fields(systems))

    def is_visible(self, systems: Systems) -> bool:
        try:
            return systems.warehouse.columns(self.table(systems.settings)) is not None
        except TableNotVisible:
            return False

    def require(self, systems: Systems) -> dict[str, str]:
        """The columns' types. Fails, naming the cause, unless the table has every column that is needed."""
        table = self.table(systems.settings)
        columns = systems.warehouse.columns(table)
        if columns is None:
            raise SystemFault("warehouse", f"The table {table} does not exist. Check {self.setting}.")
        types = {column.name: column.type for column in columns}
        if absent := [name for name in self.schema.names if name not in types]:
            raise SystemFault("warehouse", f"The table {table} has no column {', '.join(absent)}.")
        for needed in self.schema.columns:
            if types[needed.name] not in _USABLE[needed.type]:
                raise SystemFault(
                    "warehouse",
                    f"The column {needed.name} of {table} is {types[needed.name]}, and must be {needed.type}.",
                )
        return types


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
)
MODEL = Upstream(
    Schema("model", (_ID, _RFC, ISSUEDAT, UPDATEDAT), "The model: a row per id, built from the log by dbt."),
    "MODEL_TABLE",
    lambda settings: settings.model_table,
)
ITEMS = Upstream(
    Schema("items", (Column("id", "STRING", "Syntage's id of the line item."), _RFC), "A row per line item."),
    "ITEMS_TABLE",
    lambda settings: settings.items_table,
)
