"""A CSV as people save it reads as the clean one, or is refused with the cause."""

import csv
import gzip
import io
import random

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.files import delimited, formats
from consistencia_assets.systems.files.file import File
from consistencia_assets_tests.support.files import diff, read, write
from consistencia_assets_tests.support.world import one_error

CLEAN = 'id,name,amount,day,active\n007,"Peña, Ana",1234.5,2026-07-27,true\n8,€ “x”,-0.25,2026-02-01,false\n'
TABLE = {
    "id": ["007", "8"],
    "name": ["Peña, Ana", "€ “x”"],
    "amount": ["1234.5", "-0.25"],
    "day": ["2026-07-27", "2026-02-01"],
    "active": ["true", "false"],
}
SPANISH = (
    "Merma, julio;;;;;\r\nTienda:;Norte;;;;\r\n;;;;;\r\n ID ;NAME;Amount;DAY;ACTIVE;\r\n"
    "007;Peña, Ana;1.234,50;27/07/2026;SÍ;\r\n;;;;;\r\n8;€ “x”;-0,25;01/02/2026;FALSO;\r\n"
)


def saved(separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


SAVED = {
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    **{f"separator {separator!r}": saved(separator) for separator in ";\t|"},
    "sep line": "sep=^\r\n" + saved("^"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "CR": saved(lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "title": "Sales\n\nMade on,2026-07-27\n" + CLEAN,
    "groups above the header": ",Client,,Sale,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": CLEAN.replace("e\n", "e,\n"),
    "space after each separator": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "space, but not before a quote": CLEAN.replace(",", ", ").replace(",  ", ", ").replace(', "', ',"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_reads_the_same(world, way):
    assert read(world, write(world, "a.csv", SAVED[way])) == TABLE


def test_a_csv_from_spanish_excel_is_as_the_clean_file_and_its_differences_are_found(world):
    clean = write(world, "clean.csv", CLEAN)
    assert diff(world, clean, write(world, "a.csv", SPANISH, "cp1252")) == {}
    changed = SPANISH.replace("-0,25", "-0,26").replace("01/02", "02/01").replace("007", "7")
    found = diff(world, clean, write(world, "b.csv", changed, "cp1252"))
    assert found == {"missing": 1, "surplus": 1, "different": 1, "by_column": {"amount": 1, "day": 1}}


def test_lines_above_the_header_are_not_passed_over_in_silence(world):
    result = world.cli("diff", write(world, "a.csv", CLEAN), write(world, "b.csv", SPANISH), "--key", "id")
    assert result.stderr.strip() == "Reading b.csv from its header, on line 4."


def test_the_separator_is_not_taken_for_one_that_the_values_hold(world):
    assert read(world, write(world, "a.csv", "id;tags\n1;a, b, c\n2;d, e, f\n"))["tags"] == ["a, b, c", "d, e, f"]


def test_spaces_and_null_words_in_text_are_kept(world):
    assert read(world, write(world, "a.csv", "id,x\n1, a \n2,NULL\n3,\n4,NA\n"))["x"] == [" a ", "NULL", None, "NA"]


def test_a_column_with_values_and_no_name_is_named_by_its_place(world):
    assert list(read(world, write(world, "a.csv", ",id,x\nr,a,b\ns,c,d\nt,e,f\n"))) == ["column_1", "id", "x"]


def test_a_header_alone_is_a_table_with_no_rows(world):
    assert diff(world, write(world, "a.csv", "id,x\n1,2\n"), write(world, "b.csv", "id,x")) == {"missing": 1}


def test_the_encoding_and_the_kinds_are_judged_by_the_whole_file(world, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 1000)
    rows = "id,n,code,at\n" + "a,1,1,2026-07-27\n" * 20_000 + "ñ,x,01,2026-07-27 10:00:00.1234567\n"
    fields = File(world.folder / write(world, "a.csv", rows, "cp1252")).fields(world.systems())
    found = [(field.cell_kind, field.has_codes, field.digits) for field in fields[1:]]
    assert found == [("text", False, 6), ("text", True, 6), ("timestamp", False, 7)]
    assert read(world, "a.csv")["id"][-1] == "ñ"


def test_a_letter_that_straddles_two_chunks_does_not_change_the_encoding(world, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 8)
    assert read(world, write(world, "a.csv", "id,x\n1,ñ\n"))["x"] == ["ñ"]


@pytest.mark.parametrize("chunk", [2, 30, 4000])
def test_any_cells_come_back_as_written_wherever_a_chunk_ends(world, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    chance = random.Random(chunk)
    for letters in ('ab"', 'a,"\n\r ñ\ufeff\\', "a ,'"):
        rows = [[f"k{n}", *("".join(chance.choices(letters, k=chance.randrange(4))) for _ in "xy")] for n in range(150)]
        text = io.StringIO()
        csv.writer(text).writerows([["id", "x", "y"], *rows])
        found = read(world, write(world, "a.csv", text.getvalue()), "text")
        assert [[cell or "" for cell in row] for row in zip(*found.values(), strict=True)] == rows
        last = len(io.StringIO(text.getvalue(), newline="").readlines()) + 1
        with pytest.raises(SystemFault, match=f"line {last}: it has 2 cell"):
            read(world, write(world, "a.csv", text.getvalue() + "cut,off"))


MANY = "id,x\n" + "k,v\n" * 100
REFUSED = [
    ("id,x\na,b\nc,d,e\n", "a.csv, line 3: it has 3 cells, and the header on line 1 names 2"),
    ("id,x\n1,Ruiz, Ana\n2,Paz, Eva\n", "line 2: it has 3 cells"),
    ("id,x,\n1,a,\n2,b,c\n", "line 3: it has 3 cells"),
    ("id,x,y\n1,a,b\n2,c", "line 3: it has 2 cells, and the header on line 1 names 3. If the file was cut off"),
    (MANY + '1,"a\n2,b\n', "line 102: a quote is not closed"),
    (MANY + '1,"a\n2,b\n3,"c"\n', "line 102: a quote is not closed"),
    (gzip.compress(MANY.encode())[:-6], "cut off or damaged"),
    (("id,x\n1,ñé\n" + "k,v\n" * 60_000).encode() + b"2,\xf1\n", "line 60003: it has a byte that is not utf-8"),
    (MANY.encode("utf-16")[:-1], "cut off or damaged"),
    (bytes(range(256)) * 9, "not text"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "cut off or damaged"),
    ("", "it is empty"),
    ("id,x,x\n1,2,3\n", "line 1: two columns are named x"),
    ('id,x,y\n1,"a,b\n2,c,d\n3,e",f\n', "line 2: a quote is not closed where its cell ends, and each line looks like"),
    ('id\tx\n1\t"a"\n2\t"b"\n3\t"c"\n4\t"5" nail"\n', "line 5: a quote is not closed"),
    (",".join(f"c{n}" for n in range(16_385)), "over 16,384 columns"),
    ("x" * 16_000_001, "a line has over 16,000,000 characters"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_be_read_whole_is_refused_with_its_cause(world, content, message):
    name = write(world, "a.csv", content)
    assert message in one_error(world.cli("diff", name, name, "--key", "id"))


def test_a_file_past_the_limits_is_refused_before_it_is_parsed(world):
    with (world.folder / "huge.csv").open("wb") as file:
        file.truncate(formats.MOST_BYTES + 1)
    with pytest.raises(SystemFault, match="over the limit of 50 GB"):
        read(world, "huge.csv")
    with pytest.raises(SystemFault, match="unpacks to over 300 times its size"):
        read(world, write(world, "a.csv.gz", gzip.compress(b"a" * 10**7) * 100))
