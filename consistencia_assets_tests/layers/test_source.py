from datetime import UTC, datetime
from random import Random

import httpx
import pytest
from hypothesis import given, settings

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets.tracking.alerts import rules
from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.layers.random_records import made_of, seeds
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, World, counts, invoice_of, row

# 06:35 in Mexico City, on the same Friday.
MORNING = NOW + 2.5 * HOUR
END = datetime(2026, 7, 24, 6, 30, tzinfo=UTC)


@pytest.fixture
def world(world):
    world.now = MORNING
    return world.with_healthy_invoices()


def failing_for(world, rfc, status=500):
    entity = world.syntage.entity(rfc)
    refusal = httpx.Response(status, headers={"X-Request-ID": "req-of-failure"})
    world.syntage_fault = lambda request: refusal if entity in request.url.path else None


@pytest.mark.parametrize(
    ("either_world", "route"),
    [("duckdb", "entities"), ("duckdb", "taxpayers"), ("bigquery", "entities")],
    indirect=["either_world"],
)
def test_each_kind_of_difference_is_named(either_world, route):
    world = either_world.with_healthy_invoices()
    world.now, world.given["syntage_route"] = MORNING, route
    many = [row(f"U{n}", "A") for n in range(2501)]
    world.issue(*many, row("U", "Ñ&B"), row("V", "Ñ&B", id="Id-V"), row("U", "NEW"), row("V", "NEW", createdat=NOW))
    world.log(*many[1:], row("U", "Ñ&B"), row("W", "Ñ&B"), row("U", "UNKNOWN"), row(None, "A"))

    outcome = world.run("source")

    detail = world.detail(outcome)
    assert counts(detail["a"]) == {"bq_count": 2500, "syntage_count": 2501, "faltantes": 1}
    assert counts(detail["ñ&b"]) == {"bq_count": 2, "syntage_count": 2, "faltantes": 1, "excedente": 1}
    assert counts(detail["new"]) == {"syntage_count": 2, "faltantes": 2}
    unknown = detail["unknown"]
    assert (unknown["estado"], unknown["bq_count"]) == ("no_encontrado", 1)
    assert [unknown[name] for name in ("syntage_count", "faltantes", "excedente", "cuadra")] == [None] * 4
    summary = outcome.summary
    assert (summary["mode"], summary["window_end"]) == ("api-source", END)
    assert (summary["faltantes_bq"], summary["excedente_bq"], summary["rfcs_no_comparables"]) == (4, 1, 1)
    assert summary["pct_rfc_ok"] == 40
    assert [found["id"] for found in world.published(outcome, "anomalies")] == ["id-w-ñ&b"]
    assert {gap["id"]: (gap["diagnostico"], gap["persistente"]) for gap in world.gaps()} == {
        "id-u0-a": ("gap", True),
        "id-v": ("gap", True),
        "id-u-new": ("gap", True),
        "id-v-new": ("backfill_probable", False),
    }
    assert outcome.details.newly_quarantined == [
        {"source": "log", "error": "no uuid", "safe_error": "no uuid", "records": 1}
    ]


def test_an_invoice_dated_otherwise_on_the_other_side_is_neither_missing_nor_surplus(world):
    world.issue(row("U", "A"), row("V", "A", issuedat=END))
    world.log(row("U", "A", issuedat=END), row("V", "A", id="ID-V-A"))
    assert counts(world.detail(world.run("source"))["a"]) == {"bq_count": 1, "syntage_count": 1}


def test_an_rfc_with_two_entities_is_listed_in_both(world):
    world.syntage.add(invoice_of(row("U", "A")), 1)
    world.syntage.add(invoice_of(row("V", "A")), 2)
    assert counts(world.detail(world.run("source"))["a"]) == {"syntage_count": 2, "faltantes": 2}


def test_one_rfcs_trouble_stays_its_own_and_closes_none_of_its_gaps(world):
    world.issue(row("U", "A"), row("U", "B"))
    world.run("source")
    world.now += DAY
    failing_for(world, "A")

    outcome = world.run("source")

    detail = world.detail(outcome)
    assert (detail["a"]["estado"], detail["a"]["error"]) == ("error", "HTTP 500 (request id req-of-failure)")
    assert detail["b"]["faltantes"] == 1
    assert not outcome.summary["completo"]
    assert [gap["rfc"] for gap in world.gaps()] == ["a", "b"]


def test_acknowledging_a_client_that_still_fails_is_no_recovery(world):
    failing, said, layer = {world.syntage.entity(rfc) for rfc in "AB"}, AlertMemory(), world.project.named("source")
    world.syntage_fault = lambda request: httpx.Response(400) if any(e in request.url.path for e in failing) else None
    first = world.run("source").record
    acknowledge(world.systems(), world.project, Acknowledgement([], ["a"], None, "Syntage fails for it.", "ops"))
    failing.remove(world.syntage.entity("B"))
    second = world.run("source").record

    def told(record):
        return [change.headline for change in rules.findings(layer, record, said, 1000)]

    assert told(first) == ["source: 2 more RFCs could not be compared"]
    assert told(second) == ["source: every RFC can be compared again, except 1 acknowledged"]
    said.rfcs_not_compared = {"a"}
    assert told(second) == []


def test_too_many_surplus_candidates_are_an_error_and_cost_no_request(world):
    world.syntage.entity("A")
    world.log(*(row(f"U{n}", "A") for n in range(1001)))
    assert "1001 ids" in world.detail(world.run("source"))["a"]["error"]
    assert not [request for request in world.syntage_requests if request.url.path.startswith("/invoices/")]


def test_a_surplus_that_cannot_be_confirmed_is_an_error(world):
    world.log(row("W", "HEALTHY1"))
    proxy_page = httpx.Response(404, html="<h1>Not found</h1>")
    world.syntage_fault = lambda request: proxy_page if request.url.path.startswith("/invoices/") else None
    found = world.detail(world.run("source"))["healthy1"]
    assert (found["estado"], found["excedente"]) == ("error", None)


def test_a_gap_closes_when_the_log_gets_it_or_syntage_deletes_it(world):
    old = {"issuedat": NOW - 200 * DAY}
    world.issue(row("U", "A", **old), row("V", "A", **old), row("W", "A", **old))
    backfill = world.run("source", start=NOW - 201 * DAY, end=NOW - 199 * DAY)
    assert (backfill.summary["mode"], backfill.open_gaps) == ("api-backfill", 3)
    world.log(row("U", "A", **old))
    world.syntage.delete("id-v-a")

    world.run("source")

    assert [(gap["estado"], gap["evidencia"]) for gap in world.gaps("faltantes_historial")] == [
        ("resuelto", "encontrado"),
        ("resuelto", "eliminado"),
        ("abierto", None),
    ]


def test_counts_spare_a_listing_only_where_they_agree_and_nothing_was_found_last_time(world):
    world.issue(row("U", "A"))
    world.log(row("W", "B"))
    world.syntage.entity("B")
    world.given["source_method"] = "counts"
    first = world.detail(outcome := world.run("source"))
    assert "For 2 RFCs, only the counts of the window were compared" in " ".join(outcome.findings.left_out())
    assert {rfc: found["metodo"] for rfc, found in first.items()} == {
        "healthy1": "conteo",
        "healthy2": "conteo",
        "a": "ids",
        "b": "ids",
    }
    assert counts(first["healthy1"]) == {"bq_count": 2, "syntage_count": 2}

    # Both RFCs' counts now agree, and each hides a loss.
    world.log(row("W", "A"))
    world.issue(row("U", "B"))
    world.now += DAY
    second = world.detail(world.run("source"))
    assert [(second[rfc]["metodo"], second[rfc]["faltantes"]) for rfc in "ab"] == [("ids", 1), ("ids", 1)]


def test_a_wrong_key_stops_the_run_at_once(world):
    world.given["syntage_api_key"] = "wrong"
    with pytest.raises(SystemFault, match="refused SYNTAGE_API_KEY"):
        world.run("source")
    assert len(world.syntage_requests) == 1
    assert world.row_counts() == {}


def test_a_missing_key_is_named(world):
    del world.given["syntage_api_key"]
    with pytest.raises(Refused, match="SYNTAGE_API_KEY is not set"):
        world.run("source")


@pytest.mark.parametrize(("route", "other"), [("entities", "taxpayers"), ("taxpayers", "entities")])
def test_a_route_that_knows_nobody_suggests_the_other(world, route, other):
    world.given["syntage_route"] = route
    world.syntage.entities.clear()
    with pytest.raises(SystemFault, match=f"SYNTAGE_ROUTE={other}"):
        world.run("source")


def test_an_empty_syntage_is_no_result(world):
    world.syntage.invoices.clear()
    with pytest.raises(SystemFault, match="Syntage is empty"):
        world.run("source")
    assert world.row_counts() == {}
    assert not [request for request in world.syntage_requests if request.url.path.startswith("/invoices/")]


@settings(max_examples=10)
@given(seed=seeds)
def test_random_worlds_agree_with_the_definitions(tmp_path_factory, seed):
    rng = Random(seed)
    drawn = [made_of(rng, 30, END - 90 * DAY, END) for _ in range(260)]
    log = [{**record, "id": rng.choice([record["id"], record["id"].upper(), None])} for record in drawn[:200]]
    clean = [
        record for record in [row("u", "a"), *drawn[200:]] if definitions.comparable(record) and record["issuedat"]
    ]
    invoices = {
        record["id"].replace("\t", ""): {
            **record,
            "createdat": MORNING - rng.choice([6 * HOUR, 7 * HOUR, 7 * DAY, 8 * DAY]),
        }
        for record in clean
    }
    invoices = [{**one, "id": key, "rfc": definitions.key(one["rfc"])} for key, one in invoices.items()]
    log = [{**record, "id": record["id"] and record["id"].replace("\t", "")} for record in log]
    with World(tmp_path_factory.mktemp("world"), syntage_route=rng.choice(["entities", "taxpayers"])) as world:
        world.now = MORNING
        world.log(*log)
        world.issue(*invoices)
        for rfc in ("a", "b", "ñ&"):
            world.syntage.entity(rfc)

        outcome = world.run("source")

        logged, listed, missing, surplus = definitions.source(
            log, invoices, outcome.run.window, MORNING, MORNING - 7 * DAY
        )
        detail = world.detail(outcome)
        assert {rfc: (found["bq_count"], found["syntage_count"]) for rfc, found in detail.items()} == {
            rfc: (logged[rfc], listed[rfc]) for rfc in ("a", "b", "ñ&")
        }
        assert {(m["rfc"], m["id"]): m["diagnostico"] for m in world.published(outcome, "missing")} == missing
        assert {(found["rfc"], found["id"]) for found in world.published(outcome, "anomalies")} == surplus


@pytest.mark.parametrize("not_found", [{"text": "default backend - 404"}, {"json": {"message": "No route"}}])
def test_a_404_for_everything_closes_no_gap(world, not_found):
    world.issue(row("U", "A"))
    world.run("source")
    world.syntage_fault = lambda request: httpx.Response(404, **not_found)
    with pytest.raises(SystemFault, match=r"HTTP 404|has no /entities"):
        world.verify()
    assert len(world.gaps()) == 1


def test_invoices_that_cannot_be_fetched_do_not_pass_for_an_outage(world):
    world.issue(*(row("U", f"R{number}") for number in range(25)))
    world.run("source")
    world.syntage_fault = lambda request: httpx.Response(500) if request.url.path.startswith("/invoices/") else None
    world.log(row("U", "R0"))
    assert world.verify().open_gaps == 24
    assert len({request.url.path for request in world.syntage_requests if "/invoices/id-" in request.url.path}) >= 24


def test_an_rfc_with_one_entity_that_cannot_be_listed_is_an_error(world):
    gone = world.syntage.entity("HEALTHY1", 2)
    world.syntage_fault = lambda request: httpx.Response(404, json={}) if gone in request.url.path else None
    assert world.detail(world.run("source"))["healthy1"]["estado"] == "error"
