"""Things change between the steps of a run, or between two runs, and the feed's shortcuts must not hide that."""

import pytest

from consistencia_assets.cli.feeds import describe_failing_checks
from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.feeds import ORDERS, Fed, once_after_a_read, once_after_a_write

BY_CURSOR = f"{ORDERS}, cursor: version"


@pytest.fixture
def people(shop):
    shop.execute("""
        CREATE TABLE orders AS
        SELECT n AS id, 'name' || n AS name, n || '@example.com' AS email, n AS version FROM generate_series(1, 3) AS n
    """)


@pytest.mark.parametrize("declared", [ORDERS, BY_CURSOR])
@pytest.mark.parametrize("change", ["UPDATE orders SET name = 'brief' WHERE id = 3", "DELETE FROM orders WHERE id = 3"])
def test_a_load_undoes_what_a_proof_mended_once_the_source_is_as_before(
    world, shop, people, monkeypatch, declared, change
):
    feed = Fed(world, declared)
    feed.load()
    once_after_a_read(monkeypatch, feed, lambda: shop.execute(change))
    assert sum(feed.prove().values()) == 1
    shop.execute("DELETE FROM orders WHERE id = 3; INSERT INTO orders VALUES (3, 'name3', '3@example.com', 3)")
    feed.load()
    assert feed.live("name") == [("name1",), ("name2",), ("name3",)]


def test_a_table_that_is_swapped_after_the_load_is_not_mended_from(world, shop, monkeypatch):
    rows = "SELECT n AS id, '{0}' AS name, '{0}' AS email FROM generate_series(1, {1}) AS n"
    shop.execute(f"CREATE TABLE orders AS {rows.format('client', 20)}")
    feed, swap = Fed(world), f"DROP TABLE orders; CREATE TABLE orders AS {rows.format('test', 12)}"
    once_after_a_read(monkeypatch, feed, lambda: shop.execute(swap))
    with pytest.raises(Refused, match="--accept-source"):
        feed.run()
    assert feed.live("name") == [("client",)] * 20


def test_held_rows_are_told_once_though_another_load_overtakes_the_proof(world, shop, monkeypatch):
    shop.execute("CREATE TABLE orders AS SELECT n AS id, n AS version FROM generate_series(1, 500) AS n")
    feed = Fed(world, BY_CURSOR)
    feed.load()
    shop.execute("DELETE FROM orders WHERE id <= 100")

    def overtake():
        shop.execute("INSERT INTO orders VALUES (501, 501)")
        feed.load()

    # The load finds nothing new, so the first write is the one that records the held rows.
    once_after_a_write(monkeypatch, world, overtake)
    assert feed.run().findings.held == 100
    assert ["lacks 100 rows" in one for one in feed.news()] == [True]


@pytest.mark.parametrize("left_out", ["ignore: email", "columns: [name]"])
def test_a_renamed_column_is_emptied_when_it_is_left_out_and_its_rename_is_removed(world, people, left_out):
    Fed(world, f"{BY_CURSOR}, rename: {{email: contact}}").load()
    feed = Fed(world, f"{BY_CURSOR}, {left_out}")
    feed.load()
    assert feed.rows("contact") == [(None,)] * 3
    assert feed.news() == ["its columns have changed. No longer copied, and emptied: contact."]


def test_a_column_of_the_copy_that_gets_another_source_column_is_read_again(world, people):
    Fed(world, f"{BY_CURSOR}, ignore: name, rename: {{email: contact}}").load()
    feed = Fed(world, f"{BY_CURSOR}, ignore: email, rename: {{name: contact}}")
    feed.load()
    assert feed.rows("contact") == [("name1",), ("name2",), ("name3",)]


def test_a_check_is_counted_again_when_its_column_is_emptied(world, people):
    checked = f"{BY_CURSOR}, checks: {{has_email: email IS NOT NULL}}"
    assert Fed(world, checked).load().checks["has_email"]["failing"] == 0
    assert Fed(world, f"{checked}, ignore: email").load().checks["has_email"]["failing"] == 3


def test_a_table_of_keys_alone_can_move_though_its_copy_has_an_emptied_column(world, people, postgres_server):
    Fed(world).load()
    feed = Fed(world, f"{ORDERS}, columns: [id]")
    feed.load()
    other = postgres_server.another()
    other.execute("CREATE TABLE orders AS SELECT generate_series(1, 4) AS id")
    world.given["connections"] = {"SHOP_URL": other.url()}
    assert feed.load().inserted == 1


def test_investigate_goes_on_when_a_failing_check_can_no_longer_be_run(world, people):
    feed = Fed(world, f"{ORDERS}, checks: {{early: version < 3}}")
    feed.load()
    feed.execute("DROP TABLE TARGET")
    assert "the check early fails for 1 row" in str(describe_failing_checks(feed.systems(), [feed.feed]))


@pytest.mark.always_on_bigquery
def test_another_key_is_refused_by_a_partitioned_copy_whose_position_was_dropped(world, people, monkeypatch):
    monkeypatch.setattr(DuckDBWarehouse, "bills_by_partition", True)
    feed = Fed(world)
    feed.load()
    feed.execute(f"DROP TABLE {feed.dataset}._consistencia_orders")
    with pytest.raises(Refused, match="`key` has changed"):
        Fed(world, ORDERS.replace("key: id", "key: email")).load()
    assert (feed.load().inserted, feed.live("id")) == (0, [(1,), (2,), (3,)])
