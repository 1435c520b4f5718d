"""`from consistencia_assets import diff`."""

import json
import os
import re
import shlex
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from consistencia_assets import ConsistenciaError, diff
from consistencia_assets_tests.support.files import write

REPOSITORY = Path(__file__).parents[2]
ORDERS = {"id": [1, 2, 3], "total": [1.5, None, 3.0], "note": ["a", "<b>", None]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).set_index("id")]
)
def test_a_table_in_memory_is_a_side_and_the_result_is_the_commands(world, make):
    copy = write(world, "copy.csv", "id,total,note\n1,1.50,a\n2,,<i>\n")
    result = diff(make(ORDERS), Path(copy), key="id")
    assert (result.is_equal, result.counts["missing"], result.counts["by_column"]) == (False, 1, {"note": 1})
    assert result.findings.select(["record_key", "expected", "found"]).to_pylist()[0] == {
        "record_key": "2",
        "expected": "<b>",
        "found": "<i>",
    }
    assert ("&lt;b&gt;" in result._repr_html_(), "<html" in result._repr_html_()) == (True, False)
    assert diff(make(ORDERS), copy, "id", where="id = 1").is_equal
    assert diff(copy, copy, "id").counts == json.loads(world.cli("diff", copy, copy, "--key", "id", "--json").stdout)


def test_the_positions_of_a_filtered_data_frame_are_no_column():
    frame = pd.DataFrame(ORDERS)
    assert diff(frame[frame.id != 2], frame.iloc[[2, 0]].reset_index(drop=True)).is_equal


def of_duckdb(value):
    return lambda: duckdb.connect().sql(f"SELECT {value} AS v")


def of_pandas(*values, dtype=object):
    return lambda: pd.DataFrame({"v": pd.Series(values, dtype=dtype)})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        [of_pandas(date(2026, 7, 1), datetime.fromisoformat(f"2026-07-01 0{hour}:00")) for hour in (5, 9)],
        [of_pandas(pd.Timestamp(nanoseconds)) for nanoseconds in (1, 2)],
        (of_pandas("1970-02", dtype="period[M]"), of_pandas("1970-01-02", dtype="period[D]")),
        (of_pandas({"a": 1}, {"b": 2}), of_pandas({"a": 1, "b": None}, {"b": 2})),
        [of_duckdb(f"'10:00:00{zone}'::TIMETZ") for zone in ("+02", "-06")],
        (of_duckdb(f"{2**128 - 1}::UHUGEINT"), of_duckdb("-1::HUGEINT")),
    ],
)
def test_values_that_a_plain_conversion_to_arrow_would_make_equal_differ(one, other):
    assert (diff(one(), one()).is_equal, diff(one(), other()).is_equal) == (True, False)


def test_a_result_is_never_taken_for_true_and_an_error_says_its_cause():
    with pytest.raises(TypeError, match="is_equal"):
        assert diff(pa.table(ORDERS), pa.table(ORDERS))
    with pytest.raises(ConsistenciaError, match=r"one type for each column.*column id"):
        diff(pd.DataFrame({"id": [1, "a"]}), pa.table(ORDERS))
    with pytest.raises(ConsistenciaError, match="both named id"):
        diff(pd.DataFrame({"id": [1]}, index=pd.Index([5], name="id")), pa.table(ORDERS))
    with pytest.raises(ConsistenciaError, match="Python objects"):
        diff(pl.DataFrame({"id": pl.Series([object()], dtype=pl.Object)}), pa.table(ORDERS))
    with pytest.raises(ConsistenciaError, match="is a list"):
        diff([1], [1])


def test_it_reads_through_a_connection_that_holds_the_file_and_leaves_that_as_it_was(tmp_path):
    with duckdb.connect("dev.duckdb") as connection:
        connection.execute("""
            SET GLOBAL TimeZone = 'Asia/Tokyo'; SET default_collation = 'nocase'; CREATE SCHEMA copy;
            CREATE TABLE orders (id TEXT PRIMARY KEY, sold TIMESTAMP_S);
            INSERT INTO orders VALUES ('a', '2026-07-01 10:00:00');
            CREATE TABLE copy.orders AS SELECT 'a' AS id, TIMESTAMPTZ '2026-07-01 10:00:00+00' AS sold""")
        settings = connection.sql("FROM duckdb_settings()").fetchall()
        Path("upper.sql").write_text("SELECT upper(id) AS id, sold FROM orders")
        assert diff("main.orders", "dev.duckdb#copy.orders", connection=connection).is_equal
        assert diff("main.*", "copy.*", connection=connection).counts["tables"]["orders"]["key"] == ["id"]
        assert diff("upper.sql", connection.table("copy.orders"), "id", connection=connection).counts["missing"] == 1
        assert connection.sql("FROM duckdb_settings()").fetchall() == settings
        # The caller still has its lock on the file.
        other = subprocess.run(
            [sys.executable, "-c", "import duckdb; duckdb.connect('dev.duckdb')"], capture_output=True, text=True
        )
        assert "lock" in other.stderr
        connection.execute("BEGIN; DELETE FROM copy.orders")
        with pytest.raises(ConsistenciaError, match="Commit it first"):
            diff("main.orders", "copy.orders", connection=connection)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dev.duckdb", "upper.sql"]


def test_a_query_reads_the_tables_that_it_would_on_the_connection_itself():
    Path("q.sql").write_text("FROM orders")
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA dev; CREATE TABLE orders AS SELECT 1 AS id; USE dev")
        connection.execute("CREATE TABLE orders AS SELECT 2 AS id; SELECT * FROM range(9999)").fetchone()
        assert not diff("q.sql", "main.orders", connection=connection).is_equal
        with pytest.raises(ConsistenciaError, match="with its schema"):
            diff("orders", "main.orders", connection=connection)
        connection.execute("CREATE TEMP TABLE orders AS SELECT 3 AS id")
        with pytest.raises(ConsistenciaError, match="temporary table"):
            diff("q.sql", "dev.orders", connection=connection)


UNCHANGED = """
import gc, logging, os, signal, sys, threading, warnings
import duckdb, pandas, pyarrow, sqlglot
def state():
    hooks = list(sys.meta_path), signal.getsignal(2), logging.root.handlers[:], warnings.showwarning
    return dict(os.environ), os.listdir(), gc.get_threshold(), hooks, threading.active_count()
before = state()
from consistencia_assets import diff
assert not diff(pandas.DataFrame({"id": [1]}), pandas.DataFrame({"id": [2]}), "id").is_equal
assert (state(), "dagster" in sys.modules) == (before, False)
"""


def python(code, folder):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


def test_it_loads_no_dagster_prints_nothing_and_changes_nothing_in_the_process(tmp_path):
    assert python(UNCHANGED, tmp_path) == ""


def test_the_readmes_examples_of_a_schema_and_of_python_run_as_shown(world):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    [code] = re.findall(r"(?s)```python\n(.*?)```", readme)
    assert python(code, REPOSITORY).splitlines() == re.findall(r"print\(.*\) +# (.*)", code) != []

    [(setting_up, command, shown)] = re.findall(
        r"(?s)```console\n\$ (python examples/\S+)\n\$ consistencia (.*?)\n(.*?)```", readme
    )
    subprocess.run([sys.executable, REPOSITORY / setting_up.split()[1]], cwd=world.folder, check=True)
    printed = world.cli(*shlex.split(command)).stdout
    assert [line.rstrip() for line in printed.splitlines()] == shown.splitlines()
