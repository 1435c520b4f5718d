"""Parses a search's reply straight into columns. As Python objects, its hits would take three times as long."""

import json
from collections.abc import Iterable
from functools import cache

import duckdb
import pyarrow as pa

from consistencia_assets.systems.elasticsearch.cluster import Json, incomplete, whole

_ENVELOPE = {
    "_shards": dict.fromkeys(("total", "successful", "failed"), "BIGINT"),
    **dict.fromkeys(("timed_out", "terminated_early"), "BOOLEAN"),
    **dict.fromkeys(("pit_id", "_scroll_id"), "VARCHAR"),
}


def with_hits_as_columns(body: object, fields: Iterable[str]) -> Json:
    """A whole reply, whose hits are a StructArray. Each of the `fields` is a list of text, and `_source` is JSON."""
    listed = {name: ["VARCHAR"] for name in fields} or {"none": ["VARCHAR"]}
    hit = {"_index": "VARCHAR", "_id": "VARCHAR", "_source": "JSON", "sort": ["BIGINT"], "fields": listed}
    shape = {**_ENVELOPE, "hits": {"total": {"value": "BIGINT", "relation": "VARCHAR"}, "hits": [hit]}}
    parsing = duckdb.FunctionExpression(
        "from_json", duckdb.ColumnExpression("body"), duckdb.ConstantExpression(json.dumps(shape))
    )
    try:
        text = pa.table({"body": pa.array([body], pa.binary()).cast(pa.string())})
        with _parser().cursor() as parser:
            [parsed] = parser.from_arrow(text).select(parsing).to_arrow_table().column(0)
    except (duckdb.Error, pa.ArrowException):
        raise incomplete("a reply is cut off or is not JSON") from None
    if not (parsed.is_valid and parsed["hits"].is_valid and parsed["hits"]["hits"].is_valid):
        raise incomplete("a reply has no results in it")
    envelope = {name: parsed[name].as_py() for name in _ENVELOPE if parsed[name].is_valid}
    return whole(
        {**envelope, "hits": {"total": parsed["hits"]["total"].as_py(), "hits": parsed["hits"]["hits"].values}}
    )


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
