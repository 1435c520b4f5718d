"""The users' present job: each pair's latest row, counts by RFC, and a look-up of two-party invoices."""

import os
import sys
from collections import Counter

import duckdb
from elasticsearch import Elasticsearch
from elasticsearch.serializer import OrjsonSerializer

PAIRS = """
CREATE TEMP TABLE pairs AS SELECT uuid, rfc FROM syntage.invoices GROUP BY uuid, rfc
HAVING epoch_ms(arg_max(issuedat, load_dts)) >= $1 AND epoch_ms(arg_max(issuedat, load_dts)) < $2
"""
TWO_PARTY = """
SELECT uuid, list(rfc) FROM pairs WHERE uuid IN (SELECT uuid FROM pairs GROUP BY uuid HAVING count(*) > 1) GROUP BY uuid
"""
BATCH = 5_000


def main(lower, end):
    with duckdb.connect(os.environ["DUCKDB_PATH"], read_only=True) as db:
        db.execute("SET enable_progress_bar = false").execute(PAIRS, [lower, end])
        logged = Counter(dict(db.execute("SELECT rfc, count(*) FROM pairs GROUP BY rfc").fetchall()))
        parties = dict(db.execute(TWO_PARTY).fetchall())

    es = Elasticsearch(os.environ["ELK_HOST"], serializer=OrjsonSerializer(), request_timeout=120)
    buckets = es.search(
        index="invoices*",
        size=0,
        request_cache=False,
        query={"range": {"issuedat": {"gte": lower, "lt": end}}},
        aggs={"rfcs": {"terms": {"field": "rfc.keyword", "size": 10_000}}},
    )["aggregations"]["rfcs"]["buckets"]
    indexed = Counter({bucket["key"]: bucket["doc_count"] for bucket in buckets})

    uuids, holders = list(parties), {}
    for start in range(0, len(uuids), BATCH):
        hits = es.search(
            index="invoices*",
            size=2 * BATCH,
            query={"bool": {"filter": {"terms": {"uuid.keyword": uuids[start : start + BATCH]}}}},
            stored_fields="_none_",
            docvalue_fields=["uuid.keyword", "rfc.keyword"],
        )["hits"]["hits"]
        for hit in hits:
            holders.setdefault(hit["fields"]["uuid.keyword"][0], set()).update(hit["fields"]["rfc.keyword"])
    collisions = Counter(rfc for uuid, held in holders.items() for rfc in parties[uuid] if rfc not in held)
    # A Counter drops what is negative, so one RFC's surplus hides no loss of another.
    print((logged - indexed - collisions).total())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
