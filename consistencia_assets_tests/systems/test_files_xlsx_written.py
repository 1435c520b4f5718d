"""Seeded workbooks, written by two libraries and in several forms of XML, read as the values that were put in."""

import random
import re
from datetime import date, datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import MAC_EPOCH

from consistencia_assets_tests.support.files import read

WORDS = [
    "Norte",
    " a ",
    "007",
    "1.5",
    "true",
    "ñandú 😀",
    "a & b",
    "<c r='A1'>",
    "</row>",
    "two\nlines",
    "&amp;",
    "x005F_",
]
NAMES = ["id", "a", "b", "c", "d", "mixed"]


def some_cell(chance, kind):
    """A value, its number format, and the text that it should read as."""
    day = date(1905, 1, 1) + timedelta(days=chance.randrange(60_000))
    clock = time(*map(chance.randrange, (24, 60, 60)), chance.choice([0, 1000 * chance.randrange(1000)]))
    whole = chance.randrange(-(10 ** chance.randrange(1, 16)), 10 ** chance.randrange(1, 16))
    fraction = float(f"{chance.choice('+-')}{chance.randrange(1, 10**8)}1e-{chance.randrange(1, 15)}")
    code, word, hours = chance.randrange(10**6), chance.choice(WORDS) + chance.choice(["", str(whole)]), whole % 999
    shown = clock.isoformat("milliseconds").removesuffix(".000")
    return [
        (None, "0.00", None),
        (word, "General", word),
        (whole, "#,##0", str(whole)),
        (3e20, "General", "3" + "0" * 20),
        (fraction, chance.choice(["General", "0.00%"]), repr(fraction)),
        (code, "00000", f"{code:05}"),
        (code % 2 == 0, "General", ["true", "false"][code % 2]),
        (day, "dd/mm/yyyy", str(day)),
        (datetime.combine(day, time()), "yyyy-mm-dd hh:mm", f"{day} 00:00:00"),
        (datetime.combine(day, clock), "yyyy-mm-dd hh:mm", f"{day} {shown}"),
        (clock, "h:mm:ss", shown),
        (timedelta(hours=hours, seconds=5), "[h]:mm:ss", f"{hours:02}:00:05"),
    ][kind]


def some_rows(chance, count):
    """The rows by their position in the sheet, with gaps between them. The last is far below the others."""
    kinds = [chance.randrange(12) for _ in range(4)]
    positions = [*sorted(chance.sample(range(3, 2 * count), count - 1)), 1_048_575]
    return {
        position: [
            (position, "General", str(position)),
            *(some_cell(chance, k) for k in [*kinds, chance.randrange(12)]),
        ]
        for position in positions
    }


def by_openpyxl(path, rows, is_1904):
    book = openpyxl.Workbook()
    if is_1904:
        book.epoch = MAC_EPOCH
    for position, cells in rows.items():
        for column, (value, number_format, _) in enumerate(cells, 2):
            book.active.cell(position + 1, column, value).number_format = number_format
    book.save(path)


def by_xlsxwriter(path, rows, is_1904, **options):
    with xlsxwriter.Workbook(path, {"date_1904": is_1904, **options}) as book:
        sheet, formats = book.add_worksheet(), {}
        for position, cells in rows.items():
            for column, (value, code, _) in enumerate(cells, 1):
                formats[code] = formats.get(code) or book.add_format({"num_format": code})
                sheet.write(position, column, value, formats[code])


def with_inline_strings(path, rows, is_1904):
    by_xlsxwriter(path, rows, is_1904, constant_memory=True, tmpdir=path.parent)


def as_written(xml):
    return xml.encode()


def with_a_prefix(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=").encode()


def indented(xml):
    return re.sub(r"<(c|v|is|si)\b", r"\n  <\1", xml).encode()


def in_utf_16(xml):
    return xml.replace("UTF-8", "UTF-16").encode("utf-16")


def in_latin_1(xml):
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?>' + re.sub(r"^<\?.*?\?>", "", xml)
    return declared.encode("latin-1", "xmlcharrefreplace")


def with_a_few_runs(xml):
    runs = r"<r><t>No</t></r><r><rPr><b/></rPr><t><![CDATA[rte]]></t></r><rPh><t>guide</t></rPh>"
    return xml.replace("<t>Norte</t>", runs).encode()


def with_rows_in_a_long_comment(xml):
    comment = "<!--" + '<row r="2"><c r="B2"><v>1</v></c></row>' * 20_000 + "-->"
    return xml.replace("</row>", f"</row>{comment}", 1).encode()


def rewrite(path, form):
    with ZipFile(path) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, form(content.decode()) if re.search("sheet1|sharedStrings", part) else content)


FORMS = [as_written, with_a_prefix, indented, in_utf_16, in_latin_1, with_a_few_runs, with_rows_in_a_long_comment]
TOP = {0: [("A title", "General", None)], 2: [(name, "General", None) for name in NAMES]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter, with_inline_strings])
def test_each_cell_reads_as_what_was_written(world, write, form):
    chance = random.Random(write.__name__ + form.__name__)
    rows = some_rows(chance, 400)
    write(world.folder / "book.xlsx", TOP | rows, is_1904=chance.random() < 0.5)
    rewrite(world.folder / "book.xlsx", form)
    written = {name: [cells[n][2] for cells in rows.values()] for n, name in enumerate(NAMES)}
    assert read(world, "book.xlsx", "text") == written
