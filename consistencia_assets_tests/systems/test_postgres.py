"""PostgreSQL as a side, on a real server whose zone, DateStyle, encoding and collation are all unusual."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import quote

import pyarrow as pa
import pytest

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.files import some_findings
from consistencia_assets_tests.support.postgres import ADMINISTRATOR, PASSWORD, Database, start_postgres
from consistencia_assets_tests.support.servers import free_port, wait_until
from consistencia_assets_tests.support.world import one_error
from consistencia_assets_tests.systems.comparing import read, selecting

ORDERS = PostgresTable("SHOP_URL", "public.orders")
UUID = "6f1c2a90-aaaa-4bbb-8ccc-0123456789ab"
FIRST, LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
OWN_TYPES = """
CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN feeling AS mood;
CREATE DOMAIN second AS timestamptz(0); CREATE DOMAIN tick AS second; CREATE DOMAIN small AS int2 CHECK (VALUE > 0);
"""


def diff(world, *arguments, **environment):
    return world.cli("diff", "SHOP_URL:public.orders", "t.b", "--json", *(arguments or ("--key", "id")), **environment)


def found(result):
    assert result.returncode in (0, 1), result.stderr
    return some_findings(json.loads(result.stdout))


def at(*parts):
    return datetime(*parts, tzinfo=UTC)


TYPES = [
    ("int8", "-9223372036854775808", "integer", -(2**63)),
    ("small", "7", "integer", 7),
    ("numeric", "1" * 60 + "." + "2" * 60, "decimal", "1" * 60 + "." + "2" * 60),
    ("numeric(12, 2)", "-1.5", "decimal", "-1.50"),
    ("numeric", "NaN", "decimal", "NaN"),
    ("real", "1234567.9", "decimal", "1.2345679e+06"),
    ("float8", "0.30000000000000004", "float", 0.1 + 0.2),
    ("money", "-1234567.89", "decimal", "-1234567.89"),
    ("char(4)", "mx", "text", "mx"),
    ("varchar(4)", "mx ", "text", "mx "),
    ("text", "añ€😀\\", "text", "añ€😀\\"),
    ("citext", "Mx", "text", "Mx"),
    ("mood", "sad", "text", "sad"),
    ("feeling", "sad", "text", "sad"),
    ("bool", "yes", "boolean", True),
    ("timestamp", "2026-07-01 12:00:00.123456", "timestamp", at(2026, 7, 1, 12, 0, 0, 123456)),
    ("timestamptz", "2026-07-01 06:00-06", "timestamp", at(2026, 7, 1, 12)),
    ("tick", "1901-07-01 12:00+00", "timestamp", at(1901, 7, 1, 12)),
    ("timestamp(3)", "infinity", "timestamp", LAST),
    ("timestamptz(0)", "-infinity", "timestamp", FIRST),
    ("date", "2026-07-01", "date", "2026-07-01"),
    ("time", "14:30:00.5", "time", "14:30:00.5"),
    ("uuid", UUID.upper(), "uuid", UUID),
    ("json", '{"z":1.10}', "json", '{"z":1.10}'),
    ("jsonb", "[0.12345678901234567891]", "json", "[0.12345678901234567891]"),
    ("int[]", "{{1,2},{3,NULL}}", "json", "[[1,2],[3,null]]"),
    ("mood[]", "{sad}", "json", '["sad"]'),
    ("bytea", "\\x00FF", "bytes", "00ff"),
    ("inet", "10.0.0.1/8", "other", "10.0.0.1/8"),
]


def test_each_type_arrives_without_loss(world, shop):
    shop.execute(f"{OWN_TYPES} CREATE TABLE orders ({', '.join(f'v{n} {one[0]}' for n, one in enumerate(TYPES))})")
    for row in ([one[1] for one in TYPES], [None] * len(TYPES)):
        shop.execute("INSERT INTO orders VALUES %s", [tuple(row)])
    fields = ORDERS.fields(world.systems())
    assert [field.kind for field in fields] == [one[2] for one in TYPES]
    assert [field.digits for field in fields if field.kind == "timestamp"] == [6, 6, 0, 3, 0]
    assert read(world, ORDERS) == [tuple(one[3] for one in TYPES), (None,) * len(TYPES)]


VALUES = [
    ("'10000000000000000001'::text", "'10000000000000000002'", False),
    ("1.50", "1.5::DOUBLE", True),
    ("0.1234567890123", "0.1234567890124", False),
    ("0.1::real", "0.1", True),
    ("1234567.9::real", "1234567.9::FLOAT", True),
    ("'NaN'::numeric", "'NaN'::DOUBLE", True),
    ("12.5::money", "12.5", True),
    ("'mx '::varchar", "'mx'", False),
    ("'mx'::char(4)", "'mx'", True),
    ("'MX'::citext", "'mx'", False),
    ("'2026-07-01 12:00:00.123'::timestamp(3)", "TIMESTAMP '2026-07-01 12:00:00.123999'", True),
    ("'2026-07-01 12:00:00.125'::timestamp(3)", "TIMESTAMP '2026-07-01 12:00:00.123999'", False),
    ("'infinity'::timestamptz", "TIMESTAMP 'infinity'", True),
    ("'infinity'::timestamp(0)", "TIMESTAMP '9999-12-31 23:59:59'", True),
    ("'infinity'::timestamp(0)", "TIMESTAMP 'infinity'", True),
    ("'infinity'::date", "DATE 'infinity'", True),
    ("""'{"z":1,"a":[1,2]}'::jsonb""", """'{"a":[1,2],"z":1}'::JSON""", True),
    ("""'{"z":1,"a":[1,2]}'::json""", """'{"a":[2,1],"z":1}'::JSON""", False),
    ("ARRAY['a', NULL]", "['a', NULL]", True),
    ("NULL::text", "NULL::VARCHAR", True),
    ("NULL::text", "''", False),
    ("0", "0", True),
    ("'ab'::bytea", "'ab'::BLOB", True),
]


def test_values_are_equal_by_meaning(world, shop):
    a, b = (", ".join(f"{case[side]} AS v{n}" for n, case in enumerate(VALUES)) for side in (0, 1))
    shop.execute(f"CREATE EXTENSION citext; CREATE TABLE orders AS SELECT 1 AS id, {a}")
    create(world, b=f"SELECT 1 AS id, {b}")
    differing = found(diff(world))["by_column"]
    assert [(*case[:2], f"v{n}" not in differing) for n, case in enumerate(VALUES)] == VALUES


def test_keys_do_not_depend_on_a_collation(world, shop):
    shop.execute("""
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ka-shifted-ks-level1', deterministic = false);
        CREATE TABLE orders AS SELECT unnest('{a-c,ab,B1,b1}'::text[]) COLLATE loose AS id""")
    create(world, b="SELECT unnest(['a-c', 'ab', 'B1', 'b1']) AS id")
    assert found(diff(world)) == {}
    create(world, b="SELECT unnest(['ac', 'ab', 'B1']) AS id")
    assert found(diff(world)) == {"missing": 2, "surplus": 1}


MISFITS = ["x'); DROP TABLE orders; --", 'a\\"{},', "NULL", "\0", "😀", "", "9" * 19, "1e5", "٣", "2026-02-30"]


@pytest.mark.parametrize(
    ("type_name", "others", "key"),
    [
        ("int4", "n", "-7"),
        ("small", "n", "30000"),
        ("numeric(12, 2)", "n", "0.5"),
        ("text", "n", "a'\\\"{ ñ"),
        ("varchar(8)", "n", "key"),
        ("char(8)", "n", "key"),
        ("citext", "n", "Key"),
        ("uuid", "md5(n::text)", UUID),
        ("bytea", "int4send(n)", "00ff"),
        ("feeling", "'glad'", "sad"),
        ("date", "DATE '1900-01-01' + n", "2026-07-01"),
        ("timestamptz(0)", "to_timestamp(n)", "2026-07-01 23:59:59+00"),
    ],
)
def test_the_second_look_uses_an_index_whatever_keys_it_is_given(world, shop, type_name, others, key):
    shop.execute(
        f"{OWN_TYPES} CREATE TABLE orders (id {type_name}, n int) WITH (autovacuum_enabled = off);"
        f"INSERT INTO orders SELECT ({others})::{type_name}, n FROM generate_series(1, 20000) AS n;"
        "INSERT INTO orders VALUES (%s, 0); CREATE INDEX ON orders (id); ANALYZE orders",
        [f"\\x{key}" if type_name == "bytea" else key],
    )
    # A time or an enum is sought by its span or its share, so only a few keys are worth an index.
    misfits = [] if type_name in ("date", "timestamptz(0)") else MISFITS
    assert [n for _, n in read(world, ORDERS, keys=[key, *misfits])] == [0]
    if type_name != "feeling":
        wait_until(lambda: shop.execute("SELECT idx_scan FROM pg_stat_user_tables")[0][0], "an index scan", 10)
    assert 0 in [n for _, n in read(world, ORDERS, keys=[key, *MISFITS])]
    assert read(world, ORDERS, keys=[]) == []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (f"'{UUID[:20].upper()}{UUID[20:]}'::text", f"'{UUID}'::UUID"),
        (f"'{UUID}'::uuid", f"'{UUID.upper()}'"),
        ("'7'::text", "7"),
        ("7.50", "7.5::DOUBLE"),
        ("7.5::money", "7.5"),
        ("7.5::float8", "7.5"),
        ("true", "true"),
        ("'2026-07-01 12:00:00.123456'::timestamp", "TIMESTAMP_S '2026-07-01 12:00:00'"),
        ("'2026-07-01 00:00+00'::timestamptz", "DATE '2026-07-01'"),
        ("'2026-07-01T06:00:00-06:00'::text", "TIMESTAMP '2026-07-01 12:00:00'"),
        ("'infinity'::timestamp", "TIMESTAMP 'infinity'"),
        ("'infinity'::date", "DATE 'infinity'"),
        ("'14:30:00.5'::time", "TIME '14:30:00.5'"),
    ],
)
def test_the_second_look_finds_a_key_that_the_other_side_spells_otherwise(world, shop, ours, theirs):
    shop.execute(f"CREATE TABLE orders AS SELECT {ours} AS id, 'x' AS part, 1 AS n")
    create(world, b=f"SELECT {theirs} AS id, 'x' AS part, 2 AS n")
    for key in ("id", "part,id"):
        assert found(diff(world, "--key", key)) == {"different": 1, "by_column": {"n": 1}}


def test_a_key_that_the_databases_encoding_lacks_is_only_absent(world, postgres_server):
    old = postgres_server.another("ENCODING 'LATIN1'")
    old.execute("CREATE TABLE orders AS SELECT 'ñ' AS id, 1 AS n")
    create(world, b="SELECT unnest(['ñ', '😀']) AS id, 2 AS n")
    assert found(diff(world, SHOP_URL=old.url())) == {"surplus": 1, "different": 1, "by_column": {"n": 1}}


@pytest.mark.parametrize("type_name", ["timestamp", "timestamptz", "date"])
def test_the_window_is_left_to_the_server(world, shop, type_name):
    shop.execute(f"CREATE TABLE orders (id int, at {type_name})")
    for row in enumerate([None, "2026-06-30 00:00Z", "2026-07-01 00:00Z", "2026-07-02 00:30Z", "2026-07-03 00:00Z"]):
        shop.execute("INSERT INTO orders VALUES %s", [row])
    selection = selecting(world, ORDERS, dated_by=1, window=Window(at(2026, 7, 1), at(2026, 7, 2, 1)), times=(1,))
    assert [row[0] for row in read(world, ORDERS, selection)] == [0, 2, 3]


def test_the_server_also_gives_the_old_rows_that_changed_in_the_window(world, shop):
    shop.execute(
        "CREATE TABLE orders AS SELECT n AS id, '2020-01-01'::date AS at, '2026-07-01'::date + n AS changed"
        " FROM generate_series(-1, 1) AS n"
    )
    window = Window(at(2026, 7, 1), at(2026, 7, 1, 12))
    selection = selecting(world, ORDERS, dated_by=1, window=window, times=(1, 2))
    assert [row[0] for row in read(world, ORDERS, selection)] == [0]


def test_names_match_in_any_case_and_stay_text(world, shop):
    shop.execute('''CREATE SCHEMA "Año"; CREATE TABLE "Año"."a.b""; --" AS SELECT 1 AS "{0}"" %s $1"''')
    shop.execute('CREATE VIEW "Twin" AS SELECT 2 AS id; CREATE MATERIALIZED VIEW twin AS SELECT 3 AS id')
    tables = ('AÑO."A.b""; --"', "public.Twin", " twin ")
    assert [read(world, replace(ORDERS, table=table)) for table in tables] == [[(1,)], [(2,)], [(3,)]]
    with pytest.raises(Refused, match=r"could be public\.Twin or public\.twin"):
        read(world, replace(ORDERS, table="TWIN"))
    with pytest.raises(SystemFault, match=r"SHOP_URL:public\.orders does not exist"):
        read(world, ORDERS)


def test_where_is_postgresqls_own_and_cannot_write(world, shop):
    shop.execute("CREATE TABLE orders AS SELECT generate_series(1, 4) AS id; CREATE SEQUENCE numbers")
    assert read(world, replace(ORDERS, where="id::text ~ '[12]' OR orders.id % 4 = 0 -- why"), keys=["1"]) == [(1,)]
    for where, cause in [
        ("nextval('numbers') > 0", "read-only transaction"),
        ("TRUE); COMMIT; DELETE FROM orders; SELECT (TRUE", "multiple commands"),
        ("TRUE); COMMIT; DELETE FROM orders WHERE (TRUE", "syntax error"),
        ("idd = 1", 'column "idd" does not exist'),
        ("1 / (id - 3) = 0", "division by zero"),
    ]:
        with raises_in_full(SystemFault, match=cause) as raised:
            read(world, replace(ORDERS, where=where))
        assert not raised.value.transient
    assert len(read(world, ORDERS)) == 4


def test_rows_that_a_policy_would_hide_are_not_called_missing(world, shop):
    reader = f"reader_{shop.name}"
    shop.execute(f"""
        CREATE TABLE orders AS SELECT generate_series(1, 4) AS id; ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON orders USING (id < 3); CREATE ROLE {reader} LOGIN PASSWORD '{PASSWORD}'""")
    create(world, b="SELECT unnest([1, 2, 3, 4]) AS id")
    shop.execute(f"GRANT SELECT ON orders TO {reader}")
    assert "BYPASSRLS" in one_error(diff(world, SHOP_URL=shop.url(reader)))
    shop.execute(f"ALTER ROLE {reader} BYPASSRLS")
    assert found(diff(world, SHOP_URL=shop.url(reader))) == {}


@pytest.mark.slow
def test_a_standby_that_cancels_a_read_is_a_transient_fault_that_names_its_setting(world, postgres_server):
    primary = Database(world.enter_context(start_postgres()))
    primary.execute("CREATE TABLE orders AS SELECT 1 AS id")
    standby = Database(world.enter_context(start_postgres("max_standby_streaming_delay=0", standby_of=primary.port)))
    world.given["connections"] = {"SHOP_URL": standby.url()}
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(read, world, replace(ORDERS, where="pg_sleep(60) IS NOT NULL"))
        wait_until(lambda: standby.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"), "the read")
        primary.execute("DELETE FROM orders")
        primary.execute("VACUUM orders")
        # A commit sends the standby what the vacuum has written.
        primary.execute("CREATE TABLE later ()")
        with pytest.raises(SystemFault, match=r"a standby server canceled the read.*hot_standby_feedback") as raised:
            run.result()
    assert raised.value.transient


def begin_a_long_read(world, shop):
    shop.execute("CREATE TABLE orders AS SELECT generate_series(1, 60000) AS id, 1 AS n")
    shop.execute("CREATE VIEW wide AS SELECT *, repeat('x', 2000) AS filler FROM orders")
    side = replace(ORDERS, table="wide")
    batches = side.batches(world.systems(), selecting(world, side))
    first = next(batches)
    assert first.num_rows < 20_000
    return first, batches


def test_a_read_is_of_one_snapshot(world, shop):
    first, rest = begin_a_long_read(world, shop)
    shop.execute("UPDATE orders SET n = 2 WHERE id > 59000; DELETE FROM orders WHERE id > 59900")
    assert pa.Table.from_batches([first, *rest])["c1"].to_pylist() == [1] * 60_000


@pytest.mark.parametrize("ending", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_read_that_is_cut_short_raises_a_transient_fault(world, shop, ending):
    _, rest = begin_a_long_read(world, shop)
    ours = "application_name = 'consistencia' AND datname = current_database()"
    shop.execute(f"SELECT {ending}(pid) FROM pg_stat_activity WHERE {ours}")
    with pytest.raises(SystemFault, match="failed to read SHOP_URL:wide") as raised:
        list(rest)
    assert raised.value.transient


def test_a_read_that_is_abandoned_leaves_nothing_running(world, shop):
    begin_a_long_read(world, shop)[1].close()
    ours = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'consistencia' AND datname = current_database()"
    assert wait_until(lambda: not shop.execute(ours), "the connection to end", 30)


def test_a_statement_has_a_time_limit_and_the_servers_own_is_kept(world, shop):
    shop.execute("CREATE VIEW orders AS SELECT current_setting('statement_timeout') AS id")
    assert read(world, ORDERS) == [("2h",)]
    shop.execute(f"ALTER DATABASE {shop.name} SET statement_timeout = '1s'")
    with raises_in_full(SystemFault, match="statement timeout") as raised:
        read(world, replace(ORDERS, where="pg_sleep(60) IS NULL"))
    assert raised.value.transient


def test_a_column_that_changes_its_type_meanwhile_stops_the_read(world, shop):
    shop.execute("CREATE TABLE orders AS SELECT 1 AS id")
    selection = selecting(world, ORDERS)
    shop.execute("ALTER TABLE orders ALTER id TYPE numeric USING 6.75")
    with pytest.raises(SystemFault, match=r"The column id .* was changed"):
        read(world, ORDERS, selection)


def test_only_a_server_that_is_away_is_a_transient_fault(world, shop):
    away = shop.url().replace(str(shop.port), str(free_port()))
    for url, cause, is_transient in [
        (away, "Connection refused", True),
        (shop.url(password="wrong"), "password authentication failed", False),
        (f"{shop.url()}_not", "does not exist", False),
        (f"{shop.url()}?colour=red", "colour", False),
    ]:
        world.given["connections"] = {"SHOP_URL": url}
        with raises_in_full(SystemFault, match=cause) as raised:
            read(world, ORDERS)
        assert raised.value.transient == is_transient


@pytest.mark.parametrize("password", ["tiger@lily", "tiger/lily", "tiger%41%lily", "tiger lily", "tiger[lily?#"])
def test_a_password_shows_nowhere_and_works_once_it_is_encoded(world, shop, password):
    user = f"user_{shop.name}"
    shop.execute(f"CREATE TABLE orders AS SELECT 1 AS id; CREATE ROLE {user} LOGIN SUPERUSER PASSWORD %s", [password])
    create(world, b="SELECT 1 AS id")
    result = diff(world, SHOP_URL=shop.url(ADMINISTRATOR, password))
    assert [part for part in ("tiger", "lily") if part in one_error(result)] == []
    url = shop.url(user, quote(password, safe="")).replace("postgresql:", "postgresql+psycopg2:")
    assert found(diff(world, SHOP_URL=f"{url}?sslmode=disable")) == {}


def test_without_its_driver_it_says_what_to_install(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    assert "pip install 'consistencia[postgres]'" in one_error(diff(world, SHOP_URL="postgresql://127.0.0.1:9/shop"))


def test_only_a_primary_key_by_itself_in_a_table_without_children_is_known_to_be_unique(world, shop):
    shop.execute("""
        CREATE TABLE plain (id int PRIMARY KEY, other int);
        CREATE TABLE pair (id int, other int, PRIMARY KEY (id, other));
        CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE child () INHERITS (parent)
    """)
    fields = {name: PostgresTable("SHOP_URL", name).fields(world.systems()) for name in ("plain", "pair", "parent")}
    assert [(name, one.name) for name in fields for one in fields[name] if one.is_unique] == [("plain", "id")]
