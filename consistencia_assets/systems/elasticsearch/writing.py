"""Reads and creates complete documents, for a repair that adds missing documents to an index."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Forbidden, Json
from consistencia_assets.systems.elasticsearch.queries import search_in


@dataclass(frozen=True)
class Document:
    """A document, with the index, the `_id` and the routing under which it is stored."""

    index: str
    id: str
    routing: str | None
    source: Json


def sample(cluster: Cluster, index: Index, size: int, query: Json | None = None) -> list[Document]:
    """Up to `size` of the index's documents that match the query, with all of their `_source`."""
    hits = cluster.search(**search_in([index], query), size=min(size, index.page_size))["hits"]["hits"]
    return [Document(hit["_index"], hit["_id"], hit.get("_routing"), hit.get("_source", {})) for hit in hits]


def create(cluster: Cluster, documents: Sequence[Document]) -> list[tuple[int, str]]:
    """Creates the documents in one bulk request. It returns each one's HTTP status, and the reason if it failed.

    A document that exists already is left as it is, and gets the status 409.
    """
    lines = []
    for document in documents:
        routing = {"routing": document.routing} if document.routing else {}
        action = {"create": {"_index": document.index, "_id": document.id, **routing}}
        lines += [orjson.dumps(action), orjson.dumps(document.source)]
    reply = cluster.call(lambda es: es.bulk(operations=lines))  # type: ignore[arg-type]
    outcomes = [item["create"] for item in reply["items"]]
    return [(outcome["status"], str(outcome.get("error", {}).get("reason", ""))) for outcome in outcomes]


def refresh(cluster: Cluster, names: Sequence[str]) -> bool:
    """Makes recent writes visible to searches. It returns False if a shard failed, or the role lacks `maintenance`."""
    try:
        reply = cluster.call(lambda es: es.indices.refresh(index=names))
    except Forbidden:
        return False
    return not reply["_shards"]["failed"]
