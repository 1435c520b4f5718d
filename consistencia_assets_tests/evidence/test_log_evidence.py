"""Odd keys and times in the log are judged, and an absence from it counts only while it is whole."""

import json
import unicodedata

import pytest

from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, NOW, RUNS, one_error, row

COMPOSED = "PEÑ020202BB2"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.fixture
def world(world):
    world.now += 5 * HOUR
    world.with_healthy_invoices().model(*HEALTHY)
    return world


@pytest.mark.parametrize("layer", ["ingestion", "transform", "source"])
def test_an_rfc_that_nobody_has_is_refused_with_the_nearest(world, layer):
    uuid = "6f1c2a90-aaaa-4bbb-8ccc-0123456789ab"
    world.deliver(row(uuid, COMPOSED))
    assert "The nearest is peñ020202bb2" in one_error(world.cli("run", layer, "--rfc", "PEN020202BB2"))
    assert "an invoice, of the RFC peñ020202bb2" in one_error(world.cli("run", layer, "--rfc", uuid.upper()))
    assert world.hand.tables("report") == []


def test_an_rfc_that_the_log_has_at_other_dates_is_no_typo_and_an_empty_log_is_no_evidence(world):
    world.log(row("U", "OLD", issuedat=NOW - 400 * DAY))
    assert world.cli("run", "ingestion", "--rfc", "old").returncode == 0
    world.hand.execute("DELETE FROM syntage.invoices WHERE TRUE")
    assert "The log is empty" in one_error(world.cli("run", "ingestion", "--rfc", "healthy1"))


@pytest.mark.parametrize(("logged", "copied"), [(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED), (DECOMPOSED,) * 2])
def test_an_rfc_is_one_in_either_encoding(world, logged, copied):
    world.log(row("U", logged, id="u"), row("V", logged, id="v"))
    world.index(row("U", copied))
    world.model(row("U", copied, id="u"))
    world.issue(*(row(uuid, copied, id=uuid.lower()) for uuid in "UVW"))
    for layer, missing, typed in [
        ("ingestion", "faltantes_uuid", COMPOSED),
        ("ingestion", "faltantes_uuid", DECOMPOSED),
        ("transform", "faltantes", COMPOSED),
        ("source", "faltantes_bq", DECOMPOSED),
    ]:
        summary = json.loads(world.cli("run", layer, "--rfc", typed, "--json").stdout)
        assert (summary[missing], summary["rfcs_descuadran"], summary["rfcs_cuadran"]) == (1, 1, 0), layer
    assert {gap["rfc"] for gap in world.table("faltantes_persistentes")} == {COMPOSED.lower()}


@pytest.mark.parametrize("command", [["verify"], ["run", "{layer}"]], ids=["verify", "run"])
@pytest.mark.parametrize("layer", ["ingestion", "transform"])
def test_a_gap_whose_rows_leave_the_log_is_deleted(world, layer, command):
    world.log(row("U", "A"), row("redated", "A"))
    world.cli("run", layer)
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid = 'U'")
    world.hand.execute("UPDATE syntage.invoices SET issuedat = '2020-01-01' WHERE uuid = 'redated'")
    world.cli(*(word.format(layer=layer) for word in command))
    gaps = world.table("faltantes_historial")
    assert {gap["uuid"]: gap["evidencia"] for gap in gaps} == {"u": "eliminado", "redated": None}


@pytest.mark.parametrize("deleted", ["TRUE", "uuid != 'h1'"], ids=["emptied", "being loaded again"])
def test_but_not_while_the_log_has_lost_most_of_its_rows(world, deleted):
    world.log(row("U", "A"))
    world.cli("run", "transform")
    world.hand.execute(f"DELETE FROM syntage.invoices WHERE {deleted}")
    result = world.cli("verify")
    assert (result.returncode, "They stay open" in result.stderr) == (1, True)


@pytest.mark.parametrize("written", ["2036-01-01", "infinity", "-infinity", "0001-01-01", "9999-12-31"])
def test_a_row_with_an_impossible_time_of_writing_is_judged(world, written):
    world.log(row("U", "A"))
    world.hand.execute(f"UPDATE syntage.invoices SET load_dts = '{written}', updatedat = '{written}' WHERE uuid = 'U'")
    assert [world.cli("run", layer).returncode for layer in ("ingestion", "transform")] == [1, 1]
    assert {gap["diagnostico"] for gap in world.table("faltantes_persistentes")} == {"gap"}
    result = world.cli("investigate", "--out", "gaps.xlsx")
    assert (result.returncode, "2 missing" in result.stdout) == (0, True)


@pytest.mark.parametrize("issued", ["NULL", "'infinity'", "'0001-01-01'"])
def test_a_row_with_no_usable_date_at_all_is_quarantined(world, issued):
    world.log(row("U", "A", load_dts=None))
    world.hand.execute(f"UPDATE syntage.invoices SET issuedat = {issued} WHERE uuid = 'U'")
    world.cli("run", "ingestion")
    assert [entry["error"] for entry in world.table("invoices_consistency_quarantine")] == ["no issuedat"]


def test_a_layer_that_has_never_run_has_no_good_news(world):
    world.cli("run", "ingestion")
    assert "Start with `consistencia run source`" in one_error(world.cli("investigate", "--layer", "source"))
    assert len(world.table(RUNS)) == 1


@pytest.mark.parametrize(("healthy", "lost"), [(100, 1), (0, 100)])
def test_neither_a_run_on_a_half_loaded_log_nor_the_gaps_themselves_make_it_look_whole(world, healthy, lost):
    world.deliver(row("h", "B"), *(row(f"H{n}", "B") for n in range(healthy)))
    world.log(*(row(f"U{n}", "A") for n in range(lost)))
    world.cli("run", "ingestion")
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid != 'h1'")
    assert [world.cli(*command).returncode for command in (["run", "ingestion"], ["verify"])] == [1, 1]
    assert len(world.table("faltantes_persistentes")) == lost
