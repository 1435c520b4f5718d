"""Starts local-bigquery, in its own Python, with extensions from wheels instead of from the internet."""

import sys
from importlib.resources import files
from pathlib import Path

import duckdb

plain_connect = duckdb.connect


def connect(*args, config=None):
    # The emulator's own config only sets the zone, which DuckDB cannot do at that stage offline.
    offline = {"autoinstall_known_extensions": False, "extension_directory": f"{sys.prefix}/extensions"}
    return plain_connect(*args, config=offline).execute("SET GLOBAL TimeZone = 'UTC'")


if __name__ == "__main__":
    duckdb.connect = connect
    for name in ("ducklake", "spatial"):
        [extension] = Path(str(files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension")
        connect().install_extension(str(extension))
    if sys.argv[1:] != ["--install"]:
        from local_bigquery.cli import main

        main()
