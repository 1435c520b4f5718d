"""What is particular to MySQL and MariaDB, on real servers. test_contract.py has what holds of every side."""

import json
import socket
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import yaml

from consistencia_assets.core.errors import ConsistenciaError, Refused, SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.systems.mysql.side import MySqlTable
from consistencia_assets.systems.mysql.url import parse_url
from consistencia_assets_tests.support.feeds import Fed
from consistencia_assets_tests.support.files import diff, write
from consistencia_assets_tests.support.mysql import PASSWORD, READER
from consistencia_assets_tests.support.world import one_error
from consistencia_assets_tests.systems.comparing import compare, findings, read, selecting, table

ORDERS = MySqlTable("LEGACY_URL", "orders")
only_mysql = pytest.mark.parametrize("kind", ["mysql"])


@pytest.fixture(params=["mysql", "mariadb"])
def kind(request):
    return request.param


# A type, a value of it, an equal value in DuckDB, and one that is nearly equal.
VALUES = [
    ("bigint unsigned", "18446744073709551615", "18446744073709551615::UBIGINT", "18446744073709551614::UBIGINT"),
    ("int unsigned zerofill", "4294967295", "4294967295", "-1"),
    ("decimal(6, 2) zerofill", "12.5", "'12.5'", "'12.51'"),
    ("decimal(65, 30)", "0.100000000000000000000000000001", "0.100000000000000000000000000001", "0.1"),
    ("float", "1234567", "1234567", "1234570"),
    ("float", "0.1", "0.1::DOUBLE", "0.10000000149011612::DOUBLE"),
    ("double", "0.30000000000000004", "0.30000000000000004::DOUBLE", "0.3::DOUBLE"),
    ("tinyint(1)", "1", "TRUE", "FALSE"),
    ("tinyint(1)", "2", "2", "1"),
    ("bit(1)", "b'0'", "FALSE", "TRUE"),
    ("bit(12)", "b'100000000001'", "2049", "1"),
    ("bit(64)", "~0", "18446744073709551615::UBIGINT", "0::UBIGINT"),
    ("year", "2026", "2026", "26"),
    ("set('a', 'b', 'c')", "'c,a'", "'a,c'", "'a'"),
    ("enum('2', '1')", "'1'", "'1'", "'2'"),
    ("char(5)", "'a'", "'a'", "'A'"),
    ("varchar(5)", "'a '", "'a '", "'a'"),
    ("varchar(5) charset latin1", "'Año€'", "'Año€'", "'Ano€'"),
    ("text", "'😀'", "'😀'", "'😁'"),
    ("varbinary(4)", "X'00ff'", "'\\x00\\xFF'::BLOB", "'\\x00'::BLOB"),
    ("json", '\'{"b": 1, "a": [2]}\'', "{'a': [2], 'b': 1}", "{'a': [2], 'b': 2}"),
    (
        "timestamp(3) NULL",
        "'2026-07-01 12:00:00.5'",
        "TIMESTAMPTZ '2026-07-01 12:00:00.5Z'",
        "TIMESTAMPTZ '2026-07-01 06:00:00.5Z'",
    ),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "TIMESTAMP '9999-12-31 23:59:59.999999'", "TIMESTAMP '9999-12-31'"),
    ("datetime", "'0000-00-00'", "NULL::TIMESTAMP", "TIMESTAMP '0001-01-01'"),
    ("date", "'0000-00-00'", "NULL::DATE", "DATE '1970-01-01'"),
    ("time(3)", "'14:30:00.5'", "TIME '14:30:00.5'", "TIME '14:30:00'"),
    ("time", "'-838:59:59'", "'-838:59:59'", "'838:59:59'"),
    ("point", "Point(1, 2)", "'POINT(1 2)'", "'POINT(2 1)'"),
]


def with_every_type(legacy):
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(VALUES))
    values = ", ".join(case[1] for case in VALUES)
    legacy.execute(
        f"CREATE TABLE orders (id int PRIMARY KEY, {columns}); INSERT INTO orders VALUES (1, {values}), (2, {values})"
    )


@pytest.mark.parametrize(
    "side", [ORDERS, MySqlTable("LEGACY_URL", "all.sql", query="SELECT * FROM orders;")], ids=["table", "query"]
)
def test_each_type_equals_its_value_and_no_other_whatever_the_servers_settings(world, legacy, side):
    with_every_type(legacy)
    rows = [", ".join(f"{case[position]} AS c{n}" for n, case in enumerate(VALUES)) for position in (2, 3)]
    counts, found = compare(world, side, table(world, f"SELECT 1 AS id, {rows[0]} UNION ALL SELECT 2, {rows[1]}"))
    assert found == sorted((("2", f"c{n}") for n in range(len(VALUES))), key=str)
    assert sum("has 2 zero dates (0000-00-00), compared as NULL" in note for note in counts.coverage.notes) == 2


def test_a_feed_copies_each_type_and_proves_the_copy(world, legacy):
    with_every_type(legacy)
    fed = Fed(world, "source: {connection: LEGACY_URL, table: orders}, key: id")
    assert (fed.load().inserted, fed.prove()) == (2, {})
    assert fed.live("c0, c5, c8, c23")[0] == (Decimal(2**64 - 1), 0.1, 2, None)


def test_a_tinyint_that_is_neither_1_nor_0_equals_no_boolean(world, legacy):
    legacy.execute("CREATE TABLE orders (id int, paid bool); INSERT INTO orders VALUES (1, 2), (2, 1), (3, 0)")
    assert findings(world, ORDERS, table(world, "FROM (VALUES (1, TRUE), (2, TRUE), (3, FALSE)) t(id, paid)")) == [
        ("1", "paid")
    ]
    assert diff(world, "LEGACY_URL:orders", write(world, "b.csv", "id,paid\n1,yes\n2,yes\n3,no\n"))["different"] == 1


@pytest.mark.parametrize("charset", ["utf8mb4", "latin1", "ucs2"])
def test_keys_are_compared_letter_for_letter_whatever_the_collation(world, legacy, charset):
    legacy.execute(f"CREATE TABLE orders (id varchar(9) CHARSET {charset}, n int, KEY (id))")
    legacy.execute("INSERT INTO orders VALUES (%s, 1)", [[key] for key in ("a", "b ", "ñ", "x'\\", "_", "")])
    copy = table(world, "SELECT unnest(['A', 'b', 'n', '😀', 'x''\\', '_', '']) AS id, 2 AS n")
    missing, surplus = [(key, "missing") for key in ("a", "b ", "ñ")], [(key, "surplus") for key in "Abn😀"]
    assert findings(world, ORDERS, copy) == sorted([*missing, *surplus, ("x'\\", "n"), ("_", "n"), ("", "n")], key=str)


def test_a_zero_date_is_in_every_window_and_every_load(world, legacy):
    legacy.execute("""
        CREATE TABLE orders (id int, day date, sold timestamp NULL);
        INSERT INTO orders
        VALUES (1, '2026-07-01', '2026-07-01'), (2, '2020-01-01', '2020-01-01'), (3, '0000-00-00', '0000-00-00')""")
    start, empty = (
        datetime(2026, 7, 1, tzinfo=UTC),
        table(world, "SELECT 1 AS id, DATE '2026-07-01' AS day, now() AS sold LIMIT 0"),
    )
    for column in ("day", "sold"):
        window = {"window": Window(start, world.now), "window_column": column}
        assert findings(world, ORDERS, empty, **window) == [("1", "missing"), ("3", "missing")]
    fed = Fed(world, "source: {connection: LEGACY_URL, table: orders}, key: id, cursor: sold")
    fed.load()
    legacy.execute(
        "INSERT INTO orders VALUES (4, NULL, '0000-00-00'), (5, NULL, '2026-07-02'), (6, NULL, '2020-01-01')"
    )
    assert (fed.load().inserted, fed.prove()) == (2, {"missing": 1})


def test_an_impossible_day_equals_nothing_and_stops_only_its_own_row_of_a_feed(world, legacy):
    legacy.execute(
        "CREATE TABLE orders (id int, day date, sold datetime); INSERT INTO orders VALUES (1, '2026-07-01',"
        " '2026-07-01')"
    )
    fed = Fed(world, "source: {connection: LEGACY_URL, table: orders}, key: id")
    fed.load()
    legacy.execute("INSERT INTO orders VALUES (2, '2026-02-31', NULL), (3, NULL, '2026-00-00'), (4, NULL, NULL)")
    assert (fed.run().findings.counts.kinds["missing"], fed.live("id, day")) == (2, [(1, date(2026, 7, 1)), (4, None)])
    with pytest.raises(SystemFault, match="sold has a time whose day does not exist"):
        findings(world, ORDERS, ORDERS)


def test_a_read_sees_one_snapshot_and_raises_if_it_is_cut(world, legacy):
    legacy.execute("CREATE TABLE orders (id int PRIMARY KEY, note text)")
    legacy.execute("INSERT INTO orders VALUES (%s, %s)", [[n, "x" * 30_000] for n in range(2500)])
    selection = selecting(world, ORDERS)
    batches = ORDERS.batches(world.systems(), selection)
    with legacy.connect() as writer:
        writer.begin()
        writer.cursor().execute("DELETE FROM orders WHERE id = 0")
        first = next(batches)
        writer.cursor().execute("DELETE FROM orders WHERE id = 2499")
        writer.commit()
    assert first.num_rows + sum(batch.num_rows for batch in batches) == 2500

    batches = ORDERS.batches(world.systems(), selection)
    next(batches)
    for [session] in legacy.execute(
        f"SELECT id FROM information_schema.processlist WHERE db = '{legacy.name}' AND user = '{READER}'"
    ):
        legacy.execute(f"KILL {session}")
    with pytest.raises(SystemFault, match="MySQL failed to read") as cut:
        list(batches)
    assert cut.value.transient


def test_neither_a_query_nor_a_condition_can_write(world, legacy):
    legacy.execute(f"""
        CREATE TABLE orders (id int); INSERT INTO orders VALUES (1);
        GRANT ALL ON {legacy.name}.* TO {READER}@'127.0.0.1';
        CREATE FUNCTION wipe() RETURNS int MODIFIES SQL DATA BEGIN DELETE FROM orders; RETURN 1; END""")
    several = "TRUE); SET SESSION TRANSACTION READ WRITE; COMMIT; DELETE FROM orders WHERE (TRUE"
    for attempt in (
        {"query": "SELECT wipe() AS id"},
        {"query": "SELECT 1 AS id; DELETE FROM orders"},
        {"where": several},
    ):
        with pytest.raises(ConsistenciaError):
            read(world, MySqlTable("LEGACY_URL", "orders", **attempt))
    assert read(world, MySqlTable("LEGACY_URL", "orders", "';' = ';'")) == [(1,)]


def test_a_value_that_the_server_cut_with_only_a_warning_is_no_result(world, legacy):
    two_long_texts = "SELECT REPEAT('x', 600000) AS x UNION ALL SELECT REPEAT('y', 600000)"
    query = f"SELECT 1 AS id, GROUP_CONCAT(x) AS notes FROM ({two_long_texts}) AS two"
    with pytest.raises(SystemFault, match="cut a value"):
        read(world, MySqlTable("LEGACY_URL", "notes.sql", query=query))


def test_a_user_who_may_not_see_every_column_is_refused(world, legacy):
    legacy.execute(f"""
        CREATE TABLE orders (id int, card text); REVOKE SELECT ON {legacy.name}.* FROM {READER}@'127.0.0.1';
        GRANT SELECT (id) ON orders TO {READER}@'127.0.0.1'""")
    with pytest.raises(SystemFault, match="lacks SELECT on the whole table"):
        read(world, ORDERS)


def test_names_match_in_any_case_and_stay_names(world, legacy):
    legacy.execute("CREATE TABLE `Ord``ers.x` (id int, `a``b {0}` int); INSERT INTO `Ord``ers.x` VALUES (1, 2)")
    assert read(world, MySqlTable("LEGACY_URL", f'{legacy.name.upper()}."ord`ers.X"')) == [(1, 2)]
    assert read(world, MySqlTable("LEGACY_URL", "`Ord``ers.x`")) == [(1, 2)]


def test_discover_proposes_feeds_that_load(world, legacy):
    legacy.execute("""
        CREATE TABLE shops (id int AUTO_INCREMENT PRIMARY KEY, name text); INSERT INTO shops VALUES (1, 'a');
        CREATE TABLE orders (shop int NOT NULL, n int NOT NULL, updated_at datetime,
            UNIQUE (shop, n), FOREIGN KEY (shop) REFERENCES shops (id));
        INSERT INTO orders VALUES (1, 1, '2026-07-01'); CREATE VIEW paid AS SELECT * FROM orders""")
    proposed = world.cli("discover", f"LEGACY_URL:{legacy.name}", "--target", "raw").stdout
    feeds = yaml.safe_load(proposed)["feeds"]
    assert (list(feeds), feeds["orders"]["key"], feeds["orders"]["cursor"]) == (
        ["shops", "orders"],
        ["shop", "n"],
        "updated_at",
    )
    assert feeds["orders"]["references"] == {"shop": "raw.shops.id"}
    world.declare(f"layers: {{}}\n{proposed}")
    assert world.cli("run", "--feeds").returncode == 0


@only_mysql
def test_a_certificate_is_verified_and_no_error_has_the_password(world, legacy):
    legacy.execute("CREATE TABLE orders (id int); INSERT INTO orders VALUES (1)")
    authority, command = (
        legacy.folder / "data" / "ca.pem",
        ("diff", "LEGACY_URL:orders", "LEGACY_URL:orders", "--key", "id", "--json"),
    )
    for options in ("tls=true", f"ca_file={authority}"):
        assert "certificate verify failed" in one_error(world.cli(*command, LEGACY_URL=f"{legacy.url()}?{options}"))
    passed = world.cli(*command, LEGACY_URL=f"{legacy.url()}?ca_file={authority}&verify_host=false")
    assert json.loads(passed.stdout)["source_rows"] == 1
    refused = one_error(world.cli(*command, LEGACY_URL=legacy.url(password=f"{PASSWORD}x")))
    assert ("Access denied" in refused, PASSWORD in refused) == (True, False)


@pytest.mark.parametrize("kind", ["mariadb"])
def test_a_server_without_tls_is_not_sent_the_password_when_tls_is_asked_for(world, legacy):
    heard, listener = bytearray(), world.enter_context(socket.create_server(("127.0.0.1", 0)))

    def relay():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", legacy.port)) as server:
            listener.close()
            client.sendall(server.recv(4096))
            heard.extend(client.recv(4096))

    url = legacy.url().replace(str(legacy.port), str(listener.getsockname()[1]))
    (relaying := threading.Thread(target=relay)).start()
    world.given["connections"] = {"LEGACY_URL": f"{url}?tls=true"}
    with pytest.raises(SystemFault, match="Cannot connect"):
        read(world, ORDERS)
    relaying.join()
    assert (bool(heard), READER.encode() in heard) == (True, False)


def test_another_machine_gets_verified_tls_unless_the_url_says_otherwise():
    tls = parse_url("mysql://user:secret@db.example.com/shop", "it").tls
    assert (tls.check_hostname, tls.verify_mode.name) == (True, "CERT_REQUIRED")
    assert parse_url("mysql+pymysql://user:secret@db.example.com/shop?tls=false&charset=utf8", "it").tls is None
    for bad in (
        "user:se/cret@host/shop",
        "user:secret@host/shop?verify_host=false",
        "user:secret@host?ssl-mode=DISABLED",
    ):
        with pytest.raises(Refused) as refused:
            parse_url(f"mysql://{bad}", "it")
        assert "cret" not in str(refused.value)
