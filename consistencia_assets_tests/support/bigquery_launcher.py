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
    return plain_connect(*args, config=offline).execute("SET GLOBAL TimeZone = 'UTC'")


def look_up_tables_directly():
    """The emulator lists every table and column to find one, which takes most of its time."""
    from local_bigquery.engine import database

    listing, plain_fetch = database.objects, database.fetch

    def objects(project_id, dataset_id, table_id=None):
        if table_id is None or project_id not in database._attached:
            return listing(project_id, dataset_id, table_id)
        lake = database.quote(f"__ducklake_metadata_{project_id}")
        text = f"""
            SELECT name, kind, size FROM (
                SELECT table_name AS name, 'TABLE' AS kind, COALESCE(record_count, 0) AS size, schema_id
                FROM {lake}.ducklake_table LEFT JOIN {lake}.ducklake_table_stats USING (table_id)
                WHERE end_snapshot IS NULL
                UNION ALL
                SELECT view_name, 'VIEW', 0, schema_id FROM {lake}.ducklake_view WHERE end_snapshot IS NULL
            ) JOIN {lake}.ducklake_schema USING (schema_id)
            WHERE end_snapshot IS NULL AND schema_name = $1 AND name = $2
        """
        return database.fetch(text, [dataset_id, table_id])

    def fetch(text, parameters=None):
        if "duckdb_columns() WHERE database_name = ?" in text and parameters[0] in database._attached:
            lake = database.quote(f"__ducklake_metadata_{parameters[0]}")
            columns = f"""(
                SELECT schema_name, table_name, column_name, nulls_allowed AS is_nullable
                FROM {lake}.ducklake_column AS c JOIN {lake}.ducklake_table AS t USING (table_id)
                JOIN {lake}.ducklake_schema AS s USING (schema_id)
                WHERE COALESCE(c.end_snapshot, t.end_snapshot, s.end_snapshot, parent_column) IS NULL
            ) WHERE ? IS NOT NULL"""
            text = text.replace("duckdb_columns() WHERE database_name = ?", columns)
        return plain_fetch(text, parameters)

    database.objects, database.fetch = objects, fetch


if __name__ == "__main__":
    duckdb.connect = connect
    for name in ("ducklake", "spatial"):
        [extension] = Path(str(files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension")
        connect().install_extension(str(extension))
    if sys.argv[1:] != ["--install"]:
        from local_bigquery.cli import main

        gc.set_threshold(100_000)
        look_up_tables_directly()
        main()
