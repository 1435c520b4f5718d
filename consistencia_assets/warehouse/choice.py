"""Opens the warehouse that the settings choose: BigQuery if GCP_PROJECT_ID is set, and otherwise DuckDB."""

import os
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Table, Warehouse


def open_warehouse(settings: Settings, beside: Table | None, scratch: Path | None = None) -> Warehouse:
    """Returns the warehouse, which connects on first use.

    `beside` is a table that will be compared. BigQuery cannot join across locations, so our datasets are created in
    that table's location. `scratch` is a folder for working files, to use in place of the state directory.
    """
    if not settings.gcp_project_id:
        return DuckDBWarehouse(settings, scratch)
    if settings.google_application_credentials:
        # Google's clients look only in the environment, and the setting may come from `.env`.
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    # Google's libraries take a second to import, which a run on DuckDB is spared.
    from consistencia_assets.warehouse.bigquery import BigQueryWarehouse, bigquery_client

    return BigQueryWarehouse(settings, lambda: bigquery_client(settings), beside=beside, scratch=scratch)
