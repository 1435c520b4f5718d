"""Builds the parts of a search request, in the query DSL of Elasticsearch."""

from collections.abc import Sequence

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import Json


def any_of(*queries: Json) -> Json:
    """A query for the documents that match at least one of the queries."""
    return {"bool": {"should": list(queries)}}


def all_of(*queries: Json | None) -> Json:
    """A query for the documents that match all the queries. A query that is `None` sets no condition."""
    return {"bool": {"filter": [query for query in queries if query]}}


def none_of(*queries: Json | None) -> Json:
    """A query for the documents that match none of the queries. A query that is `None` matches every document."""
    return {"bool": {"must_not": [query or {"match_all": {}} for query in queries]}}


def search_in(indices: Sequence[Index], query: Json | None = None) -> Json:
    """The `index` and `query` parameters of a search of exactly these indices. None matches every document.

    An index may have to be read through an alias that also covers other indices. The query then excludes those.
    """
    query = query or {"match_all": {}}
    if not all(index.is_read_directly for index in indices):
        query = all_of({"terms": {"_index": [index.name for index in indices]}}, query)
    return {"index": sorted({name for index in indices for name in index.read_by}), "query": query}
