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


@pytest.mark.slow
def test_an_rfc_is_one_in_either_encoding(world):
    modelled = []
    for n, spellings in enumerate([(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED), (DECOMPOSED,) * 2]):
        logged, copied = (f"{rfc}{n}" for rfc in spellings)
        world.log(row(f"U{n}", logged, id=f"u{n}"), row(f"V{n}", logged, id=f"v{n}"))
        world.index(row(f"U{n}", copied))
        modelled.append(row(f"U{n}", copied, id=f"u{n}"))
        world.issue(*(row(f"{uuid}{n}", copied, id=f"{uuid.lower()}{n}") for uuid in "UVW"))
    world.model(*modelled)
    for layer, missing, typed in [
        ("ingestion", "faltantes_uuid", COMPOSED),
        ("ingestion", "faltantes_uuid", DECOMPOSED),
        ("transform", "faltantes", COMPOSED),
        ("source", "faltantes_bq", DECOMPOSED),
    ]:
        summary = json.loads(world.cli("run", layer, "--rfc", f"{typed}0,{typed}1,{typed}2", "--json").stdout)
        assert (summary[missing], summary["rfcs_descuadran"], summary["rfcs_cuadran"]) == (3, 3, 0), layer
    assert {gap["rfc"] for gap in world.table("faltantes_persistentes")} == {f"{COMPOSED.lower()}{n}" for n in range(3)}


@pytest.mark.parametrize("command", [["verify"], ["run", "{layer}"]], ids=["verify", "run"])
@pytest.mark.parametrize("layer", ["ingestion", "transform"])
def test_a_gap_whose_rows_leave_the_log_is_deleted(world, layer, command):
    world.log(row("U", "A"), row("redated", "A"))
    world.run(layer)
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid = 'U'")
    world.hand.execute("UPDATE syntage.invoices SET issuedat = '2020-01-01' WHERE uuid = 'redated'")
    world.cli(*(word.format(layer=layer) for word in command))
    gaps = world.table("faltantes_historial")
    assert {gap["uuid"]: gap["evidencia"] for gap in gaps} == {"u": "eliminado", "redated": None}


@pytest.mark.parametrize("deleted", ["TRUE", "uuid != 'h1'"], ids=["emptied", "being loaded again"])
def test_but_not_while_the_log_has_lost_most_of_its_rows(world, deleted):
    world.log(row("U", "A"))
    world.run("transform")
    world.hand.execute(f"DELETE FROM syntage.invoices WHERE {deleted}")
    result = world.cli("verify")
    assert (result.returncode, "the gaps stay open" in result.stderr) == (1, True)


def test_a_row_with_an_impossible_time_of_writing_is_judged(world):
    times = ["2036-01-01", "infinity", "-infinity", "0001-01-01", "9999-12-31"]
    for at in times:
        world.log(row(at, "A"))
        world.hand.execute(f"UPDATE syntage.invoices SET load_dts = '{at}', updatedat = '{at}' WHERE uuid = '{at}'")
    assert [world.cli("run", layer).returncode for layer in ("ingestion", "transform")] == [1, 1]
    gaps = sorted((gap["uuid"], gap["diagnostico"]) for gap in world.table("faltantes_persistentes"))
    assert gaps == sorted((at, "gap") for at in times * 2)
    result = world.cli("investigate", "--out", "gaps.xlsx")
    assert (result.returncode, result.stdout.count(": 5 missing from")) == (0, 2)


def test_a_row_with_no_usable_date_at_all_is_quarantined(world):
    for n, issued in enumerate(["NULL", "'infinity'", "'0001-01-01'"]):
        world.log(row(f"U{n}", "A", load_dts=None))
        world.hand.execute(f"UPDATE syntage.invoices SET issuedat = {issued} WHERE uuid = 'U{n}'")
    world.cli("run", "ingestion")
    assert [entry["error"] for entry in world.table("invoices_consistency_quarantine")] == ["no issuedat"] * 3


def test_a_layer_that_has_never_run_has_no_good_news(world):
    world.cli("run", "ingestion")
    assert "Start with `consistencia run source`" in one_error(world.cli("investigate", "--layer", "source"))
    assert len(world.table(RUNS)) == 1


@pytest.mark.parametrize(("healthy", "lost"), [(100, 1), (0, 100)])
def test_neither_a_run_on_a_half_loaded_log_nor_the_gaps_themselves_make_it_look_whole(world, healthy, lost):
    world.deliver(row("h", "B"), *(row(f"H{n}", "B") for n in range(healthy)))
    world.log(*(row(f"U{n}", "A") for n in range(lost)))
    world.run()
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid != 'h1'")
    assert [world.cli(*command).returncode for command in (["run", "ingestion"], ["verify"])] == [1, 1]
    assert len(world.table("faltantes_persistentes")) == lost
