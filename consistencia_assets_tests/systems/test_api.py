"""A paged JSON API as a side. test_contract.py has what holds of every side."""

import gzip
import json
import time
from decimal import Decimal

import pytest

from consistencia_assets.core.errors import Refused, SystemFault, full_text
from consistencia_assets.systems.api import client, listing
from consistencia_assets.systems.exact_json import NumberText
from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.api import HYDRA, KEY, Api, reply_of, source
from consistencia_assets_tests.support.feeds import Fed, some
from consistencia_assets_tests.support.files import diff, write
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import one_error

ROWS, LOOK_UP = "rows: hydra:member", "look_up: '/reports/{id}'"
BY_CURSOR = f"{ROWS}, cursor_parameter: cursor, cursor: meta.cursor, total: hydra:totalItems"


@pytest.fixture(autouse=True)
def _reports(world, api):
    """The copy lacks report 7 of 10."""
    api.collections["/reports"] = [{"id": n, "score": 600 + n} for n in range(10)]
    create(world, buro="SELECT n AS id, 600 + n AS score FROM range(10) t(n) WHERE n != 7")


def declare(world, side, more="key: id"):
    world.declare(f"{{layers: {{}}, comparisons: {{buro: {{source: {side}, target: {{table: t.buro}}, {more}}}}}}}")


def found(world, side=None, **more):
    declare(world, side or source(), **more)
    outcome = world.run("buro", dry_run=True)
    return sorted((row["record_key"], row["column_name"] or row["kind"]) for row in outcome.findings.sample)


def states(world):
    return {gap["clave"]: gap["estado"] for gap in world.gaps("faltantes_historial")}


@pytest.mark.parametrize("has_a_total", [True, False])
@pytest.mark.parametrize(
    ("path", "paging", "with_a_total", "without"),
    [
        ("/reports", "next: hydra:view.hydra:next", 8, 8),
        ("/reports?page=1", "page_parameter: page", 8, 11),
        ("/reports", "offset_parameter: offset", 5, 12),
        ("/reports", "cursor_parameter: cursor, cursor: meta.cursor", 4, 8),
        ("/reports", "cursor_parameter: after, cursor_column: id", 4, 10),
    ],
)
def test_each_way_of_paging_lists_every_row_with_the_requests_that_prove_it(
    world, api, path, paging, with_a_total, without, has_a_total
):
    total = "total: hydra:totalItems," if has_a_total else ""
    assert found(world, source(path, f"{ROWS}, {paging}", f"{total} {LOOK_UP}")) == [("7", "missing")]
    assert len(api.listings()) == (with_a_total if has_a_total else without)


def test_the_link_header_is_followed_with_no_declaration_and_diff_takes_an_api_from_a_file(world, api):
    side = write(world, "buro.yaml", source(paging=f"{ROWS}, total_header: X-Total-Count"))
    assert diff(world, side, "t.buro") == {"missing": 1}
    assert diff(world, "t.buro", side) == {"surplus": 1}


def test_a_listing_is_made_for_each_parent_whose_key_stays_text_in_the_path(world, api):
    reports = api.collections.pop("/reports")
    api.collections = {"/clients": [{"id": "a/../b?"}, {"id": 5}, {"id": "none"}], "/clients/none/reports": []}
    api.collections |= {"/clients/a%2F%2E%2E%2Fb%3F/reports": reports[:8], "/clients/5/reports": reports[8:]}
    create(world, buro="SELECT n AS id, 600 + n AS score, IF(n < 9, 'a/../b?', '5') AS client FROM range(10) t(n)")
    side = source("/clients/{id}/reports", more=f"for_each: {{path: /clients, {HYDRA}, columns: {{client: id}}}}")
    assert found(world, side) == [("8", "client")]
    del api.collections["/clients/5/reports"]
    with pytest.raises(SystemFault, match="HTTP 404"):
        found(world, side)


def linking_to(link):
    def fault(request, reply):
        return reply_of({**reply.json(), "hydra:view": {"hydra:next": link(request)}})

    return fault


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"spoil": lambda rows, page: rows[page == 2 :]}, "Listed 9 of a total of 10"),
        ({"spoil": lambda rows, page: [rows[0], rows[0], rows[2]] if page == 2 else rows}, "Listed 9 of a total of 10"),
        ({"total": lambda size: 6}, "Listed 10 of a total of 6"),
        ({"total": lambda size: 11}, "Listed 10 of a total of 11"),
        ({"total": lambda size: "many"}, "not a whole number"),
        ({"fault": linking_to(lambda request: "/reports?offset=3")}, "Listed 6 of a total of 10"),
        ({"fault": linking_to(lambda request: "/reports?offset=3"), "total": lambda size: None}, "The cursor repeats"),
        ({"fault": linking_to(lambda request: f"/reports?n={time.time_ns()}")}, "The cursor repeats"),
        ({"fault": linking_to(lambda request: f"/reports?offset=99&n={time.time_ns()}")}, "pages in a row are empty"),
        ({"fault": lambda request, reply: Reply(200, reply.body[:-9])}, "not JSON"),
        ({"fault": lambda request, reply: reply_of({}, 500) if "offset=9" in request.target else reply}, "HTTP 500"),
        ({"fault": lambda request, reply: reply_of({"error": "busy"})}, "`rows: hydra:member` finds nothing"),
    ],
)
def test_a_listing_that_cannot_be_proved_is_no_result(world, api, fault, cause):
    vars(api).update(fault)
    with pytest.raises(SystemFault, match=cause) as failed:
        found(world)
    assert (failed.value.system, failed.value.connection) == ("api", "BURO_URL")


def test_without_a_total_two_listings_must_agree(world, api):
    api.total = lambda size: None
    api.spoil = lambda rows, page: [row for row in rows if row["id"] != 7 or len(api.requests) > 4]
    assert found(world) == [("7", "missing")]
    api.spoil = lambda rows, page: [*rows, {"id": time.time_ns()}]
    with pytest.raises(SystemFault, match="no two listings agree"):
        found(world)


def test_paging_that_finds_nothing_is_not_taken_for_the_last_page(world, api):
    misspelt = f"{ROWS}, next: hydra:view.next"
    with pytest.raises(SystemFault, match=r"Listed 3 of a total of 10, and `next: hydra:view.next` finds nothing"):
        found(world, source(paging=f"{misspelt}, total: hydra:totalItems"))
    api.total = lambda size: None
    with pytest.raises(SystemFault, match="seems to announce another page") as failed:
        found(world, source(paging=misspelt))
    assert "in hydra:view.hydra:next" in full_text(failed.value)


def test_a_row_that_comes_twice_counts_once_and_two_rows_of_one_key_do_not(world, api):
    api.spoil = lambda rows, page: [*rows, {"id": 2, "score": 602}] if page == 1 else rows
    declare(world, source())
    counts = world.run("buro", dry_run=True).findings.counts
    assert (some(counts.kinds), counts.coverage.rows["source"].set_aside) == ({"missing": 1}, {"repeated": 1})
    api.spoil = lambda rows, page: [*rows, {"id": 2, "score": 0}] if page == 1 else rows
    assert found(world) == [("2", "duplicated"), ("7", "missing")]


def test_a_collection_that_grows_while_it_is_listed_is_still_proved(world, api):
    def grow(rows, page):
        if page < 2:
            api.collections["/reports"].append({"id": 100 + len(api.requests), "score": 0})
        return rows

    api.spoil = grow
    by_cursor = source(paging=BY_CURSOR, more=LOOK_UP)
    assert found(world, by_cursor) == [("101", "missing"), ("102", "missing"), ("7", "missing")]
    # Pages that go by position are listed twice, and the second listing may have more rows than the first.
    declare(world, source(more=LOOK_UP))
    counts = world.run("buro", dry_run=True).findings.counts
    assert (counts.source_rows, counts.kinds["missing"], counts.found) == (16, 7, 7)


def test_numbers_keep_all_their_digits_and_a_column_of_the_last_page_is_compared(world, api):
    big = 10**20
    rows = [
        {"id": big + n, "debt": NumberText("0.10000000000000000001"), "more": {"n": NumberText("1e-30")}}
        for n in range(4)
    ]
    api.collections["/reports"] = [*rows[:3], {**rows[3], "late": "x"}]
    debt, more = "IF(n = 1, 0.1, 0.10000000000000000001)", "IF(n = 2, '{\"n\": 0}', '{\"n\":0.1e-29}')"
    create(
        world,
        buro=f"SELECT {big} + n::HUGEINT AS id, {debt} AS debt, {more} AS more, NULL::TEXT AS late FROM range(4) t(n)",
    )
    assert found(world, source(more=LOOK_UP)) == [
        (f"{big + 1}", "debt"),
        (f"{big + 2}", "more"),
        (f"{big + 3}", "late"),
    ]


@pytest.mark.parametrize("how", ["link", "redirect"])
def test_the_key_goes_to_no_other_host(world, api, how):
    other = Api(world)
    world.given["named"] = api.settings
    redirect = Reply(302, b"", {"Location": f"{other.url}/reports"})
    api.fault = linking_to(lambda request: f"{other.url}/reports") if how == "link" else lambda request, reply: redirect
    with pytest.raises(SystemFault, match="another host"):
        found(world)
    assert other.requests == []


def test_a_redirect_within_the_host_is_followed_and_a_loop_of_them_ends(world, api):
    api.fault = lambda request, reply: Reply(301, b"", {"Location": "/reports"}) if "/old" in request.target else reply
    assert found(world, source("/old")) == [("7", "missing")]
    api.fault = lambda request, reply: Reply(301, b"", {"Location": "/old"})
    with pytest.raises(SystemFault, match="HTTP 301"):
        found(world, source("/old"))


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured_and_a_long_one_ends_the_run(world, api, status):
    times = []

    def throttle(request, reply):
        times.append(time.monotonic())
        return reply_of({}, status, **{"Retry-After": "1.5"}) if len(times) == 2 else reply

    api.fault = throttle
    assert (found(world), times[2] - times[1] >= 1.5) == ([("7", "missing")], True)
    api.fault = lambda request, reply: reply_of({}, status, **{"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})
    with pytest.raises(SystemFault, match="quota is used up until"):
        found(world)


def test_the_size_of_a_page_and_the_number_of_pages_are_limited(world, api, monkeypatch):
    monkeypatch.setattr(listing, "MOST_PAGES", 3)
    with pytest.raises(SystemFault, match="limit of 3 pages"):
        found(world)
    monkeypatch.setattr(client, "MOST_REPLY_BYTES", 10**6)
    api.fault = lambda request, reply: Reply(200, gzip.compress(b" " * 10**7), {"Content-Encoding": "gzip"})
    with pytest.raises(SystemFault, match="limit of 1 MB"):
        found(world)


def test_a_404_closes_a_gap_only_if_the_listing_lacks_the_row_too(world, api):
    declare(world, source(more=LOOK_UP))
    world.run("buro")
    api.fault = lambda request, reply: reply_of({}, 404) if "/reports/" in request.target else reply
    assert (world.verify().closed, states(world)) == (0, {"7": "abierto"})
    del api.collections["/reports"][7]
    assert (world.verify().closed, states(world)) == (1, {"7": "resuelto"})


@pytest.mark.parametrize(
    ("copy", "looked_up", "finding"),
    [
        pytest.param(
            "(10, 610)", {"id": 10, "score": 610}, ("10", "surplus"), id="a row that the listing's filter leaves out"
        ),
        pytest.param("(7, NULL)", {"id": 7}, ("7", "score"), id="fewer columns"),
        pytest.param("(7, 0)", {"id": 7, "score": 0}, ("7", "score"), id="an old value from a cache"),
    ],
)
def test_a_lookup_never_overrules_the_listing(world, api, copy, looked_up, finding):
    world.hand.execute(f"INSERT INTO t.buro VALUES {copy}" + (", (7, 607)" if looked_up["id"] != 7 else ""))
    api.fault = lambda request, reply: reply_of(looked_up) if request.target == f"/reports/{looked_up['id']}" else reply
    assert found(world, source(more=LOOK_UP)) == [finding]
    world.run("buro")
    assert (world.verify().closed, list(states(world).values())) == (0, ["abierto"])


@pytest.mark.parametrize(
    ("body", "headers", "paging"),
    [
        ({"done": False}, {}, ""),
        ({"nextRecordsUrl": "/more"}, {}, ""),
        ({"totalSize": 10}, {}, ""),
        ({}, {"X-Next-Page": "2"}, ""),
        ({}, {"status": 206}, ""),
        ({"count": 3, "next": "?page=2"}, {}, "total: count"),
        ({"errors": [{"message": "quota"}]}, {}, ""),
    ],
)
def test_a_first_page_is_not_taken_for_all_while_it_shows_otherwise(world, api, body, headers, paging):
    api.fault = lambda request, reply: reply_of({"data": api.collections["/reports"][:3], **body}, **headers)
    with pytest.raises(SystemFault, match=r"announce another page|has `errors`"):
        found(world, source(paging="rows: data", more=paging))


@pytest.mark.parametrize("answer", [reply_of({}, 404), reply_of({"hydra:member": [], "has_more": True})])
def test_an_outage_after_a_full_page_is_not_the_end(world, api, answer):
    api.total = lambda size: None
    api.fault = lambda request, reply: answer if "page=3" in request.target else reply
    with pytest.raises(SystemFault, match=r"HTTP 404|announce another page"):
        found(world, source("/reports?page=1", f"{ROWS}, page_parameter: page"))


@pytest.mark.parametrize(
    "form", ['<{}>; rel="next last"', "<{}&f=a;b>; rel=next", '<x>; rel=prev, <{}>; title="<"; REL="Next"']
)
def test_each_form_of_the_link_header_is_followed(world, api, form):
    def relink(request, reply):
        link = reply.json()["hydra:view"].get("hydra:next")
        return reply_of(reply.json()["hydra:member"], **({"Link": form.format(link)} if link else {}))

    api.fault = relink
    assert found(world, source(paging="id: id")) == [("7", "missing")]


@pytest.mark.parametrize(
    ("path", "paging", "page_size"),
    [
        ("/reports", "offset_parameter: offset", 3),
        ("/reports", "offset_parameter: offset", 1),
        ("/reports", "next: hydra:view.hydra:next", 3),
        ("/reports?page=1", "page_parameter: page", 3),
    ],
)
def test_a_deletion_and_an_addition_between_two_pages_hide_no_loss(world, api, path, paging, page_size):
    api.page_size = page_size
    create(world, buro=f"SELECT n AS id, 600 + n AS score FROM range(11) t(n) WHERE n != {page_size}")

    def churn(request, reply):
        if len(api.requests) == 1:
            api.collections["/reports"] = [*api.collections["/reports"][1:], {"id": 10, "score": 610}]
        return reply

    api.fault = churn
    side = source(path, f"{ROWS}, {paging}, total: hydra:totalItems")
    assert found(world, side) == [("0", "surplus"), (f"{page_size}", "missing")]


@pytest.mark.parametrize("page_zero", ["the rows before", "page 1 again", "an error"])
def test_starting_at_page_1_is_refused_only_if_the_api_counts_from_0(world, api, page_zero):
    api.total, reports = lambda size: None, api.collections["/reports"]
    replies = {
        "the rows before": reply_of({"hydra:member": [{"id": -1, "score": 0}]}),
        "page 1 again": reply_of({"hydra:member": reports[:3]}),
        "an error": reply_of({}, 400),
    }
    api.fault = lambda request, reply: replies[page_zero] if "page=0" in request.target else reply
    side = source("/reports?page=1", f"{ROWS}, page_parameter: page")
    if page_zero == "the rows before":
        with pytest.raises(SystemFault, match="counts its pages from 0"):
            found(world, side)
    else:
        assert found(world, side) == [("7", "missing")]


def test_a_row_that_both_listings_give_twice_is_duplicated(world, api):
    api.total = lambda size: None
    api.collections["/reports"].append({"id": 2, "score": 602})
    assert found(world) == [("2", "duplicated"), ("7", "missing")]


def test_a_row_that_is_listed_and_cannot_be_looked_up_is_still_missing(world, api):
    api.fault = lambda request, reply: reply_of({}, 404) if request.target == "/reports/7" else reply
    assert found(world, source(more=LOOK_UP)) == [("7", "missing")]
    declare(world, source(more=LOOK_UP))
    world.run("buro")
    assert (world.verify().closed, states(world)) == (0, {"7": "abierto"})


@pytest.mark.parametrize(
    ("reshape", "cause"),
    [
        (lambda row: {"data": row}, "look_up_row"),
        (lambda row: {"id": 0}, "something else"),
    ],
)
def test_a_lookup_that_gives_another_shape_is_no_result(world, api, reshape, cause):
    api.fault = lambda request, reply: reply_of(reshape(reply.json())) if "/reports/" in request.target else reply
    with pytest.raises(SystemFault, match=cause):
        found(world, source(more=LOOK_UP))


def test_verify_looks_up_only_the_missing_rows_and_judges_a_column_that_the_first_page_lacks(world, api):
    api.collections["/reports"][7]["note"] = "late"
    world.hand.execute("ALTER TABLE t.buro ADD note TEXT")
    declare(world, source(more=LOOK_UP))
    world.run("buro")
    api.requests.clear()
    assert (world.verify().closed, len(api.requests)) == (0, 2)
    world.hand.execute("INSERT INTO t.buro VALUES (7, 607, NULL)")
    world.verify()
    assert [(gap["tipo"], gap["estado"]) for gap in world.gaps()] == [("diferente", "abierto")]


def test_many_suspects_are_listed_again_where_that_takes_fewer_requests(world, api):
    create(world, buro="SELECT 0 AS id, 600 AS score")
    declare(world, source(paging=BY_CURSOR, more=LOOK_UP))
    assert (world.run("buro", dry_run=True).findings.counts.kinds["missing"], len(api.requests)) == (9, 8)


def test_a_deletion_that_moves_a_row_to_a_page_already_read_hides_no_loss(world, api):
    """Report 3 is lost. Deleting 0 after the first page moves it there, and the listing agrees with the new total."""
    create(world, buro="SELECT n AS id, 600 + n AS score FROM range(10) t(n) WHERE n != 3")

    def delete_after_the_first_page(request, reply):
        if len(api.requests) == 1:
            del api.collections["/reports"][0]
        return reply

    api.fault = delete_after_the_first_page
    assert found(world) == [("0", "surplus"), ("3", "missing")]


def test_doctor_reads_one_page_and_says_which_path_found_nothing(world, api):
    def said(side):
        declare(world, side)
        api.requests.clear()
        return " ".join(world.cli("doctor").stdout.split())

    assert ("ok buro Both sides can be read" in said(source(more=LOOK_UP)), len(api.listings())) == (True, 1)
    assert "`rows: data` finds nothing in the reply. The reply has hydra:member" in said(source(paging="rows: data"))
    assert "`total: count` finds nothing" in said(source(paging=f"{ROWS}, total: count"))
    assert "`look_up` finds no row" in said(source(more="look_up: '/report/{id}'"))


def test_the_settings_come_from_env_and_appear_nowhere(world, api):
    del world.given["named"]
    (world.folder / ".env").write_text(f"BURO_URL={api.url}\nBURO_KEY={KEY}\n")
    declare(world, source())
    assert json.loads(world.cli("run", "buro", "--json").stdout)["missing"] == 1
    api.fault = lambda request, reply: reply_of({f"bad {KEY}": 1})
    said = one_error(world.cli("run", "buro"))
    assert (
        "bad ***" in said,
        KEY.encode() in world.kept_by_dagster(),
        KEY in str(world.table("consistencia_runs")),
    ) == (True, False, False)
    api.fault = lambda request, reply: reply
    assert "refused BURO_KEY with 401" in one_error(world.cli("run", "buro", BURO_KEY="wrong"))


@pytest.mark.parametrize(
    ("side", "cause"),
    [
        (source().replace("BURO_KEY", "sk-live-secret"), "never the secret itself"),
        (source("https://example.com/reports"), "The URL goes in a setting"),
        (source(paging="page_parameter: page"), r"as in \?page=1"),
        (source(more="offset_parameter: offset"), "only one way of paging"),
        (source("/clients/{id}/reports"), "for_each"),
        (source(more="look_up: '/reports/{uuid}'"), "not a column of the key"),
        (source(more="where: 'id > 1'"), "the API's own filter"),
        (source(more="lookup: x"), "The nearest name is `look_up`"),
        ("{table: t.a, rows: data}", "for an API"),
    ],
)
def test_a_mistake_in_the_declaration_is_named(world, side, cause):
    with pytest.raises(Refused, match=cause) as refused:
        found(world, side)
    assert "sk-live" not in str(refused.value)


def test_plain_http_is_only_for_this_machine(world):
    world.given["named"] = {**world.given["named"], "BURO_URL": "http://api.invalid"}
    with pytest.raises(Refused, match="unencrypted"):
        found(world)


def test_a_feed_keeps_its_types_as_the_apis_values_change(world, api):
    reports = api.collections["/reports"] = [
        {"id": n, "score": n, "at": f"2026-07-0{n}T10:00:00-06:00", "note": "a"} for n in (1, 2)
    ]
    fed = Fed(world, f"source: {source(more=LOOK_UP)}, key: id, cursor: at", "buro")
    assert (fed.load().inserted, len(api.requests)) == (2, 1)
    assert fed.types() == {
        "id": "INT64",
        "score": "INT64",
        "at": "TIMESTAMP",
        "note": "STRING",
        "_deleted_at": "TIMESTAMP",
    }
    reports[:] = [
        {"id": 1, "score": NumberText("1.5"), "at": "2026-07-03 10:00:00"},
        {"id": 2, "score": "007"},
        {"id": 3, "at": "soon"},
    ]
    outcome = fed.run()
    assert fed.live("id, score, note") == [(1, Decimal("1.5"), None), (2, 2, "a")]
    assert some(outcome.findings.counts.kinds) == {"missing": 1, "different": 1}
