"""The count method: the log's uuids against the index's documents, by RFC and by `cardinality`."""

import os
import sys

import duckdb
from elasticsearch import Elasticsearch

COUNTS = """
SELECT rfc, count(DISTINCT uuid) FROM syntage.invoices
WHERE epoch_ms(issuedat) >= ? AND epoch_ms(issuedat) < ? GROUP BY ROLLUP (rfc)
"""

if __name__ == "__main__":
    lower, end = map(int, sys.argv[1:])
    with duckdb.connect(os.environ["DUCKDB_PATH"], read_only=True) as db:
        logged = dict(db.execute("SET enable_progress_bar = false").execute(COUNTS, [lower, end]).fetchall())
    found = Elasticsearch(os.environ["ELK_HOST"], request_timeout=120).search(
        index="invoices*",
        size=0,
        request_cache=False,
        query={"range": {"issuedat": {"gte": lower, "lt": end}}},
        aggs={
            "rfcs": {"terms": {"field": "rfc.keyword", "size": 10_000}},
            "uuids": {"cardinality": {"field": "uuid.keyword"}},
        },
    )["aggregations"]
    indexed = {bucket["key"]: bucket["doc_count"] for bucket in found["rfcs"]["buckets"]}
    by_cardinality = logged.pop(None) - found["uuids"]["value"]
    by_rfc = sum(max(count - indexed.get(rfc, 0), 0) for rfc, count in logged.items())
    print(f"{by_rfc:,} missing by RFC, {by_cardinality:,} by cardinality, and no id")
