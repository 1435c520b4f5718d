"""Indices as people really have them, on a real OpenSearch. Three invoices are on both sides, and one is lost."""

import unicodedata
from datetime import timedelta, timezone
from urllib.parse import quote

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import read_layout
from consistencia_assets.invoices.index.probe import probe
from consistencia_assets.invoices.repair.reindex import rehearse, reindex
from consistencia_assets.systems.elasticsearch.catalog import read_catalog
from consistencia_assets.systems.elasticsearch.fields import text_field
from consistencia_assets.systems.elasticsearch.paging import DocumentSelection, read_all
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.opensearch import Role
from consistencia_assets_tests.support.world import (
    DAY,
    HOUR,
    ISSUED,
    SECOND,
    WINDOW_END,
    WINDOW_LOWER,
    counts,
    one_error,
    row,
    source_of,
)

RFC, OTHER = "PEÑ020202BB2", "PEN020202BB2"
FIRST, LAST, MOVED, LOST, SURPLUS, EARLY, LATE = (f"{n}ABCDEF0-0000-4000-8000-00000000000{n}" for n in range(7))
KEYWORD, TEXT, DATE = {"type": "keyword"}, {"type": "text"}, {"type": "date"}
TIMES = ("issuedat", "createdat", "updatedat")
MEXICO = timezone(-6 * HOUR)


def mapping(keys=MAPPING["properties"]["uuid"], times=DATE, **options):
    properties = {"uuid": keys, "rfc": keys, "id": KEYWORD, **dict.fromkeys(TIMES, times)}
    return {"properties": properties, **options}


def epoch(unit, kind=int):
    return lambda moment: kind(int(moment.timestamp()) * unit)


def pattern(text):
    return lambda moment: moment.strftime(text)


def with_times(spell):
    return lambda logged: {**source_of(logged), **{name: spell(logged[name]) for name in TIMES}}


ISO = pattern("%Y-%m-%dT%H:%M:%SZ")
SPACED = pattern("%Y-%m-%d %H:%M:%S")
FOLDING = {"analysis": {"normalizer": {"folding": {"filter": ["lowercase", "asciifolding"]}}}}
# The mapping, and how the documents spell a time.
KINDS = {
    "the usual": (mapping(), ISO),
    "dynamic, ISO": ({}, lambda moment: moment.isoformat(timespec="milliseconds")),
    "dynamic, epoch milliseconds": ({}, epoch(1000)),
    "dynamic, epoch seconds": ({}, epoch(1)),
    "dynamic, epoch seconds as a float": ({}, epoch(1, float)),
    "dynamic, epoch microseconds as text": ({}, epoch(10**6, str)),
    "dynamic, epoch nanoseconds": ({}, epoch(10**9)),
    "dynamic, text": ({}, SPACED),
    "dynamic, text as BigQuery prints it": ({}, pattern("%Y-%m-%d %H:%M:%S.%f UTC")),
    "dynamic, text with an offset": ({}, lambda moment: moment.astimezone(MEXICO).isoformat(" ")),
    "dynamic, with slashes": ({}, pattern("%Y/%m/%d %H:%M:%S")),
    "a format with a space": (mapping(times={**DATE, "format": "yyyy-MM-dd HH:mm:ss"}), SPACED),
    "the second of two formats": (
        mapping(times={**DATE, "format": "epoch_millis||dd/MM/yyyy HH:mm:ss"}),
        pattern("%d/%m/%Y %H:%M:%S"),
    ),
    "epoch_millis": (mapping(times={**DATE, "format": "epoch_millis"}), epoch(1000)),
    "epoch_second": (mapping(times={**DATE, "format": "epoch_second"}), epoch(1)),
    "seconds that the field took for milliseconds": (mapping(), epoch(1)),
    "milliseconds that the field took for seconds": (mapping(times={**DATE, "format": "epoch_second"}), epoch(1000)),
    "date_nanos": (mapping(times={"type": "date_nanos"}), pattern("%Y-%m-%dT%H:%M:%S.%f000Z")),
    "plain keywords": (mapping(KEYWORD, KEYWORD), ISO),
    "a subfield of another name": (mapping({**TEXT, "fields": {"words": TEXT, "raw": KEYWORD}}), ISO),
    "text without a subfield": (mapping(TEXT, TEXT), SPACED),
    "a normalizer that folds Ñ": (mapping({**KEYWORD, "normalizer": "folding"}), ISO),
    "ignore_above below a key's length": (mapping({**KEYWORD, "ignore_above": 10}), ISO),
    "no doc values": (mapping({**KEYWORD, "doc_values": False}, {**DATE, "doc_values": False}), ISO),
    "not indexed": (mapping({**KEYWORD, "index": False}, {**DATE, "index": False}), ISO),
    "nothing mapped": ({"dynamic": False}, ISO),
}


@pytest.fixture
def bare(world, opensearch_url):
    """No index yet."""
    return Indices(world, opensearch_url, mappings=None)


def three_and_a_lost_one(indices, suffix="", **how):
    rows = [row(uuid, RFC) for uuid in (FIRST, LAST, MOVED)]
    indices.world.log(*rows, row(LOST, RFC))
    indices.write(rows, suffix, **how)
    return indices.world


def missing(world, **request):
    return sorted(found["uuid"].upper() for found in world.published(world.run(**request), "missing"))


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] if n % 3 else []) for n, kind in enumerate(KINDS)]
)
def test_every_kind_of_mapping_is_read_and_repaired_alike(bare, kind):
    mappings, spell = KINDS[kind]
    world = bare.world
    bare.create(mappings=mappings, number_of_shards=2, **FOLDING)
    edges = [row(FIRST, RFC, issuedat=WINDOW_LOWER), row(LAST, RFC, issuedat=WINDOW_END - SECOND)]
    outside = [row(EARLY, RFC, issuedat=WINDOW_LOWER - SECOND), row(LATE, RFC, issuedat=WINDOW_END)]
    moved, lost = row(MOVED, RFC, updatedat=ISSUED + SECOND), row(LOST, RFC)
    world.log(*edges, moved, lost)
    # Under generated ids, so that only its uuid can find the document that is dated outside the window.
    documents = [*edges, *outside, row(MOVED, RFC, issuedat=WINDOW_END + DAY), row(SURPLUS, OTHER)]
    bare.write(documents, source=with_times(spell), document_id=lambda logged: None)
    expected = {"bq_uuid": 4, "elk_count": 2, "presentes": 3, "faltantes": 1, "desactualizados": 1}

    assert {rfc: counts(found) for rfc, found in world.detail(world.run()).items()} == {
        RFC.lower(): expected,
        OTHER.lower(): {"elk_count": 1, "excedente": 1},
    }
    assert counts(world.detail(world.run(rfcs=(RFC.lower(),)))[RFC.lower()]) == expected

    done = reindex(world.systems(), [RFC.lower()])
    assert (done.created, done.errors, done.caveat, world.gaps()) == (1, [], None, [])
    written = bare.documents()[f"{LOST}-{RFC.lower()}"]["_source"]
    for name in ("issuedat", "updatedat"):
        assert (written[name], type(written[name])) == (spell(ISSUED), type(spell(ISSUED)))
    assert len(bare.documents()) == len(documents) + 1


def test_under_generated_ids_each_party_needs_its_own_document(bare):
    bare.create(mappings={"properties": {"uuid": KEYWORD, "rfc": KEYWORD, "issuedat": DATE, "updatedat": DATE}})
    world, logged = bare.world, [row(FIRST, RFC), row(FIRST, OTHER), row(LOST, RFC), row(LOST, OTHER)]
    world.log(*logged)
    bare.write(logged[:1], document_id=lambda logged: None)
    assert [world.run().summary[name] for name in ("faltantes_uuid", "colision_otro_rfc")] == [3, 0]
    assert (reindex(world.systems(), [RFC.lower(), OTHER.lower()]).created, world.gaps()) == (3, [])


def test_doctor_names_an_old_generation_whose_documents_do_not_count(bare):
    bare.create(mappings={"properties": {"uuid": KEYWORD, "rfc": KEYWORD, "issuedat": DATE, "updatedat": DATE}})
    world = three_and_a_lost_one(bare)
    assert "count as present" not in " ".join(world.cli("doctor").stdout.split())
    bare.create("-old")
    bare.write([row(LOST, RFC)], "-old")
    said = " ".join(world.cli("doctor").stdout.split())
    assert ("do not count as present" in said, f"add {bare.shared}-old to ELK_INDICES" in said) == (True, True)


def test_an_index_without_updatedat_is_compared_with_a_word_on_what_is_not_checked(bare):
    bare.create(mappings={"properties": {"uuid": KEYWORD, "rfc": KEYWORD, "issuedat": DATE}})
    world = three_and_a_lost_one(bare, source=lambda logged: {**source_of(logged), "updatedat": None})
    result = world.cli("run", "ingestion")
    assert (result.returncode, [gap["uuid"] for gap in world.gaps()]) == (1, [LOST.lower()])
    assert "not checked for being out of date" in " ".join(result.stderr.split())
    asked = b"".join(search.body for search in bare.searches)
    assert [uuid for uuid in (FIRST, LOST) if uuid.encode() in asked] == [LOST], "a sound pair was looked up"
    assert "no updatedat" in " ".join(world.cli("doctor").stdout.split())


@pytest.mark.parametrize(
    ("updatedat", "spelling"), [({**DATE, "format": "dd/MM/yyyy"}, "%d/%m/%Y"), (DATE, "%F"), (KEYWORD, "%F %H:%M")]
)
def test_an_updatedat_that_keeps_no_seconds_makes_nothing_out_of_date(bare, updatedat, spelling):
    bare.create(mappings={"properties": {**MAPPING["properties"], "updatedat": updatedat}})
    world = three_and_a_lost_one(
        bare, source=lambda logged: {**source_of(logged), "updatedat": ISSUED.strftime(spelling)}
    )
    world.log(row(FIRST, RFC, updatedat=ISSUED + SECOND, load_dts=ISSUED + DAY))
    assert counts(world.detail(world.run())[RFC.lower()]) == {
        "bq_uuid": 4,
        "elk_count": 3,
        "presentes": 3,
        "faltantes": 1,
    }


def test_a_key_over_ignore_above_is_read_all_the_same(real_indices):
    padded = row(SURPLUS, RFC + " " * 300)
    real_indices.write([padded])
    real_indices.world.log(padded)
    world = three_and_a_lost_one(real_indices)
    assert counts(world.detail(world.run(rfcs=(RFC.lower(),)))[RFC.lower()])["elk_count"] == 4


def test_fields_are_found_in_another_case_behind_a_field_alias_and_without_source(bare):
    properties = {
        "UUID": KEYWORD,
        "client": {"properties": {"code": KEYWORD}},
        "rfc": {"type": "alias", "path": "client.code"},
        "issuedAt": DATE,
    }
    bare.create(mappings={"properties": properties, "_source": {"enabled": False}})
    bare.write([row("keyless", RFC)], source=lambda logged: {"issuedAt": ISO(ISSUED)})

    def source(logged):
        return {"UUID": logged["uuid"], "client": {"code": logged["rfc"]}, "issuedAt": ISO(ISSUED)}

    assert missing(three_and_a_lost_one(bare, source=source)) == [LOST]


def with_folio(logged):
    """A document that has its uuid under another name."""
    return {"folio" if name == "uuid" else name: value for name, value in source_of(logged).items()}


@pytest.mark.parametrize(
    "properties",
    [
        {"folio": MAPPING["properties"]["uuid"], "uuid": {"type": "alias", "path": "folio.keyword"}},
        {"folio": {**KEYWORD, "copy_to": "uuid"}, "uuid": KEYWORD},
    ],
    ids=["an alias of a subfield", "copy_to"],
)
def test_a_key_that_the_mapping_supplies_is_read_beside_a_document_without_one(bare, properties):
    bare.create(mappings={"properties": {**mapping()["properties"], **properties}})
    bare.write_source("keyless", {"rfc": RFC})
    world = three_and_a_lost_one(bare, source=with_folio)
    found = counts(world.detail(world.run())[RFC.lower()])
    assert found == {"bq_uuid": 4, "elk_count": 3, "presentes": 3, "faltantes": 1}


def test_a_key_that_is_mapped_but_in_no_document_is_no_mass_loss(real_indices):
    world = three_and_a_lost_one(real_indices, source=with_folio)
    with pytest.raises(SystemFault, match="has documents, but no field uuid"):
        world.run()


def test_an_updatedat_that_is_mapped_but_in_no_document_gets_a_word(real_indices):
    world = three_and_a_lost_one(real_indices, source=lambda logged: {**source_of(logged), "updatedat": None})
    [note] = read_layout(world.systems().elk).not_checked()
    assert ("has no updatedat" in note, missing(world)) == (True, [LOST])


def test_days_in_a_format_that_also_takes_epochs_make_nothing_out_of_date(bare):
    bare.create(mappings=mapping(times={**DATE, "format": "dd/MM/yyyy||epoch_millis"}))
    world = three_and_a_lost_one(bare, source=with_times(pattern("%d/%m/%Y")))
    assert world.run().summary["desactualizados"] == 0


def test_reindex_writes_seconds_into_an_empty_index_of_integers(bare):
    bare.create(mappings=mapping(times={"type": "integer"}))
    bare.world.log(row(LOST, RFC))
    bare.world.run()
    assert reindex(bare.world.systems(), [RFC.lower()]).errors == []
    assert bare.documents()[LOST]["_source"]["issuedat"] == ISSUED.timestamp()


def test_an_empty_dedicated_index_without_a_mapping_has_lost_all_and_is_filled_like_the_others(bare):
    bare.create(mappings={})
    world = three_and_a_lost_one(bare, source=with_times(SPACED))
    bare.create(f"-{OTHER.lower()}", mappings={})
    world.log(row(EARLY, OTHER), row(LATE, OTHER))
    assert missing(world) == [LOST, EARLY, LATE]

    assert reindex(world.systems(), [OTHER.lower()]).created == 2
    assert bare.documents(f"-{OTHER.lower()}")[EARLY]["_source"] == with_times(SPACED)(row(EARLY, OTHER))
    assert [gap["uuid"] for gap in world.gaps()] == [LOST.lower()]


def test_an_empty_shared_index_is_routed_by_rfc_though_a_dedicated_one_is_not(real_indices):
    real_indices.create(f"-{OTHER.lower()}")
    real_indices.write([row(SURPLUS, OTHER)], f"-{OTHER.lower()}", routing=lambda rfc: None)
    real_indices.world.log(row(LOST, RFC))
    real_indices.world.run()
    reindex(real_indices.world.systems(), [RFC.lower()])
    assert real_indices.documents()[LOST]["_routing"] == RFC.lower()


def test_a_stray_index_is_quarantined_and_stops_nothing(real_indices):
    world = three_and_a_lost_one(real_indices)
    real_indices.write_source("stray", {"uuid": SURPLUS}, suffix="-%{[rfc]}")
    real_indices.write([row("unparsed", "")], "-null", source=lambda logged: {"message": "{"}, routing=lambda rfc: None)
    assert missing(world) == [LOST]
    [quarantined] = world.table("invoices_consistency_quarantine")
    assert (quarantined["error"], '"_id":"stray"' in quarantined["record"]) == ("no rfc", True)
    notes = list(read_layout(world.systems().elk).not_checked())
    assert [note.partition(",")[0] for note in notes] == [
        f"The index {real_indices.shared}-%{{[rfc]}} has no rfc",
        f"The index {real_indices.shared}-null has no uuid or rfc or issuedat",
    ]


def test_an_rfc_is_one_whether_its_letters_are_composed_or_not(real_indices):
    decomposed = unicodedata.normalize("NFD", RFC)
    real_indices.create(f"-{decomposed.lower()}")
    world = three_and_a_lost_one(
        real_indices, f"-{decomposed.lower()}", source=lambda logged: {**source_of(logged), "rfc": decomposed}
    )
    for rfcs in ((), (RFC.lower(),)):
        detail = world.detail(world.run(rfcs=rfcs))
        assert counts(detail[RFC.lower()]) == {"bq_uuid": 4, "elk_count": 3, "presentes": 3, "faltantes": 1}


@pytest.mark.parametrize(
    ("mappings", "change", "message"),
    [
        ({}, {"issuedat": "07/01/2026 12:00"}, "issuedat is not mapped as a date, and holds '07/01/2026 12:00'"),
        ({}, {"updatedat": 20260701120000}, "updatedat is not mapped as a date, and holds '20260701120000'"),
        ({}, {"issuedat": "2026-07-01 12:00:00 CST"}, "Map it as a date with its format"),
        ({}, {"uuid": {"value": "x"}}, "uuid is an object"),
        ({}, {"uuid": None, "folio": "x"}, "no field uuid. If it has another name there, add a field alias"),
        ({"dynamic": False}, {"issuedat": None}, "no field issuedat"),
        ({}, {"rfc": None, "RFC": "a", "Rfc": "b"}, "rfc could be RFC or Rfc"),
        (mapping(TEXT, _source={"excludes": ["uu*"]}), {}, "uuid cannot be read as it was written"),
    ],
)
def test_an_ambiguous_index_among_good_ones_fails_doctor_and_the_run_alike(real_indices, mappings, change, message):
    world, own = three_and_a_lost_one(real_indices), f"-{OTHER.lower()}"
    real_indices.create(own, mappings, number_of_shards=1)
    real_indices.write([row(SURPLUS, OTHER)], own, source=lambda logged: {**source_of(logged), **change})
    with raises_in_full(SystemFault, match=f"{real_indices.shared}{own}.*{message}") as fault:
        world.run()
    assert not fault.value.transient
    doctor = world.cli("doctor")
    assert (doctor.returncode, message in " ".join(doctor.stdout.split())) == (2, True)


@pytest.mark.parametrize("behind", ["_v1", "-v1"], ids=["outside the pattern", "within it"])
def test_what_an_aliass_filter_hides_is_missing(bare, behind):
    hiding = {"filter": {"bool": {"must_not": [{"term": {"uuid.keyword": MOVED}}]}}}
    bare.create(behind, aliases={bare.shared: hiding, f"{bare.shared}-write": {}})
    world = three_and_a_lost_one(bare, behind)
    assert missing(world) == [MOVED, LOST]

    done = reindex(world.systems(), [RFC.lower()])
    assert (done.created, done.already_there) == (1, 1)
    assert done.caveat.startswith("1 gap stays open. A search does not show")


def test_a_filtered_alias_beside_an_index_hides_nothing(real_indices):
    nothing = {"filter": {"term": {"uuid.keyword": "none"}}}
    real_indices.create(f"-{RFC.lower()}", aliases={f"{real_indices.shared}-recent": nothing})
    assert missing(three_and_a_lost_one(real_indices, f"-{RFC.lower()}")) == [LOST]


def test_an_aliass_routing_decides_what_is_read_and_where_reindex_writes(bare):
    bare.create("-v1", aliases={bare.shared: {"routing": "1"}})
    world = three_and_a_lost_one(bare, routing=lambda rfc: None)
    shard_of = {key: bare.call("GET", f"/{bare.shared}-v1/_search_shards?routing={key}")["shards"] for key in "12345"}
    elsewhere = next(key for key in shard_of if shard_of[key] != shard_of["1"])
    bare.write([row(LOST, RFC)], "-v1", routing=lambda rfc: elsewhere)
    assert missing(world) == [LOST]
    assert reindex(world.systems(), [RFC.lower()]).created == 1
    assert (bare.documents()[LOST]["_routing"], world.gaps()) == ("1", [])


@pytest.mark.parametrize("role_covers", ["everything", "only the alias"])
def test_indices_with_different_mappings_behind_one_alias_are_each_read_as_their_own(bare, role_covers):
    world, rows = bare.world, [row(f"U{n}", RFC) for n in range(28)]
    kinds = ["date_nanos", "dynamic, epoch seconds", "text without a subfield", "a format with a space"]
    for number, (mappings, spell) in enumerate(KINDS[kind] for kind in kinds):
        aliases = {bare.shared: {"is_write_index": number == 3}}
        bare.create(f"-v{number}", mappings, aliases, max_result_window=3)
        bare.write(rows[number::4], f"-v{number}", source=with_times(spell))
    world.log(*rows, row(LOST, RFC))
    if role_covers == "only the alias":
        bare.adapter.role = Role(names=(bare.shared,))

    elk = world.systems().elk
    assert probe(elk, read_layout(elk)) == [
        f"In {bare.shared}-v2, uuid has no keyword to search, so each look-up reads the whole index."
    ]
    detail = world.detail(world.run())
    assert counts(detail[RFC.lower()]) == {"bq_uuid": 29, "elk_count": 28, "presentes": 28, "faltantes": 1}
    assert any("scroll" in search.target for search in bare.searches) == (role_covers == "only the alias")
    assert bare.open_points_in_time() == 0
    assert reindex(world.systems(), [RFC.lower()]).created == 1
    written = bare.call("GET", f"/{bare.shared}-v3/_doc/{LOST}?routing={quote(RFC.lower())}")
    assert (written["_source"]["issuedat"], world.gaps()) == (SPACED(ISSUED), [])


def test_a_scroll_that_skips_a_page_is_no_result(bare):
    bare.create("_v1", aliases=[bare.shared], max_result_window=1)
    world, cut = three_and_a_lost_one(bare), []
    bare.adapter.role = Role(names=(bare.shared,))

    def cut_off_once(request, reply):
        if request.target == "/_search/scroll" and not cut:
            cut.append(request)
            reply.cut_at = 5
        return reply

    world.elk_fault = cut_off_once
    with pytest.raises(SystemFault, match="gave 2 of 3 documents"):
        world.run()


def test_a_look_up_with_more_hits_than_a_page_gives_them_all(bare):
    bare.create(max_result_window=3)
    bare.write([row(FIRST, f"R{n}") for n in range(7)], document_id=lambda logged: None)
    elk = bare.world.systems().elk
    found = [rfc for batch in find(elk, read_layout(elk), [FIRST]) for rfc in batch["rfc"].to_pylist()]
    assert sorted(found) == [f"r{n}" for n in range(7)]


def test_an_amount_is_read_as_it_was_written_whatever_dynamic_mapping_made_of_it(bare):
    bare.create(mappings={})
    bare.write_source("first", {"as_float": 0.5, "as_long": 1})
    bare.write_source("second", {"as_float": 1234567.89, "as_long": 1234567.89})
    elk = bare.world.systems().elk
    index = read_catalog(elk, [bare.shared]).indices[bare.shared]
    fields = tuple(text_field(index, name) for name in ("as_float", "as_long"))
    [(_, page)] = read_all(elk, [DocumentSelection(index, {"ids": {"values": ["second"]}}, (), fields)])
    assert [field.type for field in fields] == ["float", "long"]
    assert (page["as_float"].to_pylist(), page["as_long"].to_pylist()) == (["1234567.89"], ["1234567.89"])


@pytest.mark.parametrize("routing", [lambda rfc: None, str.upper, str.lower], ids=["none", "upper", "lower"])
def test_reindex_routes_and_names_a_document_as_its_index_does(real_indices, routing):
    real_indices.write([row(SURPLUS, OTHER)], routing=lambda rfc: "otherwise")
    own = f"-{RFC.lower()}"
    real_indices.create(own)
    world = three_and_a_lost_one(real_indices, own, routing=routing, document_id=lambda logged: logged["uuid"].lower())
    world.run()
    rehearsal = rehearse(world.systems(), [RFC.lower()])
    assert (rehearsal.compared, rehearsal.differences) == ({RFC.lower(): 3}, [])
    assert reindex(world.systems(), [RFC.lower()]).created == 1
    assert real_indices.documents(own)[LOST.lower()].get("_routing") == routing(RFC)


@pytest.mark.parametrize(
    ("date_format", "written"),
    [
        ("epoch_second", int(ISSUED.timestamp())),
        ("strict_date_time", "2026-07-14T10:05:00.000Z"),
        ("basic_date_time_no_millis", "20260714T100500Z"),
        ("week_date||d MMM uuuu hh:mm:ss a xxx", "14 Jul 2026 10:05:00 AM +00:00"),
    ],
)
@pytest.mark.slow
def test_reindex_writes_an_empty_index_in_its_mappings_format(real_indices, date_format, written):
    world, own = three_and_a_lost_one(real_indices), f"-{OTHER.lower()}"
    real_indices.create(own, mapping(times={**DATE, "format": date_format}))
    world.log(row(EARLY, OTHER))
    world.run()
    assert reindex(world.systems(), [OTHER.lower()]).errors == []
    assert real_indices.documents(own)[EARLY]["_source"]["issuedat"] == written
    assert counts(world.detail(world.run())[OTHER.lower()]) == {"bq_uuid": 1, "elk_count": 1, "presentes": 1}


def test_a_format_that_reindex_cannot_write_is_named(real_indices):
    world, own = three_and_a_lost_one(real_indices), f"-{OTHER.lower()}"
    real_indices.create(own, mapping(times={**DATE, "format": "week_date_time"}))
    world.log(row(EARLY, OTHER))
    world.run()
    assert "in the format 'week_date_time'" in one_error(world.cli("reindex", OTHER, "--apply"))
    assert real_indices.documents(own) == {}


def test_reindex_without_the_privilege_to_refresh_waits_for_the_index(real_indices):
    world = three_and_a_lost_one(real_indices)
    world.run()
    real_indices.adapter.role = Role(privileges=("read", "view_index_metadata", "create_doc"))
    done = reindex(world.systems(), [RFC.lower()])
    assert (done.created, done.caveat, world.gaps()) == (1, None, [])


def test_reindex_says_when_what_it_wrote_is_not_visible_yet(bare, monkeypatch):
    monkeypatch.setattr("consistencia_assets.invoices.repair.reindex.REFRESH_WAIT", timedelta())
    bare.create(refresh_interval=-1)
    world = three_and_a_lost_one(bare)
    world.run()
    bare.adapter.role = Role(privileges=("read", "view_index_metadata", "create_doc"))
    said = " ".join(world.cli("reindex", RFC, "--apply").stdout.split())
    assert "Created 1." in said
    assert "1 gap stays open. The index could not be refreshed" in said
    bare.call("POST", f"/{bare.shared}/_refresh")
    assert world.cli("verify").returncode == 0
