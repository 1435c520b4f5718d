from datetime import date, datetime, time, timedelta
from xml.etree.ElementTree import XMLPullParser
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import pytest
import xlsxwriter
import xlwt
from xlwt.CompoundDoc import XlsDoc

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.files import xlsx_xml
from consistencia_assets.systems.files.cells import read_cells
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.files import diff, edit_book, read, write, write_book
from consistencia_assets_tests.support.world import one_error

CALCULATED = (' fullCalcOnLoad="1"', "")
CELLS = [
    (7, "7"),
    (7.0, "7"),
    ("007", "007"),
    ((7, "000"), "007"),
    (1e15, "1000000000000000"),
    (0.1, "0.1"),
    (True, "true"),
    (None, None),
    ("a_x000D_b", "a\rb"),
    ("_xD83D__xDE00_", "😀"),
    (date(2026, 7, 27), "2026-07-27"),
    ((46230, "DD/MM/YYYY"), "2026-07-27"),
    ((46230.5, "dd/mm/yyyy"), "2026-07-27 12:00:00"),
    (datetime.fromisoformat("2026-07-27 00:00"), "2026-07-27 00:00:00"),
    (datetime.fromisoformat("2026-07-27 14:30:00.250"), "2026-07-27 14:30:00.250"),
    (time(14, 30), "14:30:00"),
    (timedelta(hours=26, seconds=5), "26:00:05"),
]


def test_each_cell_reads_as_the_value_that_it_holds(world):
    name = write_book(world, Data=[["id", "x"], *(["k", cell] for cell, _ in CELLS)])
    assert read(world, name, "text")["x"] == [text for _, text in CELLS]


def test_a_sheet_with_a_title_and_margins_equals_the_clean_csv(world):
    rows = [["Merma"], [], [None, "ID ", "Day", "N"], [None, 7, date(2026, 7, 27), 1.234], [], [None, 8, None, "2,5"]]
    clean = write(world, "a.csv", "id,day,n\n7,2026-07-27,1.234\n8,,2.5\n")
    assert diff(world, clean, write_book(world, Data=rows)) == {}


def test_two_sheets_that_both_fit_are_refused_until_one_is_named(world):
    clean = write(world, "a.csv", "id,n\n1,2\n")
    book = write_book(world, June=[["id", "n"], [1, 1]], July=[["id", "n"], [1, 2]])
    message = one_error(world.cli("diff", clean, book, "--key", "id"))
    assert "June, July each have a table. Name one with `sheet`" in message
    assert (diff(world, clean, f"{book}#july"), diff(world, clean, f"{book}#June")["different"]) == ({}, 1)
    assert "no sheet May. It has June, July" in one_error(world.cli("diff", clean, f"{book}#May", "--key", "id"))
    assert "would overwrite" in one_error(world.cli("diff", clean, f"{book}#June", "--key", "id", "--out", book))


def test_the_only_sheet_with_a_table_is_read_and_named(world):
    book = write_book(world, Notes=[["Ask Ana"], ["#REF!"]], Empty=[], Data=[["id", "n"], [1, 2]])
    result = world.cli("diff", write(world, "a.csv", "id,n\n1,2\n"), book, "--key", "id")
    assert (result.returncode, "book.xlsx#Data" in result.stderr) == (0, True)


def test_a_formula_reads_as_its_stored_value(world):
    name = write_book(world, Data=[["id", "x"], [1, "=1+1"], [2, 5], [3, "=T(1)"], [4, "=1-1"]])
    stored = [("<f>1+1</f><v />", "<f>1+1</f><v>2</v>"), ("<f>1-1</f><v />", "<f>1-1</f><v>0</v>")]
    edit_book(world, name, *stored, ('<c r="B4">', '<c r="B4" t="str">'), CALCULATED)
    assert read(world, name)["x"] == ["2", "5", None, "0"]


@pytest.mark.parametrize(
    ("cell", "edits", "message"),
    [
        ("=1+1", [CALCULATED], "line 2: the cell B2 has a formula with no stored value"),
        ("=1+1", [("<v />", "<v>0</v>")], "B2 has a formula with no stored value"),
        ("=T(1)", [("<v />", ""), ('<c r="B2">', '<c r="B2" t="str">')], "B2 has a formula with no stored value"),
        (("=TODAY()", "yyyy-mm-dd"), [("<v />", "<v>0</v>")], "B2 has a formula with no stored value"),
        ((1e9, "yyyy-mm-dd"), [], "B2 has the error #VALUE!"),
        (99, [('t="n"><v>99</v>', 't="e">')], "B2 has the error #VALUE!"),
        (99, [("<v>99<", "<v>NaN<")], "B2 has the error #VALUE!"),
        (99, [('t="n"><v>99<', 't="s"><v>99<')], "cut off or damaged"),
        (99, [('t="n"><v>99<', 't="str"><v>a & b<')], "cut off or damaged"),
        (1, [('r="B2"', 'r="A2"')], "a cell is stored twice"),
        (1, [('<row r="2"', '<row r="1"')], "its rows are out of order"),
        ("#N/A", [], "line 2: the cell B2 has the error #N/A"),
        ("=1/0", [("<v />", "<v>#DIV/0!</v>"), ('<c r="B2">', '<c r="B2" t="e">')], "B2 has the error #DIV/0!"),
        (1, [('<row r="2"', '<row r="2000000000"')], "at most 1,048,576 rows"),
        (1, [("</sheetData>", "")], "cut off or damaged"),
    ],
)
def test_a_cell_with_no_value_to_compare_is_refused(world, cell, edits, message):
    with raises_in_full(SystemFault, match=message):
        read(world, edit_book(world, write_book(world, Data=[["id", "x"], [1, cell]]), *edits))


@pytest.mark.parametrize("rows_above", [0, 3000])
def test_a_placeholder_in_any_cell_of_an_array_formula_is_refused(world, rows_above):
    """The first rows go to the XML parser, and those far below are split by Arrow."""

    def write_doubles(results):
        with xlsxwriter.Workbook(world.folder / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["id", "twice", "other"])
            for line in range(1, rows_above + 5):
                sheet.write_row(line, 0, [line, 0, 0])
            sheet.write_array_formula(rows_above + 1, 1, rows_above + 3, 1, "{=A:A*2}", None, results[0])
            sheet.write_column(rows_above + 2, 1, results[1:])
        return "a.xlsx"

    with raises_in_full(SystemFault, match=f"the cell B{rows_above + 4} has a formula with no stored value"):
        read(world, write_doubles([2, 4, 0]))
    # The zeros above, below and beside the range are data.
    assert read(world, write_doubles([2, 4, 6]))["twice"] == [*["0"] * rows_above, "2", "4", "6", "0"]


def test_rows_beyond_the_size_that_a_sheet_states_are_read(world):
    name = write_book(world, Data=[["id", "x"], [1, 2], [3, 4]])
    assert read(world, edit_book(world, name, ('ref="A1:B3"', 'ref="A1:A2"'))) == {"id": ["1", "3"], "x": ["2", "4"]}


def test_a_workbook_that_is_cut_off_or_unpacks_past_the_limit_is_refused(world):
    path = world.folder / write_book(world, Data=[["id"], [1]])
    with pytest.raises(SystemFault, match="cut off or damaged"):
        read(world, write(world, "cut.xlsx", path.read_bytes()[:-50]))
    with ZipFile(path, "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 101_000_000)
    with pytest.raises(SystemFault, match="unpacks to over 300 times"):
        read(world, path.name)


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("12345678901234567891", "12345678901234567891"),
        ("9007199254740993", "9007199254740993"),
        ("1.23456789E10", "12345678900"),
        ("563.20000000000005", "563.2"),
        ("1E-5", "1e-05"),
        (" 12 ", "12"),
    ],
)
def test_a_number_keeps_its_value_however_it_is_stored(world, stored, text):
    name = edit_book(world, write_book(world, Data=[["id", "x"], [1, 99]]), ("<v>99<", f"<v>{stored}<"))
    assert read(world, name, "text")["x"] == [text]


def test_text_that_looks_like_an_escape_reads_as_the_sheet_shows_it(world):
    with xlsxwriter.Workbook(world.folder / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", "a_x000D_b", "a\rb"])
    assert read(world, "book.xlsx")["x"] == ["a_x000D_b", "a\rb"]


def test_rows_and_cells_need_not_state_their_places(world):
    name = write_book(world, Data=[["id", "x"], [1, 2], [3, 4]])
    places = [(f' r="{place}"', "") for place in ("2", "A2", "B2", "B3")]
    assert read(world, edit_book(world, name, *places)) == {"id": ["1", "3"], "x": ["2", "4"]}


def test_a_row_that_is_stored_out_of_order_is_not_lost(world):
    name = edit_book(world, write_book(world, Data=[["id"], [1], [2]]), ('<row r="2"', '<row r="9"'))
    assert read(world, name) == {"id": ["2", "1"]}


def test_a_far_away_cell_is_named_unless_it_is_blank(world):
    def with_far_cell(text):
        name = write_book(world, Data=[["id", "x"], [1, 2], [text, None]])
        return edit_book(world, name, ('<row r="3"', '<row r="1048576"'), ('r="A3"', 'r="XFD1048576"'))

    assert read(world, with_far_cell(" \N{NO-BREAK SPACE}")) == {"id": ["1"], "x": ["2"]}
    with raises_in_full(SystemFault, match="line 1048576: it has 16384 cells, and the header on line 1 names 2"):
        read(world, with_far_cell("a note"))


def test_many_references_to_a_long_text_are_read_in_several_blocks(world):
    with xlsxwriter.Workbook(world.folder / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", *range(1200)])
        sheet.write_column(0, 1, ["x", *["x" * 30_000] * 1200])
    with (world.folder / "book.xlsx").open("rb") as file:
        blocks = list(read_cells(file, "book.xlsx").blocks())
    assert [line for block in blocks for line in block.lines] == list(range(2, 1202))
    assert max(block.columns[1].nbytes for block in blocks) < 17_000_000
    assert not any(column.null_count for block in blocks for column in block.columns)


EMPTY_TEXT, ZERO = bytes.fromhex("030000000000ffff0000"), bytes(10)


def old_book_with_a_formula(world, value_and_flags, *, is_calculated):
    book = xlwt.Workbook()
    book.add_sheet("Empty")
    sheet = book.add_sheet("Data")
    for line, row in enumerate([["id", "x"], [1, 2], [None, xlwt.Formula('""')], [3, 4]]):
        for column, value in enumerate(row):
            sheet.write(line, column, value)
    stream = book.get_biff_data().replace(EMPTY_TEXT, value_and_flags)
    if is_calculated:
        # A spreadsheet writes a RecalcId. Here it takes the place of a record that xlrd does not read, FnGroupCount.
        stream = stream.replace(bytes.fromhex("9c0002000e00"), bytes.fromhex("c10102000e00"))
    XlsDoc().save(str(world.folder / "book.xls"), stream)
    return "book.xls"


@pytest.mark.parametrize("stored", [EMPTY_TEXT, bytes(8) + b"\x02\x00"])
def test_a_formula_of_an_xls_that_was_never_calculated_is_refused(world, stored):
    with raises_in_full(SystemFault, match="line 3: the cell B3 has a formula with no stored value"):
        read(world, old_book_with_a_formula(world, stored, is_calculated=False))


@pytest.mark.parametrize(
    ("stored", "is_calculated", "cells"), [(EMPTY_TEXT, True, ["2", "4"]), (ZERO, False, ["2", "0", "4"])]
)
def test_a_formula_of_an_xls_reads_as_its_stored_value(world, stored, is_calculated, cells):
    assert read(world, old_book_with_a_formula(world, stored, is_calculated=is_calculated))["x"] == cells


def test_no_row_is_lost_if_the_xml_parser_waits_for_more_input_as_newer_ones_do(world, monkeypatch):
    class Waiting:
        def __init__(self):
            self._parser, self._held = XMLPullParser(), b""
            self.read_events = self._parser.read_events

        def feed(self, data):
            self._held += data

        def close(self):
            self._parser.feed(self._held)
            self._parser.close()

    monkeypatch.setattr(xlsx_xml, "XMLPullParser", Waiting)
    assert read(world, write_book(world, Data=[["id", "x"], [1, "a"], [2, "b"]]))["x"] == ["a", "b"]


def test_a_row_that_repeats_one_long_text_thousands_of_times_is_refused_before_it_fills_the_memory(world):
    with xlsxwriter.Workbook(world.folder / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "x"])
        sheet.write_row(1, 0, ["x" * 32_000] * 2000)
    with raises_in_full(SystemFault, match="line 2 has over 16,000,000 characters"):
        read(world, "book.xlsx")


def test_half_a_character_in_a_sheet_that_is_not_read_does_no_harm(world):
    name = write_book(world, Data=[["id", "x"], [1, "a"]], Notes=[["_xD83D_"]])
    assert read(world, name)["x"] == ["a"]


def test_an_earlier_export_with_fewer_columns_is_not_taken_for_a_title(world):
    later = [["id", "name", "amount"], *([n, "b", 1] for n in (3, 4, 5))]
    book = write_book(world, Data=[["id", "name"], [1, "a"], [2, "a"], [], *later])
    with raises_in_full(SystemFault, match="line 5: it has 3 cells, and the header on line 1 names 2"):
        read(world, book)


@pytest.mark.parametrize("code", ["12E3", "1.2E4", "12e3"])
def test_a_code_that_a_spreadsheet_turned_into_a_number_differs_and_a_real_exponent_does_not(world, code):
    exported = write(world, "a.csv", f"id,code\n1,{code}\n")
    with duckdb.connect() as db:
        db.sql("SELECT 1 AS id, 12000 AS code").write_parquet(str(world.folder / "b.parquet"))
    for copy in (write_book(world, Data=[["id", "code"], [1, 12000]]), "b.parquet"):
        assert bool(diff(world, exported, copy)) == (code == "12E3")
