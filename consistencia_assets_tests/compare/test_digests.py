"""A database that sums its own rows must give the result of a whole read, on real servers of each kind."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from unittest.mock import patch

import pytest

from consistencia_assets.compare.comparison import Comparison, Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.reports.causes import likely_causes
from consistencia_assets.compare.tables import digests
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.core.window import Window
from consistencia_assets.systems.digests import NULL_MARK
from consistencia_assets.systems.mysql.side import MySqlTable
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.sql import summing
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table
from consistencia_assets.warehouse.work import temporary_work
from consistencia_assets_tests.compare.test_engine_property import VALUES, definition, equal
from consistencia_assets_tests.support.feeds import Fed, some
from consistencia_assets_tests.support.postgres import Database
from consistencia_assets_tests.support.queries import RecordedQueries
from consistencia_assets_tests.support.servers import wait_until
from consistencia_assets_tests.support.slow_link import slow_link
from consistencia_assets_tests.support.world import NOW, World
from consistencia_assets_tests.systems.comparing import table

# What PostgreSQL and MySQL call each type of the warehouse.
TYPES = {
    "INT64": ("int8", "bigint"),
    "FLOAT64": ("float8", "double"),
    "NUMERIC": ("numeric", "decimal(38, 9)"),
    "STRING": ("text", "varchar(60)"),
    "BOOL": ("bool", "boolean"),
    "TIMESTAMP": ("timestamptz", "datetime(6)"),
    "DATETIME": ("timestamp", "datetime(6)"),
    "DATE": ("date", "date"),
}
FAR_TIMES = [datetime(year, 12, 31, 23, 59, 59, micro, UTC) for year in (1500, 1969, 2037, 9998) for micro in (0, 1)]
# Besides the engine's own near misses: what two systems print differently, and what looks like a border between
# columns.
SPELLED = VALUES | {
    "FLOAT64": [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.3,
        0.1 + 0.2,
        1e15,
        1e17,
        1e-9,
        1.0000000000000002e-9,
        1e-30,
        2e-30,
        1e30,
        2e30,
    ],
    "STRING": [
        "",
        " ",
        "a",
        "A",
        "a ",
        "ñ",
        "Ã±",
        "😀",
        "|",
        "a|",
        "|a",
        "1:a",
        "0:",
        "1:a|1:a",
        "\\",
        "\\x61",
        "NULL",
        NULL_MARK,
    ],
    "TIMESTAMP": VALUES["TIMESTAMP"] + FAR_TIMES,
    "DATETIME": VALUES["DATETIME"] + [moment.replace(tzinfo=None) for moment in FAR_TIMES],
}
ALIKE = [*((name, name) for name in TYPES), ("INT64", "NUMERIC"), ("TIMESTAMP", "DATETIME"), ("STRING", "STRING")]
KEYS = {
    "INT64": lambda n: (n - 9) * 37,
    "STRING": lambda n: "aA|"[n % 3] + str(n // 3),
    "NUMERIC": lambda n: Decimal(n) / 2,
    "DATE": lambda n: date(2026, 1, 1) + timedelta(days=n),
}


@pytest.fixture(autouse=True)
def every_link_is_slow(monkeypatch):
    monkeypatch.setattr(digests, "MIN_ROWS", 0)
    monkeypatch.setattr(summing, "FAST_LINK_BYTES_PER_SECOND", 10**15)


class Places:
    """Stores tables in the warehouse and in real servers."""

    def __init__(self, request, world):
        self.request, self.world, self.databases = request, world, {}

    def database(self, system):
        if system not in self.databases:
            server = self.request.getfixturevalue("postgres_server" if system == "postgresql" else f"{system}_server")
            self.databases[system] = server.another()
            self.world.given["connections"] = {f"{name.upper()}_URL": one.url() for name, one in self.databases.items()}
        return self.databases[system]

    def made_by(self, system, statements, name="t"):
        self.database(system).execute(statements)
        return (PostgresTable if system == "postgresql" else MySqlTable)(f"{system.upper()}_URL", name)

    def store(self, system, name, types, rows):
        if system == "warehouse":
            name = f"{self.world.settings.log_table.split('.')[0]}.{name}"
            self.world.hand.create(name, ", ".join(f"{column} {kind}" for column, kind in types.items()))
            self.world.hand.insert(name, rows)
            return WarehouseTable(Table.named(name))
        columns = ", ".join(f"{column} {TYPES[kind][system != 'postgresql']}" for column, kind in types.items())
        side = self.made_by(system, f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})", name)
        with self.databases[system].connect() as connection, connection.cursor() as cursor:
            values = [[row[column] for column in types] for row in rows]
            cursor.executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(types))})", values)
        return side


@pytest.fixture
def places(request, world):
    return Places(request, world)


def result_of(world, comparison, window):
    with closing(world.connect()) as systems, temporary_work(systems.warehouse) as work:
        sides = TableSides.of(systems, work, comparison, Scope(NOW, window))
        found = Engine(work, sides).compare()
        rows = sorted(work.read(found.listing.findings), key=str)
        return (found.counts, rows, list(likely_causes(sides, found))), found.reads.matched_rows


def summed(world, source, target, key=("id",), window=None, **options):
    """The counts, the findings, the causes, and the rows that digests matched.

    The first three are a whole read's too.
    """
    comparison = Comparison(source, target, key, **options)
    result, matched_rows = result_of(world, comparison, window)
    with patch.object(digests, "MIN_ROWS", 10**9):
        assert result_of(world, comparison, window) == (result, 0)
    return *result, matched_rows


def random_tables(rng):
    key = {f"k{n}": (kind, kind) for n, kind in enumerate(rng.choices(list(KEYS), k=rng.choice([1, 1, 2])))}
    columns = {f"v{n}": (tuple(rng.sample(rng.choice(ALIKE), 2)), None) for n in range(rng.randrange(2, 9))}
    source, target = [], []
    for n in range(30):
        ours = {name: KEYS[kind](n) for name, (kind, _) in key.items()}
        theirs = dict(ours)
        for name, (types, _) in columns.items():
            choices = [[None, *SPELLED[kind]] for kind in types]
            pairs = [(a, b) for a in choices[0] for b in choices[1] if equal(a, b, types, None)]
            ours[name], theirs[name] = rng.choice(pairs)
        source.append(ours)
        target.append(theirs)

    for _ in range(rng.randrange(5)):
        n, (name, (types, _)) = rng.randrange(len(source) - 1), rng.choice(list(columns.items()))
        side = rng.randrange(2)
        rows, n = (source, target)[side], min(n, len(target) - 2)
        match rng.choice(["change", "change", "trade", "move", "lose", "replace", "repeat on both", "no key on both"]):
            case "change":
                rows[n][name] = rng.choice([None, *SPELLED[types[side]]])
            case "trade":
                rows[n][name], rows[n + 1][name] = rows[n + 1][name], rows[n][name]
            case "move":
                other = rng.choice([other for other, (kinds, _) in columns.items() if kinds[side] == types[side]])
                rows[n][name], rows[n][other] = rows[n][other], rows[n][name]
            case "lose":
                del rows[n]
            case "replace":
                rows[n] = dict(rows[n + 1])
            case "repeat on both":
                source.append(dict(source[n]))
                target.append(dict(target[n]))
            case "no key on both":
                source[n]["k0"] = target[n]["k0"] = None
    return key, columns, source, target


def check_random_tables(places, systems, seed):
    key, columns, *rows = random_tables(Random(seed))
    kinds = key | {name: types for name, (types, _) in columns.items()}
    sides = [
        places.store(system, f"side{n}", {name: types[n] for name, types in kinds.items()}, rows[n])
        for n, system in enumerate(systems)
    ]
    counts, findings, _, matched_rows = summed(places.world, *sides, tuple(key))

    expected, no_key = definition(*rows, key, columns)
    keys = [
        (row, json.loads(row["record_key"]) if len(key) > 1 else [row["record_key"]])
        for row in findings
        if row["kind"] != "no_key"
    ]
    assert Counter((tuple(values), row["kind"], row["column_name"]) for row, values in keys) == Counter(expected), seed
    assert (counts.source_rows, counts.target_rows, counts.kinds["no_key"]) == (*map(len, rows), no_key), seed
    return matched_rows


PAIRS = [("postgresql", "warehouse"), ("warehouse", "mysql"), ("mariadb", "postgresql"), ("postgresql", "postgresql")]


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 60), marks=pytest.mark.slow)])
@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_random_tables_agree_with_the_definition_and_with_a_whole_read(places, source, target, seeds):
    assert sum(check_random_tables(places, (source, target), seed) for seed in seeds) > 5 * len(seeds)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["postgresql"])
def test_so_they_do_on_bigquery(request, tmp_path, bigquery_settings, source):
    with World(tmp_path, **bigquery_settings) as world:
        places = Places(request, world)
        assert sum(check_random_tables(places, (source, "warehouse"), seed) for seed in range(3)) > 15


def test_the_warehouses_queries_are_valid_on_bigquery(places, postgres_server, monkeypatch):
    queries = RecordedQueries(monkeypatch)
    types = {f"v{n}": kind for n, kind in enumerate(TYPES)} | {"id": "STRING"}
    rows = [dict.fromkeys(types) | {"id": f"key {n}"} for n in range(30)]
    sides = places.store("postgresql", "t", types, rows), places.store("warehouse", "t", types, rows[1:])
    assert summed(places.world, *sides)[0].found == 1
    assert {"digests", "rows_of_unequal_buckets"} <= queries.names
    assert queries.rejected(places.world.systems().warehouse) == []


@pytest.mark.parametrize("system", ["postgresql", "mysql", "mariadb"])
def test_equal_values_of_every_type_are_written_alike_so_that_no_row_is_read(places, system):
    regular = SPELLED | {"FLOAT64": [value for value in SPELLED["FLOAT64"] if not value or 1e-20 < abs(value) < 1e18]}
    types = {"id": "INT64"} | {f"v{n}": kind for n, kind in enumerate([*TYPES] * 7)}
    rows = [
        {name: [None, *regular[kind]][n % (len(regular[kind]) + 1)] for name, kind in types.items()} | {"id": n}
        for n in range(20)
    ]
    counts, *_, matched_rows = summed(
        places.world, *(places.store(place, "t", types, rows) for place in (system, "warehouse"))
    )
    assert (counts.found, matched_rows) == (0, 20)


@pytest.mark.parametrize(
    ("source", "target", "found"),
    [
        # A value moves to the next column, with or without what could pass for a border.
        ("(1, 'a', NULL)", "(1, NULL, 'a')", {"different": 1}),
        ("(1, 'ab', '')", "(1, 'a', 'b')", {"different": 1}),
        ("(1, 'a|1:b', 'c')", "(1, 'a', 'b|1:c')", {"different": 1}),
        ("(1, '', 'a')", "(1, NULL, 'a')", {"different": 1}),
        # Changes that leave a count, a sum or an XOR as it was.
        ("(1, 'a', 'x'), (2, 'b', 'x')", "(1, 'b', 'x'), (2, 'a', 'x')", {"different": 2}),
        ("(1, 'a', 'x'), (4, 'a', 'x')", "(2, 'a', 'x'), (3, 'a', 'x')", {"missing": 2, "surplus": 2}),
        ("(1, 'a', 'x'), (1, 'a', 'x')", "(2, 'a', 'x'), (2, 'a', 'x')", {"missing": 1, "surplus": 1, "duplicated": 2}),
        ("(1, 'a', 'x'), (1, 'b', 'x')", "(1, 'a', 'x'), (1, 'b', 'x')", {"duplicated": 1}),
        ("(NULL, 'a', 'x')", "(NULL, 'a', 'x')", {"no_key": 2}),
    ],
)
@pytest.mark.parametrize("system", ["postgresql"])
def test_no_fault_hides_in_a_digest(world, places, system, source, target, found):
    rows = "SELECT id::int AS id, a::text AS a, b::text AS b FROM (VALUES {}, (64, 'same', 'row')) AS t (id, a, b)"
    sides = places.made_by(system, f"CREATE TABLE t AS {rows.format(source)}"), table(world, rows.format(target))
    counts, *_, matched_rows = summed(world, *sides)
    assert (some(counts.kinds), matched_rows) == (found, 1)


def test_a_key_with_a_null_part_is_found_though_its_other_part_is_unique(world, places, postgres_server):
    rows = "(0, NULL), (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a')"
    source = places.made_by("postgresql", f"CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES {rows}")
    counts, *_, matched_rows = summed(world, source, source, ("id", "a"))
    assert (some(counts.kinds), matched_rows > 0) == ({"no_key": 2}, True)


@pytest.mark.parametrize("system", ["postgresql"])
def test_a_decimal_with_no_whole_digit_is_not_null_and_equals_itself(world, places, system):
    rows = "SELECT id, v::decimal(3, 3) AS v FROM (VALUES (0, {}), (64, 0), (128, -0.25)) AS t (id, v)"
    sides = places.made_by(system, f"CREATE TABLE t AS {rows.format('NULL')}"), table(world, rows.format(0))
    counts, *_, matched_rows = summed(world, *sides)
    assert (some(counts.kinds), matched_rows) == ({"different": 1}, 2)


@pytest.mark.parametrize("text", ["", NULL_MARK])
def test_a_feeds_proof_tells_null_from_any_text_where_its_copy_holds_numbers_as_text(world, shop, text):
    shop.execute("CREATE TABLE orders (id, v) AS VALUES (0, 1e60), (64, NULL), (128, NULL)")
    fed = Fed(world)
    fed.load()
    fed.execute(f"UPDATE TARGET SET v = '{text}' WHERE id = 64")
    assert fed.prove() == {"different": 1}


@pytest.mark.parametrize("system", ["mariadb"])
def test_a_value_too_long_for_the_server_to_hash_is_read(world, places, system):
    """Each row makes the server warn about `where`, and that crowds out its warning about the value."""
    places.made_by(system, "CREATE TABLE a (id int PRIMARY KEY, status text, file longblob)")
    places.made_by(
        system, "INSERT INTO a SELECT seq, 'open', NULL FROM seq_1_to_100; CREATE TABLE b AS SELECT * FROM a"
    )
    side = places.made_by(system, "UPDATE a SET file = REPEAT('x', 9000000) WHERE id = 100", "a")
    side = replace(side, where="status != 9")
    assert some(summed(world, side, replace(side, table="b"))[0].kinds) == {"different": 1}


@pytest.mark.parametrize("system", ["mysql"])
def test_a_time_beyond_the_clock_equals_itself_with_more_digits(world, places, system):
    sides = [
        places.made_by(
            system,
            f"CREATE TABLE {name} (id int, t {kind}); INSERT INTO {name} VALUES (1, '100:00:00'), (2, '-01:00:00')",
            name,
        )
        for name, kind in (("a", "time(3)"), ("b", "time"))
    ]
    counts, *_, matched_rows = summed(world, *sides)
    assert (counts.found, matched_rows) == (0, 2)


@pytest.mark.parametrize("system", ["postgresql"])
def test_a_table_that_its_server_fails_to_sum_is_read_whole(world, places, system):
    source = places.made_by(system, "CREATE TABLE t (id, at) AS VALUES (1, TIMESTAMP '294276-01-01'), (64, NULL)")
    counts, *_, matched_rows = summed(world, source, source)
    assert (counts.found, counts.source_rows, matched_rows) == (0, 2, 0)


@pytest.mark.parametrize("system", ["mysql"])
def test_an_abandoned_query_does_not_go_on_in_the_server(world, places, system):
    side, database = places.made_by(system, "CREATE TABLE t (id int)"), places.database(system)

    def running():
        return database.execute("SELECT 1 FROM information_schema.processlist WHERE info LIKE '/*%BENCHMARK%'")

    endless = "SELECT BENCHMARK(2000000000, SHA2(RAND(), 256))"
    with side.session(world.systems()) as session, closing(session.batches(endless, pauses=True)) as batches:
        next(batches)
        wait_until(running, "the query to start", 30)
    assert wait_until(lambda: not running(), "the query to end", 30)


@pytest.mark.parametrize("system", ["mariadb"])
def test_a_null_that_moves_to_another_column_is_found_where_an_empty_text_is_null(world, places, system):
    places.made_by(system, "CREATE TABLE a (id int PRIMARY KEY, debit int, credit int); CREATE TABLE b LIKE a")
    side = places.made_by(system, "INSERT INTO a VALUES (1, 5, NULL); INSERT INTO b VALUES (1, NULL, 5)", "a")
    database = places.database(system)
    [(usual,)] = database.execute("SELECT @@GLOBAL.sql_mode")
    database.execute("SET GLOBAL sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL'")
    try:
        assert some(summed(world, side, replace(side, table="b"))[0].kinds) == {"different": 1}
    finally:
        database.execute(f"SET GLOBAL sql_mode = '{usual}'")


PARTITIONED = """
    CREATE TABLE t (id int8) PARTITION BY RANGE (id);
    CREATE TABLE kept PARTITION OF t FOR VALUES FROM (0) TO (640);
    CREATE TABLE reloaded PARTITION OF t FOR VALUES FROM (640) TO (999)"""
INHERITED = "CREATE TABLE t (id int8); CREATE TABLE kept () INHERITS (t); CREATE TABLE reloaded () INHERITS (t)"
UNITED = (
    "CREATE TABLE kept (id int8); CREATE TABLE reloaded (id int8); CREATE VIEW t AS TABLE kept UNION TABLE reloaded"
)
TRUNCATED = "TRUNCATE reloaded; INSERT INTO reloaded SELECT generate_series(640, 649)"
SWAPPED = """
    INSERT INTO staged SELECT generate_series(640, 649);
    ALTER TABLE t DETACH PARTITION reloaded; ALTER TABLE t ATTACH PARTITION staged FOR VALUES FROM (640) TO (999)"""


@pytest.mark.parametrize("fewest_summed_rows", [0, 10**9], ids=["digests", "whole"])
@pytest.mark.parametrize(
    ("tables", "reload"),
    [(PARTITIONED, TRUNCATED), (INHERITED, TRUNCATED), (UNITED, TRUNCATED), (PARTITIONED, SWAPPED)],
    ids=["partition", "heir", "view", "swap"],
)
def test_the_rows_of_a_table_that_is_being_reloaded_are_not_overlooked(
    world, places, postgres_server, monkeypatch, fewest_summed_rows, tables, reload
):
    """The source has 650 rows at every moment. A snapshot from before the reload's commit would see only 640."""
    monkeypatch.setattr(digests, "MIN_ROWS", fewest_summed_rows)
    filled = "INSERT INTO kept SELECT generate_series(0, 639); INSERT INTO reloaded SELECT generate_series(640, 649)"
    source = places.made_by("postgresql", f"CREATE TABLE staged (id int8); {tables}; {filled}")
    target, database = table(world, "FROM range(640) AS t (id)"), places.database("postgresql")

    with ThreadPoolExecutor(1) as thread, database.connect() as connection, connection.cursor() as loader:
        loader.execute(f"BEGIN; {reload}")
        result = thread.submit(result_of, world, Comparison(source, target, ("id",)), None)
        wait_until(lambda: database.execute("SELECT 1 FROM pg_locks WHERE NOT granted"), "the read to wait", 30)
        loader.execute("COMMIT")
        (counts, *_), _ = result.result()
    assert (counts.source_rows, some(counts.kinds)) == (650, {"missing": 10})


def test_a_reload_that_was_rolled_back_does_not_stop_digests(world, places, postgres_server):
    source = places.made_by("postgresql", "CREATE TABLE t (id) AS VALUES (1), (64)")
    with places.database("postgresql").connect() as connection, connection.cursor() as loader:
        loader.execute("BEGIN; TRUNCATE t; ROLLBACK")
    counts, *_, matched_rows = summed(world, source, source)
    assert (counts.found, matched_rows) == (0, 2)


@pytest.mark.parametrize("written", ["postgresql", "mysql", "warehouse"])
def test_a_side_that_is_written_after_its_digests_is_counted_as_it_was_at_one_moment(
    world, places, monkeypatch, written
):
    rows = [{"id": n} for n in range(128)]
    source = places.store(written, "a", {"id": "INT64"}, rows)
    target = places.store("postgresql", "b", {"id": "INT64"}, rows[:-1])
    sum_both, writes = digests._sum_both, ["UPDATE {} SET id = 64 + 11 * 64 WHERE id = 0"]

    def sum_and_move_a_row_into_the_unequal_bucket(*arguments):
        sums = sum_both(*arguments)
        while writes:
            writer = world.hand if written == "warehouse" else places.database(written)
            writer.execute(writes.pop().format(source.table))
        return sums

    monkeypatch.setattr(digests, "_sum_both", sum_and_move_a_row_into_the_unequal_bucket)
    (counts, *_), _ = result_of(world, Comparison(source, target, ("id",)), None)
    assert (writes, counts.source_rows, counts.target_rows) == ([], 128, 127)


def test_a_text_is_hashed_by_its_letters_whatever_the_encoding_of_the_database(world, places, postgres_server):
    places.databases["postgresql"] = latin = postgres_server.another("ENCODING 'LATIN1'")
    world.given["connections"] = {"POSTGRESQL_URL": latin.url()}
    source = places.made_by("postgresql", "CREATE TABLE t (id, name) AS VALUES (1, 'Ã±'), (64, 'ñ')")
    counts, *_, matched_rows = summed(world, source, table(world, "FROM (VALUES (1, 'ñ'), (64, 'ñ')) AS t (id, name)"))
    assert (some(counts.kinds), matched_rows) == ({"different": 1}, 1)


def test_a_server_before_version_18_gives_the_same_digests(world, places, postgres_server, monkeypatch):
    plain = PostgresTable.digest_sql
    monkeypatch.setattr(PostgresTable, "digest_sql", lambda *given: replace(plain(*given), server_version=14))
    rows = [{"id": f"key {n}", "made": SPELLED["TIMESTAMP"][n % 13]} for n in range(20)]
    sides = [
        places.store(system, "t", {"id": "STRING", "made": "TIMESTAMP"}, rows) for system in ("postgresql", "warehouse")
    ]
    assert summed(world, *sides)[-1] == 20


def test_two_spellings_of_one_key_are_a_repeated_key_though_both_sides_have_them(world, places, postgres_server):
    days = "(DATE 'infinity'), ('9999-12-31'), ('2026-01-01'), ('2026-01-02'), ('2026-01-03')"
    source = places.made_by("postgresql", f"CREATE TABLE t (id date PRIMARY KEY); INSERT INTO t VALUES {days}")
    counts, *_, matched_rows = summed(world, source, source)
    assert some(counts.kinds) == {"duplicated": 1}
    assert matched_rows


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
def test_zero_dates_are_still_counted_and_an_impossible_day_equals_nothing(world, places, system):
    rows = "(0, '0000-00-00', NULL), (64, NULL, '0000-00-00'), (128, '2026-02-31', NULL), (192, NULL, NULL)"
    source = places.made_by(system, f"CREATE TABLE t (id int, day date, at datetime); INSERT INTO t VALUES {rows}")
    target = table(world, 'SELECT n * 64 AS id, NULL::DATE AS "day", NULL::TIMESTAMP AS "at" FROM range(4) t(n)')
    counts, *_, matched_rows = summed(world, source, target)
    assert (some(counts.kinds), len(counts.coverage.notes), matched_rows) == ({"different": 1}, 2, 1)


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
@pytest.mark.parametrize(("source", "target"), [("postgresql", "warehouse"), ("mysql", "postgresql")])
def test_only_the_rows_of_the_window_are_summed(places, source, target, kind):
    start = datetime(2026, 7, 1, 6, tzinfo=UTC)
    times = [start + timedelta(days=n) for n in range(-1, 5)]
    rows = [{"id": n, "dated": at if kind == "TIMESTAMP" else at.date()} for n, at in enumerate(times)]
    rows.append({"id": 9, "dated": None})
    sides = [places.store(system, "t", {"id": "INT64", "dated": kind}, rows) for system in (source, target)]
    window = Window(start, start + timedelta(days=3))
    counts, *_, matched_rows = summed(places.world, *sides, window=window, window_column="dated")
    assert (counts.found, counts.source_rows, matched_rows) == (0, 4, 4)


@pytest.mark.parametrize("target", ["warehouse", "postgresql"])
def test_a_cause_is_held_against_the_rows_that_were_not_read_too(places, postgres_server, target):
    types = {"id": "INT64", "made": "DATE"}
    rows = [{"id": n * 16, "made": date(2026, 7, 1) + timedelta(days=n // 8)} for n in range(40)]
    source = places.store("postgresql", "a", types, rows)

    def causes(*lost):
        copy = places.store(target, "b", types, [row for n, row in enumerate(rows) if n not in lost])
        return summed(places.world, source, copy)[2]

    assert causes(4, 5, 6, 7) == [
        "The missing keys are one range: every id that the source has from 64 to 112.",
        "Every missing row has its made on 2026-07-01.",
    ]
    # Every row of two buckets is lost, so no row that is read lies between them.
    assert causes(0, 1, 2, 3, 8, 9, 10, 11) == []


def test_over_a_slow_link_a_feeds_proof_mends_its_copy_and_leaves_the_other_rows_on_the_server(
    world, shop, monkeypatch
):
    shop.execute(
        "CREATE TABLE orders AS SELECT n AS id, repeat(md5(n::text), 30) AS note FROM generate_series(1, 20000) n"
    )
    fed = Fed(world)
    fed.load()
    shop.execute("UPDATE orders SET note = 'changed' WHERE id = 7; DELETE FROM orders WHERE id = 900")
    monkeypatch.setattr(summing, "FAST_LINK_BYTES_PER_SECOND", 80_000_000)
    with slow_link(shop.port) as link:
        world.given["connections"] = {"SHOP_URL": Database(link.port, shop.name).url()}
        assert some(fed.run(dry_run=True).findings.counts.kinds) == {"different": 1, "surplus": 1}
        assert link.bytes_moved < 2_000_000
    world.given["connections"] = {"SHOP_URL": shop.url()}
    fed.run()
    assert (fed.rows("note", "id = 7"), len(fed.live("id"))) == ([("changed",)], 19_999)
