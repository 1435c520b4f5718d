"""A table or view of the warehouse. It is compared where it lies, so nothing of it is copied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.store.work import AS_TEXT, Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Kind, Selection, Side
from consistencia_assets.warehouse.interface import Column, Condition, Identifier, Named, Table

# Of a feed's copy.
DELETED_AT = Column("_deleted_at", "TIMESTAMP", "When the row was found gone from the source. NULL: it is live.")
IS_LIVE = f"{DELETED_AT.name} IS NULL"
KEY_BUCKET = Column("_key_bucket", "INT64", "Worked out from the key. It lets a load read only some partitions.")
OWN_COLUMNS = (DELETED_AT.name, KEY_BUCKET.name)

# The types of both engines. FLOAT is DuckDB's of 32 bits, whose shortest decimal is not that of a FLOAT64.
_KINDS: dict[str, Kind] = {
    r"JSON|ARRAY<.*|STRUCT.*|MAP.*|UNION.*|.*\]": "json",
    r"STRING|VARCHAR|ENUM.*": "text",
    r"INT64|BIGINT|U?(INTEGER|SMALLINT|TINYINT)": "integer",
    r"FLOAT64|DOUBLE": "float",
    r"(BIG)?NUMERIC|DECIMAL.*|FLOAT|UBIGINT|U?HUGEINT|BIGNUM": "decimal",
    r"BOOL(EAN)?": "boolean",
    r"TIMESTAMP.*|DATETIME": "timestamp",
    r"DATE": "date",
    r"TIME": "time",
    r"INTERVAL": "interval",
    r"UUID": "uuid",
    r"BYTES|BLOB": "bytes",
}
_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}
_READ: dict[Kind, str] = {
    "json": "IF({0} IS NULL, NULL, CAST(TO_JSON_STRING({0}) AS STRING))",
    "bytes": "TO_HEX({0})",
    "text": AS_TEXT,
}
# DuckDB's, of more than 18 digits. A value that fits in 18 is spelt alike, and four times as fast, as one of those.
_WIDE_DECIMAL = re.compile(r"DECIMAL\((?:19|[23]\d),(\d+)\)")
_NONE_SET = (
    " That is the DuckDB file in the home, since neither GCP_PROJECT_ID nor DUCKDB_PATH is set."
    " A table of PostgreSQL or Cassandra is named with its connection, such as SHOP_URL."
)


@dataclass(frozen=True)
class WarehouseTable(Side):
    table: Table
    # GoogleSQL.
    where: str | None = None
    # For a feed's copy: without the rows that are marked as deleted, and without the feed's own columns.
    only_live: bool = False

    system = "warehouse"

    @property
    def label(self) -> str:
        return str(self.table)

    def fields(self, systems: Systems) -> Sequence[Field]:
        if (columns := systems.warehouse.columns(self.table)) is None:
            is_set = systems.settings.gcp_project_id or systems.settings.duckdb_path
            remedy = "" if is_set else _NONE_SET
            raise SystemFault("warehouse", f"The table {self.table} does not exist in the warehouse.{remedy}")
        return [_field(column) for column in columns if not (self.only_live and column.name in OWN_COLUMNS)]

    def is_a_feeds_copy(self, systems: Systems) -> bool:
        is_marked = any(column.name == DELETED_AT.name for column in systems.warehouse.columns(self.table) or ())
        return is_marked and systems.warehouse.owner(self.table) is not None

    def read(self, work: WorkArea, name: str, selection: Selection) -> Sql:
        """Also has `bare_date`, the window's column as it is stored, by which BigQuery reads fewer partitions."""
        names: dict[str, Named] = {"table": self.table}
        values = []
        for n, one in enumerate(selection.columns):
            names[f"column{n}"] = Identifier(one.field.name)
            values.append(f"{as_read(one.field, f'stored.{{column{n}}}')} AS c{n}")
        if selection.dated_by is not None:
            values.append(f"stored.{{column{selection.dated_by}}} AS bare_date")
        conditions = [f"stored.{IS_LIVE}"] if self.only_live else []
        if self.where:
            names["where"] = Condition(self.where)
            conditions.append("{where}")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return Sql(f"(SELECT {', '.join(values)} FROM {{table}} AS stored{where})", names)

    def look_up(
        self, work: WorkArea, name: str, selection: Selection, keys: pa.Table | None, first_read: Sql | None
    ) -> Sql:
        return self.read(work, name, selection)


def as_read(field: Field, column: str) -> str:
    """In the field's `sql_type`."""
    if field.type_name == "GEOGRAPHY":  # BigQuery has no cast for it.
        return f"ST_ASTEXT({column})"
    if (wide := _WIDE_DECIMAL.fullmatch(field.type_name)) and (scale := int(wide[1])) < 18:
        narrow = f"CAST(CAST({column} AS DECIMAL(18,{scale})) AS STRING)"
        return f"IF(ABS({column}) < {10 ** (18 - scale)}, {narrow}, CAST({column} AS STRING))"
    return _READ.get(field.kind, f"CAST({{0}} AS {field.sql_type})").format(column)


def _field(column: Column) -> Field:
    kinds = (kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, column.native_type, re.DOTALL))
    # DuckDB's TIMESTAMP has no zone, and BigQuery's has one.
    type_name = column.type if column.type == "DATETIME" else column.native_type
    # An enum that was made from a column has that column's values in its name.
    type_name = re.sub(r"ENUM\((?:'(?:[^']|'')*'(?:, )?)*\)", "ENUM", type_name)
    return Field(column.spelt, next(kinds, "other"), type_name, _DIGITS.get(column.native_type, 6))
