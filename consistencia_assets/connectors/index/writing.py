"""Whole documents: what the index has, and creating those that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from consistencia_assets.connectors.index.cluster import Cluster, Json
from consistencia_assets.connectors.index.reading import rfc_query


@dataclass(frozen=True)
class Document:
    index: str
    id: str
    routing: str | None
    source: Json


def mapped_fields(cluster: Cluster, name: str) -> Json:
    """The `properties` of an index, or of the last index behind an alias."""
    mappings = cluster.call(lambda es: es.indices.get_mapping(index=name)).body
    return dict(mappings[max(mappings)]["mappings"].get("properties", {}))


def sample(cluster: Cluster, indices: Sequence[str], size: int, rfc: str | None = None) -> list[Document]:
    """Some documents. With `rfc`, of that RFC or one whose name contains it."""
    hits = cluster.search(index=indices, size=size, query=rfc_query([rfc]) if rfc else None)["hits"]["hits"]
    return [Document(hit["_index"], hit["_id"], hit.get("_routing"), hit.get("_source", {})) for hit in hits]


def create(cluster: Cluster, documents: Sequence[Document]) -> list[tuple[int, str]]:
    """Each document's status and, if it failed, why. One that exists stays as it is, with 409."""
    lines = [
        orjson.dumps(line)
        for document in documents
        for line in (
            {"create": {"_index": document.index, "_id": document.id, "routing": document.routing}},
            document.source,
        )
    ]
    # Refreshed, so that the look which closes their gaps sees them.
    reply = cluster.call(lambda es: es.bulk(operations=lines, refresh=True))  # type: ignore[arg-type]
    outcomes = [item["create"] for item in reply["items"]]
    return [(outcome["status"], str(outcome.get("error", {}).get("reason", ""))) for outcome in outcomes]
