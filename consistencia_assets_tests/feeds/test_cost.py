"""What a load asks of BigQuery: nothing when nothing is new, and only some partitions when little is."""

import re

import pytest

from consistencia_assets.warehouse.bigquery import BigQueryWarehouse
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.feeds import ORDERS, Fed
from consistencia_assets_tests.support.jobs import JobCounter

CHECKS = "checks: {positive: total >= 0}"


@pytest.fixture
def reads(world, monkeypatch):
    """The text of each statement that names a copy. DuckDB's copies get buckets too, as BigQuery's do."""
    texts, engine = [], BigQueryWarehouse if world.settings.gcp_project_id else DuckDBWarehouse
    spell = engine._sql

    def spelt(warehouse, query):
        if any(str(table).endswith("_raw.orders") for table in query.tables.values()):
            texts.append(query.text)
        return spell(warehouse, query)

    monkeypatch.setattr(engine, "_sql", spelt)
    monkeypatch.setattr(engine, "bills_by_partition", True)
    return texts


@pytest.mark.parametrize(
    ("cursor", "value"),
    [("", "n"), ("at", "n"), ("at", "n / 10"), ("at", "n / 4.0"), ("at", "NULL::int"), ("at", "DATE '2026-01-01' + n")],
)
def test_a_load_with_nothing_new_reads_nothing_of_the_copy(world, shop, reads, cursor, value):
    shop.execute(f"CREATE TABLE orders AS SELECT n AS id, {value} AS at, -n AS total FROM generate_series(1, 20) AS n")
    feed = Fed(world, f"{ORDERS}, {CHECKS}" + (f", cursor: {cursor}" if cursor else ""))
    feed.prove()
    changes = ["UPDATE orders SET total = -99 WHERE id = 20", "DELETE FROM orders WHERE id = 1"]
    for change, updated, failing in zip(changes, (1, 0), (20, 19), strict=True):
        shop.execute(change)
        assert feed.run().findings.loaded.updated == updated
        reads.clear()
        loaded = feed.load()
        assert (reads, loaded.updated, loaded.rows, loaded.checks["positive"]["failing"]) == ([], 0, failing, failing)


@pytest.mark.parametrize(
    ("key", "columns"),
    [("id", "md5(n::text)::uuid AS id"), ("id", "n * 10000 AS id"), ("[shop, id]", "1 AS shop, n::text::bytea AS id")],
)
def test_a_small_load_reads_only_the_buckets_of_its_keys(world, shop, reads, key, columns):
    shop.execute(f"CREATE TABLE orders AS SELECT {columns}, n AS at, n AS total FROM generate_series(1, 200) AS n")
    feed = Fed(world, f"source: {{connection: SHOP_URL, table: orders}}, key: {key}, cursor: at, {CHECKS}")
    feed.load()
    shop.execute("UPDATE orders SET total = 0, at = at + 200 WHERE at <= 2")
    reads.clear()
    assert feed.load().updated == 2
    buckets = [re.search(r"_key_bucket IN \(([\d, ]+)\)", text) for text in reads if not text.startswith("INSERT")]
    assert [len(found[1].split(",")) for found in buckets] == [3, 2]
    feed.execute("UPDATE TARGET SET _key_bucket = NULL WHERE total = 5")
    shop.execute("UPDATE orders SET at = 500 WHERE at = 5")
    assert feed.prove() == {"duplicated": 1}
    assert len(feed.rows()) == 200


def test_nor_does_the_load_after_a_large_one(world, shop, reads):
    shop.execute("CREATE TABLE orders AS SELECT n AS id, n / 10 AS at FROM generate_series(1, 12345) AS n")
    feed = Fed(world, f"{ORDERS}, cursor: at")
    feed.load()
    reads.clear()
    assert (feed.load().read, reads) == (6, [])


@pytest.mark.always_on_bigquery
@pytest.mark.parametrize("either_world", ["bigquery"], indirect=True)
def test_the_jobs_of_an_idle_load_and_of_a_small_one(world, shop, monkeypatch):
    shop.execute("""
        CREATE TABLE orders (id uuid PRIMARY KEY, at timestamptz, total int);
        INSERT INTO orders SELECT md5(n::text)::uuid, DATE '2026-07-01' + n, n FROM generate_series(1, 5) AS n
    """)
    feed = Fed(world, f"{ORDERS}, cursor: at")
    feed.load()
    jobs = JobCounter(monkeypatch)
    assert (feed.load().read, jobs.all) == (1, [])
    shop.execute("UPDATE orders SET total = 0, at = '2026-07-10Z' WHERE total = 1")
    assert (feed.load().updated, feed.load().updated, len(jobs.all)) == (1, 0, 6)
    assert feed.rows("total") == [(0,), (2,), (3,), (4,), (5,)]
    assert world.systems().warehouse._get(feed.feed.copy.target).range_partitioning.field == "_key_bucket"


def test_a_load_tells_once_when_a_check_starts_or_stops_failing(world, shop):
    shop.execute("""
        CREATE TABLE shops AS SELECT 1 AS id;
        CREATE TABLE orders AS SELECT n AS id, n AS at, n AS total, 1 AS shop FROM generate_series(1, 5) AS n
    """)
    shops = Fed(world, "source: {connection: SHOP_URL, table: shops}, key: id", "shops")
    feed = Fed(world, f"{ORDERS}, cursor: at, {CHECKS}, references: {{shop: {shops.target}.id}}")

    def after(change):
        shop.execute(change)
        shops.load()
        return [checked["failing"] for checked in feed.load().checks.values()], [one[:40] for one in feed.news()]

    assert after("SELECT 1") == ([0, 0], [])
    assert after("INSERT INTO orders VALUES (6, 6, -1, 1)") == ([1, 0], ["1 row now failing the check positive. Th"])
    assert after("INSERT INTO orders VALUES (7, 7, -1, 2)") == ([2, 1], ["1 row now failing the check shop_exists."])
    assert after("INSERT INTO orders VALUES (8, 8, 1, 1)") == ([2, 1], [])
    assert feed.feed.copy.checks[0].some_failing_keys(world.systems(), ["id"], 5) == [{"id": 6}, {"id": 7}]
    assert after("INSERT INTO shops VALUES (2)") == ([2, 0], ["the check shop_exists passes again."])
    assert after("UPDATE orders SET total = 0, at = 9 WHERE total < 0") == (
        [0, 0],
        ["the check positive passes again."],
    )
