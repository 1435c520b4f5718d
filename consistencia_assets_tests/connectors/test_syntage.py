"""The connector against an API that is as unkind as the real one, and then some."""

import time

import httpx
import pytest

from consistencia_assets.connectors.syntage import directory
from consistencia_assets.connectors.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.demo.syntage import Invoice
from consistencia_assets_tests.support.world import DAY, ISSUED, SECOND, WINDOW_END, WINDOW_LOWER

WINDOW = Window(WINDOW_LOWER, WINDOW_END)


def issue(world, rfc, count, first=ISSUED, step=SECOND):
    for number in range(count):
        world.syntage.add(Invoice(f"{rfc}-{first:%j}-{number}", "uuid", rfc, first + number * step, ISSUED))
    return count


def sweep(world):
    """For each RFC, the ids of its whole listings, or else its error."""
    api = world.systems().syntage
    with api.in_turn():
        taxpayers = [Taxpayer(rfc, paths) for rfc, paths in directory.entity_paths(api).items()]
        rows = [row for page in Sweep(api, WINDOW).pages(taxpayers) for row in page.to_pylist()]
    return {t.rfc: t.error or sorted({r["id"] for r in rows if r["listing"] in t.whole_listings}) for t in taxpayers}


def pages(world):
    return [request for request in world.syntage_requests if request.url.path.endswith("/invoices")]


def editing(world, edit):
    """Lets `edit(request, body)` change each page of invoices."""

    def fault(request):
        if request.url.path.endswith("/invoices"):
            answer = world.syntage.answer(request)
            body = answer.json()
            return edit(request, body) or httpx.Response(200, json=body, headers={"X-Request-ID": "req-7"})
        return None

    world.syntage_fault = fault


def test_the_window_includes_its_start_and_excludes_its_end(world):
    issue(world, "A", 2, WINDOW_LOWER - SECOND)
    issue(world, "A", 2, WINDOW_END - SECOND)
    assert sweep(world) == {"a": [f"A-{WINDOW_LOWER:%j}-1", f"A-{WINDOW_END:%j}-0"]}


@pytest.mark.parametrize(("size", "requests"), [(0, 1), (999, 1), (1000, 2), (2501, 3)])
def test_no_page_is_asked_for_that_the_total_shows_to_be_empty(world, size, requests):
    world.syntage.entity("A")
    issue(world, "A", size)
    assert (len(sweep(world)["a"]), len(pages(world))) == (size, requests)
    assert [request.headers.get("X-Pagination-Enable-Partial") for request in pages(world)][:2] == ["0", None][
        :requests
    ]


def test_a_large_rfc_is_cut_into_slices_that_leave_nothing_out(world):
    size = issue(world, "A", 45_000, WINDOW_LOWER, DAY / 500)
    assert len(sweep(world)["a"]) == size
    assert len({request.url.params["issuedAt[after]"] for request in pages(world)}) == 3
    assert len(pages(world)) <= 49


def test_the_directory_is_read_past_its_first_page(world):
    for number in range(1001):
        world.syntage.entity(f"R{number}")
    api = world.systems().syntage
    with api.in_turn():
        assert len(directory.entity_paths(api)) == len(directory.credential_rfcs(api)) == 1001


def test_without_a_total_the_links_are_followed_to_their_end(world):
    issue(world, "A", 1500)
    editing(world, lambda request, body: body.pop("hydra:totalItems", None) and None)
    assert len(sweep(world)["a"]) == 1500


def test_a_listing_that_changes_under_the_sweep_is_made_again(world):
    issue(world, "A", 1500)
    editing(world, lambda request, body: len(pages(world)) == 1 and issue(world, "A", 1, ISSUED + DAY) and None)
    assert (len(sweep(world)["a"]), len(pages(world))) == (1501, 4)


def short_of_its_total(request, body):
    if "hydra:totalItems" in body:
        body["hydra:totalItems"] += 1


def stuck_cursor(request, body):
    body.pop("hydra:totalItems", None)
    body["hydra:view"]["hydra:next"] = str(request.url.copy_set_param("unknown", time.monotonic_ns()))


def same_link(request, body):
    body.pop("hydra:totalItems", None)
    body["hydra:view"]["hydra:next"] = str(request.url)


def ignoring_the_filter(request, body):
    body["hydra:member"][0]["issuedAt"] = "2019-01-03 21:10:40"


def linking_elsewhere(request, body):
    body["hydra:totalItems"] = 5000
    body["hydra:view"]["hydra:next"] = "//elsewhere.invalid/steal"


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (short_of_its_total, "Listed 2 of a total of 3 (request id req-7)"),
        (stuck_cursor, "The cursor repeats"),
        (same_link, "The cursor repeats"),
        (ignoring_the_filter, "The date filter was ignored"),
        (linking_elsewhere, "another host, elsewhere.invalid"),
        (lambda request, body: httpx.Response(200, html="<h1>Maintenance</h1>"), "not JSON"),
        (lambda request, body: httpx.Response(200, json={"message": "hello"}), "not a collection"),
        (lambda request, body: httpx.Response(302, headers={"Location": "http://elsewhere.invalid"}), "HTTP 302"),
        (lambda request, body: httpx.Response(403), "HTTP 403"),
    ],
)
def test_a_listing_that_cannot_be_trusted_is_that_rfcs_error(world, edit, error):
    issue(world, "A", 2)
    issue(world, "B", 1)
    entity = world.syntage.entity("A")
    editing(world, lambda request, body: edit(request, body) if entity in request.url.path else None)
    result = sweep(world)
    assert error in result["a"]
    assert len(result["b"]) == 1
    assert {request.url.host for request in world.syntage_requests} == {"syntage.invalid"}


@pytest.mark.parametrize("rfc", ["ñ&a", "a/b?c#d", "..", "a b%20"])
def test_an_rfc_stays_one_segment_of_the_path(world, rfc):
    issue(world, rfc, 1)
    api = world.systems().syntage
    with api.in_turn():
        assert Sweep(api, WINDOW).total(Taxpayer(rfc, directory.taxpayer_paths([rfc])[rfc])) == 1


@pytest.mark.parametrize("spell", [str, lambda epoch: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))])
def test_after_a_429_nothing_is_asked_until_the_reset(world, spell):
    issue(world, "A", 1)
    reset, asked_at = int(time.time()) + 3, []

    def throttle_once(request):
        asked_at.append(time.time())
        return httpx.Response(429, headers={"X-RateLimit-Reset": spell(reset)}) if len(asked_at) == 1 else None

    world.syntage_fault = throttle_once
    assert len(sweep(world)["a"]) == 1
    assert min(asked_at[1:]) >= reset


def test_a_quota_that_resets_tomorrow_stops_the_run(world):
    world.syntage_fault = lambda request: httpx.Response(429, headers={"X-RateLimit-Reset": str(time.time() + 86400)})
    with pytest.raises(SystemFault, match="quota is used up"):
        sweep(world)


def test_all_connections_share_one_rate_limit(world):
    for number in range(20):
        world.syntage.entity(f"R{number}")
    world.given["syntage_rate_limit"] = 20
    started = time.monotonic()
    assert len(sweep(world)) == 20
    # A slow machine can only make this longer.
    assert time.monotonic() - started >= 1


def test_an_api_that_goes_down_stops_the_run_after_one_round_of_retries(world):
    for number in range(300):
        world.syntage.entity(f"R{number}")
    world.syntage_fault = lambda request: httpx.Response(503) if len(world.syntage_requests) > 5 else None
    with pytest.raises(SystemFault, match="Syntage is down") as fault:
        sweep(world)
    assert fault.value.passing
    assert len(world.syntage_requests) < 200


def test_many_bad_rfcs_do_not_pass_for_an_outage(world):
    issue(world, "GOOD", 1)
    bad = [world.syntage.entity(f"R{number}") for number in range(25)]
    world.syntage_fault = lambda request: httpx.Response(500) if request.url.path.split("/")[-2] in bad else None
    assert sum(isinstance(result, str) for result in sweep(world).values()) == 25
