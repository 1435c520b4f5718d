"""BigQuery's client: dagster-gcp's, with Application Default Credentials, or an emulator's."""

from dagster_gcp import BigQueryResource
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from consistencia_assets.connectors.warehouse.bigquery import BigQueryWarehouse
from consistencia_assets.core.settings import Settings


def bigquery_warehouse(settings: Settings) -> BigQueryWarehouse:
    return BigQueryWarehouse(settings, lambda: bigquery_client(settings))


def bigquery_client(settings: Settings) -> bigquery.Client:
    if host := settings.bigquery_emulator_host:
        # dagster-gcp would look for credentials even there.
        endpoint = {"api_endpoint": host if "://" in host else f"http://{host}"}
        return bigquery.Client(settings.gcp_project_id, AnonymousCredentials(), client_options=endpoint)
    with BigQueryResource(project=settings.gcp_project_id).get_client() as client:
        return client
