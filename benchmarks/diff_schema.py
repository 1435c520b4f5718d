"""`consistencia diff` of a whole schema of small tables in PostgreSQL, against their copies in DuckDB."""

import json
import random

import duckdb

from benchmarks.measuring import CONSISTENCIA, measure, show
from consistencia_assets_tests.support.postgres import Database, start_postgres

TABLES, ROWS = 200, 100
# Each is valid in both databases.
_VALUES = (
    "n * 7",
    "'name ' || n",
    "CAST(n * 1.25 AS DECIMAL(12, 2))",
    "TIMESTAMP '2026-01-01' + n * INTERVAL '1 hour'",
    "DATE '2026-01-01' + CAST(n AS INT)",
    "n % 2 = 0",
)


def main(folder, repeats):
    """Each table has columns of its own, as real ones do. One in ten has no key, and one in ten has lost a row."""
    chance, file = random.Random(0), folder / "schema.duckdb"
    with start_postgres() as port, duckdb.connect(file) as copy:
        source, statements = Database(port), []
        for n in range(TABLES):
            values = chance.choices(_VALUES, k=chance.randint(2, 12))
            columns = ", ".join(f"{value} AS c{n}_{at}" for at, value in enumerate(values))
            table = f"CREATE TABLE t{n} AS SELECT n AS id, {columns} FROM generate_series(1, {ROWS}) AS numbers(n)"
            statements += [table, *([f"ALTER TABLE t{n} ADD PRIMARY KEY (id)"] if n % 10 else [])]
            copy.execute(f"{table} WHERE n > {int(n % 10 == 5)}")
        source.execute("; ".join(statements))
        copy.close()
        settings = {"CONSISTENCIA_HOME": folder / "home", "DUCKDB_PATH": file, "SHOP_URL": source.url()}
        command = [*CONSISTENCIA, "diff", "SHOP_URL:public.*", "main.*", "--json"]
        runs = [measure(command, settings, exits=1) for _ in range(repeats)]
    for run in runs:
        found = {
            name: (one["missing"], one["surplus"], one["different"])
            for name, one in json.loads(run.output)["tables"].items()
        }
        assert found == {f"t{n}": (int(n % 10 == 5), 0, 0) for n in range(TABLES)}
    show(f"a schema of {TABLES} tables of {ROWS} rows", *runs)
