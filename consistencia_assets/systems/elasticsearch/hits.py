"""Parses the reply to a search straight into Arrow columns.

As Python objects, its hits would take three times as long.
"""

import json
from collections.abc import Iterable
from functools import cache

import duckdb
import pyarrow as pa

from consistencia_assets.systems.elasticsearch.cluster import Json, incomplete, require_complete

# The parts of a reply besides its hits, with their types in DuckDB's `from_json`.
_ENVELOPE = {
    "_shards": dict.fromkeys(("total", "successful", "failed"), "BIGINT"),
    **dict.fromkeys(("timed_out", "terminated_early"), "BOOLEAN"),
    **dict.fromkeys(("pit_id", "_scroll_id"), "VARCHAR"),
}


def with_hits_as_columns(body: object, fields: Iterable[str]) -> Json:
    """Parses the bytes of a reply and checks that it is complete. Its `hits.hits` is returned as a StructArray.

    `fields` names the entries to keep of each hit's `fields`. Each becomes a list of texts. `_source` stays JSON text.
    """
    # DuckDB has no empty struct, so a request for no field gets a placeholder.
    field_types = {name: ["VARCHAR"] for name in fields} or {"none": ["VARCHAR"]}
    hit = {"_index": "VARCHAR", "_id": "VARCHAR", "_source": "JSON", "sort": ["BIGINT"], "fields": field_types}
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
    return require_complete(
        {**envelope, "hits": {"total": parsed["hits"]["total"].as_py(), "hits": parsed["hits"]["hits"].values}}
    )


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that is used only for its JSON parser."""
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
