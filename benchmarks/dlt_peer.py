"""dlt loading the table `orders` into DuckDB, by key and cursor, with its fastest backend."""

import os

import dlt
from dlt.sources.sql_database import sql_table

url = os.environ["SHOP_URL"]
orders = sql_table(
    url.replace("postgresql://", "postgresql+psycopg2://").replace("mysql://", "mysql+pymysql://"),
    "orders",
    backend="connectorx",
    backend_kwargs={"conn": url},
    reflection_level="full_with_precision",
    incremental=dlt.sources.incremental("updated_at"),
    write_disposition="merge",
    primary_key="id",
)
home = os.environ["CONSISTENCIA_HOME"]
destination = dlt.destinations.duckdb(f"{home}/warehouse.duckdb")
dlt.pipeline("peer", pipelines_dir=home, destination=destination, dataset_name="raw").run(orders)
