"""`items` with no RFCs given: those of consistencia.yaml in turn, within its number of requests."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import httpx
import pytest

from consistencia_assets import ComparisonsComponent
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets_tests.support.cron_week import in_a_new_home
from consistencia_assets_tests.support.world import DAY, World, invoice_of, one_error, row


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, duckdb_path=tmp_path / "warehouse.duckdb") as made:
        yield made


def plant(world, options, lost=(), **sizes):
    """Each RFC has that many line items at Syntage, and all but the `lost` ones in the table."""
    world.declare(f"layers: {{items: {{{options}}}}}")
    items = [row("INVOICE", rfc, id=f"{rfc}{n}") for rfc, size in sizes.items() for n in range(size)]
    for item in items:
        world.syntage.add_item(invoice_of(item))
    world.hand.create(world.settings.items_table, "id STRING, rfc STRING")
    stored = [{"id": item["id"], "rfc": item["rfc"]} for item in items if item["id"] not in lost]
    world.hand.insert(world.settings.items_table, stored)


def run(world):
    """Holds the requests that the run reports, and its limit, against those that the API received."""
    world.syntage_requests.clear()
    findings = world.run("items").findings
    assert len(world.syntage_requests) == findings.summary["peticiones"] <= findings.share.max_requests
    assert {one["rfc"] for one in findings.detail} == set(findings.share.covered)
    return findings


@pytest.mark.slow
def test_commands_in_new_homes_take_every_rfc_in_turn_and_name_the_one_that_never_fits(world, hook):
    # The directory takes one request, each count one, and each listing one for every thousand items and one more.
    plant(world, "schedule: 0 22 * * *, max_requests: 6", lost=["d0"], a=1, b=4000, c=1, d=2, e=1, f=1)
    results = []
    for _ in range(3):
        world.syntage_requests.clear()
        result = in_a_new_home(world, "run", "items", "--json")
        results.append((result.returncode, json.loads(result.stdout)))
        assert len(world.syntage_requests) == results[-1][1]["peticiones"] <= 6
        world.now += DAY

    assert [(code, one["covered"], one["left_out"]["waiting"], one["faltantes"]) for code, one in results] == [
        (0, ["a", "c"], ["d", "e", "f"], 0),
        (1, ["d", "e"], ["f", "a", "c"], 1),
        (1, ["f", "a"], ["c", "d", "e"], 0),
    ]
    assert [one["left_out"]["too_large"] for _, one in results] == [{"b": 5}] * 3
    [alert] = [body for body in hook.bodies if "b: It needs max_requests of at least 7, which is 6 now" in body]
    assert "Next: raise max_requests" in alert
    assert [gap["id"] for gap in world.gaps()] == ["d0"]

    shown = in_a_new_home(world, "run", "items").stdout
    assert "the whole history of 2 RFCs (c, d), in 6 of at most 6 requests." in shown
    assert "Left for later runs: 3 RFCs (e, a, f). Too large for any run: 1 RFC (b)." in shown
    world.now += 2 * DAY
    assert "items is stale" in one_error(world.cli("status"))


def test_named_rfcs_alone_take_turns_and_a_run_by_hand_has_no_limit_and_counts_as_a_turn(world):
    plant(world, "max_requests: 4, rfcs: [A, ' b', C]", a=1, b=3000, c=1, other=1)
    assert list(run(world).share.covered) == ["a"]
    by_hand = world.run("items", rfcs=("b",)).summary
    assert (by_hand["syntage_count"], by_hand["peticiones"]) == (3000, None)
    share = run(world).share
    assert (list(share.covered), share.waiting, share.too_large) == (["c"], ["a", "b"], {})


def test_status_and_the_report_name_the_clients_that_no_run_has_checked(world):
    plant(world, "max_requests: 4", a=2000, b=1, c=1)
    [too_large] = run(world).not_compared
    assert too_large["error"].startswith("It needs max_requests of at least 5,")

    def said(*arguments):
        return " ".join(world.cli(*arguments).stdout.split())

    assert "too large for max_requests in consistencia.yaml: a." in said("status")
    assert json.loads(world.cli("status", "--json").stdout)["too_large"] == [{"layer": "items", "rfc": "a"}]
    told = said("investigate", "--since", "2026-07-24", "--layer", "items")
    assert "and was not checked: A. No check of this period compared 1 client: C." in told
    assert ("only on request" in told, "consistencia run items --rfc A --rfc C" in told) == (False, True)
    assert "More may be affected" in said("investigate", "A", "--since", "2026-07-24", "--layer", "items")

    world.declare("layers: {items: {max_requests: 5}}")
    assert list(run(world).share.covered) == ["a"]
    assert "too large" not in said("status")


def test_an_acknowledged_client_is_left_out_and_named(world):
    plant(world, "max_requests: 9", lost=["a0"], a=1, b=1)
    run(world)
    assert world.cli("ack", "--rfc", "a", "--reason", "Left in June").returncode == 0
    findings = run(world)
    assert list(findings.share.covered) == ["b"]
    assert findings.coverage("UTC").endswith("Left out as acknowledged: 1 RFC (a).")


def test_the_component_takes_the_same_options():
    component = ComparisonsComponent.resolve_from_yaml("layers: {items: {max_requests: 9, rfcs: [A]}, source: }")
    assert component.layers == {"items": {"max_requests": 9, "rfcs": ["A"]}, "source": None}


def test_retries_count_and_an_rfc_that_they_cut_short_goes_first_next_time(world):
    plant(world, "max_requests: 7", lost=["b0"], a=1, b=1500)
    entity = world.syntage.entity("b")

    def second_page_fails(request):
        return httpx.Response(503) if entity in request.url.path and "id[lt]" in request.url.params else None

    world.syntage_fault = second_page_fails
    cut_short = run(world)
    assert (len(world.syntage_requests), cut_short.share.waiting, cut_short.doubt) == (7, ["b"], None)
    assert world.gaps() == []
    # With every request to itself and still no end, it is an error, and it has had its turn.
    assert "b: The run has made as many requests" in run(world).doubt
    world.syntage_fault = lambda request: None
    whole = run(world)
    assert (list(whole.share.covered), whole.found) == (["a", "b"], 1)


def test_the_limit_holds_when_syntage_gives_no_totals(world):
    plant(world, "max_requests: 12", lost=["b0"], a=1, b=1)

    def without_a_total(request):
        request.headers.pop("X-Pagination-Enable-Partial", None)

    world.syntage_fault = without_a_total
    assert [(list(one.share.covered), one.found) for one in (run(world), run(world))] == [(["a"], 0), (["b"], 1)]


def test_a_run_that_has_room_for_no_rfc_is_no_all_clear(world):
    plant(world, "max_requests: 3", a=1000)
    with pytest.raises(Refused, match=r"No RFC fits in the 3 requests.*a needs 2 more"):
        world.run("items")


def test_a_failure_is_not_retried_since_that_would_make_the_requests_twice(world):
    plant(world, "max_requests: 50", a=1)
    world.syntage_fault = lambda request: httpx.Response(503)
    with pytest.raises(SystemFault) as failed:
        world.run("items")
    assert not failed.value.transient


def test_the_daemons_schedule_runs_a_share_and_pings_the_heartbeat(world, hook):
    plant(world, "schedule: 0 22 * * *, max_requests: 3", a=1, b=1)
    world.given["heartbeat_url"] = hook.http_url + "/{layer}"
    world.now = None
    definitions = world.definitions()
    schedule = definitions.resolve_schedule_def("items_schedule")
    tick = datetime(2026, 7, 23, 22, tzinfo=ZoneInfo(schedule.execution_timezone))
    context = dg.build_schedule_context(scheduled_execution_time=tick, repository_def=definitions.get_repository_def())
    [request] = schedule.evaluate_tick(context).run_requests

    job = definitions.resolve_job_def("items")
    assert job.execute_in_process(request.run_config, world.instance(), partition_key=request.partition_key).success

    [summary] = world.table("items_source_consistency_summary")
    assert (schedule.cron_schedule, summary["rfc_filtro"], summary["rfcs_pendientes"]) == ("0 22 * * *", "a", 1)
    assert [one.target.rpartition("/")[2] for one in hook.requests] == ["items"]
