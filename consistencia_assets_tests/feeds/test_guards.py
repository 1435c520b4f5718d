"""A source that is wrong, half reloaded or restored does not rewrite the copy in silence."""

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.repaired_keys import REPAIRED_KEYS
from consistencia_assets_tests.support.feeds import ORDERS, Fed, some
from consistencia_assets_tests.support.world import HOUR

BY_CURSOR = f"{ORDERS}, cursor: id"


def rows(first, last, who="client"):
    return f"SELECT id, '{who}' || id AS name, '{who}@example.com' AS email FROM generate_series({first}, {last}) AS id"


@pytest.fixture
def orders(world, shop):
    shop.execute(f"CREATE TABLE orders AS {rows(1, 1000)}")
    feed = Fed(world, BY_CURSOR)
    feed.load()
    return feed


def point_at(world, postgres_server, table):
    other = postgres_server.another()
    other.execute(f"CREATE TABLE orders AS {table}")
    world.given["connections"] = {"SHOP_URL": other.url()}


@pytest.mark.parametrize(
    "table",
    [rows(1, 3, "test"), rows(1, 600, "test"), rows(1, 1200, "test"), rows(1, 600), rows(5000, 6000), rows(1, 0)],
    ids=["tiny", "over half", "larger", "a sample", "other keys", "empty"],
)
def test_another_database_stops_the_feed_before_a_row_is_changed(world, postgres_server, orders, table):
    before, right = orders.rows(), world.given["connections"]
    point_at(world, postgres_server, table)
    lenient = Fed(world, f"{ORDERS}, accept_deletions: true")
    for attempt in (orders.run, lenient.load):
        with pytest.raises(Refused, match=r"is not the table that .* consistencia run orders --accept-source"):
            attempt()
    assert orders.rows() == before
    world.given["connections"] = right
    assert (orders.load().updated, orders.news()) == (0, [])


def test_another_table_can_be_accepted_once(world, postgres_server, orders):
    point_at(world, postgres_server, rows(1, 1000, "test"))
    assert orders.prove(accept_source=True) == {"different": 999}
    assert (orders.prove(), orders.live("email")[0]) == ({}, ("test@example.com",))


def test_a_database_that_has_only_moved_goes_on_and_is_told_once(world, postgres_server, orders):
    point_at(world, postgres_server, rows(3, 1005))
    assert (orders.load().inserted, orders.prove()) == (5, {"surplus": 2})
    assert ["another database. Of the copy's 1,000 rows, it lacks 2" in one for one in orders.news()] == [True]


@pytest.mark.parametrize(
    "emptied", ["TRUNCATE orders; INSERT INTO orders", "DROP TABLE orders; CREATE TABLE orders AS"]
)
def test_other_rows_under_the_same_name_stop_the_feed(shop, orders, emptied):
    before = orders.rows()
    shop.execute(f"{emptied} {rows(401, 1100, 'test')}")
    with pytest.raises(Refused, match="it lacks 400 and differs in 600"):
        orders.load()
    assert orders.rows() == before


@pytest.mark.parametrize("then", ["", "VACUUM FULL orders"])
def test_an_honest_update_of_every_row_is_mended_stored_and_told_once(world, shop, orders, then):
    world.given["alert_min"] = 999
    shop.execute("UPDATE orders SET name = upper(name), email = upper(email)")
    shop.execute(then or "SELECT 1")
    assert (orders.prove(), orders.prove()) == ({"different": 999}, {})
    told = "a proof mended 999 rows. By kind: different (999). By column: email (999), name (999)."
    stored = [(row["record_key"], row["kind"], row["column_names"]) for row in world.table(REPAIRED_KEYS.name)]
    assert (orders.news(), sorted(stored)) == (
        [told],
        sorted((str(n), "different", "email, name") for n in range(1, 1000)),
    )


@pytest.mark.slow
def test_a_proof_in_the_middle_of_a_reload_marks_nothing_and_tells_once(world, shop, orders):
    shop.execute(f"TRUNCATE orders; INSERT INTO orders {rows(1, 550)}")
    for first, last, held in ((551, 700, 450), (701, 950, 300), (951, 1000, 50)):
        outcome = orders.run()
        assert (outcome.findings.held, outcome.open_gaps, outcome.needs_attention) == (held, held, True)
        assert len(orders.live("id")) == 1000
        shop.execute(f"INSERT INTO orders {rows(first, last)}")
        world.now += HOUR
    assert orders.prove() == {}
    assert ["lacks 450 rows" in one for one in orders.news()] == [True]


def test_a_large_deletion_goes_when_the_next_proof_agrees_and_a_further_one_waits(world, shop, orders):
    world.given["alert_min"] = 100
    shop.execute("DELETE FROM orders WHERE id > 800")
    assert some(orders.run().findings.mended) == {}
    shop.execute("DELETE FROM orders WHERE id > 650")
    world.now += HOUR
    outcome = orders.run()
    assert (some(outcome.findings.mended), outcome.open_gaps, len(orders.live("id"))) == ({"surplus": 200}, 150, 800)
    shop.execute("DELETE FROM orders WHERE id > 640")
    world.now += HOUR
    assert (orders.prove(), len(orders.live("id")), len(world.table(REPAIRED_KEYS.name))) == (
        {"surplus": 160},
        640,
        360,
    )
    assert [one.split(",")[0] for one in orders.news()] == ["its source lacks 200 rows", "its source lacks 150 rows"]


@pytest.mark.parametrize(("declared", "left"), [(BY_CURSOR, 900), (f"{BY_CURSOR}, accept_deletions: true", 10)])
def test_a_tenth_goes_at_once_and_so_does_any_number_that_is_accepted(world, shop, orders, declared, left):
    shop.execute(f"DELETE FROM orders WHERE id > {left}")
    assert Fed(world, declared).prove() == {"surplus": 1000 - left}


def test_a_load_says_how_a_restored_table_differs_and_goes_on_from_its_ids(shop, orders):
    shop.execute(f"DROP TABLE orders; CREATE TABLE orders AS {rows(1, 950)}")
    assert ["it lacks 50 and differs in 0" in text for text in orders.load().changes] == [True]
    shop.execute(f"INSERT INTO orders {rows(951, 960, 'new')}")
    assert (orders.load().updated, orders.news()) == (10, [])
