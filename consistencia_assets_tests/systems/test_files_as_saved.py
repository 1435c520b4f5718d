"""Files that other programs wrote, and the sample files saved again in many ways, are read right or are refused."""

import csv
import io
from decimal import Decimal
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.files import delimited
from consistencia_assets.systems.files.file import File
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.files import diff, read, write, write_book
from consistencia_assets_tests.systems.comparing import findings

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_tax_offices_export_equals_the_same_as_csv(world):
    clean = write(world, "a.csv", 'id,Nombre,Monto\n1,"""EL PATO"" SA",5\n2,"Ruiz, Ana ^ Eva",6\n3,"""LA OCA""",7\n')
    export = 'id~Nombre~Monto\r\n1~"EL PATO" SA~5\r\n2~Ruiz, Ana ^ Eva~6\r\n3~"LA OCA"~7\r\n'
    assert read(world, write(world, "b.txt", export)) == read(world, clean)
    assert (
        diff(world, write(world, "c.txt", f"Emitidas, julio\r\n{export}".replace("~", "¦")), clean, "--separator", "¦")
        == {}
    )


@pytest.mark.parametrize("chunk", [5, 4000])
def test_a_quote_in_a_file_that_has_no_quoting_joins_no_rows(world, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    names = ['"Up"', '"big', "plain", 'pipe 5"']
    rows = "".join(f"{n}\t{name}\t1\n" for n, name in enumerate(names))
    assert read(world, write(world, "a.tsv", f"id\tname\tn\n{rows}"))["name"] == names
    quoted = 'id\tname\tn\n1\t"two\nlines"\t1\n2\t"5"" pipe"\t1\n'
    assert read(world, write(world, "b.tsv", quoted))["name"] == ["two\nlines", '5" pipe']
    assert read(world, write(world, "c.csv", 'id,to\n1,"Calle 5\nMérida, Yuc"\n'))["to"] == ["Calle 5\nMérida, Yuc"]


def test_a_faulty_cell_or_a_repeated_name_stops_only_a_comparison_of_its_column(world):
    clean = File(world.folder / write(world, "a.csv", "id,n\n1,2\n"))
    pq.write_table(pa.table([[1], [2], [3], [4]], names=["id", "n", "note", "note"]), world.folder / "b.parquet")
    for name, cause in {
        write_book(world, Data=[["id", "n", "note"], [1, 2, "#N/A"]]): "line 2: the cell C2 has the error #N/A",
        write(world, "b.csv", "id,note,n,note\n1,a,2,b\n"): "two columns are named note",
        "b.parquet": "two columns are named note",
    }.items():
        side = File(world.folder / name)
        assert findings(world, side, clean, ignore=("note",)) == findings(world, clean, side) == []
        with raises_in_full(SystemFault, match=cause):
            findings(world, side, side)


def test_the_rows_above_the_header_are_counted(world):
    for name, rows in {
        write(world, "a.csv", "sep=;\nSales\n\nStore:;North\nid;a;b\n1;2;3\n"): {"above_header": 2},
        write_book(world, Data=[["Sales"], [], ["id", "n"], [1, 2]]): {"above_header": 1},
        write(world, "b.csv", "\nid,n\n1,2\n"): {},
    }.items():
        side, systems = File(world.folder / name), world.systems()
        side.fields(systems)
        assert side.left_out(systems).rows == rows


NAMES = ['"EL PATO" SA', '"LA OCA"', "Ruiz, Ana; Paz | Eva", 'tubo de 5"', '"abierta', "Peña ~ Soto", "dos\nlíneas"]


def spelt(chance, mark):
    """One way of writing amounts."""
    grouping = chance.choice(["", " ", "," if mark == "." else "."])
    positive, negative = chance.choice([("{}", "-{}"), ("${}", "$({})"), ("{} €", "-{} €"), ("{}", "{}-")])

    def spell(amount):
        digits = f"{abs(amount):,}".translate({ord(","): grouping, ord("."): mark})
        return (negative if amount < 0 else positive).format(digits)

    return spell


def saved_again(chance, header, rows):
    separator, spell = chance.choice(",;\t|~"), spelt(chance, chance.choice(".,"))
    table = [header, *([*row[:-1], spell(row[-1])] for row in rows)]
    end, text = chance.choice(["\n", "\r\n"]), io.StringIO()
    cells = [cell for row in table for cell in row]
    # With no quoting, a file whose only quotes are around whole cells could not be told from one that quotes.
    if chance.random() < 0.6 and NAMES[0] in cells and not any(separator in cell or "\n" in cell for cell in cells):
        text.write("".join(separator.join(row) + end for row in table))
    else:
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(table)
    title = chance.choice(["", "", f"Pedidos de julio{end}{end}"])
    return (title + text.getvalue()).encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_the_sample_saved_with_other_separators_encodings_and_spellings_is_never_misread(world):
    header, *sample = csv.reader((EXAMPLES / "orders.csv").read_text("utf-8").splitlines())
    refused = 0
    for seed in range(120):
        chance = Random(seed)
        rows = [[*row[:-1], Decimal(row[-1]) * chance.choice([1, -1, 1000])] for row in sample]
        rows += [[f"200{n}", name, "paid", Decimal("0.25")] for n, name in enumerate(NAMES) if chance.random() < 0.4]
        try:
            found = read(world, write(world, "a.csv", saved_again(chance, header, rows)))
        except SystemFault:
            refused += 1
            continue
        assert list(found) == header, seed
        found["total"] = list(map(Decimal, found["total"]))
        assert list(map(list, zip(*found.values(), strict=True))) == rows, seed
    assert refused <= 3
