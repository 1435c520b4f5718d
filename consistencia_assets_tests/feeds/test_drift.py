"""Each way in which a copy drifts is mended by the next run."""

import json
from dataclasses import replace

import pytest

from consistencia_assets.compare.tables import sides
from consistencia_assets.core.errors import Refused
from consistencia_assets_tests.support.feeds import ORDERS, Fed, once_after_a_write, some
from consistencia_assets_tests.support.world import HOUR


def counts(loaded):
    return loaded.read, loaded.inserted, loaded.updated


def in_source(shop, columns="id, status"):
    return shop.execute(f"SELECT {columns} FROM orders ORDER BY 1")


def test_a_load_reads_from_its_cursor_and_a_rerun_changes_nothing(orders, shop):
    assert counts(orders.load()) == (3, 3, 0)
    shop.execute("""
        INSERT INTO orders VALUES (4, 'open', '2026-07-04Z'), (5, 'open', '2026-07-04Z'), (6, 'open', NULL);
        UPDATE orders SET status = 'paid', updated_at = '2026-07-04Z' WHERE id = 1
    """)
    assert counts(orders.load()) == (5, 3, 1)
    shop.execute("UPDATE orders SET status = 'tied' WHERE id IN (5, 6)")
    assert counts(orders.load()) == (4, 0, 2)
    again = orders.load()
    assert (counts(again), again.rows) == ((4, 0, 0), 6)
    assert orders.live("id, status") == in_source(shop)


def test_what_no_cursor_sees_is_mended_and_counted_by_kind(orders, shop):
    assert orders.prove() == {}
    shop.execute("""
        INSERT INTO orders VALUES (0, 'late', '2026-06-01Z');
        UPDATE orders SET status = 'silent' WHERE id = 1;
        DELETE FROM orders WHERE id = 2
    """)
    orders.execute("INSERT INTO TARGET SELECT * FROM TARGET WHERE id = 1")
    assert orders.prove() == {"missing": 1, "surplus": 1, "duplicated": 1}
    assert orders.live("id, status") == in_source(shop)
    assert orders.rows("id, status, _deleted_at", "id = 2") == [(2, "open", orders.world.now)]

    shop.execute("INSERT INTO orders VALUES (2, 'back', '2026-06-01Z'); UPDATE orders SET status = NULL WHERE id = 1")
    outcome = orders.run()
    assert some(outcome.findings.mended) == {"missing": 1, "different": 1}
    assert (outcome.summary["source_rows"], outcome.summary["target_rows"], outcome.open_gaps) == (4, 4, 0)
    assert orders.rows("id, status") == orders.live("id, status") == in_source(shop)


@pytest.mark.parametrize(
    ("kind", "first", "second", "wild"),
    [
        ("timestamptz", "'2026-07-20 10:00Z'", "'2026-07-20 11:00Z'", "'infinity'"),
        ("timestamp", "'2026-07-20 10:00'", "'2026-07-20 11:00'", "'2099-01-01'"),
        ("date", "'2026-07-20'", "'2026-07-21'", "'infinity'"),
        ("numeric", "7.5", "8.25", "'NaN'"),
        ("bigint", "7", "8", "NULL"),
    ],
)
def test_no_zone_or_wild_value_makes_a_cursor_skip_rows(world, shop, kind, first, second, wild):
    shop.execute(f"CREATE TABLE orders (id int, at {kind}); INSERT INTO orders VALUES (1, {first}), (2, {wild})")
    orders = Fed(world, f"{ORDERS}, cursor: AT")
    orders.load()
    shop.execute(f"INSERT INTO orders VALUES (3, {second})")
    assert counts(orders.load()) == (3, 1, 0)
    assert counts(orders.load()) == (2, 0, 0)


def test_a_cursor_comes_back_down_when_the_row_that_raised_it_is_gone(world, shop):
    shop.execute("CREATE TABLE orders (id int); INSERT INTO orders VALUES (1), (2), (999999)")
    orders = Fed(world, f"{ORDERS}, cursor: id")
    orders.load()
    shop.execute("DELETE FROM orders WHERE id = 999999")
    assert orders.prove() == {"surplus": 1}
    shop.execute("INSERT INTO orders VALUES (3)")
    assert orders.load().inserted == 1


def test_another_where_reads_every_row_again(world, orders):
    narrow = "source: {connection: SHOP_URL, table: orders, where: id > 2}, key: id, cursor: updated_at"
    assert Fed(world, narrow).load().rows == 1
    assert orders.load().rows == 3


def test_over_half_of_a_large_table_is_marked_only_when_that_is_accepted(orders, shop):
    shop.execute("INSERT INTO orders SELECT n, 'open', '2026-06-01Z' FROM generate_series(4, 200) AS n")
    orders.load()
    shop.execute("DELETE FROM orders WHERE id > 100")
    assert orders.run().open_gaps == 100
    assert orders.prove() == {"surplus": 100}
    shop.execute("DELETE FROM orders WHERE id > 49")
    with pytest.raises(Refused, match=r"lacks 51 of the 100 rows .* consistencia run orders --accept-deletions"):
        orders.run()
    assert len(orders.live("id")) == 100
    assert orders.prove(accept_deletions=True) == {"surplus": 51}
    assert (len(orders.live("id")), len(orders.rows())) == (49, 200)


def test_a_dry_run_tells_what_differs_and_writes_nothing(orders, shop):
    assert some(orders.run(dry_run=True).findings.counts.kinds) == {"missing": 3}
    assert orders.world.hand.tables(orders.dataset) == []
    orders.load()
    before = orders.rows()
    shop.execute("DELETE FROM orders WHERE id = 1; ALTER TABLE orders ADD note text DEFAULT 'new'")
    outcome = orders.run(dry_run=True)
    assert (some(outcome.findings.counts.kinds), outcome.needs_attention) == ({"surplus": 1, "different": 2}, True)
    assert orders.rows() == before


def test_a_row_that_never_stops_changing_is_no_gap(orders, shop, monkeypatch):
    orders.load()
    source, read = type(orders.feed.copy.source), type(orders.feed.copy.source).batches

    def busy(*arguments, **options):
        shop.execute("""
            UPDATE orders SET status = status || '+' WHERE id = 1;
            INSERT INTO orders SELECT MAX(id) + 1, 'new', '2026-06-01Z' FROM orders;
            DELETE FROM orders WHERE id = (SELECT MAX(id) - 2 FROM orders) AND id > 3
        """)
        return read(*arguments, **options)

    monkeypatch.setattr(source, "batches", busy)
    assert orders.prove()["different"] == 1


def test_what_mending_does_not_mend_is_a_gap_that_verify_only_looks_at(orders, shop, monkeypatch):
    world = orders.world
    orders.load()
    shop.execute("UPDATE orders SET status = 'silent' WHERE id = 1; DELETE FROM orders WHERE id = 2")
    warehouse = type(world.systems().warehouse)
    write = warehouse.write

    def storing_only_the_position(self, change):
        write(self, replace(change, statements=change.statements[:1]))

    with monkeypatch.context() as broken:
        broken.setattr(warehouse, "write", storing_only_the_position)
        outcome = orders.run()
    assert (some(outcome.findings.counts.kinds), some(outcome.findings.mended)) == ({"surplus": 1, "different": 1}, {})
    assert (outcome.needs_attention, outcome.open_gaps) == (True, 2)
    assert json.loads(outcome.summary["by_column"]) == {"status": 1}

    before = orders.rows()
    shop.execute("UPDATE orders SET status = 'open' WHERE id = 1")
    world.now += HOUR
    orders.verify()
    assert (orders.rows(), orders.feed.gaps(world.systems()).count_open().unacknowledged) == (before, 1)
    world.now += HOUR
    assert orders.prove() == {"surplus": 1}


def test_too_many_keys_to_ask_for_are_mended_from_one_read(orders, shop, monkeypatch):
    orders.load()
    monkeypatch.setattr(sides, "MOST_KEYS_LOOKED_UP", 1)
    source, asked_for = type(orders.feed.copy.source), []
    read = source.batches

    def recorded(side, systems, selection, keys=None):
        asked_for.append(keys)
        return read(side, systems, selection, keys)

    monkeypatch.setattr(source, "batches", recorded)
    shop.execute("UPDATE orders SET status = 'silent' WHERE id = 1; DELETE FROM orders WHERE id = 2")
    assert orders.prove() == {"surplus": 1, "different": 1}
    # The load, the first pass, the second look and the repair each read the table once.
    assert asked_for == [None] * 4
    assert orders.live("id, status") == in_source(shop)


def test_a_load_between_mending_and_its_second_look_makes_no_gap(orders, shop, monkeypatch):
    orders.load()
    shop.execute("UPDATE orders SET status = 'silent' WHERE id = 1")

    def overtake():
        shop.execute("UPDATE orders SET status = 'newer', updated_at = '2026-07-09Z' WHERE id = 1")
        orders.load()

    # The run's own load finds nothing new, so its first write is the repair.
    once_after_a_write(monkeypatch, orders.world, overtake)
    assert orders.prove() == {"different": 1}
    assert orders.live("id, status") == [(1, "newer"), (2, "open"), (3, "open")]


def test_checks_and_references_count_the_live_rows_that_fail(world, shop):
    shop.execute("""
        CREATE TABLE shops (id int); INSERT INTO shops VALUES (1), (2);
        CREATE TABLE orders (id int, total numeric, "dueño" int);
        INSERT INTO orders VALUES (1, 5, 1), (2, -1, 2), (3, NULL, NULL), (4, -1, 9), (5, 0, 8)
    """)
    shops = Fed(world, "source: {connection: SHOP_URL, table: shops}, key: id", "shops")
    checks = "checks: {positive_total: total >= 0, known: id IS NOT NULL}"
    orders = Fed(world, f"{ORDERS}, {checks}, references: {{dueño: {shops.target}.id}}")
    orders.load()
    with pytest.raises(Refused, match="shops does not exist"):
        orders.feed.failing_rows(world.systems())
    shops.load()
    assert orders.feed.failing_rows(world.systems()) == {"positive_total": 2, "known": 0, "dueno_exists": 2}
    shops.execute("UPDATE TARGET SET _deleted_at = CURRENT_TIMESTAMP() WHERE id = 1")
    orders.execute("UPDATE TARGET SET _deleted_at = CURRENT_TIMESTAMP() WHERE id IN (2, 4, 5)")
    assert orders.feed.failing_rows(world.systems()) == {"positive_total": 0, "known": 0, "dueno_exists": 1}


@pytest.mark.parametrize("is_loaded_between", [False, True])
def test_new_rows_in_their_place_do_not_hide_that_the_old_are_gone(world, shop, is_loaded_between):
    shop.execute("CREATE TABLE orders AS SELECT generate_series(1, 200) AS id")
    feed = Fed(world)
    feed.prove()
    shop.execute("UPDATE orders SET id = id + 1000")
    if is_loaded_between:
        feed.load()
    with pytest.raises(Refused, match="--accept-deletions"):
        feed.run()
    assert len(feed.live("id")) == 400


def test_a_key_below_one_is_spelt_alike_in_the_copy(world, shop):
    shop.execute("CREATE TABLE orders AS SELECT id::numeric(3, 3) FROM (VALUES (0.5), (-0.25), (0)) AS t (id)")
    assert Fed(world).prove() == {}
