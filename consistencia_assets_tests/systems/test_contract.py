"""What holds of every side. Each is set against a table of the warehouse, as source and as target."""

import csv
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.systems.cassandra.side import CassandraTable
from consistencia_assets.systems.elasticsearch.side import IndexSide
from consistencia_assets.systems.files.file import File
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table
from consistencia_assets_tests.support.cassandra import Keyspace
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
        table = str(self.named(name).table)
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
            spelt = [
                json.dumps(one, default=lambda v: float(v) if type(v) is Decimal else v.isoformat()) for one in rows
            ]
            self.indices.fill(spelt, f"-{name}")


class InCsv:
    suffix, where = "csv", "CAST(units AS INT64) > 2"

    def __init__(self, world, request):
        self.folder = world.folder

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
        schema = pa.schema([(column, types[0]) for column, types in COLUMNS.items()])
        pq.write_table(pa.Table.from_pylist(rows, schema), self.named(name).path)


LIVE = {
    "duckdb": InWarehouse,
    "bigquery": InWarehouse,
    "postgresql": InPostgres,
    "opensearch": InIndex,
    "cassandra": InCassandra,
}
PLACES = {**LIVE, "csv": InCsv, "xlsx": InXlsx, "parquet": InParquet}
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
    counts, found = compare(world, table, replace(side, where=place.where), "id,part", **options)
    assert (counts.source_rows, counts.target_rows) == (3, 1)
    assert found == [('["ab","c"]', "missing"), ('["moved","p"]', "sold")]


def test_todays_window_has_the_rows_with_no_date_and_those_of_the_future(world, sides):
    dates = {"dated": NOON, "undated": None, "old": NOON - timedelta(days=1), "future": NOON.replace(year=2062)}
    side, table = sides([row(key, sold=date) for key, date in dates.items()], [row("dated")])
    counts, found = compare(world, side, table, window=Window(NOON, world.now), window_column="sold")
    assert (found, counts.coverage.rows["source"].read) == ([("future", "missing"), ("undated", "missing")], 3)


@pytest.mark.parametrize("kind", LIVE)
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


@pytest.mark.parametrize("kind", QUICK)
def test_an_empty_side_is_no_error_and_an_absent_one_is(world, place, sides):
    side, table = sides([], [row("a")])
    assert findings(world, table, side) == [("a", "missing")]
    with pytest.raises(ConsistenciaError, match="absent"):
        compare(world, table, place.named("absent"))
