"""The connector against an API that is as unkind as the real one, and then some."""

import math
import threading
import time
from collections import Counter
from datetime import datetime
from email.utils import formatdate

import httpx
import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.demo.syntage import Invoice
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets_tests.support.world import DAY, ISSUED, SECOND, WINDOW_END, WINDOW_LOWER

WINDOW = Window(WINDOW_LOWER, WINDOW_END)


def issue(world, rfc, count, first=ISSUED, step=SECOND):
    for number in range(count):
        world.syntage.add(Invoice(f"{rfc}-{first:%j}-{number}", "uuid", rfc, first + number * step, ISSUED))
    return count


def sweep(world):
    """For each RFC, the ids of its whole listings, or else its error."""
    api = world.systems().syntage
    with api.session():
        taxpayers = [Taxpayer(rfc, paths) for rfc, paths in directory.entity_paths(api).items()]
        rows = [row for page in Sweep(api, WINDOW).pages(taxpayers) for row in page.to_pylist()]
    return {t.rfc: t.error or sorted({r["id"] for r in rows if r["listing"] in t.complete_listings}) for t in taxpayers}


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
    with api.session():
        assert len(directory.entity_paths(api)) == len(directory.credential_rfcs(api)) == 1001


def test_without_a_total_the_links_are_followed_to_their_end(world):
    issue(world, "A", 1500)
    editing(world, lambda request, body: body.pop("hydra:totalItems", None) and None)
    assert len(sweep(world)["a"]) == 1500


def test_a_listing_that_changes_under_the_sweep_is_made_again(world):
    issue(world, "A", 1500)
    editing(world, lambda request, body: len(pages(world)) == 1 and issue(world, "A", 1, ISSUED + DAY) and None)
    assert (len(sweep(world)["a"]), len(pages(world))) == (1501, 4)


def is_count(request):
    return request.headers.get("X-Pagination-Enable-Partial") == "0"


def time_out(request):
    raise httpx.ReadTimeout("timed out", request=request)


def slow_counts(world, over, failure=time_out):
    """Counts of more than so many invoices fail. Gives the requests that did."""
    failed = []

    def fault(request):
        total = world.syntage.answer(request).json().get("hydra:totalItems", 0)
        if is_count(request) and "/invoices" in request.url.path and total > over:
            failed.append(request)
            return failure(request)
        return None

    world.syntage_fault = fault
    return failed


@pytest.mark.parametrize("failure", [time_out, lambda _: httpx.Response(504), lambda _: httpx.Response(500)])
def test_an_rfc_that_is_too_large_to_count_is_listed_in_slices_that_each_have_a_total(world, failure):
    size = issue(world, "A", 4500, WINDOW_LOWER, DAY / 50)
    slow_counts(world, 1000, failure)
    assert len(sweep(world)["a"]) == size
    slices = [r for r in pages(world) if datetime.fromisoformat(r.url.params["issuedAt[after]"]) > WINDOW_LOWER]
    assert list(map(is_count, slices)) == [True] * 15


def test_a_count_that_timed_out_is_not_asked_for_again(world):
    issue(world, "A", 2)
    slow_counts(world, 0)
    assert (len(sweep(world)["a"]), sum(map(is_count, pages(world)))) == (2, 1)


def test_slow_counts_of_many_rfcs_do_not_pass_for_an_outage(world):
    for number in range(25):
        issue(world, f"R{number}", 2)
    failed = slow_counts(world, 0, lambda request: httpx.Response(503))
    assert list(map(len, sweep(world).values())) == [2] * 25
    assert len({request.url.path for request in failed}) == 25


def test_line_items_that_are_too_many_to_count_are_listed_exactly(world):
    for number in range(2500):
        world.syntage.add_item(Invoice(f"item-{number}", "uuid", "A", ISSUED, ISSUED))
    failed = slow_counts(world, 1000)
    api = world.systems().syntage
    with api.session():
        taxpayer = Taxpayer("a", directory.entity_paths(api)["a"])
        rows = [row for page in Sweep(api, None).pages([taxpayer]) for row in page.to_pylist()]
    assert sum(row["listing"] in taxpayer.complete_listings for row in rows) == 2500
    assert failed


@pytest.mark.parametrize("cut_short", [1, 2])
def test_without_a_total_a_listing_that_ends_early_does_not_count(world, cut_short):
    issue(world, "A", 1500)
    begun = []

    def edit(request, body):
        body.pop("hydra:totalItems", None)
        if "id[lt]" not in request.url.params:
            begun.append(request)
            if len(begun) == cut_short:
                del body["hydra:view"]

    editing(world, edit)
    assert len(sweep(world)["a"]) == 1500
    assert len(begun) > cut_short


def test_without_a_total_listings_that_never_agree_are_an_error(world):
    issue(world, "A", 10)

    def skipping(request, body):
        body.pop("hydra:totalItems", None)
        del body["hydra:member"][len(pages(world))], body["hydra:view"]

    editing(world, skipping)
    assert "no two listings agree" in sweep(world)["a"]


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
        (linking_elsewhere, "another host, http://elsewhere.invalid"),
        (lambda request, body: httpx.Response(200, html="<h1>Maintenance</h1>"), "not JSON"),
        (lambda request, body: httpx.Response(200, json={"message": "hello"}), "not a collection"),
        (lambda request, body: httpx.Response(302, headers={"Location": "http://elsewhere.invalid"}), "another host"),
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
    with api.session():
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


@pytest.mark.parametrize(
    ("names_limit", "clock_behind"), [(True, 0), (False, 0), (True, 3600)], ids=["plain", "no limit", "skewed clock"]
)
def test_half_of_each_rate_limit_window_is_left_for_the_pipeline(world, names_limit, clock_behind):
    limit, used, one_at_a_time = 20, Counter(), threading.Lock()
    for number in range(24):
        issue(world, f"R{number}", 1)

    def metered(request):
        with one_at_a_time:
            now = time.time() - clock_behind
            used[reset := math.floor(now) + 1] += 1
            headers = {"X-RateLimit-Remaining": str(limit - used[reset]), "X-RateLimit-Reset": str(reset)}
        reply = world.syntage.answer(request)
        reply.headers.update({**headers, "Date": formatdate(now, usegmt=True)})
        reply.headers.update({"X-RateLimit-Limit": str(limit)} if names_limit else {})
        return reply

    world.syntage_fault = metered
    assert list(map(len, sweep(world).values())) == [1] * 24
    assert max(used.values()) <= limit // 2


def test_a_long_window_that_others_have_half_used_is_not_drawn_on(world):
    issue(world, "A", 1)
    quota = {"Limit": 1000, "Remaining": 400, "Reset": int(time.time()) + 86400}

    def metered(request):
        reply = world.syntage.answer(request)
        reply.headers.update({f"X-RateLimit-{name}": str(value) for name, value in quota.items()})
        return reply

    world.syntage_fault = metered
    with pytest.raises(SystemFault, match="left for the pipeline"):
        sweep(world)
    assert len(world.syntage_requests) == 1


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
    assert fault.value.transient
    assert len(world.syntage_requests) < 200


def test_many_bad_rfcs_do_not_pass_for_an_outage(world):
    issue(world, "GOOD", 1)
    bad = [world.syntage.entity(f"R{number}") for number in range(25)]
    world.syntage_fault = lambda request: httpx.Response(500) if request.url.path.split("/")[-2] in bad else None
    assert sum(isinstance(result, str) for result in sweep(world).values()) == 25
