"""`consistencia diff` on tables of the warehouse."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from consistencia_assets_tests.support.files import some_findings
from consistencia_assets_tests.support.world import one_error

NONE = dict.fromkeys(("missing", "surplus", "different", "duplicated", "no_key"), 0)


def create(world, **tables):
    with world.hand.connect() as db:
        db.execute("CREATE SCHEMA IF NOT EXISTS t")
        for name, query in tables.items():
            db.execute(f"CREATE OR REPLACE TABLE t.{name} AS {query}")


def diff(world, *arguments):
    result = world.cli("diff", "t.a", "t.b", "--json", *(arguments or ("--key", "id")))
    assert result.returncode in (0, 1), result.stderr
    found = json.loads(result.stdout)
    assert result.returncode == any(found[kind] for kind in NONE)
    return some_findings(found)


VALUES = [
    ("'10000000000000000001'", "'10000000000000000002'", False),
    ("'1.50'", "'1.5'", False),
    ("1.50", "1.5::DOUBLE", True),
    ("0.1234567890123", "0.1234567890124", False),
    ("0.1::FLOAT", "0.1::DOUBLE", True),
    ("0.1::DOUBLE", "'0.1000000000000000055511151231257827'", False),
    ("1e20::DOUBLE", "100000000000000000000::HUGEINT", True),
    ("9007199254740993", "9007199254740992::DOUBLE", False),
    ("-0.0::DOUBLE", "0", True),
    ("-0.000000001::DECIMAL(38, 9)", "0::DECIMAL(38, 9)", False),
    ("-999999999.999999999::DECIMAL(38, 9)", "'-999999999.999999999'", True),
    ("-1000000000::DECIMAL(38, 9)", "-1000000000", True),
    ("1000000000.000000001::DECIMAL(38, 9)", "1000000000::DECIMAL(38, 9)", False),
    ("999999999999999999::DECIMAL(19, 0)", "1000000000000000000::DECIMAL(19, 0)", False),
    ("0.5::DECIMAL(19, 17)", "0.5::DECIMAL(38, 20)", True),
    ("NULL::DECIMAL(38, 9)", "0::DECIMAL(38, 9)", False),
    ("100", "'1e2'", True),
    ("100", "'1'", False),
    ("7", "'007'", False),
    ("-7", "'-07'", False),
    ("0.5", "'0.5'", True),
    ("5215512345678", "'+5215512345678'", False),
    ("1.2", "'1.2.0'", False),
    ("'NaN'::DOUBLE", "'NaN'::DOUBLE", True),
    ("'NaN'::DOUBLE", "'NaN'", True),
    ("'NaN'::DOUBLE", "NULL::DOUBLE", False),
    ("'inf'::DOUBLE", "'Infinity'", True),
    ("'inf'::DOUBLE", "'-Infinity'", False),
    ("'mx '", "'mx'", False),
    ("'MX'", "'mx'", False),
    ("NULL::VARCHAR", "NULL::VARCHAR", True),
    ("NULL::VARCHAR", "''", False),
    ("NULL::INT", "0", False),
    ("'6f1c2a90-aaaa-4bbb-8ccc-0123456789ab'::UUID", "'6F1C2A90-AAAA-4BBB-8CCC-0123456789AB'", True),
    ("TIMESTAMP '2026-07-01 12:00:00.123999'", "TIMESTAMP_MS '2026-07-01 12:00:00.123'", True),
    ("TIMESTAMP '2026-07-01 12:00:00.123999'", "TIMESTAMP_MS '2026-07-01 12:00:00.124'", True),
    ("TIMESTAMP '2026-07-01 12:00:00.123999'", "TIMESTAMP_MS '2026-07-01 12:00:00.125'", False),
    ("TIMESTAMP '2026-07-01 12:00:00.123001'", "TIMESTAMP_MS '2026-07-01 12:00:00.124'", False),
    ("TIMESTAMP '1960-07-01 12:00:00.9'", "TIMESTAMP_S '1960-07-01 12:00:00'", True),
    ("TIMESTAMP '2026-07-01 12:00:00'", "TIMESTAMPTZ '2026-07-01 06:00:00-06'", True),
    ("TIMESTAMP '2026-07-01 12:00:00'", "'2026-07-01T06:00:00-06:00'", True),
    ("NULL::TIMESTAMP", "'soon'", False),
    ("NULL::TIMESTAMP", "TIMESTAMP 'infinity'", False),
    ("TIMESTAMP 'infinity'", "TIMESTAMPTZ 'infinity'", True),
    ("TIMESTAMP_NS '2026-07-01 12:00:00.123456789'", "TIMESTAMP_NS '2026-07-01 12:00:00.123456788'", False),
    ("TIMESTAMP_NS '2026-07-01 12:00:00.123456789'", "TIMESTAMP '2026-07-01 12:00:00.123456'", True),
    ("DATE '2026-07-01'", "TIMESTAMP '2026-07-01 23:00:00'", False),
    ("DATE '2026-07-01'", "TIMESTAMP '2026-07-01 00:00:00'", True),
    ("DATE '1960-07-01'", "'1960-06-30T18:00:00-06:00'", True),
    ("DATE '2026-07-01'", "'2026-07-01 14:30'", False),
    ("DATE '2026-07-01'", "TIMESTAMP_NS '2026-07-01 00:00:00.000000001'", False),
    ("TIMESTAMP '20226-07-01'", "TIMESTAMP '20227-07-01'", False),
    ("TIMESTAMP '20226-07-01'", "TIMESTAMP 'infinity'", False),
    ("TIMESTAMP '20226-07-01'", "DATE '20226-07-01'", True),
    ("TIMESTAMP '0044-03-15 (BC)'", "TIMESTAMP '0045-03-15 (BC)'", False),
    ("INTERVAL 1 DAY", "INTERVAL 24 HOUR", True),
    ("INTERVAL 1 MONTH", "INTERVAL 30 DAY", False),
    ("-INTERVAL '14 months 3 days 04:05:06.5'", "'-1-2 -3 -4:5:6.500'", True),
    ("'0101'::BIT", "'0101'::BIT", True),
    ("TIMETZ '14:30:00-06'", "TIMETZ '14:30:00-05'", False),
    ("1::UNION(n INT, t TEXT)", "'1'::TEXT::UNION(n INT, t TEXT)", False),
    ("""'{"a":1,"a":2}'::JSON""", """'{"a":2}'::JSON""", False),
    ("'[]'::JSON", "'{}'", False),
    ("['a', NULL]", """'{a,"NULL"}'""", False),
    ("[1, 2]", "'{2,1}'", False),
    ("DATE 'infinity'", "TIMESTAMP 'infinity'", True),
    ("DATE '-infinity'", "DATE '0001-01-01'", True),
    ("DATE '2026-07-02'", "TIMESTAMP '2026-07-01 23:00:00'", False),
    ("""'{"z":1,"a":[1,2]}'::JSON""", """'{"a": [1, 2.0], "z": 1}'::JSON""", True),
    ("""'{"z":1,"a":[1,2]}'::JSON""", """'{"a":[2,1],"z":1}'::JSON""", False),
    ("'[true]'::JSON", "'[1]'::JSON", False),
    ("'[0.12345678901234567891]'::JSON", "'[0.12345678901234567892]'::JSON", False),
    ("'null'::JSON", "NULL::JSON", False),
    ("{'z': 1, 'a': [1, 2]}", """'{"a":[1,2],"z":1}'""", True),
    ("true", "'TRUE'", True),
    ("TIME '14:30:00.5'", "'14:30:00.500'", True),
    ("'a'::BLOB", "'b'::BLOB", False),
]


def test_values_are_equal_by_meaning_whichever_side_they_are_on(world):
    for first, second in ((0, 1), (1, 0)):
        a, b = (", ".join(f"{case[side]} AS v{n}" for n, case in enumerate(VALUES)) for side in (first, second))
        create(world, a=f"SELECT 1 AS id, {a}", b=f"SELECT 1 AS id, {b}")
        differing = diff(world)["by_column"]
        assert [(*case[:2], f"v{n}" not in differing) for n, case in enumerate(VALUES)] == VALUES


def test_each_value_alone_makes_its_row_differ_or_not(world):
    """Beside others, a value that the signature overlooks would still be found."""

    def side(which):
        rows = [
            ", ".join(
                [f"{row} AS id", *(f"IF({n} = {row}, {case[which]}, NULL) AS v{n}" for n, case in enumerate(VALUES))]
            )
            for row in range(len(VALUES))
        ]
        return " UNION ALL ".join(f"SELECT {row}" for row in rows)

    create(world, a=side(0), b=side(1))
    assert diff(world)["by_column"] == {f"v{n}": 1 for n, case in enumerate(VALUES) if not case[2]}


def test_no_edit_hides_in_the_fingerprint_of_a_text(world):
    """DuckDB's own hash has only 256 values for these 1,000 codes."""
    pairs = "FROM range(1000) AS x(a), range(1000) AS y(b) WHERE a < b AND (a + b) % 50 = 0"
    code = "format('ORD-202{{}}-000012{{}}-000034{{}}', {0} // 100, {0} // 10 % 10, {0} % 10)"
    create(world, **{side: f"SELECT a * 1000 + b AS id, {code.format(side)} AS code {pairs}" for side in "ab"})
    assert diff(world)["different"] == 9980


def test_each_kind_is_counted_by_key_and_written_out(world):
    create(
        world,
        a="FROM (VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (4, 'd', 4), (4, 'd', 4), (5, 'e', 5), (NULL, 'f', 6))"
        " AS v(id, name, n)",
        b="FROM (VALUES (1, 'a', 1), (3, '=cmd()', -3), (4, 'd', 4), (4, 'd', 4), (5, 'e', 5), (5, 'e', 5),"
        " (6, 'g', 7)) AS v(ID, Name, N)",
    )
    kinds = {"missing": 1, "surplus": 1, "different": 1, "duplicated": 2, "no_key": 1}
    assert diff(world, "--key", "id", "--out", "out.csv") == {**kinds, "by_column": {"name": 1, "n": 1}}
    with (world.folder / "out.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header == ["record_key", "kind", "column_name", "expected", "found"]
    assert sorted(rows) == [
        ["", "no_key", "", "1", "0"],
        ["2", "missing", "", "", ""],
        ["3", "different", "n", "3", "-3"],
        ["3", "different", "name", "c", "'=cmd()"],
        ["4", "duplicated", "", "2", "2"],
        ["5", "duplicated", "", "1", "2"],
        ["6", "surplus", "", "", ""],
    ]
    shown = world.cli("diff", "t.a", "t.b", "--key", "id", "--out", "out.xlsx").stdout
    assert ["3", "different", "name", "c", "=cmd()"] in [line.split() for line in shown.splitlines()]
    cells = [cell for row in openpyxl.load_workbook(world.folder / "out.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if cell.value == "=cmd()"] == ["s"]


@pytest.mark.parametrize("key", [["--key", "x", "y"], ["--key", "x,y"], ["--key", "x", "--key", "Y"]])
def test_the_parts_of_a_composite_key_do_not_run_together(world, key):
    create(world, a="FROM (VALUES ('a', 'bc'), ('ab', 'c')) AS v(x, y)", b="SELECT 'a' AS x, 'bc' AS y")
    assert diff(world, *key, "--out", "out.csv") == {"missing": 1}
    assert '"[""ab"",""c""]"' in (world.folder / "out.csv").read_text()


def test_keys_that_are_text_stay_as_written(world):
    create(world, a="FROM (VALUES ('007'), ('8'), ('B1'), ('b1')) AS v(id)", b="FROM (VALUES (7), (8)) AS v(id)")
    assert diff(world) == {"missing": 3, "surplus": 1}


def test_columns_can_be_chosen_ignored_and_renamed(world):
    create(world, a="SELECT 1 AS id, 1 AS x, 1 AS y", b="SELECT 1 AS code, 2 AS x, 2 AS why")
    assert diff(world, "--key", "id=code", "--ignore", "y")["by_column"] == {"x": 1}
    assert diff(world, "--key", "id=code", "--column", "y=why")["by_column"] == {"y": 1}
    assert diff(world, "--key", "id=code", "--column", "id") == {}


def test_a_columns_name_stays_text(world):
    name = """a"b`c {log} @blanks'); DROP TABLE t.b; -- \\"""
    quoted = '"' + name.replace('"', '""') + '"'
    create(world, a=f"SELECT 1 AS id, 1 AS {quoted}", b=f"SELECT 1 AS id, 2 AS {quoted}")
    assert diff(world)["by_column"] == {name: 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t.a", "t.b", "--key", "idd"], "t.a has no column idd. Did you mean id?"),
        (["t.a", "t.b", "--key", "id"], "t.b has no column only_here"),
        (["t.a", "t.b", "--key", "id", "--column", "at"], "at is DATE in the source and INTEGER in the target"),
        (
            ["t.a", "t.b", "--key", "id", "--column", "span"],
            "span is BIT in the source and TIME WITH TIME ZONE in the target",
        ),
        (["t.a", "t.b", "--key", "id", "--ignore", "id"], "cannot be ignored"),
        (["t.a", "t.b", "--key", "id", "--column", "at", "--column", "AT=id"], "at is named twice"),
        (["t.a", "t.nope", "--key", "id"], "t.nope does not exist"),
        (["t.a", "nope", "--key", "id"], "neither a file nor a table"),
        (["t.a", "postgresql://u:hunter2@h/d", "--key", "id"], "Put the URL in a setting"),
        (["t.a", "t.b", "--key", "id", "--out", "x.json"], ".csv or .xlsx"),
    ],
)
def test_nothing_is_skipped_in_silence(world, arguments, message):
    source = "SELECT 1 AS id, '01'::BIT AS span, DATE '2026-01-01' AS at, 1 AS only_here"
    create(world, a=source, b="SELECT 1 AS id, TIMETZ '14:30:00' AS span, 1 AS at")
    result = world.cli("diff", *arguments)
    assert (message in one_error(result), "hunter2" in result.stderr) == (True, False)


def test_an_absent_table_says_so_when_no_warehouse_is_set(world):
    arguments, remedy = ("diff", "public.a", "public.b", "--key", "id"), "neither GCP_PROJECT_ID nor DUCKDB_PATH is set"
    assert remedy in one_error(world.cli(*arguments))
    named = str(world.settings.consistencia_home / "warehouse.duckdb")
    assert one_error(world.cli(*arguments, DUCKDB_PATH=named)).rstrip().endswith("does not exist in the warehouse.")


def test_each_column_of_a_wide_table_is_compared(world):
    wide = "SELECT 1 AS id, " + ", ".join(f"{{0}} * {n % 3} AS c{n}" for n in range(100))
    create(world, a=wide.format(1), b=wide.format(2))
    assert diff(world)["by_column"] == {f"c{n}": 1 for n in range(100) if n % 3}


def test_too_many_columns_are_refused(world):
    wide = "SELECT " + ", ".join(f"1 AS c{n}" for n in range(1001))
    create(world, a=wide, b=wide)
    assert "over 1,000 columns" in one_error(world.cli("diff", "t.a", "t.b", "--key", "c0"))


def test_it_stores_nothing_and_loads_no_dagster(world):
    create(world, a="SELECT 1 AS id", b="SELECT 2 AS id")
    before = world.hand.path.read_bytes()
    probe = (
        "import atexit, sys; from consistencia_assets.cli.app import main;"
        "atexit.register(lambda: print({'dagster', 'elasticsearch'} & set(sys.modules))); main()"
    )
    command = [sys.executable, "-c", probe, "diff", "t.a", "t.b", "--key", "id"]
    result = subprocess.run(command, env=world.environment(), cwd=world.folder, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "set()")
    assert world.hand.path.read_bytes() == before
    assert {path.name for path in world.settings.consistencia_home.iterdir()} == {"warehouse.duckdb", "locks"}


def test_the_readme_shows_what_its_example_prints(world):
    root = Path(__file__).parents[2]
    command, *shown = re.search(r"```console\n\$ consistencia (.*?)```", (root / "README.md").read_text(), re.S)[
        1
    ].splitlines()
    shutil.copytree(root / "examples", world.folder / "examples")
    assert world.cli(*command.split()).stdout.split() == " ".join(shown).split()


def test_a_collation_that_ignores_case_hides_no_difference(world):
    with world.hand.connect() as db:
        for name, rows in (("a", "('k1', 'v'), ('k2', 'v')"), ("b", "('k1', 'V'), ('K2', 'v')")):
            db.execute(f"CREATE TABLE syntage.{name} (id TEXT COLLATE NOCASE, v TEXT COLLATE NOCASE)")
            db.execute(f"INSERT INTO syntage.{name} VALUES {rows}")
    counts = json.loads(world.cli("diff", "syntage.a", "syntage.b", "--key", "id", "--json").stdout)
    assert [counts[kind] for kind in ("missing", "surplus", "different")] == [1, 1, 1]


def test_a_named_column_is_the_one_of_that_exact_name_in_a_target_that_has_two(world, tmp_path):
    (source := tmp_path / "a.csv").write_text("id,v\n1,a\n2,b\n")
    (target := tmp_path / "b.csv").write_text("id,v,V\n1,a,a\n2,b,c\n")
    codes = [world.cli("diff", str(source), str(target), "--key", "id", "--column", name).returncode for name in "vV"]
    assert codes == [0, 1]


def test_an_export_keeps_the_findings_of_a_key_together(world, tmp_path):
    create(
        world,
        a="SELECT i AS id, 1 AS x, 1 AS y FROM range(3) t(i)",
        b="SELECT i AS id, 2 AS x, 2 AS y FROM range(2) t(i)",
    )
    world.cli("diff", "t.a", "t.b", "--key", "id", "--out", str(tmp_path / "out.csv"))
    rows = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["record_key"] + row["column_name"] for row in rows] == ["0x", "0y", "1x", "1y", "2"]
