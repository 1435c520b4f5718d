"""An index as a side, on a real OpenSearch."""

from datetime import UTC, datetime

import pytest

from consistencia_assets.core.errors import Refused, SystemFault, full_text
from consistencia_assets.core.window import Window
from consistencia_assets.systems.elasticsearch.side import IndexSide
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.indices import Indices, lose_a_shard, spoil_pages, time_out
from consistencia_assets_tests.systems.comparing import compare, findings, read, selecting, table

UUID = "6f1c2a90-aaaa-4bbb-8ccc-0123456789ab"


@pytest.fixture
def cluster(world, opensearch_url):
    return Indices(world, opensearch_url, mappings=None)


def index(cluster, documents, types=(), suffix="", mappings=(), **settings):
    """`documents` are by `_id`, or a list. One that is text is sent as it is."""
    properties = {name: {"type": one} if isinstance(one, str) else one for name, one in dict(types).items()}
    cluster.create(suffix, {"properties": properties, **dict(mappings)}, **settings)
    cluster.fill(documents, suffix)
    return IndexSide(cluster.shared + suffix)


VALUES = [
    ("float", "1234567.88", "1234567.89", False),
    ("float", "1234567.89", "1234567.89", True),
    ("float", "0.1", "0.1::DOUBLE", True),
    ("double", "0.12345678901234567891", "0.12345678901234567891", True),
    ("double", "0.12345678901234567891", "0.12345678901234567892", False),
    ("double", "123456789012345678901234567890", "123456789012345678901234567890", True),
    ("double", "1.5e2", "150", True),
    ({"type": "scaled_float", "scaling_factor": 10}, "1.26", "1.3", False),
    ("long", "9007199254740993", "9007199254740992", False),
    ("long", '"5"', "5", True),
    ("long", "5.7", "5", False),
    ("long", "[2, 1, 2]", "[2, 1, 2]", True),
    ("keyword", '"10000000000000000001"', "'10000000000000000002'", False),
    ("keyword", '["b", "a"]', "['a', 'b']", False),
    ("keyword", '["a"]', "['a']", True),
    ("keyword", "1.50", "'1.50'", True),
    ("keyword", '""', "NULL::VARCHAR", False),
    ({"type": "keyword", "normalizer": "lowercase"}, '"MX"', "'mx'", False),
    ({"type": "keyword", "ignore_above": 2}, '"año 😀"', "'año 😀'", True),
    ({"type": "keyword", "null_value": "none"}, "null", "NULL::VARCHAR", True),
    ("text", '"mx "', "'mx'", False),
    ("boolean", '"true"', "true", True),
    ("boolean", "false", "true", False),
    ("date", '"2026-07-01T06:00:00.123-06:00"', "TIMESTAMP '2026-07-01 12:00:00.123999'", True),
    ("date", '"2026-07-01T12:00:00.125Z"', "TIMESTAMP '2026-07-01 12:00:00.123999'", False),
    ("date", '"1970-01-21T00:00:00Z"', "TIMESTAMP '1970-01-21'", True),
    ("date", '"1901-01-01T00:00:00.001Z"', "TIMESTAMP '1901-01-01 00:00:00.001'", True),
    ("date", '"9999-12-31T23:59:59.999Z"', "TIMESTAMP 'infinity'", True),
    ("date", "576131212800000", "TIMESTAMP '20227-01-01'", False),
    ({"type": "date", "doc_values": False}, "1782907200000", "TIMESTAMP '2026-07-01 12:00:00'", True),
    ({"type": "date", "null_value": "2000-01-01"}, "null", "NULL::TIMESTAMP", True),
    ({"type": "date", "format": "dd/MM/yyyy"}, '"02/07/2026"', "DATE '2026-07-02'", True),
    ({"type": "date", "format": "epoch_second"}, "1782907200", "TIMESTAMP '2026-07-01 12:00:00.4'", True),
    ("date_nanos", '"2026-07-01T12:00:00.123456789Z"', "TIMESTAMP_NS '2026-07-01 12:00:00.123456789'", True),
    ("date_nanos", '"2026-07-01T12:00:00.123456789Z"', "TIMESTAMP_NS '2026-07-01 12:00:00.123456788'", False),
    ("date_nanos", '"2026-07-01T12:00:00Z"', "TIMESTAMP '2026-07-01 12:00:00'", True),
    ("object", '{"z": 1, "a": [1, 2]}', """'{"a":[1,2],"z":1}'::JSON""", True),
    ("object", '{"z": 1, "a": [1, 2]}', """'{"a":[2,1],"z":1}'::JSON""", False),
    ("nested", '[{"n": 0.12345678901234567891}]', """'[{"n":0.12345678901234567891}]'::JSON""", True),
]


def test_values_are_compared_as_they_were_written(world, cluster):
    document = ", ".join(f'"v{n}": {case[1]}' for n, case in enumerate(VALUES))
    side = index(cluster, [f'{{"id": 1, {document}}}'], {f"v{n}": case[0] for n, case in enumerate(VALUES)})
    other = table(world, f"SELECT 1 AS id, {', '.join(f'{case[2]} AS v{n}' for n, case in enumerate(VALUES))}")
    differing = compare(world, side, other)[0].by_column
    assert [(*case[:3], f"v{n}" not in differing) for n, case in enumerate(VALUES)] == VALUES


def test_the_id_and_the_parts_of_an_object_are_columns_only_when_named(world, cluster):
    documents = {"1": {"to": {"city": "León"}}, "2": {"to.city": "Tula"}, "3": {"to": {"city": "Jerez"}}}
    types = {"to": {"properties": {"city": {"type": "keyword"}}}, "town": {"type": "alias", "path": "to.city"}}
    side = index(cluster, documents, types)
    cities = "FROM (VALUES (1, 'León'), (2, 'Tula'), (3, 'Taxco')) AS v(id, city)"
    other = table(world, f"""SELECT id, id AS _id, city, {{'city': city}} AS "to" {cities}""")
    assert findings(world, side, other, "_id") == [("3", "to")]
    assert findings(world, other, side, columns="id=_id,city=TO.City") == [("3", "city")]
    assert findings(world, side, other, "_id", "town=city") == [("3", "town")]


def test_a_field_that_the_mapping_leaves_out_is_still_compared(world, cluster):
    side = index(cluster, [{"id": 1, "note": "a"}], mappings={"dynamic": False})
    assert findings(world, side, table(world, "SELECT 1 AS id, 'b' AS note")) == [("1", "note")]


def test_a_field_that_neither_the_mapping_nor_the_sample_has_is_compared_or_named(world, cluster):
    documents = [*({"id": n, "to": {}} for n in range(250)), {"id": 250, "rare": 1, "note": "a", "to.city": "Tula"}]
    index(cluster, documents, {"id": "long"}, "-a", {"dynamic": False}, number_of_shards=1)
    index(cluster, [{"id": 251, "note": "b"}], {"id": "long", "note": "keyword"}, "-b")
    side = IndexSide(f"{cluster.shared}-*")
    copy = table(world, "SELECT range AS id, IF(range = 251, 'b', NULL) AS note FROM range(252)")
    assert findings(world, side, copy, ignore=("to",)) == [("250", "note")]
    assert side.left_out(world.systems()).columns == ("rare",)


@pytest.mark.parametrize("source", [{"enabled": False}, {"excludes": ["id", "at", "n", "total"]}])
def test_a_field_outside_source_is_compared_only_if_doc_values_hold_it_exactly(world, cluster, source):
    types = {"id": "keyword", "at": "date", "n": "long", "total": "float"}
    document = {"id": "a", "at": "2026-07-01", "n": 2**53 + 1, "total": 1.5}
    side = index(cluster, [document], types, mappings={"_source": source})
    other = table(world, f"SELECT 'a' AS id, TIMESTAMP '2026-07-01' AS at, {2**53} AS n, 1.5 AS total")
    with pytest.raises(Refused, match="total is float outside _source"):
        compare(world, side, other)
    assert findings(world, side, other, ignore=("total",)) == [("a", "n")]


def test_a_date_that_the_index_ignored_is_not_taken_for_null(world, cluster):
    side = index(cluster, {"x7": {"id": 1, "at": "soon"}}, {"at": {"type": "date", "ignore_malformed": True}})
    with raises_in_full(SystemFault, match="at of the document x7 is not one date"):
        compare(world, side, table(world, "SELECT 1 AS id, NULL::TIMESTAMP AS at"))


def test_indices_may_map_a_field_differently(world, cluster):
    index(cluster, [{"id": 1, "n": 1.5}], {"id": "long", "n": "float"}, "-a")
    index(cluster, [{"id": "2", "n": "2.50"}], {"id": "keyword", "n": "keyword"}, "-b")
    index(cluster, [{"id": 3}], {}, "-c")
    index(cluster, [{"id": 4}], {}, "-d")
    side = IndexSide([f"{cluster.shared}-*", f"-{cluster.shared}-d"])
    assert findings(world, table(world, "SELECT unnest([1, 2, 3]) AS id, 2.5 AS n"), side) == [("1", "n"), ("3", "n")]


@pytest.mark.parametrize(
    ("mapping", "written", "theirs", "is_searched"),
    [
        ("keyword", "a b", "'a b'", True),
        ({"type": "text", "fields": {"raw": {"type": "keyword"}}}, "A b", "'A b'", True),
        ({"type": "keyword", "normalizer": "lowercase"}, "Ab", "'Ab'", True),
        ("keyword", UUID.upper(), f"'{UUID}'::UUID", True),
        ("long", "007", "7", True),
        ("keyword", UUID[:20].upper() + UUID[20:], f"'{UUID}'::UUID", False),
        ({"type": "keyword", "ignore_above": 2}, "abc", "'abc'", False),
        ({"type": "keyword", "index": False}, "a", "'a'", False),
        ("text", "A b", "'A b'", False),
        ("float", 1234567.89, "1234567.89", False),
        ("byte", 5.7, "5.7", False),
        ("date", "2026-07-01T12:00:00.123Z", "TIMESTAMP '2026-07-01 12:00:00.123456'", False),
    ],
)
def test_the_second_look_searches_only_where_that_is_sure_to_find(
    world, cluster, mapping, written, theirs, is_searched
):
    side = index(cluster, [{"id": written, "n": 1}], {"id": mapping})
    assert [what for _, what in findings(world, side, table(world, f"SELECT {theirs} AS id, 2 AS n"))] == ["n"]
    assert any(b'"terms"' in search.body for search in cluster.searches) == is_searched


def test_a_key_that_the_index_cannot_have_is_missing_and_one_that_is_a_list_is_surplus(world, cluster):
    side = index(cluster, {"1": {"id": 1}, "2": {"id": [2, 3]}}, {"id": "byte"})
    other = table(world, "SELECT unnest(['1', '300', 'x', '']) AS id")
    missing = [("", "missing"), ("300", "missing")]
    assert findings(world, other, side) == [*missing, ("[2,3]", "surplus"), ("x", "missing")]
    assert findings(world, other, side, columns="id=_id") == [
        missing[0],
        ("2", "surplus"),
        missing[1],
        ("x", "missing"),
    ]


def test_a_document_that_answers_to_two_searches_is_read_once(world, cluster):
    keys = ["a", "b", "A", "B", "a", "a", "a", "a"]
    types = {"id": {"type": "keyword", "normalizer": "lowercase"}}
    side = index(cluster, [{"id": key} for key in keys], types, max_result_window=4)
    assert sorted(read(world, side, selecting(world, side, "id"), keys)) == [(key,) for key in sorted(keys)]


@pytest.mark.parametrize("where", ["n:>1", {"range": {"n": {"gt": 1}}}, {"query": {"term": {"n": 2}}}])
def test_where_holds_at_both_looks(world, cluster, where):
    side = IndexSide(index(cluster, [{"id": 1, "n": 1}, {"id": 2, "n": 2}]).index, where)
    assert findings(world, table(world, "SELECT unnest([1, 2]) AS id"), side) == [("1", "missing")]


def test_the_window_is_left_to_the_server(world, cluster):
    dated = [{"id": month, "at": f"2026-0{month}-01"} for month in (6, 7, 8)]
    changed = {"id": 1, "at": "2020-01-01", "changed": "2026-07-02"}
    side = index(cluster, [*dated, {"id": 0}, changed], {"at": "date", "changed": "date"})
    window = Window(datetime(2026, 7, 1, tzinfo=UTC), datetime(2026, 7, 9, tzinfo=UTC))
    selection = selecting(world, side, "id,at,at,changed", dated_by=1, window=window, times=(1, 3))
    assert sorted(row[0] for row in read(world, side, selection)) == ["0", "1", "7"]


def drop_a_hit(body):
    body["hits"]["hits"].pop()


@pytest.mark.parametrize("spoil", [lose_a_shard, time_out, drop_a_hit])
def test_a_read_that_may_be_incomplete_raises_a_transient_fault(world, cluster, spoil):
    side = index(cluster, [{"id": n} for n in range(30)], max_result_window=4)
    assert len(read(world, side)) == 30
    world.elk_fault = spoil_pages(spoil, 1)
    with pytest.raises(SystemFault, match="may be incomplete") as raised:
        read(world, side)
    assert (raised.value.transient, cluster.open_points_in_time()) == (True, 0)


def test_each_refusal_names_its_cause_and_not_the_invoices_setting(world, cluster):
    name = index(cluster, [{"id": 1}]).index
    index(cluster, [{"id": 1}], suffix="-closed")
    cluster.call("POST", f"/{name}-closed/_close")

    def message(side):
        with pytest.raises((SystemFault, Refused)) as raised:
            read(world, side)
        assert "ELK_INDICES" not in str(raised.value)
        return full_text(raised.value)

    assert f"{name}-nope" in message(IndexSide(f"{name}-nope"))
    assert "No index matches" in message(IndexSide(f"{name}-nope*"))
    assert "is closed" in message(IndexSide(f"{name}*"))
    assert "needs a name" in message(IndexSide(" "))
    assert "Failed to parse query" in message(IndexSide(name, "id:("))
    assert "unknown query" in message(IndexSide(name, {"trem": {"id": 1}}))
    cluster.adapter.role.privileges = ("view_index_metadata",)
    assert "lacks a privilege" in message(IndexSide(name))
