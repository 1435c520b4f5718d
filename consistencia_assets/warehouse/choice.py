"""Opens the warehouse that the settings choose: BigQuery if GCP_PROJECT_ID is set, and otherwise DuckDB."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Table, Warehouse


def open_warehouse(
    settings: Settings, beside: Table | None, scratch: Path | None = None, client: Callable[[], Any] | None = None
) -> Warehouse:
    """Returns the warehouse, which connects on first use.

    `beside` is a table that will be compared. BigQuery cannot join across locations, so our datasets are created in
    that table's location. `scratch` is a folder for working files, to use in place of the state directory. `client`
    makes BigQuery's client, if another Dagster project has its own way to.
    """
    if not settings.gcp_project_id:
        return DuckDBWarehouse(settings, scratch)
    # Google's libraries take a second to import, which a run on DuckDB is spared.
    from consistencia_assets.warehouse.bigquery import BigQueryWarehouse, bigquery_client

    return BigQueryWarehouse(settings, client or (lambda: bigquery_client(settings)), beside=beside, scratch=scratch)
