"""What a user would write instead: helpers.scan, pandas and datacompy."""

import os
import sys

import duckdb
import pandas as pd
from datacompy import PandasCompare
from elasticsearch import Elasticsearch, helpers

LATEST = """
SELECT lower(uuid) AS uuid, lower(rfc) AS rfc, epoch_ms(updatedat) AS updatedat FROM syntage.invoices
QUALIFY row_number() OVER (PARTITION BY uuid, rfc ORDER BY load_dts DESC) = 1
    AND epoch_ms(issuedat) >= ? AND epoch_ms(issuedat) < ?
"""

if __name__ == "__main__":
    lower, end = map(int, sys.argv[1:])
    with duckdb.connect(os.environ["DUCKDB_PATH"], read_only=True) as db:
        log = db.execute("SET enable_progress_bar = false").execute(LATEST, [lower, end]).df()
    query = {"query": {"range": {"issuedat": {"gte": lower, "lt": end}}}, "_source": ["uuid", "rfc", "updatedat"]}
    hits = helpers.scan(
        Elasticsearch(os.environ["ELK_HOST"], request_timeout=120), query, index="invoices*", size=10_000
    )
    index = pd.DataFrame(hit["_source"] for hit in hits)
    index["uuid"], index["rfc"] = index["uuid"].str.lower(), index["rfc"].str.lower()
    print(f"{len(PandasCompare(log, index, join_columns=['uuid', 'rfc']).df1_unq_rows):,} missing")
