"""Finds the tables of a schema that no feed reads, for `discover` and `doctor`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from consistencia_assets.core.text import count_of
from consistencia_assets.systems.catalog import Catalog, ListedTable, TableName, listed
from consistencia_assets.systems.connections import open_catalog
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.diagnostic import DoctorWarning


def undeclared_tables(
    catalog: Catalog, schema: str, declared: Collection[TableName | None], skip_tables: Sequence[str]
) -> list[ListedTable]:
    """The schema's tables that are not `declared`, sorted by name.

    A table that needs no feed, such as a view, has the reason in `needless_as`. So does one that is in `skip_tables`.
    """
    tables = sorted(
        (table for table in catalog.tables(schema) if table.name not in declared), key=lambda table: table.name
    )
    return [
        replace(table, needless_as="tables in skip_tables")
        if any(_matches(pattern, catalog.connection, table.name) for pattern in skip_tables)
        else table
        for table in tables
    ]


def _matches(pattern: str, connection: str, table: TableName) -> bool:
    """Whether a pattern of `skip_tables` matches the table.

    `*` is any text, and letter case and quotes do not count.
    """
    expression = ".*".join(map(re.escape, pattern.strip().replace('"', "").split("*")))
    names = (table.name, f"{table.schema}.{table.name}", f"{connection}:{table.schema}.{table.name}")
    # A pattern with no dot is for the table's own name, so that pub* does not skip all of the schema public.
    candidates = names if "." in pattern else names[:1]
    return any(re.fullmatch(expression, name.replace('"', ""), re.IGNORECASE | re.DOTALL) for name in candidates)


def diagnose_tables(systems: Systems, connection: str, fed_tables: Sequence[str], skip_tables: Sequence[str]) -> str:
    """For `doctor`: warns of each table that has no feed, in the schemas that the connection's feeds read.

    The warning is raised as a `DoctorWarning`. If no table lacks a feed, this returns a sentence that says so.
    """
    with open_catalog(systems.settings, connection) as catalog:
        declared = set(filter(None, map(catalog.locate, fed_tables)))
        schemas = sorted({table.schema for table in declared})
        tables = [table for schema in schemas for table in undeclared_tables(catalog, schema, declared, skip_tables)]
    if not schemas:
        raise DoctorWarning("None of the tables that its feeds read was found, so no schema was searched for others.")
    if not (lacking := [table.name for table in tables if not table.needless_as]):
        return f"Each table of {listed(schemas)} has a feed, or is in skip_tables."
    raise DoctorWarning(
        f"No feed reads {count_of(len(lacking), 'table')}: {listed(lacking)}. To get their feeds, run"
        f" `consistencia discover {connection}:{lacking[0].schema} --target DATASET`."
        " To leave a table out on purpose, name it in skip_tables."
    )
