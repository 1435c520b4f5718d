import csv
from datetime import UTC

import openpyxl
import pytest

from consistencia_assets.invoices.incident.gaps import wrong_values
from consistencia_assets_tests.support.world import DAY, HOUR, ISSUED, MINUTE, NOW, World, invoice, one_error, row

FORMULA = '=HYPERLINK("x")'


@pytest.fixture
def world(world):
    world.with_healthy_invoices().issue(row("S", "HEALTHY1", createdat=NOW - 40 * DAY))
    world.log(
        row("U", "Ñ&A", id="Id-U", load_dts=NOW - DAY),
        row("V", "Ñ&A", issuedat=ISSUED - 5 * HOUR, load_dts=NOW - DAY),
        row("[red]W\x1b", "HEALTHY1", id=FORMULA, load_dts=NOW - 2 * DAY),
    )
    world.run()
    world.run("source")
    return world


def table_under(title, output):
    """The rows of the printed table that has this title, each as a list of its words."""
    _headings, _rule, *rows = output.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()
    return [line.split() for line in rows]


def test_the_shape_of_a_loss_is_shown_in_mexico_city_time(world):
    shown = world.cli("investigate", "--details").stdout
    by_day = table_under("By day of issue (Mexico City)", shown)
    assert by_day == [["2026-07-13", "1", 14 * "#"], ["2026-07-14", "3", 40 * "#"]]
    assert [" ".join(line[:3]) for line in table_under("By hour of writing (Mexico City)", shown)[:3]] == [
        "2026-06-14 04:00 1",
        "2026-07-22 04:00 1",
        "2026-07-23 04:00 2",
    ]
    assert table_under("RFCs with no document at all", shown) == [["ingestion", "ñ&a", "2"]]
    days_of_logs = {line[4]: line[-1] for line in table_under("Gaps", shown)}
    assert days_of_logs == {"Id-U": "29", "id-v-ñ&a": "29", FORMULA: "28", "id-s-healthy1": "0"}


def test_invoices_and_comparisons_are_each_shown_in_their_own_way(world):
    world.hand.execute("""
        CREATE TABLE syntage.a AS SELECT 1 AS id, 10 AS amount;
        CREATE TABLE syntage.b AS SELECT 1 AS id, 11 AS amount""")
    world.declare("comparisons: {rows: {source: {table: syntage.a}, target: {table: syntage.b}, key: id}}")
    world.run("rows")
    shown, of_rows = (world.cli("investigate", *options).stdout for options in ([], ["--layer", "rows"]))
    conclusions = shown.partition("\n\n")[0]
    assert "ingestion: 3 missing from the index, of 2 RFCs." in conclusions
    assert "rows has 1 open gap: 1 different." in conclusions
    assert table_under("The oldest", shown) == table_under("The oldest", of_rows)
    assert table_under("The oldest", shown) == [["1", "different", "amount", "10", "11"]]
    assert ("The run of rows at" in of_rows, "ingestion" in of_rows) == (True, False)


def test_the_command_takes_an_rfc_in_any_case_and_prints_data_as_text(world):
    assert "2 missing from the index, of 1 RFC" in world.cli("investigate", " ñ&A").stdout
    assert "[red]w\\x1b" in world.cli("investigate", "--layer", "Ingestion", "--details").stdout
    assert "Days left: 0 to 29" in world.cli("investigate").stdout
    assert "No gap is open" in world.cli("investigate", "healthy2").stdout
    assert "no RFC nobody" in one_error(world.cli("investigate", "NOBODY"))


def test_the_last_run_still_shows_what_has_been_repaired_since(world):
    world.index(row("U", "Ñ&A"))
    world.verify()
    states = [sorted(world.investigate(groups=["ñ&a"], from_last_run=last).gaps["estado"]) for last in (False, True)]
    assert states == [["abierto"], ["abierto", "resuelto"]]


def test_in_an_export_text_stays_text_and_excel_shows_its_letters(world):
    for name in ("gaps.csv", "gaps.XLSX"):
        assert world.cli("investigate", "--out", name).returncode == 0
    assert (world.folder / "gaps.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (world.folder / "gaps.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(line["rfc"], line["id_en_syntage"]) for line in rows][:2] == [
        ("healthy1", f"'{FORMULA}"),
        ("ñ&a", "id-v-ñ&a"),
    ]
    assert rows[0]["issuedat"] == "2026-07-14T10:05:00Z"

    sheet = openpyxl.load_workbook(world.folder / "gaps.XLSX").active
    cells = {cell.value: cell.data_type for line in sheet.iter_rows() for cell in line}
    assert (cells[FORMULA], cells["ñ&a"], cells[28], sheet.max_row) == ("s", "s", "n", 5)
    issued = sheet["E2"]
    assert (issued.value.replace(tzinfo=UTC), issued.number_format.endswith('"UTC"')) == (ISSUED, True)
    assert ".csv or .xlsx" in one_error(world.cli("investigate", "--out", "gaps.pdf"))


def test_a_wrong_value_that_comes_back_is_shown_though_its_run_only_repeats_an_earlier_one(tmp_path):
    right = invoice("U", total="100")
    with World(tmp_path / "with values") as world:
        world.with_values().deliver(right)
        world.index({**right, "total": 99})
        world.run()
        world.index(right)
        world.now += MINUTE
        assert world.verify().closed == 1
        world.index({**right, "total": 99})
        world.now += MINUTE
        assert not world.run().appended
        [wrong] = wrong_values(world.investigate()).to_pylist()
    assert (wrong["uuid"], wrong["column_name"], float(wrong["expected"]), float(wrong["found"])) == (
        "u",
        "total",
        100,
        99,
    )
