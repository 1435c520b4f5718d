"""Compares two CSV files by `id` with pandas and datacompy, and prints the counts as `consistencia diff` does."""

import json
import sys

import pandas as pd
from datacompy import PandasCompare

source, target = map(pd.read_csv, sys.argv[1:])
compared = PandasCompare(source, target, join_columns="id")
different = len(compared.intersect_rows) - int(compared.count_matching_rows())
counts = {"missing": len(compared.df1_unq_rows), "surplus": len(compared.df2_unq_rows), "different": different}
print(json.dumps({"source_rows": len(source), "target_rows": len(target), **counts}))
