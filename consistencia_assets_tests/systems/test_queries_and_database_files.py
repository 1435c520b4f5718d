"""Queries, and files of SQLite and DuckDB. test_contract.py has what holds of every side."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest

from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.files import diff, write
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import one_error


def test_sqlite_is_compared_by_its_values_and_with_what_is_only_in_its_log(world):
    create(
        world,
        b="FROM (VALUES (1, 1.5, TRUE, '\\x00'::BLOB, TIMESTAMP '2026-07-01 10:00:00'), (2, 3, TRUE, NULL, NULL),"
        " (3, 0, NULL, NULL, NULL)) t(id, n, ok, raw, sold)",
    )
    with closing(sqlite3.connect(world.folder / "my #app?.db", isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE "My Orders" (id INTEGER, n INTEGER, ok BOOLEAN, raw BLOB, sold DATETIME);
            INSERT INTO "My Orders" VALUES (1, 1.5, 1, X'00', '2026-07-01T10:00:00Z'), (2, 3, 2, NULL, NULL),
                (3, 'n/a', NULL, NULL, NULL)""")
        assert diff(world, "my #app?.db#my orders", "t.b") == {"different": 2, "by_column": {"n": 1, "ok": 1}}
    assert "It has My Orders" in one_error(world.cli("diff", "my #app?.db#orders", "t.b", "--key", "id"))
    assert "#TABLE" in one_error(world.cli("diff", "my #app?.db", "t.b", "--key", "id"))


@pytest.mark.parametrize("name", ["absent.sqlite", "absent.duckdb"])
def test_a_database_file_that_is_not_there_is_not_made(world, name):
    assert "No such file" in one_error(world.cli("diff", f"{name}#a", f"{name}#b", "--key", "id"))
    assert not (world.folder / name).exists()


def test_two_duckdb_files_are_compared_and_left_as_they_were(world):
    for name, total in (("dev", 5), ("prod", 6)):
        with duckdb.connect(world.folder / f"{name}.duckdb") as database:
            database.execute(
                f"CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT 1 AS id, {total} AS total, [1] AS tags"
            )
    before = (world.folder / "dev.duckdb").read_bytes()
    assert diff(world, "dev.duckdb#shop.orders", "prod.duckdb#SHOP.Orders") == {
        "different": 1,
        "by_column": {"total": 1},
    }
    assert (world.folder / "dev.duckdb").read_bytes() == before
    create(world, b="SELECT 1 AS id")
    assert diff(world, "home/warehouse.duckdb#t.b", "t.b") == {}


@pytest.mark.always_on_bigquery
def test_a_query_of_the_warehouse_is_compared_as_it_was_written(either_world):
    world, table = either_world, either_world.settings.model_table
    world.hand.create(table, "id INT64, status STRING")
    world.hand.insert(table, [{"id": 1, "status": "paid; {t0} @p0"}, {"id": 2, "status": "open"}])
    write(
        world,
        "paid.sql",
        f"-- Paid ones.\nSELECT id, status FROM {table} WHERE status = 'paid; {{t0}} @p0';\n",
        "utf-16",
    )
    assert diff(world, "paid.sql", table) == {"surplus": 1}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("DELETE FROM t.b", "is not a query"),
        ("SELECT 1 AS id; DROP TABLE t.b", "more than one statement"),
        ("SELECT 1 AS id) AS a, (SELECT 2", "closes a parenthesis"),
        ("SELECT 'a AS id", "not closed"),
        ("-- Nothing", "is not a query"),
        ("SELECT nextval('t.counter') AS id", "read-only"),
    ],
)
def test_a_query_is_one_statement_that_only_reads(world, query, cause):
    create(world, b="SELECT 1 AS id; CREATE SEQUENCE t.counter")
    assert cause in one_error(world.cli("diff", write(world, "q.sql", query), "t.b", "--key", "id"))
    assert diff(world, "t.b", "t.b") == {}


def test_a_query_of_postgresql_keeps_its_types_and_cannot_write(world, shop):
    shop.execute(
        "CREATE TABLE orders AS SELECT 1 AS id, 1.10::numeric AS total, 'a'::char(3) AS code; CREATE SEQUENCE counter"
    )
    create(world, b="SELECT 1 AS id, 2.2 AS total, 'a' AS \"it's {a}\", [1] AS ids")
    write(
        world,
        "q.sql",
        "SELECT id, total * 2 AS total, code AS \"it's {a}\", ARRAY[id] AS ids FROM orders WHERE $$;$$ = ';';",
    )
    assert diff(world, "SHOP_URL:q.sql", "t.b") == {}
    for query, cause in {
        "SELECT nextval('counter') AS id": "read-only",
        "SELECT id, id FROM orders": "two columns",
    }.items():
        assert cause in one_error(world.cli("diff", f"SHOP_URL:{write(world, 'q.sql', query)}", "t.b", "--key", "id"))


def test_a_declaration_takes_a_query_as_text_or_from_a_file_and_a_table_of_a_database_file(world):
    create(world, b="SELECT unnest([1, 2]) AS id")
    with closing(sqlite3.connect(world.folder / "app.sqlite")) as database:
        database.executescript("CREATE TABLE orders AS SELECT 1 AS id")
    write(world, "q.sql", "SELECT id FROM t.b")
    world.declare("""
        layers: {}
        comparisons:
          text: {source: {query: SELECT id FROM t.b WHERE id < 2}, target: {file: app.sqlite, table: orders}, key: id}
          file: {source: {query: q.sql}, target: {file: app.sqlite, table: orders}, key: id}
    """)
    assert [json.loads(world.cli("run", name, "--json").stdout)["missing"] for name in ("text", "file")] == [0, 1]
    assert world.cli("doctor").returncode == 0


def test_diff_takes_an_index(world, opensearch_url):
    indices = Indices(world, opensearch_url, mappings=None)
    indices.create("-orders", {"properties": {"id": {"type": "long"}}})
    indices.fill(['{"id": 1}'], "-orders")
    assert diff(world, write(world, "a.csv", "id\n1\n2\n"), f"index:{indices.shared}-ord*") == {"missing": 1}


def test_a_misspelt_name_in_sqlites_where_is_an_error(world):
    with closing(sqlite3.connect(world.folder / "app.db", isolation_level=None)) as database:
        database.executescript("CREATE TABLE orders (id, status); INSERT INTO orders VALUES (1, 'a\"b')")
    for column, code in (("status", 0), ("stauts", 2)):
        (world.folder / "a.yaml").write_text(f'file: app.db\ntable: orders\nwhere: |\n  "{column}" = \'a"b\'')
        assert world.cli("diff", "a.yaml", "app.db#orders", "--key", "id").returncode == code
