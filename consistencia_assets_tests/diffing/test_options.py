"""`diff` with a filter, a tolerance or no key, and the causes that it points to."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from consistencia_assets.compare.tables import whole_rows
from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.files import some_findings, write
from consistencia_assets_tests.support.world import one_error


def told(world, *arguments):
    result = world.cli("diff", *arguments, "--json")
    assert result.returncode in (0, 1), result.stderr
    found = json.loads(result.stdout)
    assert result.returncode == bool(some_findings(found))
    return found


def test_where_limits_both_sides_and_the_verdict_says_so(world):
    create(world, a="SELECT n AS id, n AS total FROM range(1, 5) t(n)")
    copy = write(world, "b.csv", "id,total\n3,3\n4,40\n0,0\n")
    assert some_findings(told(world, "t.a", copy, "--key", "id", "--where", "id > 2")) == {
        "different": 1,
        "by_column": {"total": 1},
    }
    result = world.cli("diff", "t.a", copy, "--key", "id", "--where", "id = 3")
    assert (result.returncode, "for rows that meet `where`" in result.stdout) == (0, True)


def test_a_filter_that_keeps_no_row_is_no_result(world):
    create(world, a="SELECT 1 AS id, 'paid' AS status", b="SELECT 2 AS id, 'paid' AS status")
    assert "keeps no row" in one_error(world.cli("diff", "t.a", "t.b", "--key", "id", "--where", "status = 'PAID'"))


def test_a_tolerance_leaves_no_other_column_out(world):
    create(world, a="FROM (VALUES (1, 1.00, 'a'), (2, 1.00, 'a')) t(id, total, note)")
    create(world, b="FROM (VALUES (1, 1.01, 'b'), (2, 1.02, 'a')) t(id, total, note)")
    assert told(world, "t.a", "t.b", "--key", "id", "--tolerance", "total=0.01")["by_column"] == {"total": 1, "note": 1}
    for typed in ("total", "total=-1", "total=0,01", "total=nan", "=1"):
        assert "as in total=0.01" in one_error(world.cli("diff", "t.a", "t.b", "--key", "id", "--tolerance", typed))
    assert "needs a key" in one_error(world.cli("diff", "t.a", "t.b", "--tolerance", "total=1"))


KEYED = "CREATE TABLE orders (n int, shop int, total int, PRIMARY KEY (shop, n)); INSERT INTO orders VALUES (1, 2, 3)"


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgresql", "mysql"])
def test_without_a_key_the_sources_primary_key_is_taken(world, request, kind):
    if kind == "duckdb":
        with world.hand.connect() as db:
            db.execute(KEYED)
    elif kind == "sqlite":
        with closing(sqlite3.connect(world.folder / "a.db")) as db:
            db.executescript(KEYED)
    else:
        request.getfixturevalue("shop" if kind == "postgresql" else "legacy").execute(KEYED)
    source = {"duckdb": "main.orders", "sqlite": "a.db#orders", "postgresql": "SHOP_URL:orders"}.get(
        kind, "LEGACY_URL:orders"
    )
    copy = write(world, "b.csv", "n,shop,total\n1,2,4\n")
    found = told(world, source, copy)
    assert (found["key"], found["by_column"]) == (["shop", "n"], {"total": 1})
    assert told(world, source, copy, "--ignore", "n")["key"] == []


# Each list has the spellings of one value.
NUMBERS = [["1.50", "1.5", "15e-1"], ["0", "-0.0"], ["100", "1e2"], ["9007199254740993"], ["9007199254740992"], [None]]
DOCUMENTS = [['{"a":1,"b":2}', '{"b": 2.0, "a": 1}'], ["[1,2]", "[1, 2]"], ["[2,1]"], [None]]
NAMES = [["a"], ["A"], [""], [None]]


@pytest.mark.parametrize("seed", range(6))
def test_whole_rows_are_compared_as_multisets_however_their_values_are_spelt(world, seed):
    chance, columns = random.Random(seed), (NUMBERS, DOCUMENTS, NAMES)
    drawn = [tuple(chance.randrange(len(values)) for values in columns) for _ in range(12)]
    ours = chance.choices(drawn, k=40)
    theirs = chance.sample(ours, 40) if seed < 2 else chance.choices(drawn, k=35)
    with world.hand.connect() as db:
        db.execute(
            "CREATE SCHEMA t; CREATE TABLE t.a (n DECIMAL(30, 2), j JSON, s TEXT); CREATE TABLE t.b (n TEXT, j TEXT,"
            " s TEXT)"
        )
        for name, rows in (("a", ours), ("b", theirs)):
            spelt = [[chance.choice(values[n]) for values, n in zip(columns, row, strict=True)] for row in rows]
            db.executemany(f"INSERT INTO t.{name} VALUES (?, ?, ?)", spelt)
    found = told(world, "t.a", "t.b")
    lost, added = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    assert (found["missing"], found["surplus"], found["target_rows"]) == (lost.total(), added.total(), len(theirs))


def test_whole_rows_are_named_by_their_values_and_the_result_says_how_it_compared(world, monkeypatch):
    sides = write(world, "a.csv", "shop,n\nx,1\nx,1\nx,1\ny,2\n"), write(world, "b.csv", "shop,n\ny,2\nx,1\n")
    result = world.cli("diff", *sides)
    assert result.returncode == 1
    assert all(text in result.stdout for text in ("as whole rows", '["x","1"] (2)', "whole rows were compared"))
    monkeypatch.setattr(whole_rows, "_MOST_PAIRS", 3)
    create(world, a="SELECT [n] AS j FROM range(2) t(n)", b="SELECT [n + 5] AS j FROM range(2) t(n)")
    assert "Name one with --key" in one_error(world.cli("diff", "t.a", "t.b"))


SOLD = "TIMESTAMP '2026-07-01' + INTERVAL (n * 7 % 100 * 3) HOUR"
ORDERS = f"SELECT n AS id, 'Shop ' || n AS name, {SOLD} AS sold FROM range(100) t(n)"


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        ("* REPLACE (sold - INTERVAL 6 HOUR AS sold) FROM t.a", "In sold, every time that differs is 6 hours earlier"),
        (
            "* REPLACE (sold + INTERVAL 330 MINUTE AS sold) FROM t.a",
            "In sold, every time that differs is 5.5 hours later",
        ),
        ("* REPLACE (sold + INTERVAL (6 + (id = 99)::INT) HOUR AS sold) FROM t.a", None),
        ("* REPLACE (IF(id = 99, NULL, sold + INTERVAL 6 HOUR) AS sold) FROM t.a", None),
        ("* REPLACE (upper(name) AS name) FROM t.a", "In name, only the letter case differs."),
        ("* REPLACE (name || chr(160) AS name) FROM t.a", "In name, only spaces differ."),
        ("* REPLACE (IF(id = 99, 'x', upper(name)) AS name) FROM t.a", None),
        ("* REPLACE (IF(id < 5, NULL, name) AS name) FROM t.a", "In name, the target has NULL wherever it differs."),
        (
            "* FROM t.a WHERE id NOT BETWEEN 8 AND 12",
            "The missing keys are one range: every id that the source has from 8 to 12.",
        ),
        ("* FROM t.a WHERE id NOT IN (8, 9, 11, 12)", None),
        ("* FROM t.a WHERE sold::DATE != '2026-07-03'", "Every missing row has its sold on 2026-07-03 (UTC)."),
        (
            "* FROM t.a WHERE (sold - INTERVAL 6 HOUR)::DATE != '2026-07-03'",
            "Every missing row has its sold within one day",
        ),
    ],
)
@pytest.mark.parametrize("source", ["t.a", "a.csv"])
def test_a_cause_is_named_only_if_every_finding_shows_it(world, source, copy, cause):
    create(world, a=ORDERS, b=f"SELECT {copy}")
    with world.hand.connect() as db:
        db.table("t.a").write_csv(str(world.folder / "a.csv"))
    causes = told(world, source, "t.b", "--key", "id")["causes"]
    assert [one[: len(cause or "")] for one in causes] == ([cause] if cause else [])
