"""Collisions that the listing shows get no second look, and the result is the same."""

import pytest

from consistencia_assets.invoices.ingestion import collisions
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, counts, invoice, source_of


@pytest.fixture
def world(world, monkeypatch):
    monkeypatch.setattr(collisions, "FEWEST_SUSPECTS", 0)
    world.with_values().deliver(invoice("sound", "C"))
    return world


def collide(world, uuid):
    world.log(invoice(uuid, "A"), invoice(uuid, "B"))
    world.index(invoice(uuid, "A"))


@pytest.mark.parametrize(("documents_outside", "is_looked_up"), [(0, False), (5, False), (6, True)])
def test_a_collision_is_looked_up_only_if_the_index_has_many_documents_outside_the_window(
    world, documents_outside, is_looked_up
):
    collide(world, "shared")
    world.log(invoice("lost", "B"))
    world.index(*(invoice(f"old{n}", "C", issuedat=NOW - 200 * DAY) for n in range(documents_outside)))
    asked = bytearray()
    world.serve().elk_fault = lambda request, reply: asked.extend(request.body) or reply

    detail = world.detail(world.run())

    assert counts(detail["b"]) == {"bq_uuid": 2, "colision_otro_rfc": 1, "faltantes": 1}
    assert (b'"lost"' in asked, b'"shared"' in asked) == (True, is_looked_up)


@pytest.mark.parametrize("issued", [NOW - 200 * DAY, NOW + DAY, None])
def test_a_pair_whose_own_document_has_another_date_is_no_collision_and_its_values_are_judged(world, issued):
    collide(world, "u")
    world.cluster.write("invoices", "another id", "b", source_of(invoice("u", "B", total="7", issuedat=issued)))
    assert counts(world.detail(world.run())["b"]) == {"bq_uuid": 1, "presentes": 1, "diferentes": 1}


def test_a_collision_that_a_later_row_dates_outside_the_window_is_counted_only_there(world):
    collide(world, "u")
    world.log(invoice("u", "B", issuedat=NOW - 200 * DAY, load_dts=NOW - 5 * HOUR))
    assert counts(world.detail(world.run())["b"]) == {"fuera_de_ventana": 1}


def test_the_gaps_of_both_parties_close_when_one_document_arrives(world):
    world.log(invoice("u", "A"), invoice("u", "B"))
    assert world.run().open_gaps == 2
    world.index(invoice("u", "A"))
    world.now += DAY
    outcome = world.run()
    assert (outcome.open_gaps, outcome.summary["colision_otro_rfc"]) == (0, 1)


@pytest.mark.parametrize("fewest_suspects", [0, 1000])
def test_the_document_of_a_collision_is_never_a_pending_value(world, monkeypatch, fewest_suspects):
    monkeypatch.setattr(collisions, "FEWEST_SUSPECTS", fewest_suspects)
    world.with_values().deliver(invoice("u", "A"))
    world.log(invoice("u", "B"), invoice("u", "B", status="CANCELADO", load_dts=NOW - HOUR, updatedat=NOW - HOUR))
    assert world.run().summary["valores_pendientes"] == 0
