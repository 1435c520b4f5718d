"""Columns come, go and grow, in the source and in the declaration. No row of the copy mixes two versions."""

from decimal import Decimal

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.column_names import is_refused_by_bigquery
from consistencia_assets_tests.support.feeds import ORDERS, Fed, some
from consistencia_assets_tests.support.world import HOUR

PEOPLE = f"{ORDERS}, cursor: version"


@pytest.fixture
def people(world, shop):
    shop.execute("""
        CREATE TABLE orders (id int PRIMARY KEY, name text, email text, total numeric(10, 2), version int);
        INSERT INTO orders SELECT n, 'name' || n, n || '@example.com', n, n FROM generate_series(1, 3) AS n
    """)
    feed = Fed(world, PEOPLE)
    feed.load()
    return feed


@pytest.mark.parametrize("left_out", ["ignore: EMAIL", "columns: [name, total]"])
def test_a_column_that_is_no_longer_copied_is_emptied_in_deleted_rows_too(world, shop, people, left_out):
    shop.execute("DELETE FROM orders WHERE id IN (1, 2)")
    people.prove()
    narrower = Fed(world, f"{PEOPLE}, {left_out}")
    shop.execute("INSERT INTO orders VALUES (2, 'another', 'another@example.com', 0, 4)")
    narrower.load()
    assert narrower.rows("id, name, email") == [(1, "name1", None), (2, "another", None), (3, "name3", None)]
    assert (narrower.prove(), narrower.load().retained_columns) == ({}, [])
    assert narrower.news() == ["its columns have changed. No longer copied, and emptied: email."]
    people.load()
    assert people.live("id, email") == [(2, "another@example.com"), (3, "3@example.com")]


def test_a_column_that_an_earlier_release_ignored_keeps_its_values_and_each_run_names_it(world, shop, people):
    people.execute(
        f"""
        UPDATE {people.dataset}._consistencia_orders
        SET state = '{{"reached": 3, "scope": "{people.feed.scope}", "cursor": "version", "key": ["id"], "types":
            {{"id": "integer INT64", "name": "text STRING", "version": "integer INT64"}}}}'
        WHERE TRUE
    """.replace("\n", " ")
    )
    narrower = Fed(world, f"{PEOPLE}, ignore: [email, total]")
    assert narrower.load().retained_columns == narrower.run().findings.loaded.retained_columns == ["email", "total"]
    assert (narrower.rows("email"), narrower.news()) == ([(f"{n}@example.com",) for n in (1, 2, 3)], [])
    narrower.execute("ALTER TABLE TARGET DROP COLUMN email")
    assert narrower.load().retained_columns == ["total"]


def test_a_renamed_column_is_told_once_and_is_null_in_the_rows_written_since(shop, people):
    shop.execute("ALTER TABLE orders RENAME name TO title; UPDATE orders SET title = 'new', version = 4 WHERE id = 1")
    assert people.load().added_columns == ["title"]
    assert people.prove() == {}
    assert people.rows("name, title", "id = 1") == [(None, "new")]
    [told] = people.news()
    assert ("and filled: title." in told, "from now on: name." in told) == (True, True)


@pytest.mark.parametrize("declared", [PEOPLE, f"{PEOPLE}, columns: [name, email, total]"])
def test_a_dropped_column_keeps_its_values_until_its_row_is_written_or_it_is_ignored(world, shop, people, declared):
    shop.execute("ALTER TABLE orders DROP email; UPDATE orders SET name = 'silent' WHERE id = 1")
    feed = Fed(world, declared)
    assert feed.prove() == {"different": 1}
    assert feed.rows("id, email") == [(1, None), (2, "2@example.com"), (3, "3@example.com")]
    assert len(feed.news()) == 1
    Fed(world, f"{PEOPLE}, ignore: email").load()
    assert feed.rows("email") == [(None,)] * 3


def test_rename_follows_a_column_that_the_source_has_renamed(world, shop, people):
    shop.execute("ALTER TABLE orders RENAME name TO title; UPDATE orders SET title = 'silent' WHERE id = 1")
    renamed = Fed(world, f"{PEOPLE}, rename: {{title: name}}")
    assert (renamed.load().updated, renamed.prove(), renamed.news()) == (1, {}, [])
    assert renamed.rows("name") == [("name2",), ("name3",), ("silent",)]


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [
        ("numeric(10, 2)", "numeric(12, 2)", "9999999999.99"),
        ("numeric(10, 2)", "numeric(10, 4)", "0.0001"),
        ("numeric(10, 2)", "numeric", "0.123456789012"),
        ("integer", "numeric(12, 2)", "6.75"),
        ("numeric(12, 4)", "numeric(10, 2)", "6.75"),
    ],
)
def test_a_number_with_other_digits_goes_on_loading_and_is_told_once(world, shop, before, after, value):
    shop.execute(f"CREATE TABLE orders (id int, total {before}); INSERT INTO orders VALUES (1, 12345), (2, 7)")
    feed = Fed(world, f"{ORDERS}, cursor: id")
    feed.load()
    shop.execute("DELETE FROM orders WHERE id = 1")
    feed.prove()
    shop.execute(f"ALTER TABLE orders ALTER total TYPE {after}; INSERT INTO orders VALUES (3, {value})")
    feed.load()
    assert feed.rows("id, total") == [(1, 12345), (2, 7), (3, Decimal(value))]
    assert feed.prove() == {}
    [told] = feed.news()
    assert f"total ({before} to {after})".replace(", ", ",") in told


@pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)
def test_a_column_that_no_type_can_widen_keeps_its_values_and_rounds_no_new_one(world, shop):
    shop.execute(f"CREATE TABLE orders (id int, total numeric(36, 2)); INSERT INTO orders VALUES (1, {10**33})")
    feed = Fed(world)
    feed.load()
    shop.execute("ALTER TABLE orders ALTER total TYPE numeric; INSERT INTO orders VALUES (2, 0.0001), (3, 0.00001)")
    assert feed.load().misfits == {"total": 1}
    assert feed.rows("id, total") == [(1, 10**33), (2, Decimal("0.0001"))]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("numeric", "1.5", f"1.00 / 3 * 1.16 * 1.{'0' * 20}1"),
        ("numeric(10, 2)", "1.5", "'NaN'"),
        ("timestamptz", "'2026-07-01Z'", "'12026-07-01Z'"),
        ("timestamp", "'infinity'", "'0044-03-15 BC'"),
        ("date", "'2026-07-01'", "'0044-03-15 BC'"),
    ],
)
def test_a_value_that_does_not_fit_makes_its_row_a_gap_and_the_rest_loads(world, shop, kind, good, bad):
    if world.settings.gcp_project_id and kind == "date":
        pytest.skip("The emulator's dates reach further than BigQuery's.")
    shop.execute(f"CREATE TABLE orders (id int, value {kind}); INSERT INTO orders VALUES (1, {good}), (2, {good})")
    feed = Fed(world)
    feed.load()
    before = feed.rows(where="id = 1")
    shop.execute(f"UPDATE orders SET value = {bad} WHERE id = 1; INSERT INTO orders VALUES (3, {bad}), (4, {good})")
    loaded = feed.load()
    assert (loaded.inserted, loaded.misfits) == (1, {"value": 2})
    for _ in range(2):
        outcome = feed.run()
        assert (some(outcome.findings.counts.kinds), outcome.open_gaps) == ({"missing": 1, "different": 1}, 2)
    assert (feed.rows(where="id = 1"), feed.live("id")) == (before, [(1,), (2,), (4,)])
    assert ["value (2)" in told for told in feed.news()] == [True]
    shop.execute(f"UPDATE orders SET value = {good}")
    feed.prove()
    assert feed.live("id") == [(1,), (2,), (3,), (4,)]


def test_erasing_removes_the_deleted_rows_and_those_that_were_marked_before(world, shop, people):
    shop.execute("DELETE FROM orders WHERE id = 1")
    people.prove()
    erasing = Fed(world, f"{PEOPLE}, deletes: erase")
    shop.execute("DELETE FROM orders WHERE id = 2")
    assert (erasing.prove(), erasing.rows("id")) == ({"surplus": 1}, [(3,)])


@pytest.mark.parametrize("name", ["total ($)", "a.b", "a/b", "a,b", "si!", "_PARTITION_day", "_table_x", "a" * 301])
def test_the_names_that_bigquery_refuses_are_known(name):
    assert is_refused_by_bigquery(name)
    assert not any(map(is_refused_by_bigquery, ["Año", "two words", "100%", "a-b", "_file", "1st"]))


@pytest.mark.always_on_bigquery
@pytest.mark.parametrize("either_world", ["bigquery"], indirect=True)
def test_a_name_that_bigquery_refuses_is_caught_before_the_read_and_can_be_renamed(world, shop):
    shop.execute('CREATE VIEW orders AS SELECT id, 10 / (id - 1) AS "total ($)" FROM generate_series(1, 2) AS id')
    with pytest.raises(Refused, match=r"no column be called total \(\$\).*`rename`"):
        Fed(world).load()
    feed = Fed(world, ORDERS.replace("orders}", "orders, where: id = 2}") + ', rename: {"total ($)": total}')
    feed.load()
    assert feed.rows("id, total") == [(2, 10)]


@pytest.mark.parametrize("declared", ["ignore: email", "deletes: erase"])
def test_what_leaves_the_copy_for_good_leaves_the_report_too(world, shop, people, declared):
    shop.execute("UPDATE orders SET total = 'NaN', email = 'new@example.com' WHERE id = 1")
    people.run()
    assert "new@example.com" in str(world.table("comparison_differences"))
    world.now += HOUR
    assert Fed(world, f"{PEOPLE}, {declared}").run().open_gaps == 1
    assert "example.com" not in str(world.table("comparison_differences"))
