"""Compares two sides by `id` with pandas and datacompy, and prints the counts as `consistencia diff` does."""

import json
import sys

import pandas as pd
from datacompy import PandasCompare


def frame(path):
    """A CSV file, a workbook, the table `orders` of a DuckDB file, or a folder of Parquet files."""
    if path.endswith(".csv"):
        return pd.read_csv(path)
    if path.endswith(".xlsx"):
        return pd.read_excel(path, engine="calamine")
    import duckdb

    # DuckDB gives decimals as floats. pandas' own reader gives Python objects, which are far slower to compare.
    if path.endswith(".duckdb"):
        return duckdb.connect(path, read_only=True).table("orders").df()
    return duckdb.read_parquet(f"{path}/*.parquet").df()


source, target = map(frame, sys.argv[1:])
compared = PandasCompare(source, target, join_columns="id")
different = len(compared.intersect_rows) - int(compared.count_matching_rows())
counts = {"missing": len(compared.df1_unq_rows), "surplus": len(compared.df2_unq_rows), "different": different}
print(json.dumps({"source_rows": len(source), "target_rows": len(target), **counts}))
