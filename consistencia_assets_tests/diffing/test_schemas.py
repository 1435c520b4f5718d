"""`diff` on two whole schemas."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest

from consistencia_assets_tests.support.files import write
from consistencia_assets_tests.support.world import World, one_error

SOURCE = """
    CREATE TABLE "Orders" (id int PRIMARY KEY, total int, loaded int); INSERT INTO "Orders" VALUES (1, 1, 1), (2, 2, 1);
    CREATE TABLE events (name text); INSERT INTO events VALUES ('a'), ('a');
    CREATE TABLE broken (id int PRIMARY KEY, note text);
    CREATE VIEW lost AS SELECT 1 AS id;
"""


@pytest.fixture
def copied(world):
    with world.hand.connect() as db:
        db.execute("""
            CREATE SCHEMA raw; CREATE TABLE raw.orders AS FROM (VALUES (1, 1, 9), (2, 3, 9)) t(id, total, loaded);
            CREATE VIEW raw.events AS FROM (VALUES ('a'), ('a')) t(name);
            CREATE TABLE raw.broken (id int); CREATE TABLE raw.extra (id int)""")


@pytest.mark.parametrize("kind", ["postgresql", "mysql", "sqlite", "duckdb"])
def test_tables_are_paired_by_name_and_one_that_cannot_be_compared_stops_no_other(world, copied, request, kind):
    if kind == "postgresql":
        request.getfixturevalue("shop").execute(SOURCE)
        source = "SHOP_URL:public.*"
    elif kind == "mysql":
        (legacy := request.getfixturevalue("legacy")).execute(SOURCE.replace('"', "`"))
        source = f"LEGACY_URL:{legacy.name}.*"
    elif kind == "sqlite":
        with closing(sqlite3.connect(world.folder / "app.sqlite")) as db:
            db.executescript(SOURCE)
        source = "app.sqlite#*"
    else:
        with world.hand.connect() as db:
            db.execute(SOURCE)
        source = "main.*"
    result = world.cli("diff", source, "raw.*", "--ignore", "loaded", "--json", "--out", "all.csv")
    tables = json.loads(result.stdout)["tables"]
    assert (result.returncode, "broken: raw.broken has no column note" in result.stderr) == (2, True)
    assert (tables["lost"], tables["extra"], list(tables["broken"])) == (
        {"only_in": "source"},
        {"only_in": "target"},
        ["error"],
    )
    assert (tables["Orders"]["key"], tables["Orders"]["by_column"]) == (["id"], {"total": 1})
    assert (tables["events"]["key"], tables["events"]["source_rows"], tables["events"]["missing"]) == ([], 2, 0)
    with (world.folder / "all.csv").open(encoding="utf-8-sig") as file:
        assert [(row["table"], row["kind"]) for row in csv.DictReader(file)] == [
            *(
                ("Orders", "different"),
                ("broken", "not_compared"),
                ("extra", "surplus_table"),
                ("lost", "missing_table"),
            )
        ]


def test_the_exit_code_and_the_verdict_cover_every_table(world):
    with world.hand.connect() as db:
        db.execute(
            "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.x AS SELECT 1 AS id; CREATE TABLE b.x AS SELECT 1 AS"
            " id, 2 AS more"
        )
    equal = world.cli("diff", "a.*", "b.*")
    assert equal.returncode == 0
    assert "x: Not compared (only in the target): more." in equal.stdout
    assert "No difference in 1 table. In 1 of them, something was left out or had a tolerance." in equal.stdout
    world.hand.execute("CREATE TABLE a.y AS SELECT 1 AS id")
    lacking = world.cli("diff", "a.*", "b.*")
    assert (lacking.returncode, "Of 2 tables, 1 is equal and 1 is on one side only." in lacking.stdout) == (1, True)


def test_partitions_are_read_through_their_parent_and_named(world, shop):
    shop.execute("""
        CREATE TABLE sales (id int) PARTITION BY RANGE (id);
        CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM (0) TO (9); INSERT INTO sales VALUES (1)""")
    with world.hand.connect() as db:
        db.execute("CREATE SCHEMA raw; CREATE TABLE raw.sales AS SELECT 1 AS id")
    result = world.cli("diff", "SHOP_URL:public.*", "raw.*")
    assert (result.returncode, "parent table: sales_1." in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("raw.*", "typo.*"), "typo.* has no table"),
        (("home/warehouse.duckdb#*", "raw.*"), "names no schema"),
        (("raw.*", "raw.orders"), "only with another"),
        (("raw.*", "raw.*", "--ignore", "laoded"), "has the column laoded"),
        (("raw.*", "raw.*", "--column", "id"), "two single tables"),
    ],
)
def test_a_mistake_is_named(world, copied, arguments, cause):
    assert cause in one_error(world.cli("diff", *arguments))


def test_a_pattern_that_starts_with_a_folder_is_files(world):
    assert world.cli("diff", "./raw.*", write(world, "raw.csv", "id\n1\n")).returncode == 0


@pytest.mark.slow
def test_two_datasets_of_bigquery(tmp_path, bigquery_settings):
    with World(tmp_path, **bigquery_settings) as world:
        dataset = world.settings.log_table.split(".")[0]
        for name, rows in ((dataset, [1, 1, 2]), (f"{dataset}_copy", [1, 2])):
            world.hand.create(f"{name}.events", "n INT64")
            world.hand.insert(f"{name}.events", [{"n": n} for n in rows])
        tables = json.loads(world.cli("diff", f"{dataset}.*", f"{dataset}_copy.*", "--json").stdout)["tables"]
    assert (tables["events"]["missing"], tables["log_rows"]) == (1, {"only_in": "source"})
