"""The .sql that `diff` writes. Each database runs it on a faulty copy, and then nothing differs."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.feeds import Fed
from consistencia_assets_tests.support.files import write
from consistencia_assets_tests.support.googlesql import analyze
from consistencia_assets_tests.support.world import World, one_error

TEXTS = [
    "a",
    "A",
    "a ",
    "",
    "ñ",
    "n",
    "😀",
    "it's",
    "\\",
    "\\'; DROP TABLE copy; --",
    '"`',
    "a\r\nb",
    "%s $1 :x @y {z}",
    "NULL",
    "007",
]
VALUES = {
    "note": [*TEXTS, None],
    "big": [0, -1, 2**63 - 1, 9007199254740993, None],
    "total": [Decimal("0.10"), Decimal("-12345678901234567890.25"), None],
    "ratio": [0.1, 1e-300, 1 / 3, 1e22, None],
    "ok": [True, False, None],
    "sold": [datetime(2026, 7, 1, 23, 30, 0, 5, UTC), datetime(1969, 12, 31, tzinfo=UTC), None],
    "day": [date(2026, 2, 28), None],
    "raw": [b"", b"\x00'\\\xff", None],
    "tags": [["a", 'it\'s \\ "x", y'], [], None],
}
TYPES = [pa.string(), pa.int64(), pa.string(), pa.int64(), pa.decimal128(24, 2), pa.float64(), pa.bool_()]
TYPES += [pa.timestamp("us", "UTC"), pa.date32(), pa.binary(), pa.list_(pa.string())]
SCHEMA = pa.schema(zip(["code", "n", *VALUES], TYPES, strict=True))
# Each key has a collation that takes some of the texts for one another.
COLUMNS = {
    "duckdb": "TEXT COLLATE NOCASE|INT|TEXT|BIGINT|DECIMAL(24, 2)|DOUBLE|BOOL|TIMESTAMP|DATE|BLOB|TEXT[]",
    "postgresql": "text COLLATE lenient|int GENERATED ALWAYS AS IDENTITY|text|int8"
    "|numeric|float8|bool|timestamp|date|bytea|text[]",
    "mysql": "varchar(40)|int|text|bigint|decimal(24, 2)|double|bool|datetime(6)|date|blob|json",
    "sqlite": "TEXT COLLATE NOCASE|INTEGER|TEXT|INTEGER|TEXT|REAL|BOOLEAN|TEXT|TEXT|BLOB|TEXT",
}
COLUMNS["mariadb"] = COLUMNS["mysql"]


def database(world, request, kind):
    """The copy's name for `diff`, and the function that runs a script there."""
    if kind == "postgresql":
        shop = request.getfixturevalue("shop")
        shop.execute("CREATE COLLATION lenient (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
        return "SHOP_URL:copy", shop.execute
    if kind in ("mysql", "mariadb"):
        return "LEGACY_URL:copy", request.getfixturevalue("legacy").execute

    def run(script):
        if kind == "duckdb":
            with world.hand.connect() as db:
                db.execute("SET TimeZone = 'Asia/Tokyo'").execute(script)
        else:
            with closing(sqlite3.connect(world.folder / "copy.sqlite")) as db:
                db.executescript(script)

    return "main.copy" if kind == "duckdb" else "copy.sqlite#copy", run


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_statements_make_a_copy_equal_to_whatever_its_source_has_become(world, request, kind):
    copy, run = database(world, request, kind)
    run(f"CREATE TABLE copy ({', '.join(map(' '.join, zip(SCHEMA.names, COLUMNS[kind].split('|'), strict=True)))})")
    sides, seen = ("source.parquet", copy, "--key", "code", "n"), set()
    for seed in range(4):
        chance = random.Random(seed)
        keys = chance.sample([(code, n) for code in TEXTS for n in (0, 1)], 22)
        rows = [
            {"code": code, "n": n} | {name: chance.choice(some) for name, some in VALUES.items()} for code, n in keys
        ]
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), world.folder / "source.parquet")
        if seed == 3:
            overriding = "OVERRIDING SYSTEM VALUE" if kind == "postgresql" else ""
            run(f"INSERT INTO copy {overriding} SELECT * FROM copy WHERE n = 1")
        before = world.cli("diff", *sides, "--json", "--out", "mend.sql")
        seen |= {name for name, count in json.loads(before.stdout or before.stderr).items() if count}
        run((world.folder / "mend.sql").read_text(encoding="utf-8"))
        after = world.cli("diff", *sides)
        assert after.returncode == 0, after
    assert {"missing", "surplus", "different", "duplicated"} <= seen
    if kind == "sqlite":
        # Any column of SQLite would take the values as text, and `diff` would call those equal too.
        with closing(sqlite3.connect(world.folder / "copy.sqlite")) as db:
            stored = set(db.execute("SELECT code, n, ok, raw FROM copy"))
        assert stored == {(row["code"], row["n"], row["ok"], row["raw"]) for row in rows}


def test_a_key_of_sqlite_is_found_whether_it_is_a_number_or_a_text(world):
    with closing(sqlite3.connect(world.folder / "b.sqlite")) as db:
        db.executescript("CREATE TABLE t (id, n); INSERT INTO t VALUES (1, 0), ('x', 0), ('01', 5)")
        world.cli(
            "diff", write(world, "a.csv", "id,n\n1,7\nx,7\n01,5\n"), "b.sqlite#t", "--key", "id", "--out", "m.sql"
        )
        db.executescript((world.folder / "m.sql").read_text())
        assert list(db.execute("SELECT * FROM t")) == [(1, 7), ("x", 7), ("01", 5)]


def test_no_deletion_cascades_to_a_row_that_stays_and_sqlite_can_read_a_time(world):
    create(world, a="FROM (VALUES (1, NULL, TIMESTAMP '2026-07-01 10:00:00'), (2, 1, NULL)) t(id, parent, sold)")
    with closing(sqlite3.connect(world.folder / "b.sqlite")) as db:
        db.executescript("""
            PRAGMA foreign_keys = ON;
            CREATE TABLE t (id INTEGER PRIMARY KEY, parent INT REFERENCES t ON DELETE CASCADE, sold DATETIME);
            INSERT INTO t VALUES (1, NULL, '2020-01-01'), (3, 1, NULL), (2, 3, NULL)""")
        world.cli("diff", "t.a", "b.sqlite#t", "--key", "id", "--out", "m.sql")
        db.executescript((world.folder / "m.sql").read_text())
        rows = list(db.execute("SELECT id, parent, datetime(sold) FROM t"))
    assert rows == [(1, None, "2026-07-01 10:00:00"), (2, 1, None)]


def test_no_value_is_written_that_its_column_would_round(world):
    create(world, b="SELECT 1 AS id, 1 AS n, 1.00::DECIMAL(9, 2) AS total, DATE '2026-07-01' AS day LIMIT 0")
    rows = (
        "1,1.5,1,2026-07-01\n2,1,1.005,2026-07-01\n3,1,1,2026-07-01 10:00\n004,1,1,2026-07-01\n5,1.0,1.500,2026-07-01"
    )
    world.cli("diff", write(world, "a.csv", f"id,n,total,day\n{rows}"), "t.b", "--key", "id", "--out", "m.sql")
    script = (world.folder / "m.sql").read_text()
    assert (script.count("cannot hold"), script.count("INSERT")) == (4, 1)


def test_a_row_that_a_view_or_a_parent_table_shows_too_is_written_once(world, shop):
    tables = (
        "CREATE TABLE {0}.p (id int); CREATE TABLE {0}.t (n int) INHERITS ({0}.p); CREATE VIEW {0}.v AS TABLE {0}.t;"
    )
    shop.execute(
        f"CREATE SCHEMA a; CREATE SCHEMA b; {tables.format('a')} {tables.format('b')} INSERT INTO a.t VALUES (1, 1)"
    )
    sides = ("SHOP_URL:a.*", "SHOP_URL:b.*", "--key", "id")
    assert world.cli("diff", *sides, "--out", "m.sql").returncode == 1
    shop.execute((world.folder / "m.sql").read_text())
    assert (shop.execute("TABLE b.p"), world.cli("diff", *sides).returncode) == ([(1,)], 0)


def test_a_feeds_copy_is_left_to_the_feed(world):
    write(world, "a.csv", "id\n1\n")
    fed = Fed(world, "source: {file: a.csv}, key: id")
    fed.load()
    said = one_error(world.cli("diff", "a.csv", str(fed.feed.copy.target), "--key", "id", "--out", "m.sql"))
    assert "is a feed's copy" in said


def test_a_row_is_found_by_its_key_as_the_target_spells_it_and_a_files_values_are_converted(world):
    key = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    create(world, a=f"SELECT '{key}'::UUID AS id, 1 AS n", b=f"SELECT '{key}' AS id, 2 AS n")
    create(world, c="SELECT 1 AS id, 1.5 AS total, TIMESTAMP '2000-01-01' AS sold, FALSE AS ok")
    saved = write(world, "a.csv", "id;total;sold;ok\n1;2,5;2026-07-27 10:00:00-06:00;sí\n2;;27/07/2026;\n")
    for sides in (("t.a", "t.b"), (saved, "t.c")):
        world.cli("diff", *sides, "--key", "id", "--out", "mend.sql")
        with world.hand.connect() as db:
            db.execute((world.folder / "mend.sql").read_text())
        assert world.cli("diff", *sides, "--key", "id").returncode == 0


def test_what_no_statement_can_mend_is_left_alone_and_said(world):
    create(world, a="FROM (VALUES (1, 1), (1, 2), (2, 2), (NULL, 0)) t(id, n)")
    create(world, b="FROM (VALUES (2, 2, 'kept'), (2, 2, 'too')) t(id, n, more)")
    world.cli("diff", "t.a", "t.b", "--key", "id", "--out", "mend.sql")
    script = (world.folder / "mend.sql").read_text()
    assert ("NOT MENDED: 2 duplicated keys" in script, "NOT MENDED: 1 row with no key" in script) == (True, True)
    assert ("DELETE FROM" in script, "INSERT" in script) == (False, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("t.a", "a.csv", "--key", "id"), "only a plain table of a SQL database"),
        (("t.a", "t.a", "--key", "id", "--where", "id > 0"), "with a `where`"),
        (("t.a", "t.a"), "names rows by their key"),
    ],
)
def test_statements_that_could_not_be_trusted_are_refused(world, arguments, cause):
    create(world, a="SELECT 1 AS id")
    write(world, "a.csv", "id\n1\n")
    assert cause in one_error(world.cli("diff", *arguments, "--out", "mend.sql"))
    assert not (world.folder / "mend.sql").exists()


@pytest.mark.slow
def test_bigquerys_statements_are_valid_googlesql_and_mend_the_emulators_table(tmp_path, bigquery_settings):
    types = dict(
        zip(
            SCHEMA.names,
            ["STRING", "INT64", "STRING", "INT64", "NUMERIC", "FLOAT64", "BOOL", "DATETIME", "DATE", "BYTES"],
            strict=False,
        )
    )
    rows = [
        {"code": code, "n": 1} | {name: some[n % len(some)] for name, some in VALUES.items()}
        for n, code in enumerate(TEXTS)
    ]
    with World(tmp_path, **bigquery_settings) as world:
        table = f"{world.settings.log_table.split('.')[0]}.copy"
        world.hand.create(table, ", ".join(map(" ".join, types.items())))
        world.hand.insert(table, [{"code": "a", "n": 1, "note": "wrong"}, {"code": "gone", "n": 1}])
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA).drop_columns("tags"), world.folder / "source.parquet")
        sides = ("source.parquet", table, "--key", "code", "n")
        assert world.cli("diff", *sides, "--out", "mend.sql").returncode == 1
        lines = (world.folder / "mend.sql").read_text().splitlines()
        for statement in (line for line in lines if line.startswith(("DELETE", "UPDATE", "INSERT"))):
            analyze(statement, {f"made-up.{table}": types}, {})
            world.hand.execute(statement)
        assert world.cli("diff", *sides).returncode == 0
