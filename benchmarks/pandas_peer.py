"""What a careful user would write instead: helpers.scan of doc values, pandas and datacompy."""

import gc
import os
import sys

import duckdb
import pandas as pd
from datacompy import PandasCompare
from elasticsearch import Elasticsearch, helpers
from elasticsearch.serializer import OrjsonSerializer

LATEST = """
SELECT lower(uuid) AS uuid, lower(rfc) AS rfc, epoch_ms(updatedat) AS updatedat FROM syntage.invoices
QUALIFY row_number() OVER (PARTITION BY uuid, rfc ORDER BY load_dts DESC) = 1
    AND epoch_ms(issuedat) >= ? AND epoch_ms(issuedat) < ?
"""
FIELDS = ["uuid.keyword", "rfc.keyword", {"field": "updatedat", "format": "epoch_millis"}]


def main(lower, end):
    with duckdb.connect(os.environ["DUCKDB_PATH"], read_only=True) as db:
        log = db.execute("SET enable_progress_bar = false").execute(LATEST, [lower, end]).df()
    query = {
        "query": {"range": {"issuedat": {"gte": lower, "lt": end}}},
        "stored_fields": "_none_",
        "docvalue_fields": FIELDS,
    }
    es = Elasticsearch(os.environ["ELK_HOST"], serializer=OrjsonSerializer(), request_timeout=120)
    found = (hit["fields"] for hit in helpers.scan(es, query, index="invoices*", size=10_000))
    index = pd.DataFrame(
        ((one["uuid.keyword"][0].lower(), one["rfc.keyword"][0].lower(), int(one["updatedat"][0])) for one in found),
        columns=["uuid", "rfc", "updatedat"],
    )
    unmatched = PandasCompare(log, index, join_columns=["uuid", "rfc"]).df1_unq_rows
    # A uuid that the index has under the other party's RFC is a collision, and no loss.
    print(len(unmatched[~unmatched["uuid"].isin(index["uuid"])]))


if __name__ == "__main__":
    gc.disable()
    main(*map(int, sys.argv[1:]))
