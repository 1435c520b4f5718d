"""The warehouse that the settings name."""

import os
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Table, Warehouse


def open_warehouse(settings: Settings, beside: Table | None, scratch: Path | None = None) -> Warehouse:
    """On BigQuery, our datasets go in the location of the table `beside`. `scratch` takes work files from the home."""
    if not settings.gcp_project_id:
        return DuckDBWarehouse(settings, scratch)
    if settings.google_application_credentials:
        # Google's clients look only in the environment, and the setting may come from `.env`.
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    # Google's libraries take a second to import, which a run on DuckDB is spared.
    from consistencia_assets.warehouse.bigquery import BigQueryWarehouse, bigquery_client

    return BigQueryWarehouse(settings, lambda: bigquery_client(settings), beside=beside, scratch=scratch)
