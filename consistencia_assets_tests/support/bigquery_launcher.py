"""Starts local-bigquery, in its own Python, with extensions from wheels instead of from the internet."""

import gc
import sys
from importlib.resources import files
from pathlib import Path

import duckdb

plain_connect = duckdb.connect


def connect(*args, config=None):
    # The emulator's own config only sets the zone, which DuckDB cannot do at that stage offline.
    offline = {"autoinstall_known_extensions": False, "extension_directory": f"{sys.prefix}/extensions"}
    return plain_connect(*args, config={**offline, "threads": 1}).execute("SET GLOBAL TimeZone = 'UTC'")


def keep_projects_in_memory():
    """In DuckLake, where the emulator keeps them, each statement takes several times as long."""
    from local_bigquery.engine import database

    def attach(connection, project_id):
        connection.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project_id)}")
        database._attached.add(project_id)

    database._attach, database.projects = attach, lambda: sorted(database._attached)


def look_up_columns_directly():
    """The emulator lists every column of every table to find those of one."""
    from local_bigquery.engine import database

    plain_fetch = database.fetch
    listed = "duckdb_columns() WHERE database_name = ? AND schema_name = ? AND table_name = ?"
    direct = '(SELECT name AS column_name, NOT "notnull" AS is_nullable FROM pragma_table_info(?)) WHERE TRUE'

    def fetch(text, parameters=None):
        if listed not in text:
            return plain_fetch(text, parameters)
        try:
            return plain_fetch(text.replace(listed, direct), [database.quote(*parameters[:3]), *parameters[3:]])
        except (duckdb.CatalogException, duckdb.BinderException):
            return []

    database.fetch = fetch


def count_rows_exactly():
    """As BigQuery does. The emulator gives DuckDB's estimate of a table's size, which includes its deleted rows."""
    from local_bigquery.engine import database

    plain_objects = database.objects

    def objects(project_id, dataset_id, table_id=None):
        found = plain_objects(project_id, dataset_id, table_id)
        if table_id is None or dataset_id.endswith("_work") or not (found and found[0][2]):
            return found
        [(rows,)] = database.fetch(f"SELECT count(*) FROM {database.quote(project_id, dataset_id, table_id)}")
        return [(*found[0][:2], rows)]

    database.objects = objects


if __name__ == "__main__":
    duckdb.connect = connect
    for name in ("ducklake", "spatial"):
        [extension] = Path(str(files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension")
        connect().install_extension(str(extension))
    if sys.argv[1:] != ["--install"]:
        from local_bigquery.cli import main

        gc.set_threshold(100_000)
        keep_projects_in_memory()
        look_up_columns_directly()
        count_rows_exactly()
        main()
