"""Makes the report's tables ready for our rows, whether they are new or the users' own."""

from collections.abc import Iterable, Iterator, Mapping

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.warehouse.interface import Column, Schema

# For each of our types, the others that can hold it. A DATETIME gets UTC.
_ALSO_HELD_BY = {
    "INT64": ("NUMERIC", "BIGNUMERIC", "FLOAT64"),
    "FLOAT64": ("NUMERIC", "BIGNUMERIC"),
    "TIMESTAMP": ("DATETIME",),
}

# For each table, the type of each of our columns there.
StoredTypes = Mapping[str, Mapping[str, str]]


def inspect(systems: Systems, schemas: Iterable[Schema]) -> dict[Schema, list[Column] | None]:
    """Each table's present columns. Fails, naming the column, if one cannot take our rows."""
    found = {schema: systems.warehouse.columns(in_report(systems.settings, schema)) for schema in schemas}
    problems = [
        f"In {in_report(systems.settings, schema)}, {problem}."
        for schema, columns in found.items()
        for problem in _conflicts(schema, columns or [])
    ]
    if problems:
        raise SystemFault("warehouse", f"{' '.join(problems)} Change that, or use another REPORT_DATASET.")
    return found


def adopt(systems: Systems, schemas: Iterable[Schema]) -> StoredTypes:
    """Creates the tables and columns that are lacking, once all are known to fit. Touches no row."""
    stored = {}
    for schema, columns in inspect(systems, schemas).items():
        table = in_report(systems.settings, schema)
        types = {column.name: column.type for column in columns or []}
        lacking = [column for column in schema.columns if column.name not in types]
        # On BigQuery a ledger each time, in case its creation was cut short before its expiry was cleared.
        if columns is None or (systems.warehouse.is_remote and not schema.expires):
            systems.warehouse.create(table, schema)
        if columns and lacking:
            systems.warehouse.add_columns(table, lacking)
        stored[schema.name] = {column.name: types.get(column.name, column.type) for column in schema.columns}
    return stored


def _conflicts(schema: Schema, found: list[Column]) -> Iterator[str]:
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
