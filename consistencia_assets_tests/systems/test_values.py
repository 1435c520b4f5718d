"""A copy that has lost information is different, one that is only spelt otherwise is equal, and a rule says how."""

import csv
import io
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.compare.tables.plan import make_plan
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.files.file import File
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets_tests.support.files import edit_book, write, write_book
from consistencia_assets_tests.systems.comparing import compare, findings, run_engine, table
from consistencia_assets_tests.systems.test_files_parquet import write_table


def csv_of(world, name, cells):
    """One row, whose columns are v0, v1 and so on."""
    text = io.StringIO()
    csv.writer(text).writerows([["id", *(f"v{n}" for n in range(len(cells)))], [1, *cells]])
    return File(world.folder / write(world, name, text.getvalue()))


def table_of(world, values):
    return table(world, f"SELECT 1 AS id, {', '.join(f'{value} AS v{n}' for n, value in enumerate(values))}")


def assert_equal_as_stated(world, source, target, cases):
    differing = compare(world, source, target)[0].by_column
    assert [(*case[:2], f"v{n}" not in differing) for n, case in enumerate(cases)] == cases


def test_a_cell_equals_a_typed_value_unless_one_has_lost_something(world):
    cases = [
        ("01234", "1234", False),
        ("+5215512345678", "5215512345678", False),
        ("+3", "3", True),
        ("2026-07-27 14:30:00", "DATE '2026-07-27'", False),
        ("27/07/2026 00:00", "DATE '2026-07-27'", True),
        ("2026-07-27", "TIMESTAMP '2026-07-27 14:30:00'", False),
        ("2026-07-27", "TIMESTAMP '2026-07-27'", True),
        ("2026-07-27 14:30:00", "TIMESTAMP '2026-07-27 14:30:00.4'", False),
        ("-9,13 €", "-9.13", True),
        ("€ -9,13", "-9.13", True),
        ("(9,13\N{NO-BREAK SPACE}€)", "-9.13", True),
        ("$(9.13)", "-9.13", True),
        ("(£9.13)", "9.13", False),
        ("16%", "0.16", True),
        ("16%", "16", False),
        ("-0,5 %", "-0.005", True),
        ('="00123"', "'00123'", True),
        ('="00123"', "123", False),
    ]
    source, target = csv_of(world, "a.csv", [case[0] for case in cases]), table_of(world, [case[1] for case in cases])
    assert_equal_as_stated(world, source, target, cases)


def test_two_files_agree_in_spite_of_spelling_but_not_of_meaning(world):
    cases = [
        ("2026-07-27 14:30:00", "27/07/2026", False),
        ("2026-07-27 14:30:00.250", "2026-07-27 14:30:00", False),
        ("$5", "5 €", False),
        ("$5", "$5.00", True),
        ("5 €", "5", True),
        ("16%", "0.16", True),
        ("-007", "-7", False),
        ('="00123"', "00123", True),
    ]
    source, target = (csv_of(world, f"{n}.csv", [case[n] for case in cases]) for n in (0, 1))
    assert_equal_as_stated(world, source, target, cases)


def test_a_sheets_number_counts_to_the_digits_that_the_sheet_shows(world):
    cases = [
        (1.25, "3.30", True),
        (1.25, "1.1::DOUBLE * 3", True),
        (1.25, "'3.3'", True),
        (1.25, "3.30000000000001", False),
        (0.5, "0.50000000000000001", False),
        (4111111111111110, "4111111111111111", False),
    ]
    book = write_book(world, Data=[["id", *(f"v{n}" for n in range(len(cases)))], [1, *(case[0] for case in cases)]])
    edit_book(world, book, ("<v>1.25</v>", "<f>1.1*3</f><v>3.3000000000000003</v>"))
    assert_equal_as_stated(world, File(world.folder / book), table_of(world, [case[1] for case in cases]), cases)


def test_a_tolerance_says_that_codes_are_numbers(world):
    sides = csv_of(world, "a.csv", ["000123.50", "000123.50"]), table_of(world, ["123.5", "123.5"])
    comparison = Comparison(*sides, ("id",), (Pairing("v0", tolerance=Decimal(0)), Pairing("v1")))
    assert run_engine(world, comparison)[0].by_column == {"v1": 1}


UNUSUAL = {
    "address inet": ("10.0.0.1", "10.0.0.1/8"),
    "address6 inet": ("2001:db8::1", "2001:db8::1/32"),
    "took interval": ("1 year 2 mons -3 days +04:05:06.5", "1 year 2 mons -3 days -04:05:06.5"),
    "words tsvector": ("fat:2 rat:3", "fat:2 rat:4"),
    "span int4range": ("[1,5)", "[1,6)"),
    "tags text[]": (r'{a,"b, c",NULL,"NULL","","x\"\\y"}', r'{a,"b, c","NULL","NULL","","x\"\\y"}'),
    "none text[]": ("{}", '{""}'),
    "grid numeric[]": ("{{1.5,2},{3,NULL}}", "{{1.5,2},{3,0}}"),
    "flags bool[]": ("{t,f}", "{t,t}"),
    "times timestamptz[]": ('{"2026-07-27 14:30+00"}', '{"2026-07-27 14:31+00"}'),
    "data bytea": (r"\x00ff", r"\x00fe"),
    "nothing bytea": (r"\x", r"\x00"),
    "until timestamptz": ("infinity", "2026-07-27"),
    "code char(5)": ("mx", " mx"),
    "at timestamptz": ("20226-07-27 14:30+00", "20227-07-27 14:30+00"),
}


def test_a_table_of_any_types_equals_its_like_and_its_own_export(world, shop):
    for name, second in (("orders", 0), ("changed", 1)):
        shop.execute(f"CREATE TABLE {name} (id char(4), {', '.join(UNUSUAL)})")
        for key, which in (("a", 0), ("b", second)):
            shop.execute(f"INSERT INTO {name} VALUES %s", [(key, *(pair[which] for pair in UNUSUAL.values()))])
    with shop.connect() as connection, (world.folder / "orders.csv").open("wb") as file:
        defaults = "SET DateStyle = ISO; SET IntervalStyle = postgres; SET bytea_output = hex"
        connection.cursor().copy_expert(f"{defaults}; COPY orders TO STDOUT CSV HEADER", file)
    changed = PostgresTable("SHOP_URL", "changed")
    each_column = sorted((("b", column.split()[0]) for column in UNUSUAL), key=str)
    for original in (PostgresTable("SHOP_URL", "orders"), File(world.folder / "orders.csv")):
        assert findings(world, original, changed) == each_column


def test_such_types_equal_the_text_that_a_feed_keeps_also_as_a_key(world, shop):
    shop.execute("""
        CREATE TABLE orders AS
        SELECT '10.0.0.1'::inet AS id, '-1 mon 2 days'::interval AS took, 'a'::tsvector AS words, 1 AS n;
        CREATE TABLE copy AS SELECT id::text, took::text, words::text, 2 AS n FROM orders""")
    assert findings(world, PostgresTable("SHOP_URL", "orders"), PostgresTable("SHOP_URL", "copy")) == [
        ("10.0.0.1", "n")
    ]


def test_a_year_that_the_warehouse_cannot_hold_is_refused_by_name(world, monkeypatch):
    side = File(world.folder / write_table(world, {"id": [1], "at": pa.array([6 * 10**17], pa.timestamp("us"))}))
    monkeypatch.setattr(type(world.systems().warehouse), "holds_any_year", False, raising=False)
    with pytest.raises(Refused, match="at has a time outside the years 1 to 9999"):
        compare(world, side, side)


def test_parquets_durations_and_extension_types_are_compared(world):
    tensors = pa.FixedSizeListArray.from_arrays(pa.array([1, 2, 1, 2]), 2)
    columns = {
        "id": [1, 2],
        "took": pa.array([-93_605_500, 1], pa.duration("ms")),
        "place": pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int64(), [2]), tensors),
    }
    copy = table(world, "SELECT unnest([1, 2]) AS id, -INTERVAL '1 day 02:00:05.5' AS took, [1, id + 1] AS place")
    assert findings(world, File(world.folder / write_table(world, columns)), copy) == [("2", "place"), ("2", "took")]


def test_json_that_is_nested_too_deeply_is_refused_by_a_stated_limit(world):
    def nested(levels, inside):
        return "[" * levels + inside + "]" * levels

    shallow = table(world, f"""SELECT 1 AS id, '{nested(499, '["[[", 1.0]')}'::JSON AS v0""")
    assert findings(world, csv_of(world, "a.csv", [nested(499, '["[[",1]')]), shallow) == []
    with pytest.raises(SystemFault, match=r"a\.csv: v0 has JSON that is nested over the limit of 500 levels"):
        compare(world, csv_of(world, "a.csv", [nested(5000, "1")]), shallow)
    with pytest.raises(Refused, match="v0 has JSON that is nested over the limit"):
        compare(world, table(world, f"SELECT 1 AS id, '{nested(5000, '1')}' AS v0", "deep"), shallow)


def test_a_rule_says_how_a_column_was_compared_unless_exactly_as_its_own_type(world):
    def told(source, target, **tolerances):
        names = [field.name for field in source.fields(world.systems())]
        pairings = tuple(Pairing(name, tolerance=tolerances.get(name)) for name in names)
        return [
            rule.compared_as
            for rule in make_plan(world.systems(), Comparison(source, target, ("id",), pairings)).values
        ]

    typed = {
        ("1", "1"): "a number, within 0.01",
        ("1", "1.5::DOUBLE"): None,
        ("'a'", "'a'"): None,
        ("now()", "now()"): None,
        ("'1'", "1"): "a number",
        ("now()", "now()::TIMESTAMP::TIMESTAMP_S"): "a time, to the second",
        ("'soon'", "now()"): "a time, to the microsecond",
        ("now()", "current_date"): "a date, which a time equals only at midnight UTC",
        ("[1]", "'[1]'"): "JSON",
    }
    source = table(world, f"SELECT 1 AS id, {', '.join(f'{one} AS v{n}' for n, (one, _) in enumerate(typed))}", "a")
    assert told(source, table_of(world, [other for _, other in typed]), v0=Decimal("0.01")) == list(typed.values())

    cells = {
        ("a", "'a'"): None,
        (None, "'a'"): "text, where an empty cell equals both NULL and ''",
        (1.5, "1.5"): "a number, to the 15 digits that a sheet shows",
        ("$5", "5"): "a number, without $",
        (date(2026, 7, 27), "current_date"): "a date",
        (datetime.fromisoformat("2026-07-27 14:30"), "now()"): "a time, to the millisecond",
    }
    book = write_book(world, Data=[["id", *(f"v{n}" for n in range(len(cells)))], [1, *(cell for cell, _ in cells)]])
    assert told(File(world.folder / book), table_of(world, [other for _, other in cells])) == list(cells.values())
