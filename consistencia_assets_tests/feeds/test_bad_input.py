"""Bad input is refused with its cause, and the copy stays as it was."""

import pytest
from pydantic import ValidationError

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.project.feeds import FeedCycleSpec, FeedSpec, reference_name
from consistencia_assets_tests.support.feeds import ORDERS, Fed

NEW = "INSERT INTO orders VALUES (4, NULL, '2026-07-04Z')"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            f"ALTER TABLE orders ALTER id TYPE numeric; {NEW.replace('(4', '(6.75')}",
            "type of id has changed: it is numeric",
        ),
        (f"ALTER TABLE orders ALTER status TYPE date USING NULL; {NEW}", "type of status has changed"),
        ("TRUNCATE orders", "public.orders is empty, or lacks all the 3 rows"),
        (f"{NEW}; {NEW}", "key id is duplicated in 1 row"),
        (f"{NEW}; INSERT INTO orders VALUES (1, 'twin', '2026-07-04Z')", "key id is duplicated"),
        (f"{NEW}; INSERT INTO orders VALUES (NULL, 'open', '2026-07-04Z')", "key id is NULL in 1 row"),
        (f'{NEW}; ALTER TABLE orders ADD "Status" int', "cannot tell Status from status"),
        (f"{NEW}; ALTER TABLE orders ADD _deleted_at date", "cannot tell _deleted_at from the feed's own"),
        ("ALTER TABLE orders RENAME updated_at TO updated_on", "no column updated_at. Did you mean updated_on"),
    ],
)
def test_a_source_that_cannot_be_copied_stops_a_load_and_a_run(orders, shop, change, cause):
    orders.load()
    before = orders.types(), orders.rows()
    shop.execute(change)
    for attempt in (orders.load, orders.run):
        with pytest.raises(Refused, match=cause):
            attempt()
    assert (orders.types(), orders.rows()) == before


@pytest.mark.parametrize(("key", "cause"), [("1", "is duplicated"), ("NULL", "is NULL")])
def test_a_bad_key_behind_the_cursor_stops_the_proof(orders, shop, key, cause):
    orders.load()
    before = orders.rows()
    shop.execute(f"INSERT INTO orders VALUES ({key}, 'twin', '2026-06-01Z'); DELETE FROM orders WHERE id = 2")
    with pytest.raises(Refused, match=f"key id {cause}"):
        orders.run()
    assert orders.rows() == before


def test_a_wider_type_that_the_copy_holds_already_is_no_change(orders, shop):
    orders.load()
    shop.execute("ALTER TABLE orders ALTER id TYPE bigint, ALTER status TYPE varchar(50)")
    assert orders.load().read == 1


def test_an_emptied_source_can_be_accepted_and_filled_again(orders, shop):
    orders.load()
    shop.execute("TRUNCATE orders")
    assert orders.prove(accept_deletions=True) == {"surplus": 3}
    assert orders.prove() == {}
    shop.execute("INSERT INTO orders VALUES (1, 'back', '2026-06-01Z')")
    assert (orders.load().inserted, orders.live("id, status"), len(orders.rows())) == (1, [(1, "back")], 3)


def test_a_feed_writes_only_to_a_table_that_it_made(world, orders):
    orders.load()
    with pytest.raises(Refused, match="belongs to the feed orders, so other will not write to it"):
        Fed(world, name="other", table="orders").load()
    orders.execute("DROP TABLE TARGET")
    world.hand.create(orders.target, "id INT64, status STRING, updated_at TIMESTAMP, _deleted_at TIMESTAMP")
    with pytest.raises(Refused, match="exists, and no feed made it"):
        orders.run()
    assert orders.rows() == []


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("key: updated_at", "loaded by the key id, and `key` has changed"),
        ("key: id, cursor: status", r"status \(text\) cannot be the cursor"),
        ("key: id, cursor: updated_at, ignore: updated_at", "cannot be the cursor"),
        ("key: id, columns: [stats]", "no column stats. Did you mean status"),
        ("key: id, rename: {stats: state}", "no column stats. Did you mean status"),
        ("key: id, rename: {status: UPDATED_AT}", "cannot tell updated_at from status"),
        ("key: id, ignore: id", "part of the key"),
        ("key: id, ignore: stats", "no column stats. Did you mean status"),
    ],
)
def test_a_declaration_that_does_not_suit_the_tables_is_refused(world, orders, declared, cause):
    orders.load()
    with pytest.raises(Refused, match=cause):
        Fed(world, f"source: {{connection: SHOP_URL, table: orders}}, {declared}").load()


def test_a_failure_of_the_source_quotes_no_value(world, orders):
    with pytest.raises(SystemFault, match="SQLSTATE 22P02") as failure:
        Fed(world, ORDERS.replace("orders}", "orders, where: 'status::int > 0'}")).load()
    assert "open" not in str(failure.value)


TABLE = {"source": {"connection": "SHOP_URL", "table": "orders"}, "target": "raw.orders", "key": "id"}
MAILBOX = {"connection": "MAIL_URL", "from": "a@example.com", "attachment": "a*"}


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"key": [], "cursor": "at"}, "`key`"),
        ({"target": "orders"}, "as dataset.table"),
        ({"source": {"connection": "postgresql://u:secret@host/db", "table": "t"}}, "the name of a setting"),
        ({"source": {"connection": "SHOP_URL", "table": "postgresql://u:secret@host/db"}}, "and no URL"),
        ({"source": {"connection": "SHOP_URL"}}, "should have `table`, `file`"),
        ({"source": {**MAILBOX, "table": "t"}}, "something that is for a mailbox"),
        ({"source": MAILBOX, "columns": {"sku": "text"}, "cursor": "at"}, "and no `cursor`"),
        ({"columns": {"sku": "text"}}, "is for a mailbox"),
        ({"columns": []}, "an empty list of `columns`"),
        ({"deletes": "hard"}, "'mark' or 'erase'"),
        ({"checks": {"a": "TRUE; DROP TABLE raw.orders"}}, "should be a GoogleSQL condition"),
        ({"checks": {"a b": "TRUE"}}, "has the name 'a b'"),
        ({"checks": {"id_exists": "TRUE"}, "references": {"id": "raw.a.id"}}, "both called id_exists"),
        ({"references": {"id": "shops.id"}}, "as dataset.table.column"),
        ({"schedule": "daily"}, "cron schedule"),
    ],
)
def test_a_wrong_declaration_says_what_it_should_be(wrong, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        FeedSpec.model_validate(TABLE | wrong)
    assert "secret" not in str(refusal.value)


def test_a_cycle_takes_durations_as_people_write_them():
    assert FeedCycleSpec(every="1 hour").model_dump() == {"every": "1h", "pause": "0s"}
    with pytest.raises(ValidationError, match="should be a duration"):
        FeedCycleSpec(pause="soon")


def test_references_on_columns_in_another_script_get_checks_of_their_own():
    assert [reference_name(column) for column in ("año", "顧客", "商品")] == [
        "ano_exists",
        "u9867u5ba2_exists",
        "u5546u54c1_exists",
    ]
