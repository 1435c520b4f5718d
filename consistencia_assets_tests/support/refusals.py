"""A warehouse that refuses one kind of write, and works in every other way."""

from unittest.mock import patch

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse


def refusing_to_store_alerts():
    """A context in which DuckDB fails each append to the ledger of alerts."""
    append = DuckDBWarehouse.append

    def refuse(warehouse, key, inserts):
        if any(insert.table.name == "consistencia_alertas" for insert in inserts):
            raise SystemFault("warehouse", "It is locked.")
        append(warehouse, key, inserts)

    return patch.object(DuckDBWarehouse, "append", refuse)
