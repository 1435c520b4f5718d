"""Names and values arrive without loss."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from consistencia_assets_tests.support.feeds import ORDERS, Fed

LAST = datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)
UUID = "0b0e7c52-5a4f-4a53-9d3e-6f1c2b7a8e90"
WIDE = "1234567890" * 5 + ".5"
# PostgreSQL's type and literal, and the copy's type and value.
VALUES = [
    ("smallint", "-32768", "INT64", -32768),
    ("bigint", "9223372036854775807", "INT64", 2**63 - 1),
    ("numeric(12,2)", "1234567890.12", "NUMERIC", Decimal("1234567890.12")),
    ("price", "6.75", "NUMERIC", Decimal("6.75")),
    ("numeric", "0.1234567890123", "NUMERIC", Decimal("0.1234567890123")),
    ("numeric(65,30)", "12.5", "NUMERIC", Decimal("12.5")),
    ("numeric", WIDE, "STRING", WIDE),
    ("numeric", f"0.{'3' * 40}", "STRING", f"0.{'3' * 40}"),
    ("numeric(12,2)", "'NaN'", "STRING", "NaN"),
    ("money", "12.34", "NUMERIC", Decimal("12.34")),
    ("real", "1e20", "FLOAT64", 1e20),
    ("real", "0.1", "FLOAT64", 0.1),
    ("float8", "0.30000000000000004", "FLOAT64", 0.30000000000000004),
    ("boolean", "FALSE", "BOOL", False),
    ("text", "' ñ 🌮 ''{x}'' @y'", "STRING", " ñ 🌮 '{x}' @y"),
    ("varchar(5)", "''", "STRING", ""),
    ("mood", "'glad'", "STRING", "glad"),
    ("uuid", f"'{UUID}'", "STRING", UUID),
    ("bytea", "decode('00ff', 'hex')", "BYTES", b"\0\xff"),
    ("date", "'1500-02-28'", "DATE", date(1500, 2, 28)),
    ("date", "'infinity'", "DATE", date.max),
    ("date", "'0044-03-15 BC'", "STRING", "0044-03-15 BC"),
    ("time", "'14:30:00.5'", "TIME", time(14, 30, 0, 500000)),
    ("timestamp", "'1500-04-05 02:30:00.000001'", "DATETIME", datetime.fromisoformat("1500-04-05 02:30:00.000001")),
    ("timestamptz", "'2026-07-01 00:00-06'", "TIMESTAMP", datetime(2026, 7, 1, 6, tzinfo=UTC)),
    ("timestamptz(3)", "'infinity'", "TIMESTAMP", LAST),
    ("jsonb", """'{"a": 0.12345678901234567890123}'""", "STRING", '{"a": 0.12345678901234567890123}'),
    ("int[]", "'{{1,NULL},{3,4}}'", "STRING", "[[1,null],[3,4]]"),
    ("interval", "'1 month 2 days 00:00:03.5'", "STRING", "1 mon 2 days 00:00:03.5"),
    ("inet", "'192.0.2.1/24'", "STRING", "192.0.2.1/24"),
    ("timetz", "'14:30-06'", "STRING", "14:30:00-06"),
    ("int4range", "'[1,5)'", "STRING", "[1,5)"),
    ("point", "'(1.5,2)'", "STRING", "(1.5,2)"),
    ("bit(3)", "'101'", "STRING", "101"),
]


def test_every_ordinary_type_is_loaded_proved_and_mended(world, shop):
    columns = ", ".join(f"v{n} {kind}" for n, (kind, *_) in enumerate(VALUES))
    literals = ", ".join(literal for _, literal, *_ in VALUES)
    shop.execute(f"""
        CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(8, 2);
        CREATE TABLE orders (id int, {columns});
        INSERT INTO orders VALUES (1, {literals}); INSERT INTO orders (id) VALUES (2), (3), (4)
    """)
    orders = Fed(world, f"{ORDERS}, cursor: id")
    assert orders.load().inserted == 4
    types = [kind.removeprefix("BIG") for kind in orders.types().values()]
    assert types == ["INT64", *(kind for *_, kind, _ in VALUES), "TIMESTAMP"]
    assert len([said for said in orders.said if "keeps that column as text" in said]) == 4

    shop.execute(f"""
        DELETE FROM orders WHERE id IN (2, 3);
        INSERT INTO orders VALUES (0, {literals}), (2, {literals}), (5, {literals});
        ALTER TABLE orders ADD "año" int DEFAULT 2026
    """)
    assert orders.load().updated == 3
    shop.execute(f"DELETE FROM orders WHERE id = 4; INSERT INTO orders VALUES (-1, {literals}), (4, {literals})")
    orders.execute("UPDATE TARGET SET v2 = v2 + 1 WHERE id = 1")
    assert orders.prove() == {"missing": 1, "surplus": 1, "different": 2}
    expected = (*(value for *_, value in VALUES), None, 2026)
    assert orders.live("*") == [(n, *expected) for n in (-1, 0, 1, 2, 4, 5)]


def test_any_names_and_a_key_of_several_types_are_kept(world, shop):
    """BigQuery takes fewer characters in a name."""
    odd = "select" if world.settings.gcp_project_id else 'a"b` {c0} @x'
    quoted = '"' + odd.replace('"', '""') + '"'
    shop.execute(f"""
        CREATE TABLE orders ("FechaAlta" timestamp(3), c1 numeric(6, 2), u uuid, day date, b bytea, t text,
            {quoted} int, stored int, rowid int, secret text);
        INSERT INTO orders
        SELECT '2026-07-01 10:00:00.5', n, '{UUID}', '2026-07-01', 'x', 'Ñ ', 1, 1, 1 FROM generate_series(1, 3) AS n
    """)
    declared = "source: {connection: SHOP_URL, table: orders}, key: [fechaalta, c1, u, day, b, t], ignore: secret"
    orders = Fed(world, f"{declared}, cursor: c1")
    orders.load()
    assert list(orders.types()) == ["FechaAlta", "c1", "u", "day", "b", "t", odd, "stored", "rowid", "_deleted_at"]
    shop.execute("DELETE FROM orders WHERE c1 = 1; UPDATE orders SET stored = 2")
    assert orders.prove() == {"surplus": 1, "different": 1}
    assert orders.live("c1, stored") == [(2, 2), (3, 2)]


@pytest.mark.parametrize(
    ("kind", "first", "later"),
    [
        ("numeric", "1.5", f"0.{'3' * 40}"),
        ("numeric(9,2)", "1.5", "'NaN'"),
        ("date", "'2026-07-01'", "'0044-03-15 BC'"),
    ],
)
def test_a_later_value_that_does_not_fit_is_never_rounded_and_can_be_kept_as_text(world, shop, kind, first, later):
    shop.execute(f"CREATE TABLE orders (id int, v {kind}); INSERT INTO orders VALUES (1, {first})")
    orders = Fed(world)
    orders.load()
    shop.execute(f"INSERT INTO orders VALUES (2, {later})")
    assert (orders.load().misfits, orders.rows("id")) == ({"v": 1}, [(1,)])
    orders.execute("ALTER TABLE TARGET DROP COLUMN v")
    orders.load()
    assert orders.rows("id, v")[1] == (2, later.strip("'"))


@pytest.mark.parametrize("moment", ["0044-03-15 BC", "10000-01-01"])
def test_a_time_that_no_warehouse_has_is_left_out_of_a_first_load_too(world, shop, moment):
    shop.execute(f"CREATE TABLE orders (id int, paid timestamp); INSERT INTO orders VALUES (1, '{moment}')")
    orders = Fed(world)
    assert (orders.load().misfits, orders.rows(), orders.run().open_gaps) == ({"paid": 1}, [], 1)


@pytest.mark.slow
def test_a_table_of_a_thousand_columns_is_loaded_and_mended(world, shop):
    columns = ", ".join(f"n::{('int', 'text', 'numeric')[column % 3]} AS v{column}" for column in range(999))
    shop.execute(f"CREATE TABLE orders AS SELECT n AS id, {columns} FROM generate_series(1, 3) AS n")
    orders = Fed(world, f"{ORDERS}, cursor: id")
    orders.load()
    shop.execute("UPDATE orders SET v998 = 0")
    assert orders.prove() == {"different": 2}
