"""Each kind of side, option and report of `diff`, and each kind of feed, on a small and a large table.

It shows which of them is slowest for its size. The table is unlike those of the other scenarios: its key is a text, and
it has floats, booleans, NULLs and long texts.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import duckdb

from benchmarks import feeds
from benchmarks.interfaces import Timer

_EVENTS = """
    SELECT
        'ev-' || md5(n::TEXT)[:20] AS id,
        n // 7 AS account,
        hash(n, 1) % 1000000 / 1024 + {changed}::INT AS score,
        n % 3 = 0 AS is_billed,
        IF(n % 5 = 0, NULL, repeat('señal ', (hash(n, 2) % 30 + 1)::INT) || n) AS remark,
        DATE '2025-01-01' + (n % 500)::INT AS day
    FROM range({rows}) AS numbers(n)
    WHERE {kept}
"""
_IN_PYTHON = """
import json, {library}
from consistencia_assets import diff
print(json.dumps(diff({read}("a.parquet"), {read}("b.parquet"), key="id").counts))
"""


def main(folder, rows):
    for size in (200, rows):
        (folder / "features").mkdir()
        _time_all(folder / "features", size)
        shutil.rmtree(folder / "features")


def _write_tables(folder, rows):
    """The copy lacks one row in 200, and has another score in one more."""
    source = _EVENTS.format(rows=rows, changed="false", kept="true")
    copy = _EVENTS.format(rows=rows, changed="(n % 200 = 1)", kept="n % 200 != 0")
    with duckdb.connect(folder / "warehouse.duckdb") as db:
        db.execute(f"CREATE TABLE a AS {source}; CREATE TABLE b AS {copy}")
        for name in ("a.parquet", "b.parquet", "a.jsonl", "a.csv"):
            db.execute(f"COPY {name[0]} TO '{folder / name}' {'(FORMAT json)' * name.endswith('jsonl')}")
        db.execute(f"ATTACH '{folder / 'other.duckdb'}' AS other; CREATE TABLE other.a AS FROM a")
        with closing(sqlite3.connect(folder / "a.sqlite")) as lite, lite:
            lite.execute(
                "CREATE TABLE a (id TEXT PRIMARY KEY, account INT, score REAL, is_billed BOOLEAN, remark, day)"
            )
            stored = db.execute("SELECT * REPLACE (day::TEXT AS day) FROM a ORDER BY id")
            while some := stored.fetchmany(100_000):
                lite.executemany("INSERT INTO a VALUES (?, ?, ?, ?, ?, ?)", some)
    (folder / "a.sql").write_text("SELECT * FROM main.a")


def _time_all(folder, rows):
    _write_tables(folder, rows)
    timed = Timer(f"{rows:,} rows", feeds.settings(folder / "home", DUCKDB_PATH=folder / "warehouse.duckdb"), 1)
    wrong = rows // 200

    def check(output, missing=wrong, different=wrong, surplus=0):
        counts = json.loads(output)
        assert (counts["missing"], counts["different"], counts["surplus"]) == (missing, different, surplus), counts

    def diff(typed, **expected):
        check(timed(f"diff {typed} --json", 1, "missing", name=f"diff {typed}"), **expected)

    for side in ("main.a", "a.sql", "other.duckdb#a", "a.parquet", "a.csv", "a.jsonl", "a.sqlite#a"):
        diff(f"{side} main.b --key id")
    diff("main.a main.b", missing=2 * wrong, different=0, surplus=wrong)
    diff("main.a main.b --key id --where account>=0")
    diff("main.a main.b --key id --tolerance score=1.5", different=0)
    for ending in ("csv", "xlsx", "md", "html", "sql"):
        diff(f"main.a main.b --key id --out report.{ending}")
    for library, read in (("pyarrow.parquet", "read_table"), ("pandas", "read_parquet"), ("polars", "read_parquet")):
        program = _IN_PYTHON.format(library=library, read=f"{library}.{read}")
        check(timed([sys.executable, "-c", program], 0, "missing", name=f"diff() of two tables from {library}"))

    sources = {"keyless": "a.parquet", "parquet": "a.parquet", "jsonl": "a.jsonl", "csv": "a.csv"}
    declared = {name: {"source": {"file": file}, "target": f"raw.{name}_copy"} for name, file in sources.items()}
    feeds.declare(
        folder, **{name: feed | ({} if name == "keyless" else {"key": "id"}) for name, feed in declared.items()}
    )
    for name in sources:
        timed(f"run {name} --load-only", 0, f"{rows:,}", name=f"the first load of the feed {name}")
        timed(f"run {name}", 0, "Nothing differs", name=f"the proof of the feed {name}")
    timed("tick", 0, "")
