from decimal import Decimal

import orjson

from consistencia_assets.core.errors import Refused
from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets.invoices.repair.documents import source_from
from consistencia_assets.invoices.repair.reindex import rehearse, reindex
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, ISSUED, LOG_COLUMNS, one_error, row

BUSINESS_COLUMNS = (
    "total NUMERIC, issuer STRUCT<name STRING, secret STRING, since TIMESTAMP>,"
    " taxes ARRAY<STRUCT<rate NUMERIC>>, tags ARRAY<STRING>, paidat TIMESTAMP, unmapped STRING"
)
RICH = {
    "properties": {
        **MAPPING["properties"],
        "issuer": {"properties": {"name": {"type": "text"}, "since": {"type": "date"}}},
        "taxes": {"properties": {"rate": {"type": "double"}}},
        "tags": {"type": "keyword"},
        "paidAt": {"type": "date"},
    }
}


def with_healthy(indices):
    indices.world.log(*HEALTHY)
    indices.write(HEALTHY)
    return indices.world


def test_a_document_is_built_from_the_newest_row_with_mapped_fields_only(either_world, opensearch_url):
    world, indices = either_world, Indices(either_world, opensearch_url)
    world.hand.create(world.settings.log_table, f"{LOG_COLUMNS}, {BUSINESS_COLUMNS}")
    indices.create("-ñ&a", RICH)
    business = {
        "total": Decimal("1234.50"),
        "issuer": {"name": "Año", "secret": "x", "since": ISSUED},
        "taxes": [{"rate": Decimal("0.16")}],
        "tags": ["a", "b"],
        "paidat": None,
        "unmapped": "x",
    }
    newest = row("Ab-1", "Ñ&A", updatedat=ISSUED + HOUR, **business)
    world.log(newest, {**newest, "updatedat": ISSUED, "load_dts": ISSUED + DAY, "total": Decimal(1)})
    world.run()

    assert reindex(world.systems(), ["ñ&a"]).created == 1

    document = indices.documents("-ñ&a")["Ab-1"]
    assert document["_routing"] == "ñ&a"
    assert document["_source"] == {
        "uuid": "Ab-1",
        "id": newest["id"],
        "rfc": "Ñ&A",
        "issuedat": "2026-07-14T10:05:00Z",
        "createdat": "2026-07-14T10:05:00Z",
        "updatedat": "2026-07-14T11:05:00Z",
        "total": 1234.5,
        "issuer": {"name": "Año", "since": "2026-07-14T10:05:00Z"},
        "taxes": [{"rate": 0.16}],
        "tags": ["a", "b"],
        "paidAt": None,
    }
    # Values are compared with the row that was written last, which here is an older version.
    assert [(gap["tipo"], gap["columnas"]) for gap in world.gaps()] == [("diferente", "total")]
    rehearsal = rehearse(world.systems(), ["ñ&a"])
    assert (rehearsal.compared, rehearsal.differences) == ({"ñ&a": 1}, [])


def test_an_amount_keeps_every_digit():
    amounts = {"a": Decimal("12345678901234567890.123456789"), "b": Decimal("100.000000000"), "c": Decimal("0E-9")}
    built = source_from(amounts, {name: {} for name in amounts})
    assert orjson.dumps(built) == b'{"a":12345678901234567890.123456789,"b":100,"c":0}'


def test_only_apply_writes_and_it_never_overwrites(indices):
    world = with_healthy(indices)
    world.log(row("early", "A"), row("racing", "A"), row("lost", "A"))
    world.run()
    assert "Nothing was written" in world.cli("reindex", "a").stdout
    assert len(indices.documents()) == len(HEALTHY)
    indices.write([row("early", "A", webhook_uuid="theirs")])

    def arriving_after_the_fresh_look(request, reply):
        if b'"aggs"' in request.body:  # The sample, to see how documents are written.
            indices.write([row("racing", "A", webhook_uuid="theirs")])
        return reply

    world.elk_fault = arriving_after_the_fresh_look
    result = world.cli("reindex", "A", "--apply")
    assert (result.returncode, "Created 1. 1 were there already" in result.stdout) == (0, True)
    documents = indices.documents()
    assert [documents[name]["_source"]["webhook_uuid"] for name in ("early", "racing")] == ["theirs"] * 2
    assert world.gaps() == []


def test_each_document_that_the_index_refuses_is_reported(real_indices):
    world = real_indices.world
    world.hand.create("syntage.invoices", f"{LOG_COLUMNS}, total STRING")
    with_healthy(real_indices).log(row("good", "A", total="1.5"), row("bad", "A", total="many"))
    world.run()
    result = world.cli("reindex", "A", "--apply")
    assert "refused 1 document, and took 1" in one_error(result)
    assert "failed to parse field [total]" in result.stdout
    assert [gap["uuid"] for gap in world.gaps()] == ["bad"]


def test_verify_shows_where_documents_differ_and_apply_refuses_a_routing_that_it_cannot_follow(indices):
    world = with_healthy(indices)
    indices.create("-a")
    world.log(row("Uu", "A"), row("V", "A"), row("lost", "A"), row("lost-too", "EMPTY"))
    indices.write([row("uu", "A", id="id-uu-a", createdat=ISSUED + HOUR)], routing=str.upper)
    indices.write([row("V", "A")], "-a", routing=lambda rfc: "by-month")
    world.run()

    result = world.cli("reindex", "a", "empty", "--verify")
    assert (result.returncode, "empty: the index has no document of it" in result.stdout) == (1, True)
    differing = {found["field"] for found in rehearse(world.systems(), ["a"]).differences}
    assert differing - {"webhook_uuid"} == {"_index", "_id", "_routing", "uuid", "createdat"}

    with raises_in_full(Refused, match="'by-month' for the RFC 'A'"):
        reindex(world.systems(), ["a"])
    assert list(indices.documents("-a")) == ["V"]
