"""Learns from an index's documents what its mapping does not say, such as whether a field is ever filled."""

from collections.abc import Sequence

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import MOST_HITS, Cluster, Json
from consistencia_assets.systems.elasticsearch.fields import Field, source_value
from consistencia_assets.systems.elasticsearch.queries import search_in

_SAMPLE_SIZE = 100


def sample_hits(cluster: Cluster, index: Index, fields: Sequence[Field]) -> list[Json]:
    """Some documents of the index, as hits whose `_source` has only these fields."""
    paths = [field.path for field in fields if field.in_source]
    reply = cluster.search(**search_in([index]), size=min(_SAMPLE_SIZE, index.page_size), source=paths or False)
    return list(reply["hits"]["hits"])


def is_in_any_document(cluster: Cluster, index: Index, field: Field) -> bool:
    """Whether a search finds a document with a value in the field. A template may map a field that no document has."""
    # A field without a type is not mapped, so no search can find it.
    if not field.type:
        return False
    query = {"exists": {"field": field.doc_values or field.searched or field.path}}
    return bool(cluster.search(**search_in([index], query), size=1, source=False)["hits"]["hits"])


def filled_fields(cluster: Cluster, index: Index, fields: Sequence[Field]) -> set[str]:
    """The names of the fields for which a sample of the documents, or else a search, shows a value."""
    if not fields:
        return set()
    sources = [hit.get("_source", {}) for hit in sample_hits(cluster, index, fields)]
    return {
        field.name
        for field in fields
        if any(source_value(source, field.path) for source in sources) or is_in_any_document(cluster, index, field)
    }


def distinct_values(cluster: Cluster, index: Index, field: str) -> list[str] | None:
    """Every value among the doc values of a keyword field, or None if they are too many for one reply."""
    aggs = {"values": {"terms": {"field": field, "size": MOST_HITS}}}
    # A server that has no hit and no total to gather may report that its search terminated early, so both are asked
    # for.
    reply = cluster.search(**search_in([index]), aggs=aggs, size=1, source=False, track_total_hits=True)
    found = reply["aggregations"]["values"]
    return None if found["sum_other_doc_count"] else [bucket["key"] for bucket in found["buckets"]]
