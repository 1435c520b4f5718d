"""An empty answer or a 404 from Syntage is no evidence by itself."""

import json

import httpx
import pytest

from consistencia_assets.demo.syntage import SimulatedSyntage
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, invoice_of, one_error, row

DETAIL = "invoices_source_consistency_detail"


@pytest.fixture
def world(world):
    world.now += 3 * HOUR
    return world.with_healthy_invoices()


def list_nothing_of(world, rfc):
    entity = world.syntage.entity(rfc)
    empty = httpx.Response(200, json={"hydra:member": [], "hydra:totalItems": 0})
    world.syntage_fault = lambda request: empty if entity in request.url.path else None


def forget(world, rfc):
    entity = world.syntage.entity(rfc)
    for invoice in list(world.syntage.invoices[entity]):
        world.syntage.delete(invoice.id)
    del world.syntage.entities[entity]


def states(world):
    return [gap["estado"] for gap in world.gaps("faltantes_historial")]


def test_a_listing_that_a_look_up_contradicts_is_an_error(world):
    world.deliver(*(row(f"U{n}", "A") for n in range(900)))
    list_nothing_of(world, "A")
    assert "which a look-up finds in the window" in one_error(world.cli("run", "source"))
    assert [(found["estado"], found["cuadra"]) for found in world.table(DETAIL, "rfc = 'a'")] == [("error", None)]
    assert len(world.syntage_requests) < 50


def test_so_is_one_that_lacks_only_an_open_gap(world):
    world.issue(row("U", "A"))
    world.run("source")
    list_nothing_of(world, "A")
    assert "a: The listing lacks id-u-a" in one_error(world.cli("run", "source"))


def test_an_id_that_syntage_lists_under_another_rfc_contradicts_nothing(world):
    world.issue(row("U", "HEALTHY1"))
    world.log(row("U", "HEALTHY2", id="id-u-healthy1"))
    assert world.cli("run", "source").returncode == 0


def test_an_empty_listing_of_line_items_is_an_error(world):
    world.syntage.entity("A")
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    world.hand.insert("syntage.items", [{"id": f"i{n}", "rfc": "A"} for n in range(900)])
    assert "The listing is empty" in one_error(world.cli("run", "items", "--rfc", "A"))


@pytest.mark.parametrize("its_rfcs", [["OTHER"], ["A", "HEALTHY1"]], ids=["other clients", "the same clients"])
def test_another_accounts_key_closes_no_gap(world, its_rfcs):
    world.issue(row("U", "A"), row("V", "A"))
    world.run("source")
    world.syntage = SimulatedSyntage()
    for rfc in its_rfcs:
        world.syntage.add(invoice_of(row("theirs", rfc)))
    assert "SYNTAGE_API_KEY is of the pipeline's account" in one_error(world.cli("verify"))
    assert states(world) == ["abierto"] * 2


@pytest.mark.parametrize("route", ["entities", "taxpayers"])
def test_a_gap_is_deleted_only_while_syntage_knows_its_rfc(world, route):
    world.given["syntage_route"] = route
    world.issue(row("U", "A"), row("U", "B"))
    world.run("source")
    forget(world, "A")
    world.syntage.delete("id-u-b")
    assert world.cli("verify").returncode == 1
    assert "such as a" in one_error(world.cli("run", "source"))
    assert {gap["rfc"]: gap["evidencia"] for gap in world.table("faltantes_historial")} == {"a": None, "b": "eliminado"}


@pytest.mark.parametrize(("invoices", "exit_code"), [(2000, 2), (1, 0)])
def test_one_unknown_rfc_of_many_makes_a_run_incomplete_if_it_is_large(world, invoices, exit_code):
    world.deliver(*(row("U", f"R{n}") for n in range(22)))
    world.log(*(row(f"U{n}", "GONE") for n in range(invoices)))
    result = world.cli("run", "source", "--json")
    assert (result.returncode, json.loads(result.stdout)["completo"]) == (exit_code, not exit_code)


def test_each_rfc_that_is_named_must_be_compared(world):
    rfcs = [f"R{n}" for n in range(24)]
    world.deliver(*(row("U", rfc) for rfc in rfcs))
    world.log(row("U", "GONE"))
    assert "such as gone" in one_error(world.cli("run", "source", "--rfc", ",".join([*rfcs, "gone"])))


@pytest.mark.slow
def test_an_rfc_that_could_be_compared_and_no_longer_can_is_alerted_once(world, hook):
    world.deliver(*(row("U", f"R{n}") for n in range(50)))
    world.log(row("U", "NEVER-KNOWN"))
    for day in range(3):
        assert world.cli("run", "source").returncode == 0
        world.tick()
        if not day:
            forget(world, "R0")
        world.now += DAY
    assert hook.titles == ["source: 1 more RFC could not be compared"]
    assert "r0: no_encontrado" in hook.bodies[0]


def test_equal_counts_prove_nothing_where_an_id_has_moved_out_of_the_window(world):
    world.given["source_method"] = "counts"
    world.issue(row("lost", "A"), row("moved", "A", issuedat=NOW - 200 * DAY))
    world.log(row("moved", "A"), row("moved", "A", issuedat=NOW - 200 * DAY, load_dts=NOW - DAY))
    assert world.cli("run", "source").returncode == 1


def test_another_accounts_line_items_close_no_gap(world):
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    for item in ("ours", "theirs"):
        world.syntage = SimulatedSyntage()
        world.syntage.add_item(invoice_of(row("U", "A", id=item)))
        world.cli("run", "items", "--rfc", "A")
    assert states(world) == ["abierto"] * 2
