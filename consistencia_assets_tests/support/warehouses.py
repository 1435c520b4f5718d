"""What a test does to a warehouse behind the product's back: the users' tables, and any SQL."""

import io
import re
import threading
from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlglot
from google.cloud import bigquery

from consistencia_assets.warehouse.bigquery import bigquery_client


class DuckDBHand:
    def __init__(self, settings):
        self.path = settings.duckdb_path or settings.consistencia_home / "warehouse.duckdb"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._engine, self._lock = duckdb.connect().execute("SET GLOBAL TimeZone = 'UTC'"), threading.Lock()

    @contextmanager
    def connect(self):
        """Attaching the file takes a tenth of the time that opening it does."""
        path = sqlglot.exp.Literal.string(str(self.path)).sql("duckdb")
        with self._lock:
            self._engine.execute(f"ATTACH {path} AS attached_file")
            try:
                with self._engine.cursor() as connection:
                    yield connection.execute("USE attached_file")
            finally:
                self._engine.execute("DETACH attached_file")

    def execute(self, googlesql):
        with self.connect() as connection:
            for statement in sqlglot.transpile(googlesql, read="bigquery", write="duckdb"):
                result = connection.sql(statement)
            return result.to_arrow_table().to_pylist() if result is not None else []

    def create(self, table, columns):
        with self.connect() as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {table.split('.')[0]}")
        columns = re.sub(r"\bNUMERIC\b(?!\()", "NUMERIC(38, 9)", columns)
        self.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")

    def insert(self, table, rows):
        with self.connect() as connection:
            connection.register("given", pa.Table.from_pylist(rows))
            connection.execute(f"INSERT INTO {table} BY NAME FROM given")

    def tables(self, dataset):
        with self.connect() as connection:
            listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?"
            return sorted(name for (name,) in connection.execute(listed, [dataset]).fetchall())

    def close(self):
        self._engine.close()


class BigQueryHand:
    def __init__(self, settings):
        self.client = bigquery_client(settings)
        self._is_real = not settings.bigquery_emulator_host
        self.datasets = {settings.report_dataset, f"{settings.report_dataset}_work"}

    def execute(self, googlesql):
        return [dict(row.items()) for row in self.client.query(googlesql).result()]

    def create(self, table, columns):
        self.datasets.add(table.split(".")[0])
        self.client.create_dataset(table.split(".")[0], exists_ok=True)
        self.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")

    def insert(self, table, rows):
        target = self.client.get_table(table)
        file = io.BytesIO()
        types = bigquery._pandas_helpers.bq_to_arrow_schema(target.schema)
        pq.write_table(pa.Table.from_pylist(rows, types), file)
        options = bigquery.ParquetOptions()
        options.enable_list_inference = True
        config = bigquery.LoadJobConfig(source_format="PARQUET", parquet_options=options)
        self.client.load_table_from_file(file, target, rewind=True, job_config=config).result()

    def tables(self, dataset):
        if dataset not in [found.dataset_id for found in self.client.list_datasets()]:
            return []
        return sorted(table.table_id for table in self.client.list_tables(dataset))

    def close(self):
        for dataset in self.datasets if self._is_real else ():
            self.client.delete_dataset(dataset, delete_contents=True, not_found_ok=True)
