from random import Random

import httpx
import pytest
from hypothesis import given, settings

from consistencia_assets.core.errors import Refused
from consistencia_assets_tests.layers.random_records import seeds
from consistencia_assets_tests.support.world import DAY, NOW, World, counts, invoice_of, row


def plant(world, listed, stored):
    """Each a list of (rfc, id). The items are years old: there is no window."""
    for rfc, item in listed:
        world.syntage.add_item(invoice_of(row("INVOICE", rfc, id=item, issuedat=NOW - 900 * DAY)))
    world.hand.create(world.settings.items_table, "id STRING, rfc STRING")
    world.hand.insert(world.settings.items_table, [{"id": item, "rfc": rfc} for rfc, item in stored])


def test_only_the_named_rfcs_are_compared_over_their_whole_history(either_world):
    world = either_world
    many = [("A", f"i{n}") for n in range(2100)]
    plant(
        world,
        [*many, ("B", "other")],
        [*many[2:], ("a ", "I1"), ("A", "I1"), ("A", "extra"), ("A", None), ("NOBODY", "old")],
    )

    outcome = world.run("items", rfcs=("a", "nobody"))

    detail = world.detail(outcome)
    assert counts(detail["a"]) == {"bq_count": 2100, "syntage_count": 2100, "faltantes": 1, "excedente": 1}
    assert {rfc: found["estado"] for rfc, found in detail.items()} == {"a": "ok", "nobody": "no_encontrado"}
    assert [(lost["id"], lost["uuid"]) for lost in world.published(outcome, "missing")] == [("i0", "invoice")]
    assert (outcome.summary["mode"], outcome.summary["window_end"]) == ("api-items", None)
    assert outcome.details.newly_quarantined == [
        {"source": "items", "error": "no id", "safe_error": "no id", "records": 1}
    ]
    assert "1 record with no key or no date" in " ".join(outcome.findings.left_out())
    # The directory, the count, and three pages: never a request for each invoice.
    assert len(world.syntage_requests) == 5


def test_the_rfcs_must_be_named(world):
    with pytest.raises(Refused, match="name them with --rfc"):
        world.run("items")


def test_gaps_close_on_evidence_and_only_then(world):
    plant(world, [("A", "arrives"), ("A", "deleted"), ("B", "stays")], [("C", "other")])
    assert world.run("items", rfcs=("a", "b")).open_gaps == 3
    assert not world.run("items", rfcs=("a", "b")).appended
    world.hand.insert(world.settings.items_table, [{"id": "arrives", "rfc": "A"}])
    world.syntage.items[world.syntage.entity("A")].pop()
    entity = world.syntage.entity("B")
    world.syntage_fault = lambda request: httpx.Response(500) if entity in request.url.path else None

    world.run("items", rfcs=("a", "b"))

    assert {gap["id"]: gap["evidencia"] for gap in world.gaps("faltantes_historial")} == {
        "arrives": "encontrado",
        "deleted": "eliminado",
        "stays": None,
    }


@settings(max_examples=5)
@given(seed=seeds)
def test_random_items_differ_as_sets_do(tmp_path_factory, seed):
    rng = Random(seed)
    listed, stored = ({(rng.choice("ab"), f"i{rng.randrange(60)}") for _ in range(80)} for _ in range(2))
    with World(tmp_path_factory.mktemp("world")) as world:
        plant(world, listed, [(rfc.upper(), rng.choice([item, f" {item.upper()}"])) for rfc, item in stored])
        outcome = world.run("items", rfcs=("a", "b"))
        assert {(found["rfc"], found["id"]) for found in world.published(outcome, "missing")} == listed - stored
        assert {(found["rfc"], found["id"]) for found in world.published(outcome, "anomalies")} == stored - listed
