"""Whole documents: what the index has, and creating those that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Forbidden, Json
from consistencia_assets.systems.elasticsearch.paging import scope


@dataclass(frozen=True)
class Document:
    index: str
    id: str
    routing: str | None
    source: Json


def sample(cluster: Cluster, index: Index, size: int, query: Json | None = None) -> list[Document]:
    hits = cluster.search(**scope([index], query), size=min(size, index.page_size))["hits"]["hits"]
    return [Document(hit["_index"], hit["_id"], hit.get("_routing"), hit.get("_source", {})) for hit in hits]


def create(cluster: Cluster, documents: Sequence[Document]) -> list[tuple[int, str]]:
    """Each document's status and, if it failed, why. One that exists stays as it is, with 409."""
    lines = []
    for document in documents:
        routing = {"routing": document.routing} if document.routing else {}
        action = {"create": {"_index": document.index, "_id": document.id, **routing}}
        lines += [orjson.dumps(action), orjson.dumps(document.source)]
    reply = cluster.call(lambda es: es.bulk(operations=lines))  # type: ignore[arg-type]
    outcomes = [item["create"] for item in reply["items"]]
    return [(outcome["status"], str(outcome.get("error", {}).get("reason", ""))) for outcome in outcomes]


def refresh(cluster: Cluster, names: Sequence[str]) -> bool:
    """Makes what was written visible to searches. False without the privilege `maintenance`."""
    try:
        reply = cluster.call(lambda es: es.indices.refresh(index=names))
    except Forbidden:
        return False
    return not reply["_shards"]["failed"]
