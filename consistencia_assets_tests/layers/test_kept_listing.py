"""A listing that is renewed equals a fresh one, on a real OpenSearch. Each guard is also shown to be needed."""

import json
import random
import re
import uuid
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from pydantic import TypeAdapter

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.run import Request, Run
from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets.invoices.index import shards
from consistencia_assets.invoices.index.documents import list_window
from consistencia_assets.invoices.ingestion import kept, listing, renewing
from consistencia_assets.invoices.ingestion.sides import inspect_index, snapshot_index
from consistencia_assets.systems.elasticsearch import catalog, sequence
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.jobs import JobCounter
from consistencia_assets_tests.support.opensearch import Role
from consistencia_assets_tests.support.queries import RecordedQueries
from consistencia_assets_tests.support.servers import Reply, unavailable
from consistencia_assets_tests.support.world import (
    DAY,
    HOUR,
    ISSUED,
    NOW,
    WINDOW_END,
    WINDOW_LOWER,
    World,
    invoice,
    source_of,
)

DOCUMENTS, STATE = kept.KEPT_DOCUMENTS.name, kept.KEPT_STATE.name


class Renewal(NamedTuple):
    documents: int
    written: int
    parts: int = 0
    listed_again: int = 0


def renewal(output):
    """The counts in the message about a renewed listing."""
    message = re.search(r"Renewed the kept listing.*?last run\.( It no longer.*?again: [\d,]+)?", output)[0]
    return Renewal(*(int(count.replace(",", "")) for count in re.findall(r"\d[\d,]*", message.replace("No ", "0 "))))


class Index(Indices):
    """Of one shard, so that documents get their numbers in the order in which they are written."""

    def __init__(self, world, opensearch_url):
        super().__init__(world.with_values(), opensearch_url, mappings=None)
        self.create(number_of_shards=1)
        self.said = []

    def list(self, **request):
        """The rows of a run's snapshot. `said` then has what it announced."""
        said = []
        layer, systems = self.world.project.named("ingestion"), replace(self.world.systems(), announce=said.append)
        run = layer.open_run(str(uuid.uuid4()), Request(**request), systems.settings)
        work = layer.work_area(systems, run)
        snapshot = snapshot_index(layer, systems, work, run)
        rows = comparable(work.read(snapshot))
        assert snapshot.row_count == rows.total()
        self.said, self.window = " ".join(said), run.window
        return rows

    def is_exact(self, **request):
        rows, systems = self.list(**request), self.world.systems()
        batches = list_window(systems.elk, inspect_index(systems).layout, self.window)
        assert self.open_points_in_time() == 0
        return rows == comparable(row for batch in batches for row in batch.to_pylist())

    def put(self, *uuids, suffix="", **fields):
        self.write((invoice(one, **fields) for one in uuids), suffix)

    def delete(self, *ids):
        self.call("POST", f"/{self.shared}*/_delete_by_query?refresh=true", {"query": {"ids": {"values": ids}}})

    def hide(self, *ids):
        """Those of `-v1`, behind an alias that has the usual name."""
        hiding = {"alias": self.shared, "filter": {"bool": {"must_not": {"ids": {"values": ids}}}}}
        self.call("POST", "/_aliases", {"actions": [{"add": {"index": f"{self.shared}-v1", **hiding}}]})

    def kept(self):
        return self.world.table(STATE), Counter(map(str, self.world.table(DOCUMENTS)))

    def sql(self, statement):
        with self.world.warehouse_lock():
            self.world.hand.execute(statement.format(report=self.world.settings.report_dataset))


def comparable(rows):
    """`_id` is promised only where a key is lacking."""
    unpromised = {"document_id", "is_kept", *(column.name for column in shards.NUMBERING)}
    return Counter(
        (
            *(value for name, value in row.items() if name not in unpromised),
            None if row["uuid"] and row["rfc"] else row["document_id"],
        )
        for row in rows
    )


@pytest.fixture
def index(world, opensearch_url):
    return Index(world, opensearch_url)


@pytest.fixture
def listed(index):
    """Its listing of eight documents, numbered 0 to 7, is kept."""
    index.put(*"abcdefgh")
    assert index.is_exact()
    return index


def test_a_kept_listing_that_fools_the_proof_lasts_under_a_week(listed):
    listed.sql(f"UPDATE {{report}}.{DOCUMENTS} SET uuid = 'z' WHERE uuid = 'a'")
    for days, is_exact in ((3, False), (6, False), (7, True)):
        listed.world.now = NOW + days * DAY - HOUR / 60
        assert listed.is_exact() == is_exact
    assert "at least once a week" in listed.said
    listed.world.now += DAY
    assert listed.is_exact()
    assert "Renewed the kept listing" in listed.said


def believing_the_mark(shard, mark):
    return max(mark.writes)[0]


def needs_its_guard(index, monkeypatch, guard, without):
    """A dry run changes nothing, so the same kept listing meets both versions."""
    with monkeypatch.context() as patch:
        patch.setattr(*guard, without)
        assert not index.is_exact(dry_run=True)
    assert index.is_exact()
    return index.said


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_renewed_listing_equals_a_fresh_one_through_random_changes(index, monkeypatch, seed):
    # So that a small index needs several pages of counts, and several queries for its parts.
    monkeypatch.setattr(sequence, "MOST_HITS", 2)
    monkeypatch.setattr(sequence, "_MOST_RANGES", 1)
    # The clock may move on by more than a week, and every round must renew.
    monkeypatch.setattr(kept, "_TRUSTED_FOR", 100 * DAY)
    chance, names = random.Random(seed), f"/{index.shared}*"
    index.create("-own", number_of_shards=2, refresh_interval=-1, max_result_window=100)
    index.create(
        "-text", {"properties": {**MAPPING["properties"], "issuedat": {"type": "keyword"}}}, number_of_shards=1
    )
    index.put("text", suffix="-text")
    index.name_in_settings("-own")
    index.name_in_settings("-text")

    def issued():
        return (chance.choice([WINDOW_LOWER, WINDOW_END, ISSUED]) + chance.randrange(-24, 24 * 9) * HOUR).isoformat()

    def change(deleting):
        number = chance.randrange(900)
        where = {
            "_index": index.shared + chance.choice(["", "-own"]),
            "_id": f"U{number}",
            "routing": chance.choice("aaab"),
        }
        if chance.random() < deleting:
            return [{"delete": where}]
        source = {
            "uuid": chance.choices([f"U{number}", f" u{number + 1}", None], [97, 2, 1])[0],
            "rfc": chance.choice("AB"),
            "issuedat": chance.choices([issued(), [issued(), issued()], None], [98, 1, 1])[0],
            "updatedat": issued(),
            "status": chance.choice(["VIGENTE", "CANCELADO", None]),
            "total": chance.randrange(10_000) / 100,
        }
        return [{"index": where}, source]

    def apply(changes, deleting=0.0):
        lines = [json.dumps(line) for _ in range(changes) for line in change(deleting)]
        assert not index.call("POST", "/_bulk", "\n".join([*lines, ""]).encode())["errors"]

    # So that both listings of a round see the same.
    index.call("PUT", f"/{index.shared}/_settings", {"refresh_interval": -1})
    apply(1500)
    index.call("POST", f"{names}/_refresh")
    assert index.is_exact()
    outcomes = []
    for _ in range(25 if seed else 7):
        apply(chance.choice([1, 5, 80]), deleting=chance.choice([0, 0.3]))
        if chance.random() < 0.4:
            index.call("POST", f"{names}/_forcemerge?max_num_segments=1")
        if chance.random() < 0.7:
            index.call("POST", f"{names}/_refresh")
        index.world.now += chance.choice([0, 1, 1, 2, -1]) * DAY
        assert index.is_exact(dry_run=chance.random() < 0.2)
        assert "Renewed" in index.said, index.said
        outcomes.append(index.said)
    assert all("-text is listed whole: its issuedat is not a date" in said for said in outcomes)
    assert any(renewal(said).parts for said in outcomes)
    rows = index.list()
    assert len(index.world.table(DOCUMENTS)) == rows.total() - 1
    assert len(index.world.table(STATE)) == 1


def test_only_what_changed_is_listed_and_only_a_part_that_fails_is_listed_again(index):
    index.put("leaving", issuedat=WINDOW_LOWER)
    index.put("entering", issuedat=WINDOW_END)
    index.put(*(f"U{n}" for n in range(5_000)))
    index.list()
    whole = index.adapter.bytes_answered
    index.put(*(f"U{n}" for n in range(0, 5_000, 25)), total="7")
    index.put("U1", issuedat=ISSUED - 5 * DAY)
    index.world.now += DAY
    before = index.adapter.bytes_answered
    index.list(dry_run=True)
    assert index.adapter.bytes_answered - before < whole / 10
    assert index.is_exact()
    assert renewal(index.said) == Renewal(5001, written=202)

    index.delete("U302")
    index.put("U303", issuedat=WINDOW_LOWER - DAY)
    assert index.is_exact()
    assert renewal(index.said) == Renewal(4999, written=0, parts=1, listed_again=228)


def test_when_the_newest_documents_are_written_again_little_more_than_those_is_listed(index):
    uuids = [f"U{n}" for n in range(3_000)]
    index.put(*uuids)
    index.list()
    index.put(*uuids[-120:], total="2")
    assert index.is_exact()
    assert renewal(index.said) == Renewal(3000, written=128)


def test_a_document_that_is_written_over_and_over_does_not_cost_its_shard(index):
    index.put(*(f"U{n}" for n in range(1_000)), *["again"] * 1_040)
    index.list()
    index.put("again", "U999", total="2")
    assert index.is_exact()
    assert renewal(index.said) == Renewal(1001, written=2)


def test_a_small_shard_that_is_written_anew_is_the_only_one_listed_whole(index):
    index.create("-own", number_of_shards=4)
    index.name_in_settings("-own")
    index.put(*"abc", suffix="-own")
    index.write([invoice("alone", "B")], "-own")
    index.list()
    index.write([invoice("alone", "B", total="3")], "-own")
    assert index.is_exact()
    assert f"1 shard of {index.shared}-own in full" in index.said
    assert renewal(index.said)[:2] == (4, 1)
    index.delete("alone")
    assert index.is_exact()
    assert not re.search("whole|in full", index.said)


@pytest.mark.parametrize("first_dates", ["all before the window", "some in it"])
def test_a_sorted_index_whose_documents_have_two_dates_is_listed_whole_and_renewed(index, first_dates):
    """Asked for no hit, OpenSearch counts these by their first date alone."""
    index.create("-own", number_of_shards=1, **{"sort.field": "issuedat"})
    index.name_in_settings("-own")
    dates = [(WINDOW_LOWER - DAY).isoformat(), ISSUED.isoformat()]
    index.fill({one: {**source_of(invoice(one)), "issuedat": dates} for one in "ab"}, "-own")
    if first_dates == "some in it":
        index.put("c", suffix="-own")
    for _ in range(2):
        assert index.list().total() == (3 if first_dates == "some in it" else 2)
        assert index.is_exact()


def test_a_deletion_is_seen_even_if_it_empties_a_part(listed, monkeypatch):
    listed.put("outside", issuedat=WINDOW_LOWER - DAY)
    listed.list()
    listed.delete(*"abcdefgh")
    needs_its_guard(listed, monkeypatch, (renewing, "unproved_parts"), lambda *_: [])


def test_numbers_that_appear_late_are_seen_though_count_and_sum_are_unchanged(index, monkeypatch):
    def by_count_and_sum(shard, query, held):
        hits = shard.search(query, size=100, seq_no_primary_term=True)["hits"]["hits"]
        live, ours = [hit["_seq_no"] for hit in hits], [n for n in range(sequence.PART) if held[0] >> n & 1]
        return [] if (len(live), sum(live)) == (len(ours), sum(ours)) else [0]

    index.call("DELETE", f"/{index.shared}")
    index.create("-v1", number_of_shards=1)
    index.put(*"abcdefgh", suffix="-v1")
    # So that a change of the filter passes for a refresh.
    monkeypatch.setattr(shards, "_read_as", lambda *_: "the same")
    index.hide("c", "d")
    assert index.is_exact()
    index.hide("nothing")
    index.delete("b", "e")
    needs_its_guard(index, monkeypatch, (renewing, "unproved_parts"), by_count_and_sum)


@pytest.mark.parametrize("size", [4, 200], ids=["by the numbers held", "by the others"])
def test_a_document_of_the_same_uuid_does_not_pass_for_the_one_that_went(index, monkeypatch, size):
    """The new document is taken for a rewrite of `twin`, which stays, while another goes."""
    index.put("twin", "gone", *(f"U{n}" for n in range(size)))
    assert index.is_exact()
    index.write([invoice("twin", "B")], document_id=lambda row: "another id")
    index.delete("gone")

    def by_count(shard, query, held):
        return [] if shard.count(query)["hits"]["total"]["value"] == held[0].bit_count() else [0]

    needs_its_guard(index, monkeypatch, (renewing, "unproved_parts"), by_count)


def test_a_new_index_of_the_same_name_is_listed_whole(listed, monkeypatch):
    [before] = {json.loads(row["state"])["indices"][listed.shared]["identity"] for row in listed.world.table(STATE)}
    listed.call("DELETE", f"/{listed.shared}")
    listed.create(number_of_shards=1)
    listed.put(*"abcdefgh", total="2")
    assert "created again" in needs_its_guard(listed, monkeypatch, (catalog.Index, "identity"), before)


@pytest.mark.parametrize(("before", "after"), [("abc", "xyz"), ("abC", "ax"), ("abC", "axC"), ("aBCD", "x")])
def test_other_documents_show_another_history_even_under_the_same_term(index, monkeypatch, before, after):
    """As on a copy of the cluster's disks, which may be short of the mark, or have the same document there."""

    def write_anew(uuids):
        index.call("DELETE", f"/{index.shared}")
        index.create(number_of_shards=1)
        index.write(invoice(one, issuedat=ISSUED if one.islower() else WINDOW_LOWER - DAY) for one in uuids)

    monkeypatch.setattr(catalog.Index, "identity", "the same")
    write_anew(before)
    index.list()
    write_anew(after)
    assert "reused" in needs_its_guard(index, monkeypatch, (sequence, "same_up_to"), believing_the_mark)


def test_kept_rows_above_the_last_write_that_is_still_there_are_forgotten(index, monkeypatch):
    """In another history, `x` has the number of `e`, which the mark does not have."""
    monkeypatch.setattr(catalog.Index, "identity", "the same")
    monkeypatch.setattr(sequence, "_NEWEST", 1)
    index.put(*"abcdefghij")
    index.list()
    index.call("DELETE", f"/{index.shared}")
    index.create(number_of_shards=1)
    index.put(*"abcdx")
    for listed in (3, 0):
        assert index.is_exact()
        assert renewal(index.said) == Renewal(5, written=listed)


@pytest.fixture
def rolled_back(index):
    """Restored in place after its listing was kept. Numbers 2 and 3 then went to other writes, under a higher term."""
    nodes = index.call("GET", "/_nodes/settings")["nodes"].values()
    if not all("repo" in node["settings"]["path"] for node in nodes):
        unavailable("a folder for snapshots", "start OpenSearch with path.repo")
    repository = f"/_snapshot/{index.shared}"
    index.call("PUT", repository, {"type": "fs", "settings": {"location": index.shared}})
    index.world.callback(index.call, "DELETE", repository)
    index.put("a", "b")
    index.call("PUT", f"{repository}/early?wait_for_completion=true", {"indices": index.shared})
    index.put("c", "d")
    index.put("last", issuedat=WINDOW_LOWER - DAY)
    assert index.is_exact()
    index.call("POST", f"/{index.shared}/_close")
    index.call("POST", f"{repository}/early/_restore?wait_for_completion=true", {"indices": index.shared})
    index.put("c", "d", total="2")
    return index


def test_a_restored_index_is_listed_whole(rolled_back):
    assert rolled_back.is_exact()
    assert "it has been restored" in rolled_back.said


@pytest.mark.parametrize("reused", ["up to the mark", "short of it"])
def test_a_shard_that_has_reused_numbers_is_listed_whole(rolled_back, monkeypatch, reused):
    """One node cannot fail over. A restore that the settings do not show leaves the same."""
    monkeypatch.setattr(catalog.Index, "identity", property(lambda index: f"{index.settings['uuid']}/"))
    if reused == "up to the mark":
        rolled_back.put("last", issuedat=WINDOW_LOWER - DAY)
    said = needs_its_guard(rolled_back, monkeypatch, (sequence, "same_up_to"), believing_the_mark)
    assert "reused" in said


@pytest.fixture
def shrink(index):
    """Each of two shards has numbered its own documents, and they keep those numbers in the one that is left."""

    def shrunk(*shards_rows, suffix=""):
        index.call("DELETE", f"/{index.shared}")
        wide = f"/{index.shared}-wide"
        index.create("-wide", number_of_shards=2)
        routings = {
            index.call("GET", f"{wide}/_search_shards?routing={r}")["shards"][0][0]["shard"]: r for r in "abcde"
        }
        for routing, rows in zip(routings.values(), shards_rows, strict=True):
            index.write(rows, "-wide", routing=lambda rfc, routing=routing: routing)
        index.call("PUT", f"{wide}/_block/write")
        settings = {"index.number_of_shards": 1, "index.number_of_replicas": 0, "index.blocks.write": None}
        index.call("POST", f"{wide}/_shrink/{index.shared}{suffix}?wait_for_active_shards=1", {"settings": settings})
        index.call("DELETE", wide)
        # So many that the mark has no number that repeats.
        index.put(*(f"later{n}" for n in range(20)), suffix=suffix)
        if suffix:
            index.hide("hidden")
        assert index.is_exact()

    return shrunk


def test_of_a_shrunk_index_only_the_parts_in_which_a_number_repeats_are_listed_again(index, shrink):
    shrink([invoice(f"U{n}") for n in range(300)], [invoice("same number")])
    for _ in range(2):
        assert index.is_exact()
        assert renewal(index.said) == Renewal(321, written=0, parts=1, listed_again=241)


def test_a_rewritten_document_does_not_pass_for_one_that_enters_with_its_number(index, shrink):
    shrink([invoice("rewritten")], [invoice("entering", issuedat=WINDOW_END)])
    index.put("rewritten", total="2")
    index.world.now += DAY
    for _ in range(2):
        assert index.is_exact()
        assert "Renewed" in index.said


def test_a_document_that_left_the_window_does_not_pass_for_one_that_entered_with_its_number(index, shrink):
    shrink([invoice("leaving", issuedat=WINDOW_LOWER)], [invoice("entering", issuedat=WINDOW_END)])
    index.world.now += DAY
    assert index.is_exact()
    index.delete("leaving")
    assert index.is_exact(start=WINDOW_LOWER, end=WINDOW_END + DAY)
    assert "Renewed" in index.said


def test_a_deleted_document_does_not_pass_for_one_of_its_number_that_seems_rewritten(index, shrink):
    shrink([invoice("gone")], [invoice("twin")])
    index.write([invoice("twin", "B")], document_id=lambda row: "another id")
    index.delete("gone")
    assert index.is_exact()
    assert "Renewed" in index.said


def test_a_document_that_an_alias_now_shows_does_not_pass_for_one_of_its_number(index, shrink):
    shrink([invoice("hidden")], [invoice("shown")], suffix="-v1")
    index.hide("shown")
    assert index.is_exact()
    assert "has changed" in index.said


def test_a_higher_term_alone_spoils_nothing(listed):
    listed.call("POST", f"/{listed.shared}/_close")
    listed.call("POST", f"/{listed.shared}/_open?wait_for_active_shards=1")
    listed.put("h", "i", total="2")
    assert listed.is_exact()
    assert renewal(listed.said)[1:] == (2, 0, 0)


@pytest.mark.parametrize("change", ["columns", "mapping"])
def test_an_index_that_is_read_in_another_way_is_listed_whole(index, monkeypatch, change):
    def point_currency_to(path):
        index.call("PUT", f"/{index.shared}/_mapping", {"properties": {"currency": {"type": "alias", "path": path}}})

    mapped = {name: one for name, one in MAPPING["properties"].items() if name != "currency"}
    index.call("DELETE", f"/{index.shared}")
    index.create(mappings={"properties": mapped}, number_of_shards=1)
    point_currency_to("id")
    index.write(
        [invoice("a")],
        source=lambda row: {"uuid": "a", "rfc": "A", "id": "1", "status": "S", "issuedat": ISSUED.isoformat()},
    )
    index.world.given["compare_columns"] = "status,currency"
    assert index.is_exact()
    [before] = {json.loads(row["state"])["indices"][index.shared]["read_as"] for row in index.world.table(STATE)}
    if change == "columns":
        index.world.given["compare_columns"] = "currency,status"
    else:
        point_currency_to("status")
    assert "has changed" in needs_its_guard(index, monkeypatch, (shards, "_read_as"), lambda *_: before)


def test_what_cannot_be_read_by_shard_is_listed_whole_and_says_why(index, subtests):
    index.call("DELETE", f"/{index.shared}")
    index.create("-v1", aliases=[index.shared])
    index.put(*"abc", suffix="-v1")
    index.world.given["elk_indices"] = index.shared
    assert index.is_exact()

    def without_numbers(request, reply):
        return replace(reply, body=reply.body.replace(b'"_primary_term"', b'"other"'))

    def refusing_them(request, reply):
        return Reply.of({"error": "no such field"}, 400) if b"_seq_no" in request.body else reply

    def miscounting(request, reply):
        return replace(reply, body=reply.body.replace(b'"doc_count":3', b'"doc_count":2'))

    def every_shard(request, reply):
        return replace(reply, body=reply.body.replace(b'"total":1,"successful":1', b'"total":3,"successful":3'))

    for fault, why in [
        (without_numbers, "gave no sequence number"),
        (refusing_them, "no such field"),
        (miscounting, "counted 2 of 3"),
        (every_shard, "3 shards answered for 1"),
    ]:
        with subtests.test(fault.__name__):
            index.world.elk_fault = fault
            rows = index.list()
            index.world.elk_fault = lambda request, reply: reply
            assert why in index.said
            assert rows.total() == 3
    with subtests.test("a role that can only scroll"):
        index.adapter.role = Role(names=(index.shared,))
        assert index.is_exact()
        assert "lacks a privilege" in index.said
        index.adapter.role = Role()
    index.create("-v2", number_of_shards=1)
    for alias, why in [({"search_routing": "a"}, "routes searches"), ({"index": f"{index.shared}-v*"}, "several")]:
        with subtests.test(why):
            action = {"add": {"index": f"{index.shared}-v1", "alias": index.shared, **alias}}
            index.call("POST", "/_aliases", {"actions": [action]})
            assert index.is_exact()
            assert why in index.said


@pytest.mark.parametrize(
    ("settings", "mappings", "why"),
    [
        ({"disable_sequence_numbers": "true"}, {}, "no sequence numbers"),
        ({}, {"runtime": {}}, "runtime fields"),
        ({}, {"properties": {"a": {"properties": {"b": {"doc_values": {"updatable": True}}}}}}, "updatable doc values"),
    ],
)
def test_what_only_elasticsearch_has_is_told_from_an_index_s_definition(settings, mappings, why):
    fixed = {"properties": {"a": {"doc_values": False}, "b": {"doc_values": {"updatable": False}}}}
    plain = catalog.Index("invoices", ("invoices",), fixed, {}, 10, {"uuid": "u", "number_of_shards": "1"})
    assert sequence.why_not_numbered(plain) is None
    assert why in sequence.why_not_numbered(replace(plain, settings=plain.settings | settings, mappings=mappings))


def test_the_simulated_cluster_is_listed_whole_without_a_word(world):
    said = []
    layer, systems = (
        world.with_healthy_invoices().project.named("ingestion"),
        replace(world.systems(), announce=said.append),
    )
    run = layer.open_run("run", Request(), systems.settings)
    assert snapshot_index(layer, systems, layer.work_area(systems, run), run).row_count == 3
    assert not said
    assert not world.hand.tables(world.settings.report_dataset)


def test_spot_checks_dry_runs_and_backfills_leave_the_kept_listing_as_it_is(index):
    index.put(*"abc")
    assert index.is_exact(dry_run=True)
    assert not index.world.hand.tables(index.world.settings.report_dataset)
    index.list()
    before = index.kept()
    index.put("a", "old", issuedat=WINDOW_LOWER - DAY)
    assert index.is_exact(dry_run=True)
    assert "Renewed" in index.said
    assert index.is_exact(start=WINDOW_LOWER - 2 * DAY, end=NOW - DAY)
    assert "Renewed" in index.said
    assert index.is_exact(start=WINDOW_LOWER - 2 * DAY, end=WINDOW_LOWER)
    assert index.is_exact(groups=("a",))
    assert index.kept() == before


def test_a_full_run_uses_nothing_kept_and_replaces_it(listed):
    listed.sql(f"UPDATE {{report}}.{DOCUMENTS} SET rfc = 'edited by hand'")
    assert not listed.is_exact()
    assert listed.is_exact(full=True)
    assert listed.is_exact()
    assert "Renewed" in listed.said


def test_a_full_run_that_cannot_read_by_shard_leaves_no_earlier_listing_in_use(listed):
    listed.sql(f"UPDATE {{report}}.{DOCUMENTS} SET rfc = 'edited by hand'")
    listed.world.elk_fault = lambda request, reply: Reply.of({}, 400) if b"_seq_no" in request.body else reply
    assert listed.is_exact(full=True)
    assert "is not kept" in listed.said
    listed.world.elk_fault = lambda request, reply: reply
    assert listed.is_exact()


def test_a_run_that_overtakes_a_full_one_does_not_preserve_the_earlier_listing(listed, monkeypatch):
    def overtaken(*arguments, **options):
        monkeypatch.setattr(listing, "keep", kept.keep)
        listed.list()
        return kept.keep(*arguments, **options)

    listed.sql(f"UPDATE {{report}}.{DOCUMENTS} SET rfc = 'edited by hand'")
    monkeypatch.setattr(listing, "keep", overtaken)
    assert listed.is_exact(full=True)
    assert listed.is_exact()


def test_a_reading_that_was_stored_without_full_is_still_read(world):
    readings = TypeAdapter(Run)
    run = world.project.named("ingestion").open_run("run", Request(), world.settings)
    assert readings.validate_python(readings.dump_python(run, mode="json", exclude={"full"})) == run


def test_damaged_tables_cost_one_whole_listing(listed, subtests):
    for damage in (
        f"DROP TABLE {{report}}.{DOCUMENTS}",
        f"DROP TABLE {{report}}.{STATE}",
        f"DELETE FROM {{report}}.{DOCUMENTS} WHERE uuid = 'c'",
        f"INSERT INTO {{report}}.{DOCUMENTS} SELECT * FROM {{report}}.{DOCUMENTS} WHERE uuid = 'c'",
        f"UPDATE {{report}}.{STATE} SET state = '[]'",
    ):
        with subtests.test(damage):
            listed.sql(damage)
            assert listed.is_exact()
            assert "whole window" in listed.said or renewal(listed.said).listed_again == 8
            listed.list()
            assert renewal(listed.said) == Renewal(8, written=0)
            assert len(listed.world.table(DOCUMENTS)) == 8


def test_a_run_that_cannot_keep_its_listing_has_its_result_and_changes_nothing(listed, monkeypatch):
    """It fails at the last statement, where a kill would do the most harm."""
    before, execute = listed.kept(), DuckDBWarehouse._execute

    def failing(warehouse, connection, statement):
        if getattr(statement, "query", statement).name == "not_yet_kept":
            raise SystemFault("warehouse", "Access denied.")
        return execute(warehouse, connection, statement)

    listed.put("a", "i", total="2")
    with monkeypatch.context() as patch:
        patch.setattr(DuckDBWarehouse, "_execute", failing)
        assert listed.is_exact()
    assert "could not be kept" in listed.said
    assert listed.kept() == before
    assert listed.is_exact()
    assert renewal(listed.said).written == 2


@pytest.mark.parametrize(
    ("module", "step"), [(listing, "open_shards"), (listing, "renew"), (renewing, "in_parts"), (listing, "keep")]
)
def test_a_run_from_another_home_may_come_between_any_two_steps(index, monkeypatch, tmp_path, module, step):
    index.world.given["duckdb_path"] = index.world.settings.consistencia_home / "warehouse.duckdb"
    index.put(*(f"U{n}" for n in range(300)))
    index.list()
    index.delete("U250")
    expected, own = index.list(dry_run=True, full=True), getattr(module, step)

    def overtaken(*arguments, **options):
        monkeypatch.setattr(module, step, own)
        with monkeypatch.context() as patch:
            patch.setitem(index.world.given, "consistencia_home", tmp_path / "other")
            if step != "open_shards":
                index.put("U1", total="2")
            index.list()
        return own(*arguments, **options)

    monkeypatch.setattr(module, step, overtaken)
    rows = index.list()
    assert "that one stays" in index.said
    # Its own point in time, or a later one if it had to start again.
    assert rows == (index.list(dry_run=True, full=True) if step == "in_parts" else expected)
    assert index.is_exact()
    assert "No document has been written since the last run." in index.said
    assert not renewal(index.said).parts


def run_twice(index):
    """The second run renews, lists a part again, and finds what a full one finds."""
    world = index.world
    world.log(*map(invoice, "abcd"))
    index.put(*"abcd")
    assert not world.published(world.run(), "missing")
    index.delete("a")
    index.put("b", total="2")
    index.put("surplus")
    world.now += DAY
    renewed, full = world.run(), world.run(full=True, dry_run=True)
    assert [row["uuid"] for row in world.published(renewed, "missing")] == ["a"]
    assert (renewed.summary["diferentes"], renewed.summary["excedente_elk"]) == (1, 1)
    assert (renewed.findings.summary, renewed.findings.detail) == (full.findings.summary, full.findings.detail)
    assert sorted(row["uuid"] for row in world.table(DOCUMENTS)) == ["b", "c", "d", "surplus"]
    assert index.is_exact()
    assert renewal(index.said) == Renewal(4, written=0)


def test_a_run_finds_with_the_kept_listing_what_it_finds_without(index):
    run_twice(index)


@pytest.mark.slow
def test_the_queries_of_the_kept_listing_are_valid_googlesql(listed, monkeypatch):
    queries = RecordedQueries(monkeypatch)
    listed.list()
    listed.delete("a")
    listed.list()
    listed.list(full=True)
    assert {"presumed", "presumed_numbers", "with_relisted_parts", "forget_documents", "not_yet_kept"} <= queries.names
    assert queries.rejected(listed.world.systems().warehouse) == []


@pytest.mark.slow
def test_on_bigquery_a_listing_is_renewed_by_few_jobs_in_a_row(
    tmp_path, bigquery_settings, opensearch_url, monkeypatch
):
    with World(tmp_path, **bigquery_settings) as world:
        index = Index(world, opensearch_url)
        # On BigQuery, the command takes no other clock.
        dates = dict.fromkeys(("issuedat", "updatedat", "load_dts"), datetime.now(UTC) - 2 * DAY)
        world.log(*(invoice(one, **dates) for one in "abcd"))
        index.put(*"abcd", **dates)
        assert world.cli("run", "ingestion", "--now").returncode == 0
        index.delete("a")
        index.put("b", **dates)
        jobs = JobCounter(monkeypatch)
        result = world.cli("run", "ingestion", "--now")
        assert (result.returncode, "1 missing" in result.stdout) == (1, True)
        assert renewal(result.stderr)[1:] == (1, 1, 3)
        assert len(jobs.chain) <= 24, " ".join(jobs.chain)
        assert index.is_exact(full=True)
        assert index.said == ""
        assert len(world.table(STATE)) == 1
