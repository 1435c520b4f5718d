"""One suite for reading the index, on the demo's simulation and on a real OpenSearch."""

import gzip
from contextlib import closing
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from elastic_transport import Urllib3HttpNode

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets.invoices.index import documents as reading
from consistencia_assets.invoices.index.layout import read_layout
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.indices import lose_a_shard, spoil_pages, time_out
from consistencia_assets_tests.support.servers import Reply, free_port
from consistencia_assets_tests.support.world import ISSUED, SECOND, WINDOW_END, WINDOW_LOWER, row

WINDOW = Window(WINDOW_LOWER, WINDOW_END)
MILLISECOND = SECOND / 1000


def listed(indices, rfcs=()):
    elk = indices.world.systems().elk
    batches = reading.list_window(elk, read_layout(elk), WINDOW, rfcs)
    return pa.Table.from_batches(batches, reading.DOCUMENTS.arrow).to_pylist()


def found(indices, spellings):
    elk = indices.world.systems().elk
    return [hit for batch in reading.find(elk, read_layout(elk), spellings) for hit in batch.to_pylist()]


@pytest.mark.slow
def test_a_listing_has_each_document_of_the_window_once(indices, subtests):
    # One RFC's shard then has more than a page.
    indices.write(row(f"U{n}", "A" if n % 2 else f"R{n % 100}") for n in range(25_000))
    indices.create("-big")
    edges = [WINDOW_LOWER - MILLISECOND, WINDOW_LOWER, WINDOW_END - MILLISECOND, WINDOW_END]
    indices.write((row(f"E{n}", "BIG", issuedat=at) for n, at in enumerate(edges)), "-big")
    everything = sorted([*(f"u{n}" for n in range(25_000)), "e1", "e2"])
    assert sorted(document["uuid"] for document in listed(indices)) == everything
    assert any("slice" in request.json() for request in indices.searches)

    def drop_a_hit(body):
        body["hits"]["hits"].pop()

    def repeat_a_hit(body):
        body["hits"]["hits"].append(body["hits"]["hits"][-1])

    gone = Reply.of({"error": {"type": "search_context_missing_exception", "reason": "No search context"}}, 404)
    for name, spoil, message in [
        ("a shard is absent", lose_a_shard, "shards answered"),
        ("a search times out", time_out, "timed out"),
        ("a document is skipped", drop_a_hit, "incomplete"),
        ("a document comes twice", repeat_a_hit, "incomplete"),
        ("the point in time expires", lambda body: gone, "No search context"),
    ]:
        with subtests.test(name):
            indices.world.elk_fault = spoil_pages(spoil, times=99 if "expires" in name else 1)
            with raises_in_full(SystemFault, match=message) as fault:
                listed(indices)
            assert fault.value.transient
            assert indices.open_points_in_time() == 0

    for name, reply in [("429", Reply.of({}, 429)), ("cut off", Reply(200, b'{"hits": {}}', cut_at=5))]:
        with subtests.test(f"two replies are {name}"):
            indices.world.elk_fault = spoil_pages(lambda body, reply=reply: reply, times=2)
            assert sorted(document["uuid"] for document in listed(indices)) == everything


def test_one_shard_is_read_in_slices_that_each_follow_the_point_in_times_changing_id(real_indices):
    real_indices.create("-one", number_of_shards=1, max_result_window=10)
    real_indices.write((row(f"U{n}", "A") for n in range(200)), "-one")
    real_indices.call("DELETE", f"/{real_indices.shared}")
    real_indices.world.given["elk_indices"] = f"{real_indices.shared}-one"
    assert sorted(document["uuid"] for document in listed(real_indices)) == sorted(f"u{n}" for n in range(200))

    (_, _, counted), *pages, (closed, _, _) = real_indices.adapter.ids_exchanged
    latest = dict.fromkeys(range(4), counted)
    for sent, part, answered in pages:
        assert sent == latest[part]
        latest[part] = answered
    assert counted not in latest.values()
    assert closed in latest.values()
    # By `_shard_doc` alone, each page would cost Elasticsearch a pass over every match.
    assert {str(page.json()["sort"]) for page in real_indices.searches if "slice" in page.json()} == {
        "['_doc', '_shard_doc']"
    }


@pytest.mark.parametrize("refused", [b'"pit"', b'"_shard_doc"', b'"aggs"', b'"ids"'])
def test_doctor_fails_on_each_kind_of_request_that_would_fail_a_run(world, refused):
    world.with_healthy_invoices().serve().log(row("lost", "A"))
    world.elk_fault = lambda request, reply: Reply.of({}, 403) if refused in request.body else reply
    with pytest.raises(SystemFault, match="lacks a privilege"):
        world.run(rfcs=("a",))
    [line] = [line for line in world.cli("doctor").stdout.splitlines() if "Elasticsearch" in line]
    assert line.startswith("FAILED")
    assert "lacks a privilege" in line


def test_a_point_in_time_that_covers_too_few_shards_is_no_result(indices):
    def fewer_shards(request, reply):
        if request.json().get("track_total_hits") and "pit" in request.json():
            return Reply.of({**reply.json(), "_shards": {"total": 2, "successful": 2}})
        return reply

    indices.world.elk_fault = fewer_shards
    with pytest.raises(SystemFault, match="2 of the 3 shards"):
        listed(indices)


def test_keys_are_normalised_and_a_document_without_one_is_named_by_its_id(indices):
    indices.write([row(" Ua\t", "Ñ&A", updatedat=ISSUED + MILLISECOND), row("V", "A", updatedat=None)])
    indices.write_source("no-uuid", {"rfc": "A"})
    indices.write_source("blank-rfc", {"uuid": "W", "rfc": " "})
    indices.write_source("two-rfcs", {"uuid": "X", "rfc": ["A", "B"]})
    assert {
        (d["document_id"] if None in (d["uuid"], d["rfc"]) else "", d["uuid"], d["rfc"], d["updatedat"])
        for d in listed(indices)
    } == {
        ("", "ua", "ñ&a", ISSUED + MILLISECOND),
        ("", "v", "a", None),
        ("no-uuid", None, "a", None),
        ("blank-rfc", "w", None, None),
        ("two-rfcs", "x", None, None),
    }


def test_a_listing_for_some_rfcs_finds_them_in_any_spelling(indices):
    decomposed = "N\N{COMBINING TILDE}&a.1"
    indices.write([row("U", "Ñ&A.1"), row("V", " ñ&a.1 "), row("D", decomposed), row("W", "Ñ&AX1"), row("X", "B")])
    for rfc in ("ñ&a.1", decomposed.lower()):
        assert sorted((d["uuid"], d["rfc"]) for d in listed(indices, [rfc])) == [(u, "ñ&a.1") for u in "duv"]


def test_a_look_by_id_finds_any_case_date_routing_and_index(indices):
    indices.create("-b")
    indices.write([row("UPPER", "A", issuedat=None), row("lower", "A"), row("MiXed", "A"), row("other", "A")])
    indices.write([row("lower", "B")], "-b")
    hits = found(indices, ["upper", " LOWER ", "MiXed", "absent", *(f"filler-{n}" for n in range(3000))])
    assert sorted((hit["uuid"], hit["rfc"]) for hit in hits) == [
        ("lower", "a"),
        ("lower", "b"),
        ("mixed", "a"),
        ("upper", "a"),
    ]


def test_an_index_behind_an_alias_is_read_once_and_is_the_rfcs_own(indices):
    indices.create("-v2", aliases=[f"{indices.shared}-a"])
    indices.write([row("U", "A")], "-v2")
    layout = read_layout(indices.world.systems().elk)
    assert (layout.names[layout.own_index("a")], layout.own_index("b")) == ((f"{indices.shared}-v2",), indices.shared)
    assert len(listed(indices)) == 1


@pytest.mark.parametrize("patterns", ["{shared},absent", "absent-*", "absent*,{shared}"])
def test_an_index_that_does_not_exist_is_named(indices, patterns):
    indices.world.given["elk_indices"] = patterns.format(shared=indices.shared)
    with pytest.raises(SystemFault, match="absent"):
        listed(indices)


def test_a_closed_index_is_not_passed_over(real_indices):
    real_indices.create("-closed")
    real_indices.call("POST", f"/{real_indices.shared}-closed/_close")
    with pytest.raises(SystemFault, match="closed is closed"):
        listed(real_indices)


@pytest.mark.parametrize("pattern", ["-*", "-a"])
def test_nor_is_a_closed_index_behind_an_alias(real_indices, pattern):
    real_indices.world.given["elk_indices"] = f"{real_indices.shared},{real_indices.shared}{pattern}"
    for name in ("_open", "_closed"):
        real_indices.create(name, aliases=[f"{real_indices.shared}-a"])
    real_indices.call("POST", f"/{real_indices.shared}_closed/_close")
    with pytest.raises(SystemFault, match="closed") as fault:
        listed(real_indices)
    assert not fault.value.transient


@pytest.mark.parametrize(("host", "compressed"), [("127.0.0.1", False), ("index.invalid", True)])
def test_replies_are_compressed_where_there_is_a_network_between(world, host, compressed):
    port, asked = urlsplit(world.with_healthy_invoices().serve().given["elk_host"]).port, set()

    class OnLoopback(Urllib3HttpNode):
        def __init__(self, config):
            super().__init__(config.replace(host="127.0.0.1"))

    def compress(request, reply):
        asked.add(wanted := "gzip" in request.headers["accept-encoding"])
        return Reply(200, gzip.compress(reply.body), {**reply.headers, "Content-Encoding": "gzip"}) if wanted else reply

    world.elk_fault, world.given["elk_host"] = compress, f"http://{host}:{port}"
    with closing(Cluster(world.settings, OnLoopback)) as elk:
        assert sum(batch.num_rows for batch in reading.list_window(elk, read_layout(elk), WINDOW)) == 3
    assert asked == {compressed}


def test_an_index_whose_shards_are_unassigned_is_no_result(real_indices):
    nowhere = {"routing.allocation.require._name": "no-such-node"}
    real_indices.call(
        "PUT", f"/{real_indices.shared}-red?wait_for_active_shards=0", {"settings": nowhere, "mappings": MAPPING}
    )
    with pytest.raises(SystemFault, match=r"503\. search_phase_execution_exception"):
        listed(real_indices)


def test_dates_in_nanoseconds_are_read(real_indices):
    nanos = {name: {"type": "date_nanos"} for name in ("issuedat", "updatedat")}
    real_indices.create("-nanos", mappings={"properties": {**MAPPING["properties"], **nanos}})
    real_indices.name_in_settings("-nanos")
    real_indices.write([row("U", "A", updatedat=ISSUED + 1.5 * MILLISECOND)], "-nanos")
    assert [document["updatedat"] for document in listed(real_indices)] == [ISSUED + MILLISECOND]


def test_an_unreachable_host_is_named_without_its_password(world):
    world.serve().given["elk_host"] = f"http://reader:hunter2@127.0.0.1:{free_port()}"
    with pytest.raises(SystemFault, match=r"127\.0\.0\.1:\d+ cannot be reached") as fault:
        read_layout(world.systems().elk)
    assert "hunter2" not in str(fault.value)


def test_a_wrong_password_is_not_retried(world):
    requests = []
    world.serve().given |= {"elk_username": "reader", "elk_password": "wrong"}
    world.elk_fault = lambda request, reply: requests.append(request) or Reply.of({"error": "no"}, 401)
    with pytest.raises(SystemFault, match="ELK_PASSWORD") as fault:
        read_layout(world.systems().elk)
    assert (len(requests), fault.value.transient) == (1, False)
    assert requests[0].headers["authorization"] == "Basic cmVhZGVyOndyb25n"


def test_a_host_that_is_not_set_is_named(world):
    del world.given["elk_host"]
    with pytest.raises(Refused, match="ELK_HOST is not set"):
        read_layout(world.systems().elk)
