"""A table or a view of the warehouse, as one side of a comparison. It is compared in place, so none of it is copied."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Kind, Selection, Side, unmendable
from consistencia_assets.systems.sql.statements import Statements
from consistencia_assets.systems.warehouse_statements import BigQueryStatements, DuckDBStatements
from consistencia_assets.warehouse.interface import Column, Condition, Expression, Identifier, Query, Subquery, Table
from consistencia_assets.warehouse.sql import Fragment, Relation, as_text, fragment, join_with, sql_file
from consistencia_assets.warehouse.work import WorkArea

# The columns that a feed adds to its copy of a table. KEY_BUCKET is a number by which a copy in BigQuery is
# partitioned, as `feeds/table/buckets.py` describes.
DELETED_AT = Column("_deleted_at", "TIMESTAMP", "When the row was found gone from the source. NULL: it is live.")
KEY_BUCKET = Column("_key_bucket", "INT64", "Worked out from the key. It lets a load read only some partitions.")
OWN_COLUMNS = (DELETED_AT.name, KEY_BUCKET.name)

# The kind of each type of BigQuery and DuckDB. The first pattern that matches counts. FLOAT is DuckDB's float of 32
# bits, which is read in digits because as a FLOAT64 its 0.1 would be 0.10000000149…. A type that ends in ] is a list.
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
# The digits of a second in those of DuckDB's timestamps that do not keep six.
_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}
# How the kinds are read for which a plain cast will not do. {0} is the column.
_CONVERSIONS: dict[Kind, str] = {
    "json": "IF({0} IS NULL, NULL, CAST(TO_JSON_STRING({0}) AS STRING))",
    "bytes": "TO_HEX({0})",
    "text": as_text("{0}").text,
}
# A DuckDB decimal of more than 18 digits. The group is its scale. A value that fits in 18 digits is cast to such a
# narrow decimal first, which gives the same text four times as fast.
_WIDE_DECIMAL = re.compile(r"DECIMAL\((?:19|[23]\d),(\d+)\)")
# Advice for a missing table when no warehouse has been set up, in which case the user may have meant a database.
_NONE_SET = (
    " That is the DuckDB file in the state directory, since neither GCP_PROJECT_ID nor DUCKDB_PATH is set."
    " A table of another database is named with its connection, such as SHOP_URL."
)


@dataclass(frozen=True)
class WarehouseTable(Side):
    """A table or a view in BigQuery or DuckDB."""

    table: Table
    # A condition in GoogleSQL.
    where: str | None = None
    # For a feed's copy, this leaves out the rows that are marked as deleted, and the feed's own columns.
    only_live: bool = False

    system = "warehouse"

    @property
    def warehouse_table(self) -> Table:
        return self.table

    @property
    def label(self) -> str:
        return str(self.table)

    def fields(self, systems: Systems) -> Sequence[Field]:
        if (columns := self._columns(systems)) is None:
            is_set = systems.settings.gcp_project_id or systems.settings.duckdb_path
            remedy = "" if is_set else _NONE_SET
            raise SystemFault("warehouse", f"The table {self.table} does not exist in the warehouse.{remedy}")
        return [field_of(column) for column in columns if not (self.only_live and column.name in OWN_COLUMNS)]

    def primary_key(self, systems: Systems) -> Sequence[str]:
        self.fields(systems)  # This raises if the table does not exist.
        return systems.warehouse.primary_key(self.table)

    def statements(self, systems: Systems) -> Statements:
        self.fields(systems)  # This raises if the table does not exist.
        if self.is_a_feeds_copy(systems):
            raise unmendable(self, "is a feed's copy, which `consistencia run` mends")
        if systems.warehouse.is_view(self.table):
            raise unmendable(self, "is a view")
        if not (project := systems.settings.gcp_project_id):
            return DuckDBStatements.of(self.table)
        # `Table.typed` admits no character that would need escaping.
        return BigQueryStatements(f"`{replace(self.table, project=self.table.project or project)}`")

    def is_a_feeds_copy(self, systems: Systems) -> bool:
        """Whether the table has the column that marks deletions, and some feed has claimed it as its own."""
        is_marked = any(column.name == DELETED_AT.name for column in self._columns(systems) or ())
        return is_marked and systems.warehouse.owner(self.table) is not None

    def _columns(self, systems: Systems) -> list[Column] | None:
        """A short command asks for them only once."""
        if not systems.is_short_lived:
            return systems.warehouse.columns(self.table)
        if self.table not in systems.kept_by_sides:
            systems.kept_by_sides[self.table] = systems.warehouse.columns(self.table)
        columns: list[Column] | None = systems.kept_by_sides[self.table]
        return columns

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        return select_from(self.table, selection, self.where, only_live=self.only_live)


def select_from(table: Table | Subquery, selection: Selection, where: str | None, *, only_live: bool = False) -> Query:
    """A query that gives the selected columns as c0, c1 and so on.

    If one of them dates the rows (`selection.dated_by`), the query also has it as `bare_date`. That is the date as it
    is stored, without a cast, so that a condition on it lets BigQuery skip partitions.
    """
    fields = [column.field for column in selection.columns]
    read = (Expression(_conversion(field).format("stored.{column}"), field.name) for field in fields)
    values = [fragment("{{ value }}", value=value) for value in read]
    dated_by = None if selection.dated_by is None else Identifier(fields[selection.dated_by].name)
    return sql_file(
        "systems/warehouse_table.sql",
        table=table,
        values=numbered_columns(values),
        bare_date=dated_by and fragment("stored.{{ name }}", name=dated_by),
        only_live=only_live,
        where=Condition(where) if where else None,
    )


def numbered_columns(values: Iterable[Fragment]) -> Fragment:
    """A select list that gives the values the names c0, c1 and so on."""
    return join_with(", ", (replace(value, text=f"{value.text} AS c{n}") for n, value in enumerate(values)))


def as_read(field: Field, column: Fragment) -> Fragment:
    """The expression that converts a stored column to the field's `sql_type`, as every side must give it."""
    return fragment(_conversion(field).format("{{ column }}"), column=column)


def _conversion(field: Field) -> str:
    """The SQL that converts a column to the field's `sql_type`, with {0} in the place of the column."""
    if field.type_name == "GEOGRAPHY":  # BigQuery has no cast for it.
        return "ST_ASTEXT({0})"
    if (wide := _WIDE_DECIMAL.fullmatch(field.type_name)) and (scale := int(wide[1])) < 18:
        narrow = f"CAST(CAST({{0}} AS DECIMAL(18,{scale})) AS STRING)"
        return f"IF(ABS({{0}}) < {10 ** (18 - scale)}, {narrow}, CAST({{0}} AS STRING))"
    return _CONVERSIONS.get(field.kind, f"CAST({{0}} AS {field.sql_type})")


def field_of(column: Column) -> Field:
    """Describes a column of the warehouse in the terms that all sides share."""
    kinds = (kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, column.native_type, re.DOTALL))
    # DuckDB's TIMESTAMP has no zone, and BigQuery's has one.
    type_name = column.type if column.type == "DATETIME" else column.native_type
    # The name of an enum's type lists its values. Those may be data, which no message may quote.
    type_name = re.sub(r"ENUM\((?:'(?:[^']|'')*'(?:, )?)*\)", "ENUM", type_name)
    return Field(column.native_name, next(kinds, "other"), type_name, _DIGITS.get(column.native_type, 6))
