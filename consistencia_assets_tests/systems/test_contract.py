"""What holds of every side. Each is set against a table of the warehouse, as source and as target."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets.core.errors import ConsistenciaError, full_text
from consistencia_assets.core.window import Window
from consistencia_assets.systems.api.declaration import Endpoint, Login
from consistencia_assets.systems.api.side import ApiSide
from consistencia_assets.systems.cassandra.side import CassandraTable
from consistencia_assets.systems.database_files.choice import database_file_table
from consistencia_assets.systems.elasticsearch.side import IndexSide
from consistencia_assets.systems.exact_json import parse_json
from consistencia_assets.systems.files.file import File
from consistencia_assets.systems.mysql.side import MySqlTable
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.warehouse_query import WarehouseQuery
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table
from consistencia_assets_tests.support.api import Api
from consistencia_assets_tests.support.cassandra import Keyspace
from consistencia_assets_tests.support.feeds import Fed
from consistencia_assets_tests.support.files import write_old_book
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import World
from consistencia_assets_tests.systems.comparing import compare, findings

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)
# As Arrow, GoogleSQL, PostgreSQL, an index and Cassandra have each.
COLUMNS = {
    "id": (pa.string(), "STRING", "text", "keyword", "text"),
    "part": (pa.string(), "STRING", "varchar(9)", "keyword", "text"),
    "name": (pa.string(), "STRING", "text", "text", "text"),
    "units": (pa.int64(), "INT64", "int4", "integer", "int"),
    "total": (pa.decimal128(38, 9), "NUMERIC", "numeric(12, 2)", "float", "decimal"),
    "paid": (pa.bool_(), "BOOL", "bool", "boolean", "boolean"),
    "sold": (pa.timestamp("us", "UTC"), "TIMESTAMP", "timestamptz", "date", "timestamp"),
}


def row(key, **changes):
    usual = {"part": "p", "name": "Año, \"x\" 'y' \\", "units": 2, "total": Decimal("1234567.89"), "paid": True}
    return {"id": key, **usual, "sold": NOON, **changes}


class InWarehouse:
    where = "units > 2"

    def __init__(self, world, request=None):
        self.world = world

    def named(self, name):
        return WarehouseTable(Table(self.world.settings.log_table.split(".")[0], name))

    def write(self, name, rows):
        table = str(InWarehouse.named(self, name).table)
        self.world.hand.create(table, ", ".join(f"{column} {types[1]}" for column, types in COLUMNS.items()))
        if rows:
            self.world.hand.insert(table, rows)


class InPostgres:
    where = "units::text !~ '2'"

    def __init__(self, world, request):
        self.database = request.getfixturevalue("shop")

    def named(self, name):
        return PostgresTable("SHOP_URL", f"public.{name}")

    def write(self, name, rows):
        columns = ", ".join(f"{column} {types[2]}" for column, types in COLUMNS.items())
        self.database.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
        filling = f"INSERT INTO {name} SELECT * FROM json_populate_recordset(NULL::{name}, %s)"
        self.database.execute(filling, [json.dumps(rows, default=str)])


class InMySql:
    where = "`units` NOT RLIKE '2'"
    types = ("varchar(40)", "varchar(9)", "text", "int unsigned", "decimal(12, 2)", "bool", "datetime(6)")

    def __init__(self, world, request):
        self.database = request.getfixturevalue("legacy")

    def named(self, name):
        return MySqlTable("LEGACY_URL", name)

    def write(self, name, rows):
        columns = ", ".join(map(" ".join, zip(COLUMNS, self.types, strict=True)))
        self.database.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
        self.database.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * 7)})", [[*one.values()] for one in rows])


def as_a_query(place):
    """The same place, whose tables are read through a query."""

    class Queried(place):
        def named(self, name):
            table = super().named(name)
            query = f"-- All of it.\nSELECT * FROM {table.table};  -- The end."
            return replace(table, query=query) if table.connection_name else WarehouseQuery(name, query)

    return Queried


class WithoutNumber(ApiSide):
    """Without the column that tells the API's rows apart, and so lets it have a key twice."""

    def fields(self, systems):
        return [field for field in super().fields(systems) if field.name != "n"]


class InApi:
    where = None

    def __init__(self, world, request):
        self.api = Api(world, page_size=1000)

    def named(self, name):
        login = Login(connection="BURO_URL", secret_headers=(("X-API-Key", "BURO_KEY"),), requests_per_second=5000)
        paths = {"rows": "hydra:member", "next": "hydra:view.hydra:next", "total": "hydra:totalItems"}
        return WithoutNumber(login=login, endpoint=Endpoint(path=f"/{name}", id=("n",), **paths))

    def write(self, name, rows):
        self.api.collections[f"/{name}"] = [{**parse_json(as_json(one)), "n": n} for n, one in enumerate(rows)]


def as_json(one):
    return json.dumps(one, default=lambda value: float(value) if type(value) is Decimal else value.isoformat())


class Unnumbered(CassandraTable):
    """Without the column that lets a table of Cassandra have a key twice."""

    def fields(self, systems):
        return [field for field in super().fields(systems) if field.name != "n"]


class InCassandra:
    where = "units > 2"

    def __init__(self, world, request):
        self.keyspace = Keyspace(world)

    def named(self, name):
        return Unnumbered("CRM_URL", f"{self.keyspace.name}.{name}")

    def write(self, name, rows):
        columns = ", ".join(f"{column} {types[4]}" for column, types in COLUMNS.items())
        key = "id, part, n" if all(one["id"] for one in rows) else "n"
        self.keyspace.create(name, f"{columns}, n int", key, [(*one.values(), n) for n, one in enumerate(rows)])


class InIndex:
    where = "units:>2"

    def __init__(self, world, request):
        self.indices = Indices(world, request.getfixturevalue("opensearch_url"), mappings=None)

    def named(self, name):
        return IndexSide(f"{self.indices.shared}-{name}")

    def write(self, name, rows):
        self.indices.call("DELETE", f"/{self.named(name).index}?ignore_unavailable=true")
        self.indices.create(f"-{name}", {"properties": {column: {"type": one[3]} for column, one in COLUMNS.items()}})
        if rows:
            self.indices.fill(list(map(as_json, rows)), f"-{name}")


class InCsv:
    suffix, where = "csv", "CAST(units AS INT64) > 2"

    def __init__(self, world, request):
        self.world, self.folder = world, world.folder

    def named(self, name):
        return File(self.folder / f"{name}.{self.suffix}")

    def write(self, name, rows):
        with self.named(name).path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([COLUMNS, *(one.values() for one in rows)])


class InXlsx(InCsv):
    suffix = "xlsx"

    def write(self, name, rows):
        book = openpyxl.Workbook()
        book.active.append(list(COLUMNS))
        for one in rows:
            book.active.append([v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in one.values()])
        book.save(self.named(name).path)


class InParquet(InCsv):
    suffix = "parquet"

    def write(self, name, rows):
        pq.write_table(as_arrow(rows), self.named(name).path)


def as_arrow(rows):
    return pa.Table.from_pylist(rows, pa.schema([(column, types[0]) for column, types in COLUMNS.items()]))


class InXls(InCsv):
    suffix = "xls"

    def write(self, name, rows):
        def cell(value):
            return (value.replace(tzinfo=None), "yyyy-mm-dd hh:mm:ss") if isinstance(value, datetime) else value

        write_old_book(self.world, f"{name}.xls", Sheet=[list(COLUMNS), *(map(cell, one.values()) for one in rows)])


class InJsonLines(InCsv):
    suffix = "jsonl"

    def write(self, name, rows):
        self.named(name).path.write_text("".join(f"{as_json(one)}\n" for one in rows))


class InCsvFolder(InCsv):
    def named(self, name):
        return File(self.folder / name)

    def write(self, name, rows):
        self.named(name).path.mkdir()
        for part in range(3):
            InCsv(self.world, None).write(f"{name}/part{part}", rows[part::3])


class InCloudStorage(InCsv):
    def __init__(self, world, request):
        self.bucket = request.getfixturevalue("bucket")

    def named(self, name):
        return File(f"{self.bucket.url}/{name}/*.parquet")

    def write(self, name, rows):
        for part in range(3):
            pq.write_table(as_arrow(rows[part::3]), content := io.BytesIO())
            self.bucket.put(f"{name}/part{part}.parquet", content.getvalue())


class InSqlite(InCsv):
    where = "units NOT GLOB '2'"

    def named(self, name):
        return database_file_table(self.folder / "app.db", name)

    def write(self, name, rows):
        with closing(sqlite3.connect(self.folder / "app.db")) as database, database:
            database.executescript(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({', '.join(COLUMNS)})")
            values = [[*json.loads(as_json(one)).values()] for one in rows]
            database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?, ?, ?)", values)


class InDuckDBFile(InSqlite):
    where = "units > 2"

    def write(self, name, rows):
        with duckdb.connect(self.folder / "app.db") as database:
            database.register("given", as_arrow(rows)).execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")


LIVE = {
    "duckdb": InWarehouse,
    "bigquery": InWarehouse,
    "postgresql": InPostgres,
    "opensearch": InIndex,
    "cassandra": InCassandra,
    "mysql": InMySql,
    "mariadb": InMySql,
    "api": InApi,
    "sqlite": InSqlite,
    "duckdb file": InDuckDBFile,
}
QUERIES = {"duckdb query": as_a_query(InWarehouse), "postgresql query": as_a_query(InPostgres)}
FILES = {"csv": InCsv, "xlsx": InXlsx, "xls": InXls, "parquet": InParquet, "jsonl": InJsonLines}
FILES |= {"folder": InCsvFolder, "cloud storage": InCloudStorage}
PLACES = {**LIVE, **QUERIES, **FILES}
# The emulator takes seconds to start and for each comparison.
QUICK = [name for name in PLACES if name != "bigquery"]


@pytest.fixture(params=PLACES)
def kind(request):
    return request.param


@pytest.fixture
def world(kind, request, tmp_path):
    with World(tmp_path, **(request.getfixturevalue("bigquery_settings") if kind == "bigquery" else {})) as made:
        yield made


@pytest.fixture
def place(kind, world, request):
    return PLACES[kind](world, request)


@pytest.fixture
def sides(world, place):
    """Given the rows of each, the side under test and a table of the warehouse."""

    def made(ours, theirs):
        place.write("ours", ours)
        InWarehouse(world).write("theirs", theirs)
        return place.named("ours"), InWarehouse(world).named("theirs")

    return made


def test_each_planted_difference_is_found_and_nothing_else(world, sides):
    changes = {
        "name": "año, \"x\" 'y' \\",
        "units": 0,
        "total": Decimal("1234567.88"),
        "paid": False,
        "sold": NOON + timedelta(seconds=2),
    }
    alike = [
        *map(row, ("a-c", "ab", "B1", "b1", "7", "ñ'\"\\{", "10000000000000000001")),
        row("empty", **dict.fromkeys(changes)),
    ]
    ours = [row(name, **{name: value}) for name, value in changes.items()]
    ours += [row("null", units=None), row("space", part="p "), row("007"), row("twice"), row("twice"), row(None)]
    theirs = [*map(row, changes), row("null", units=0), row("space"), row("10000000000000000002"), row("twice")]
    both = [row("both"), row("both")]
    side, table = sides(alike + ours + both, alike + theirs + both)

    expected = [*((name, name) for name in changes), ("null", "units"), ("space", "part"), (None, "no_key")]
    expected += [("twice", "duplicated"), ("both", "duplicated")]
    counts, found = compare(world, side, table, "ID")
    assert (counts.source_rows, counts.target_rows) == (21, 19)
    assert found == sorted([*expected, ("007", "missing"), ("10000000000000000002", "surplus")], key=str)
    reverse = [*expected, ("007", "surplus"), ("10000000000000000002", "missing")]
    assert findings(world, table, side) == sorted(reverse, key=str)


def test_where_the_window_and_a_composite_key_hold_at_both_looks(world, place, sides):
    day = timedelta(days=1)
    first, moved = row("a", part="bc", units=3), row("moved", units=3)
    outside = [row("early", units=3, sold=NOON - timedelta(seconds=1)), row("late", units=3, sold=NOON + day)]
    ours = [first, row("ab", part="c"), {**moved, "sold": NOON - 9 * day}, row("left out"), *outside]
    side, table = sides(ours, [first, row("ab", part="c"), moved])
    options = {"window": Window(NOON, NOON + day), "window_column": "sold"}
    if not place.where:  # An API is filtered by its own query, and so gives only those rows.
        place.write("ours", [one for one in ours if one["units"] > 2])
    counts, found = compare(
        world, table, replace(side, where=place.where) if place.where else side, "id,part", **options
    )
    assert (counts.source_rows, counts.target_rows) == (3, 1)
    assert found == [('["ab","c"]', "missing"), ('["moved","p"]', "sold")]


def test_todays_window_has_the_rows_with_no_date_and_those_of_the_future(world, sides):
    dates = {"dated": NOON, "undated": None, "old": NOON - timedelta(days=1), "future": NOON.replace(year=2062)}
    side, table = sides([row(key, sold=date) for key, date in dates.items()], [row("dated")])
    counts, found = compare(world, side, table, window=Window(NOON, world.now), window_column="sold")
    assert (found, counts.coverage.rows["source"].read) == ([("future", "missing"), ("undated", "missing")], 3)


@pytest.mark.parametrize("kind", LIVE | QUERIES)
def test_what_is_mended_before_the_second_look_is_no_finding(world, place, sides):
    right = [row("late"), row("stale"), row("lost")]
    side, table = sides([row("stale", units=1), row("deleted")], right)
    connect = world.connect

    def mend(doing, *_):
        if doing.startswith("Looking again"):
            place.write("ours", right[:2])

    world.connect = lambda: replace(connect(), progress=mend)
    assert findings(world, table, side) == [("lost", "missing")]


@pytest.mark.parametrize("kind", QUICK)
def test_a_side_of_several_pages_is_read_whole(world, sides):
    rows = [row(f"k{n}") for n in range(4500)]
    counts, found = compare(world, *sides(rows, rows[1500:]))
    assert (counts.source_rows, found) == (4500, sorted(((one["id"], "missing") for one in rows[:1500]), key=str))


@pytest.mark.parametrize("kind", [name for name in QUICK if name not in (*QUERIES, "duckdb", "cassandra")])
def test_a_feed_copies_it_with_real_types_and_mends_the_copy(world, kind, place):
    rows = [row(f"k{n}", units=n) for n in range(5)]
    place.write("ours", rows)
    fed = Fed(world, "source: {file: replaced}, key: id")
    fed.feed = fed.feed.with_source(place.named("ours").for_feed())
    assert fed.load().inserted == 5
    fed.execute("UPDATE TARGET SET units = 9 WHERE id = 'k1'; INSERT INTO TARGET (id) VALUES ('stray')")
    fed.prove()
    copied = fed.live("id, name, units, total, CAST(paid AS BOOL) AS paid, CAST(sold AS TIMESTAMP) AS sold")
    copied = [(*one[:3], Decimal(str(one[3])), one[4], one[5].replace(tzinfo=UTC)) for one in copied]
    assert copied == [tuple(value for name, value in one.items() if name != "part") for one in rows]
    # An index takes 5.7 in a field that is mapped as an integer, so its numbers are copied as decimals.
    assert fed.types()["units"] == ("NUMERIC" if kind == "opensearch" else "INT64")
    assert fed.types()["sold"] in ("TIMESTAMP", "DATETIME")


@pytest.mark.parametrize("kind", QUICK)
def test_an_empty_side_is_no_error_and_an_absent_one_is(world, place, sides):
    side, table = sides([], [row("a")])
    assert findings(world, table, side) == [("a", "missing")]
    with pytest.raises(ConsistenciaError) as failed:
        compare(world, table, place.named("absent"))
    assert "absent" in full_text(failed.value)
