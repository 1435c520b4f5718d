"""`consistencia where`."""

import json
from decimal import Decimal

import httpx
import pytest

from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import DAY, ISSUED, invoice, invoice_of

UUID, ID = "0A1B2C3D-0000-4000-8000-00000000000F", "9f8e7d6c-0000-4000-8000-000000000001"
OURS, THEIRS = invoice(UUID, "A", id=ID), invoice(UUID, "B")
SYSTEMS = ("syntage", "log", "index", "model")


@pytest.fixture
def world(world):
    world.with_values().deliver(invoice("h", "HEALTHY"))
    return world


def where(world, typed=UUID, **settings):
    result = world.cli("where", typed, "--json", **settings)
    return result.returncode, json.loads(result.stdout)


def states(found):
    return [found[name]["state"] for name in SYSTEMS]


def test_each_system_is_shown_with_its_differences_in_any_spelling(world, opensearch_url):
    later = {**OURS, "status": "CANCELADO", "updatedat": ISSUED + DAY, "load_dts": ISSUED + DAY}
    world.issue(later, THEIRS)
    world.log(OURS, later, THEIRS)
    Indices(world, opensearch_url).write([invoice("h", "HEALTHY"), OURS])
    world.model({**later, "total": Decimal("100.51")})
    world.run()
    world.start_pipeline().is_on = False
    world.cli("reprocess", "--publish", "--canary-wait", "0")

    code, found = where(world)

    assert (code, states(found)) == (0, ["found"] * 4)
    assert {name: [record["differs"] for record in found[name]["records"]] for name in SYSTEMS} == {
        "syntage": [[], []],
        "log": [["status"], [], []],
        "index": [["status"]],
        "model": [["total"]],
    }
    assert [(gap["layer"], gap["tipo"], gap["estado"]) for gap in found["gaps"]] == [
        ("ingestion", "diferente", "en_reproceso")
    ]
    assert [sent["id"] for sent in found["attempts"]] == [ID]
    assert [(one["id"], one["issuedat"]) for one in found["index"]["records"]] == [(ID, ISSUED.isoformat())]
    for typed in (
        f" {ID.upper()} ",
        UUID.replace("-", ""),
        f"urn:uuid:{UUID}",
        f"https://api.example.com/invoices/{ID}",
    ):
        assert where(world, typed) == (code, found)
    assert "VIGENTE *" in world.cli("where", ID).stdout


def test_a_system_that_is_not_configured_or_does_not_answer_is_never_absent(world):
    world.log(OURS)
    assert states(where(world)[1]) == ["absent", "found", "absent", "not configured"]
    assert states(where(world, ELK_HOST="", SYNTAGE_API_KEY="")[1])[::2] == ["not configured"] * 2

    world.syntage_fault = lambda request: httpx.Response(403, json={})
    world.cluster.indices.clear()
    assert states(where(world, MODEL_TABLE="no.model")[1]) == ["no answer", "found", "no answer", "no answer"]
    assert where(world, "nothing")[0] == 2


def test_a_404_from_another_account_is_no_absence(world):
    world.log(OURS)
    world.syntage.by_id.clear()
    assert states(where(world)[1])[0] == "no answer"


def test_an_invoice_that_one_system_alone_has_is_found_by_its_id(world):
    world.model(invoice("h"))
    code, found = where(world)
    assert (code, states(found)) == (1, ["unknown", "absent", "absent", "unknown"])
    world.index(OURS)
    assert states(where(world, ID)[1])[2] == "found"
    world.syntage.add(invoice_of(OURS))
    assert states(where(world, ID)[1]) == ["found", "absent", "found", "absent"]


@pytest.mark.parametrize("columns", ["", "issuedat"])
def test_a_document_shows_its_id_and_date_and_syntage_is_asked_for_that_id(world, columns):
    world.index({**OURS, "id": ID.upper()})
    world.issue(OURS)
    assert states(where(world, COMPARE_COLUMNS=columns)[1])[:3] == ["found", "absent", "found"]
    shown = world.cli("where", UUID, COMPARE_COLUMNS=columns).stdout
    [line] = [line for line in shown.splitlines() if line.startswith("index invoices")]
    assert (line.split()[3], line.count("2026-07-14 04:05:00")) == (ID, 2)


def test_the_index_is_asked_for_the_uuid_as_the_log_spells_it(world):
    world.deliver(invoice("0A1b2C3d", "A"))
    assert states(where(world, "0a1b2c3d")[1])[2] == "found"


def test_an_index_that_cannot_be_asked_by_id_is_not_said_to_lack_one(world):
    mapping = {"dynamic": False, "properties": {k: v for k, v in MAPPING["properties"].items() if k != "id"}}
    world.cluster.create_index("invoices-a", mapping)
    world.index(OURS, into="invoices-a")
    assert [states(where(world, typed)[1])[2] for typed in (ID, UUID)] == ["unknown", "found"]
    world.log(invoice("lost"))
    assert states(where(world, "id-lost-a")[1])[2] == "absent"
