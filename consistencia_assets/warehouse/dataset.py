"""The dataset REPORT_DATASET, which holds every permanent table and view of the product."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.warehouse.interface import Column, Insert, Query, Row, Schema, Table, Warehouse, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql

# For each of our types, the other types that can hold its values. A DATETIME column is given the time in UTC.
_ALSO_HELD_BY = {
    "INT64": ("NUMERIC", "BIGNUMERIC", "FLOAT64"),
    "FLOAT64": ("NUMERIC", "BIGNUMERIC"),
    "TIMESTAMP": ("DATETIME",),
}

# By the name of a table and then of one of our columns, the type that the column has in that table.
StoredTypes = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class ReportDataset:
    """Creates, reads and appends to the tables of the dataset, each of which is declared by a `Schema`.

    A table may be there already, made by the users' own job or by an earlier release, with other types or fewer
    columns. To adopt a table is to check that it can hold our rows, and to add the columns that it lacks.
    """

    warehouse: Warehouse
    name: str
    # A cache of the column names of tables that were seen to have all our columns. Columns are never removed.
    complete_tables: dict[Table, set[str]] = field(default_factory=dict, compare=False)

    def table(self, schema: Schema) -> Table:
        return Table(self.name, schema.name)

    def stored_columns(self, schema: Schema) -> set[str]:
        """The names of the columns that the table has now. The set is empty if the table does not exist."""
        table = self.table(schema)
        if table in self.complete_tables:
            return self.complete_tables[table]
        stored = {column.name for column in self.warehouse.columns(table) or ()}
        if stored >= set(schema.names):
            self.complete_tables[table] = stored
        return stored

    def is_adopted(self, schema: Schema) -> bool:
        """Whether the table has all our required columns. It may lack a nullable one until the next run adds it."""
        stored = self.stored_columns(schema)
        return all(column.name in stored for column in schema.columns if column.required)

    def declared_columns(self, schema: Schema) -> Fragment:
        """A select list that reads the table as the schema declares it: with our types, and NULL for absent columns."""
        return as_declared(schema, lacking=set(schema.names) - self.stored_columns(schema))

    def inspect(self, schemas: Iterable[Schema]) -> dict[Schema, list[Column] | None]:
        """Each table's present columns, or None if it does not exist. Raises if a table cannot hold our rows."""
        found = {schema: self.warehouse.columns(self.table(schema)) for schema in schemas}
        problems = [
            f"In {self.table(schema)}, {problem}."
            for schema, columns in found.items()
            for problem in _conflicts(schema, columns or [])
        ]
        if problems:
            raise SystemFault("warehouse", f"{' '.join(problems)} Change that, or use another REPORT_DATASET.")
        return found

    def adopt(self, schemas: Iterable[Schema]) -> StoredTypes:
        """Creates the tables and columns that are lacking, once all the tables are known to fit. It changes no row.

        Returns the type that each of our columns has in each table.
        """
        stored = {}
        for schema, columns in self.inspect(schemas).items():
            types = {column.name: column.type for column in columns or []}
            lacking = [column for column in schema.columns if column.name not in types]
            # `create` also clears an expiry that a table inherited from its dataset. On BigQuery it is called every
            # time for a table that must never expire, in case an earlier call was cut short before it did that.
            if columns is None or (self.warehouse.is_remote and not schema.expires):
                self.warehouse.create(self.table(schema), schema)
            if columns and lacking:
                self.warehouse.add_columns(self.table(schema), lacking)
            stored[schema.name] = {column.name: types.get(column.name, column.type) for column in schema.columns}
        return stored

    def insert(
        self, schema: Schema, rows: Relation, *, constants: Row | None = None, types: Mapping[str, str] | None = None
    ) -> Insert:
        """The statement that adds `rows` to the schema's table. It is run by `Warehouse.append` or `Warehouse.write`.

        `constants` gives the columns that have one value in every row, and that `rows` therefore need not have.
        `types` is the table's entry in what `adopt` returned, for a table whose types may not be ours.
        """
        values = []
        for column in schema.columns:
            name, type_ = Fragment(column.name), Fragment(types[column.name] if types else column.type)
            value = (constants or {}).get(column.name, name)
            values.append(fragment("CAST({{ value }} AS {{ type }}) AS {{ name }}", value=value, type=type_, name=name))
        query = sql("SELECT {{ values }} FROM {{ rows }}", values=join_with(", ", values), rows=rows)
        label = rows.name if isinstance(rows, WorkTable) else schema.name
        return Insert(self.table(schema), schema.names, query.named(f"insert_{label}"))

    def create_view(self, schema: Schema, query: Query) -> None:
        """Creates or replaces the schema's view, unless it is already defined by that query."""
        self.warehouse.create_view(self.table(schema), schema, query.named(schema.name))


def as_declared(schema: Schema, lacking: Collection[str] = ()) -> Fragment:
    """A select list that casts each column of the schema to its declared type. Those in `lacking` are NULL."""
    values = {name: "NULL" if name in lacking else f"`{name}`" for name in schema.names}
    return Fragment(
        ", ".join(f"CAST({values[column.name]} AS {column.type}) AS `{column.name}`" for column in schema.columns)
    )


def no_rows(schema: Schema) -> Query:
    """An empty result with the schema's columns, to read in place of a table that has not been created yet."""
    return sql("SELECT {{ columns }} LIMIT 0", columns=as_declared(schema, lacking=schema.names))


def _conflicts(schema: Schema, found: list[Column]) -> Iterator[str]:
    """A clause for each existing column that would make an insert of our rows fail."""
    declared = {column.name: column for column in schema.columns}
    for theirs in found:
        ours = declared.get(theirs.name)
        if ours is None:
            if theirs.required and not theirs.has_default:
                yield f"the column {theirs.name} is REQUIRED, and our rows do not have it"
        elif theirs.type != ours.type and theirs.type not in _ALSO_HELD_BY.get(ours.type, ()):
            yield f"the column {theirs.name} is {theirs.type}, and must hold {ours.type}"
        elif theirs.required and not ours.required:
            yield f"the column {theirs.name} is REQUIRED, and is NULL in some of our rows"
