"""The limit: a sliced listing of the doc values that the product reads, kept nowhere.

Python's cycle collector is off, as the product has it during a listing.
"""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from elasticsearch import Elasticsearch
from elasticsearch.serializer import OrjsonSerializer

FIELDS = [{"field": "uuid.keyword"}, {"field": "rfc.keyword"}, {"field": "updatedat", "format": "epoch_millis"}]


def main(lower_millis, end_millis):
    es = Elasticsearch(os.environ["ELK_HOST"], serializer=OrjsonSerializer(), request_timeout=120)
    query = {"range": {"issuedat": {"gte": lower_millis, "lt": end_millis, "format": "epoch_millis"}}}

    def read(pit, part):
        count, after = 0, {}
        while True:
            hits = es.search(
                pit={"id": pit, "keep_alive": "5m"},
                slice=part,
                query=query,
                size=10_000,
                sort=[{"_shard_doc": "asc"}],
                source=False,
                stored_fields="_none_",
                docvalue_fields=FIELDS,
                track_total_hits=False,
                **after,
            )["hits"]["hits"]
            count += len(hits)
            if len(hits) < 10_000:
                return count
            after = {"search_after": hits[-1]["sort"]}

    pits, slices = [], []
    for index in es.indices.resolve_index(name="invoices*")["indices"]:
        shards = es.search(index=index["name"], size=0, track_total_hits=False)["_shards"]["total"]
        pits.append(es.open_point_in_time(index=index["name"], keep_alive="5m")["id"])
        slices += [(pits[-1], {"id": number, "max": shards}) for number in range(shards)]
    with ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(lambda part: read(*part), slices)))
    for pit in pits:
        es.close_point_in_time(id=pit)


if __name__ == "__main__":
    gc.disable()
    main(*map(int, sys.argv[1:]))
