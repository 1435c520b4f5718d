"""What an attachment reads as, and what is left out of it."""

import errno
import gzip
import tempfile
import time
from datetime import UTC, date, datetime
from zipfile import ZIP_BZIP2

import pytest

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.mail import parts, table
from consistencia_assets.systems.mail.authentication import failed_authentication
from consistencia_assets.systems.mail.parts import contents_of
from consistencia_assets_tests.support.files import edit_book, write_book
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import SENDER, Read, connect, forwarded, mail, merma, zipped

ALL = "fecha,sku,cantidad"
CLEAN = "fecha,sku,cantidad\n2026-07-27,Piña,1234.5\n2026-07-01,007,2\n"
CLEAN_ROWS = [("2026-07-27", "Piña", "1234.5"), ("2026-07-01", "007", "2")]
SHEET = [["Fecha", "SKU", "Cantidad"], [date(2026, 7, 27), "Piña", 1234.5], [date(2026, 7, 1), (7, "000"), 2]]


@pytest.fixture
def gmail(world):
    with start_gmail() as made:
        yield connect(world, made)


@pytest.fixture
def read(world, gmail):
    """The rows and the errors of one file."""

    def read(content, name="merma.csv", names=ALL, **options):
        gmail.delete(*gmail.mails)
        gmail.deliver(mail({name: content}))
        found = Read(world, merma(**options))
        return found.rows(names), found.errors

    return read


def book(world, *edits, **sheets):
    return (world.folder / edit_book(world, write_book(world, **sheets), *edits)).read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        "Merma, julio;;\r\n;;\r\nFECHA;SKU;CANTIDAD\r\n27/07/2026;Piña;1.234,50\r\n01/07/2026;007;2\r\n".encode(
            "cp1252"
        ),
        "Cantidad\tnota\tnota\t SKU \tFecha:\n$1,234.50\t\t\tPiña\t7/27/26\n2\tx\t\t007\t7/1/26\n\tfin\t\t\t\n".encode(
            "utf-16"
        ),
        f"tienda,zona,jefe,turno\nNorte,A,Ana,B\n{CLEAN}",
        gzip.compress(CLEAN.encode()),
    ],
    ids=["Spanish Excel", "other columns", "a table above", "gzip"],
)
def test_a_csv_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content, sheet="Only for workbooks") == (CLEAN_ROWS, [])


def test_a_name_matches_without_its_accents_unless_that_is_another_column(read):
    columns = {"descripcion_corta": "text", "año": "text", "ano": "text"}
    names = ",".join(columns)
    assert read("ANO,Descripción corta,AÑO\na,b,c\n", names=names, columns=columns) == ([("b", "c", "a")], [])
    assert "no column año" in read("ano,descripcion_corta\na,b\n", names=names, columns=columns)[1][0]


def test_the_sheet_is_the_one_that_has_the_columns(world, read):
    assert read(book(world, Resumen=[["tienda", "total"], ["Norte", 3]], Julio=SHEET), "merma.xlsx") == (CLEAN_ROWS, [])
    two = book(world, Junio=SHEET[:2], Julio=SHEET)
    refusal = "merma.xlsx: the sheets Junio, Julio each have the columns. Name one with `sheet`."
    assert read(two, "merma.xlsx") == ([], [refusal])
    assert read(two, "merma.xlsx", sheet="julio") == (CLEAN_ROWS, [])


def test_a_second_sheet_with_a_misspelt_header_is_not_passed_over(world, read):
    two = book(world, Julio=SHEET, Agosto=[["fecha", "sku", "cant"], SHEET[1]])
    found, [error] = read(two, "merma.xlsx")
    assert (found, "the sheet Agosto has most of the columns, but no column cantidad" in error) == ([], True)
    assert read(two, "merma.xlsx", sheet="Julio") == (CLEAN_ROWS, [])


def test_a_faulty_cell_spoils_its_row_only_in_a_declared_column(world, read):
    day = date(2026, 7, 27)
    sheet = [
        ["fecha", "sku", "cantidad", "precio"],
        [day, "a", 0.75, "#DIV/0!", None, "a note"],
        [day, "#N/A", 1],
        [day, "c", "=1+1"],
    ]
    found, problems = read(book(world, ("<v>0.75</v>", "<v>0.30000000000000004</v>"), Julio=sheet), "merma.xlsx")
    assert found == [("2026-07-27", "a", "0.3")]
    assert [problem.split(".")[1] for problem in problems] == [
        "xlsx, line 3: the cell B3 has an error",
        "xlsx, line 4: the cell C4 has a formula with no stored value",
    ]


def test_cells_keep_the_values_that_earlier_versions_stored_for_them(world, read):
    assert read('fecha,sku,cantidad\n2026-07-27,="007",+12345678901\n') == (
        [("2026-07-27", '="007"', "12345678901")],
        [],
    )
    sheet = book(world, ("<v>0.75</v>", "<v>0.30000000000000004</v>"), Julio=[SHEET[0], ["2026-07-27", 0.75, "007"]])
    assert read(sheet, "merma.xlsx") == ([("2026-07-27", "0.30000000000000004", "7")], [])


def test_a_row_that_does_not_fit_is_reported_without_its_values_and_the_rest_are_read(world, gmail):
    bad = "2026-07-27,oculto,n/a\n2026-07-27,oculto,1,5\noculto\n"
    gmail.deliver(mail({"merma.csv": CLEAN + bad}, name="1"))
    found = Read(world, merma())
    assert (found.rows(ALL), sorted(found.misfits), found.tables[0].unfit_rows) == (CLEAN_ROWS, [4, 5, 6], 3)
    assert found.misfits[4] == {"fecha": "2026-07-27", "sku": "oculto", "cantidad": "n/a"}
    assert found.errors[-1].startswith("merma.csv, line 4: cantidad is not a number")
    assert found.misfits[5]["_cell_4"] == "5"
    assert not any(value in error for error in found.errors for value in ("oculto", "n/a"))


@pytest.mark.parametrize(
    ("kind", "fitting", "unfit"),
    [
        (
            "integer",
            {"7": 7, "7.0": 7, "(5)": -5, str(2**63 - 1): 2**63 - 1},
            ["6.75", str(2**63), "nan", "1e999", "٣"],
        ),
        (
            "decimal",
            {
                "1.50": "1.5",
                "100": "100",
                "1e-9": "0.000000001",
                "-0.0": "0",
                f"{'9' * 29}.{'9' * 9}": f"{'9' * 29}.{'9' * 9}",
            },
            ["0.0000000001", "1e29", "inf", "5%"],
        ),
        ("float", {"0.1": 0.1, "1E+300": 1e300}, ["1e999", "1_0"]),
        (
            "date",
            {"27-jul-2026": "2026-07-27", "2026-07-28 00:00:00": "2026-07-28"},
            ["2026-02-30", "2026-07-27 09:00", "46230", "0000-01-01"],
        ),
        (
            "timestamp",
            {
                "2026-07-27": datetime(2026, 7, 27, tzinfo=UTC),
                "27/07/2026 2:30 p. m. -06:00": datetime(2026, 7, 27, 20, 30, tzinfo=UTC),
                "2026-07-27T00:00:00.000001000Z": datetime(2026, 7, 27, microsecond=1, tzinfo=UTC),
            },
            ["2026-07-27 00:00:00.0000001", "9999-12-31 23:00:00-06", "2026-07-27 25:00:00"],
        ),
        ("time", {"2:30 pm": "14:30:00", "00:00:00.5": "00:00:00.500000"}, ["24:30", "00:00:00.0000001"]),
        ("boolean", {"SÍ": True, "0": False}, ["quizá"]),
    ],
)
def test_a_value_is_read_without_loss_or_not_at_all(read, kind, fitting, unfit):
    content = "id;valor\n" + "".join(f"1;{cell}\n" for cell in (*fitting, " ", *unfit))
    found, problems = read(content, names="valor", columns={"id": "text", "valor": kind})
    assert found == [*fitting.values(), None]
    assert len(problems) == len(unfit)


def test_an_ambiguous_value_asks_for_the_setting(read):
    content = "fecha;sku;cantidad\n01/02/2026;a;1.234\n"
    assert "`date_order`: day-first or month-first" in read(content)[1][0]
    assert "`decimal_mark`: point or comma" in read(content, date_order="day-first")[1][0]
    assert read(content, date_order="day-first", decimal_mark="comma") == ([("2026-02-01", "a", "1234")], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("fecha,sku\n2026-07-27,oculto\n", "no column cantidad"),
        ("fecha;sku\n2026-07-27;oculto\0,1\n", "no column cantidad"),
        ("oculto,oculto,3\n", "no column fecha, sku, cantidad"),
        ("fecha,sku,SKU,cantidad\n", "which column is sku"),
        (f'{CLEAN}2026-07-27,"oculto,1\n', "quote is not closed"),
        (b"PK\x03\x04oculto", "cut off or damaged"),
        (b"%PDF-1.7\n" + bytes(range(256)), "merma.csv: it "),
    ],
)
def test_a_file_that_cannot_be_read_stops_no_other(world, gmail, content, cause):
    gmail.deliver(mail({"merma.csv": content, "merma2.csv": CLEAN}))
    found = Read(world, merma())
    [error] = found.errors
    assert (found.rows(ALL), cause in error, "oculto" in error) == (CLEAN_ROWS, True, False)


def test_a_librarys_complaint_quotes_no_cell(world, read):
    damaged = book(world, ("<v>1234.5</v>", "<v>oculto</v>"), Julio=SHEET)
    assert read(damaged, "merma.xlsx") == ([], ["merma.xlsx: it is cut off or damaged. Copy it or save it again."])


def test_a_mail_that_was_cut_off_gives_no_rows(world, gmail):
    whole = mail({"merma.csv": CLEAN + "2026-07-27,a,1\n" * 50})
    gmail.deliver(whole[:-300])
    found = Read(world, merma())
    assert (found.rows(), "cut off" in found.errors[0]) == ([], True)


def test_a_file_past_a_limit_is_refused(world, read, monkeypatch):
    monkeypatch.setattr(table, "MOST_BYTES", 2 * 10**6)
    assert read(CLEAN + "\n" * 2 * 10**6) == ([], ["merma.csv: it is over the limit of 2 MB. Split it."])
    monkeypatch.setattr(table, "MOST_BYTES_UNPACKED", 10**6)
    padded = book(world, ("<sheetData>", "<sheetData>" + " " * 10**6), Julio=SHEET)
    for packed in (gzip.compress(CLEAN.encode() + b"\n" * 10**6), padded):
        assert read(packed) == ([], ["merma.csv: it is over the limit of 1 MB unpacked. Split it."])
    monkeypatch.setattr(table, "MOST_CELLS", 5)
    assert read(CLEAN) == ([], ["merma.csv: it is over the limit of 5 cells. Split it."])


def test_a_full_disk_is_no_fault_of_the_file(read, monkeypatch):
    def full(*given):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(SystemFault, match="Free some space"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("name", "shown"),
    [("../merma.csv", "merma.csv"), ("C:\\Ana\\Merma.csv", "Merma.csv"), ("MERMA año\x1b.csv", "MERMA año\\x1b.csv")],
)
def test_a_name_is_only_ever_shown(world, read, name, shown, monkeypatch):
    (inner := world.folder / "inner").mkdir()
    monkeypatch.chdir(inner)
    assert read(CLEAN, name, names="_file") == ([shown] * 2, [])
    assert not list(world.folder.rglob("*.csv"))


def test_text_has_the_same_hash_with_the_line_ends_of_a_mail():
    head = f'From: {SENDER}\nContent-Type: text/csv; name="merma.csv"\nContent-Transfer-Encoding: 8bit\n\n'
    as_text = (head + CLEAN).replace("\n", "\r\n").encode()
    [one], [other] = (contents_of(sent, "merma*").files for sent in (as_text, mail({"merma.csv": CLEAN})))
    assert one.hash == other.hash


def found_in(sent, pattern="merma*"):
    """The names of the files that can be opened, the problems of the others, and how many do not match."""
    contents = contents_of(sent, pattern)
    assert contents.found == len(contents.files) + contents.not_matching
    assert all(file.content == CLEAN.encode() for file in contents.files if not file.problem)
    return [file.problem or file.name for file in contents.files], contents.not_matching


ONE = mail({"merma.csv": CLEAN, "logo.png": b"\x89PNG"})


@pytest.mark.parametrize(
    ("sent", "names", "not_matching"),
    [
        (mail({"merma 02/12/2026.csv": CLEAN, "ventas 02/12/2026.csv": CLEAN}), ["merma 02/12/2026.csv"], 1),
        (forwarded(ONE), ["merma.csv"], 1),
        (forwarded(forwarded(ONE)), ["merma.csv"], 1),
        (b"Content-Type: message/rfc822; name=merma.eml\r\n\r\n" + ONE, ["merma.csv"], 1),
        (mail({"Fwd.eml": ONE}), ["merma.csv"], 1),
        (
            mail({"a.zip": zipped({"julio/merma.csv": CLEAN, "__MACOSX/._merma.csv": "", "x.txt": ""})}),
            ["merma.csv"],
            1,
        ),
        (mail({"a.zip": zipped({"n/merma.csv": CLEAN, "s/merma.csv": CLEAN})}), ["n/merma.csv", "s/merma.csv"], 0),
        (mail({"merma.zip": zipped({"datos.csv": CLEAN})}), ["datos.csv"], 0),
        (mail({"a.zip": zipped({"b.zip": zipped({"c.eml": ONE})})}), ["merma.csv"], 1),
    ],
    ids=["slashes", "base64", "twice", "plain", "eml", "zip", "folders", "the zip's name", "within each other"],
)
def test_a_file_is_found_wherever_a_mail_has_it(sent, names, not_matching):
    assert found_in(sent) == (names, not_matching)


def with_a_password(archive):
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"winmail.dat": b"\x78\x9f\x3e\x22\x01\x00"}, "Outlook packed"),
        ({"a.zip": zipped({"merma.csv": CLEAN})[:40]}, "damaged"),
        ({"a.zip": zipped({"merma.csv": CLEAN}, 0).replace(b"007", b"008")}, "damaged"),
        ({"a.zip": with_a_password(zipped({"merma.csv": CLEAN}))}, "password"),
        ({"a.zip": zipped({"merma.csv": CLEAN}, ZIP_BZIP2)}, "a method that is not read"),
    ],
    ids=["winmail.dat", "cut off", "changed", "password", "bzip2"],
)
def test_what_may_hide_a_file_and_cannot_be_opened_is_not_passed_over(files, problem):
    [said], not_matching = found_in(mail(files))
    assert (problem in said, not_matching) == (True, 0)


def test_a_mail_whose_parts_cannot_be_found_does_not_pass_for_one_without_files():
    [said], _ = found_in(ONE.replace(b'boundary="', b'boundary="other'))
    assert "malformed" in said


def test_a_mail_past_a_limit_is_refused_quickly(monkeypatch):
    monkeypatch.setattr(parts, "MOST_BYTES", 2 * 10**6)
    monkeypatch.setattr(parts, "MOST_BYTES_UNPACKED", 3 * 10**6)
    deep_mail, deep_zip = ONE, zipped({"merma.csv": CLEAN})
    for _ in range(parts.MOST_LEVELS):
        deep_mail, deep_zip = forwarded(deep_mail), zipped({"a.zip": deep_zip})
    many_parts = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n" + b"--b\r\n\r\n" * 10**6
    nested_parts = b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(400))
    limits = [
        (deep_mail, "10 mails or zips"),
        (mail({"a.zip": deep_zip}), "10 mails or zips"),
        (b"Content-Type: message/rfc822\r\n\r\n" * 10**4, "10 mails or zips"),
        (many_parts, "1,000 files"),
        (nested_parts + b"x\n" * 500_000, "20 MIME parts"),
        (b'Content-Type: text/csv; name="' + b";" * 300_000 + b'"\n\nx', "100 parameters"),
        (mail({"a.zip": zipped(dict.fromkeys(map(str, range(1001)), ""))}), "1,000 files"),
        (mail({"a.zip": zipped({"merma.csv": bytes(3 * 10**6)})}), "2 MB"),
        (mail({"a.zip": zipped({f"merma{n}.csv": bytes(2 * 10**6) for n in range(2)})}), "3 MB unpacked"),
    ]
    started = time.process_time()
    for sent, limit in limits:
        [said], _ = found_in(sent)
        assert f"over the limit of {limit}" in said
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("lines", "skus", "totals", "errors"),
    [
        (",TOTAL,2", "ab", 1, 0),
        ("Total:,,2", "ab", 1, 0),
        (",,2", "ab", 1, 0),
        ("2026-07-27,Total,2", "ab", 1, 0),
        (",Subtotal,2\n2026-07-27,c,5\n,Subtotal,5\n,Total del día,7", "abc", 3, 0),
        ("2026-07-27,c,n/a\n,TOTAL,9", "ab", 1, 1),
        (",TOTAL,3", "ab", 0, 1),
        ("2026-07-27,TOTAL,2\n2026-07-28,c,5\n2026-07-28,TOTAL,5", "abc", 2, 0),
        ("2026-07-27,TOTAL,2\nElaboró Ana,,", "ab", 1, 1),
        ("2026-07-27,Total general,2", "ab", 1, 0),
        ("2026-07-27,c,n/a\n2026-07-27,TOTAL,9", "ab", 0, 2),
        ("2026-07-27,Total,3", ["a", "b", "Total"], 0, 0),
        ("2026-07-27,Total Care 50 ml,2", ["a", "b", "Total Care 50 ml"], 0, 0),
        ("2026-07-27,Total tienda 12,2", "ab", 0, 1),
        ("2026-07-27,Total 12 locales,2", "ab", 0, 1),
        ("2026-07-27,c,2", "abc", 0, 0),
        ("2026-07-27,Colgate Total,5", ["a", "b", "Colgate Total"], 0, 0),
        (",c,5\n,d,7", "abcd", 0, 0),
        (",,1", ["a", "b", None], 0, 0),
        (",Norte Total,2\n2026-07-27,c,4\n,Sur Total,4\n,Grand Total,6", "abc", 3, 0),
        (",,2\n2026-07-27,c,4\n,,4\n,TOTAL,6", "abc", 3, 0),
        (",,2\n2026-07-27,c,4\n2026-07-27,d,1\n,,5\n,,7", "abcd", 3, 0),
        (",,2\nElaboró Juan,,", "ab", 1, 1),
        (",,2\n,Firma,", ["a", "b", "Firma"], 1, 0),
        (",Total,2\n2026-07-27,c,4\n,Total,4\n2026-07-27,d,1\n,Total,1\n,Sur Total,5\n,Total,7", "abcd", 5, 0),
        (",Subtotal,3\n2026-07-27,c,4\n,Subtotal,4\n,TOTAL,6", "abc", 2, 1),
        (",Acumulado,2\n2026-07-27,c,4\n,TOTAL,6", "abc", 1, 1),
        (",c,2\n,TOTAL,4", "ab", 1, 1),
        ("2026-07-27,,2", "ab", 0, 1),
        ("2026-07-27,Norte Total,2\n2026-07-27,c,4", "abc", 0, 1),
        (",,3", "ab", 0, 1),
        (",,2\n2026-07-27,c,4\n,,1", ["a", "b", "c", None], 0, 1),
    ],
)
def test_a_row_that_sums_those_above_it_is_no_data(world, gmail, lines, skus, totals, errors):
    gmail.deliver(mail({"merma.csv": f"{ALL}\n2026-07-27,a,0.5\n2026-07-27,b,1.5\n{lines}\n"}))
    found = Read(world, merma())
    assert (found.rows(), found.tables[0].left_out["total"], len(found.errors)) == (list(skus), totals, errors)


def test_a_subtotal_that_has_every_cell_is_quarantined_and_the_grand_total_is_not(read):
    content = "sku,cantidad\na,1\nb,2\nNorte Total,3\nColgate Total,4\nSur Total,4\nGrand Total,7\n"
    found, errors = read(content, names="sku", columns={"sku": "text", "cantidad": "decimal"})
    assert found == ["a", "b", "Colgate Total"]
    assert [error[:36] for error in errors] == [f"merma.csv, line {n}: it may be a total" for n in (4, 6)]


@pytest.mark.parametrize(
    ("headers", "has_failed"),
    [
        ([], False),
        (["mx.example.com; spf=pass; dkim=pass; dmarc=fail (p=NONE) header.from=example.com"], True),
        (["spf=pass (sender IP is 192.0.2.1); dkim=none; DMARC=FAIL action=none"], True),
        (["mx.example.com; spf=fail; dkim=none"], True),
        (["mx.example.com; spf=fail; dkim=fail; dkim=pass"], False),
        (["mx.example.com; spf=fail; dmarc=pass"], False),
        (["mx.example.com; arc=pass (i=1 (x); dmarc=fail); dkim=pass"], False),
        (['mx.example.com; spf=none smtp.mailfrom="; dmarc=pass "@example.org; dmarc=fail'], True),
        (["mx.example.com; spf=pass", "mx.example.com; dmarc=fail"], True),
        (["mx.example.com; dmarc=fail", "mx.example.com; dmarc=pass"], True),
        (["mx.example.com; dmarc=pass", "mx.example.com; dmarc=fail"], False),
        (["mx.example.com; spf=pass", "relay.example.org; dmarc=fail"], False),
        (["mx.example.com; spf=fail", "mx.example.com; dmarc=pass"], True),
        (["spf=fail; dmarc=none", "dkim=pass"], True),
        (["mx.example.com; spf=none (a); dmarc=pass (b); dmarc=fail"], True),
        ([f"mx.example.com; spf=none smtp.mailfrom={'a' * 10_000}@example.org; dmarc=fail"], True),
        (["mx.example.com; " + '\\"' * 4900] * 1000, False),
    ],
)
def test_only_the_receiving_server_says_whether_a_mail_failed_authentication(headers, has_failed):
    assert failed_authentication(headers) == has_failed


@pytest.mark.parametrize(
    "options",
    [
        {"senders": ()},
        {"senders": (f"Tiendas <{SENDER}>",)},
        {"senders": ("a@example.com OR in:anywhere",)},
        {"senders": ("tienda*@example.com",)},
        {"attachment": "julio/merma*"},
        {"columns": {}},
        {"columns": {"sku": "varchar"}},
        {"columns": {"sku": "text", "SKU": "text"}},
        {"columns": {"_Row": "integer"}},
    ],
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(Refused, match="should"):
        merma(**options)


def test_the_digest_of_a_workbook_stays_the_one_that_journals_have(world):
    """A broken cell counts by its formula, which a cell may share with one above it."""
    sheet = [["Merma"], *SHEET, [46230.5, 2e20, "=B5*2"], [date(2026, 7, 2), "#N/A", "=B6*2", "beside"]]
    shared = [("<f>B5*2</f>", '<f t="shared" si="0" ref="C5:C6">B5*2</f>'), ("<f>B6*2</f>", '<f t="shared" si="0"/>')]
    file = parts.Attachment("merma.xlsx", book(world, *shared, Julio=sheet))
    digest = table.AttachedTable(file, {"fecha": "date", "cantidad": "decimal"}, None, None, None).digest
    assert digest == "28499d81d5f00d5cdb9b21b7d38c01a73f6f73b75bda376abe2f3ef7ba0cd94b"
