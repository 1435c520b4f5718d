"""`consistencia diff` beside datacompy: on two CSV files, on two workbooks, and on Parquet files against a table."""

import json
from collections import Counter

import duckdb
import xlsxwriter

from benchmarks.measuring import CONSISTENCIA, measure, script, show_table

FEW_ROWS, PARQUET_FILES = 100, 1000
_ORDERS = """
    SELECT
        {key} AS id,
        'customer ' || hash(n, 1) % 100000 AS customer,
        ['paid', 'sent', 'returned'][CAST(hash(n, 2) % 3 + 1 AS INTEGER)] AS status,
        CAST((hash(n, 3) % 1000000 + CAST({changed} AS INTEGER)) / 100 AS DECIMAL(12, 2)) AS amount,
        CAST(hash(n, 4) % 20 AS INTEGER) AS units,
        TIMESTAMP '2026-01-01' + to_seconds(CAST(hash(n, 5) % 30000000 AS BIGINT)) AS updated_at
    FROM range({rows}) AS numbers(n)
    WHERE {kept}
    ORDER BY {order}
"""


def orders(rows, each=None, *, spread=False):
    """The queries of a source and of its copy, which is in another order and has the faults of `planted_in`.

    With `spread`, the wrong rows lie evenly among the others: the source has even ids, and the surplus ones are odd.
    Otherwise they are the first rows and the last.
    """
    each = planted_in(rows, each)["missing"]
    step = rows // each // 2
    place = f"IF(n < {rows}, n % {step} * {2 * each} + n // {step}, n)" if spread else "n"
    key = f"IF(n < {rows}, 2 * n, (n - {rows}) * {4 * step} + 1)" if spread else "n"
    faults = {"changed": f"{place} < {2 * each}", "kept": f"{place} >= {each}", "order": "hash(n)"}
    source = _ORDERS.format(key=key, rows=rows, changed="false", kept="true", order="n")
    return source, _ORDERS.format(key=key, rows=rows + each, **faults)


def planted_in(rows, each=None):
    """The number of faults of each kind in a copy: unless `each` is given, 0.1% of the rows in all."""
    return Counter(dict.fromkeys(("missing", "surplus", "different"), each or max(1, rows // 3000)))


def csv_files(folder, rows, repeats):
    for size in (FEW_ROWS, rows):
        paths = [folder / "orders.csv", folder / "orders_copy.csv"]
        with duckdb.connect() as db:
            for query, path in zip(orders(size), paths, strict=True):
                db.sql(query).write_csv(str(path))
        _beside_datacompy(
            f"two CSV files of {size:,} rows", paths, paths, {"CONSISTENCIA_HOME": folder / "home"}, size, repeats
        )


def workbooks(folder, rows, repeats):
    for size in (FEW_ROWS, rows):
        paths = [folder / "orders.xlsx", folder / "orders_copy.xlsx"]
        for query, path in zip(orders(size), paths, strict=True):
            _write_workbook(query, path)
        _beside_datacompy(
            f"two workbooks of {size:,} rows", paths, paths, {"CONSISTENCIA_HOME": folder / "home"}, size, repeats
        )


def _write_workbook(query, path):
    """XlsxWriter writes the same XML as Excel does, with shared strings."""
    with duckdb.connect() as db, xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        rows, sheet = db.sql(query), book.add_worksheet()
        for line, row in enumerate([rows.columns, *rows.fetchall()]):
            sheet.write_row(line, 0, row)


def parquet_files(folder, rows, repeats):
    (export := folder / "export").mkdir()
    source, copy = orders(rows)
    with duckdb.connect(file := folder / "parquet_copy.duckdb") as db:
        db.execute(f"CREATE TABLE orders AS {copy}; CREATE TEMP TABLE source AS {source}")
        for n in range(PARQUET_FILES):
            start, end = n * rows // PARQUET_FILES, (n + 1) * rows // PARQUET_FILES
            db.sql(f"FROM source WHERE id >= {start} AND id < {end}").write_parquet(str(export / f"part{n}.parquet"))
    title = f"{PARQUET_FILES:,} Parquet files of {rows:,} rows in all, against a table"
    settings = {"CONSISTENCIA_HOME": folder / "home", "DUCKDB_PATH": file}
    _beside_datacompy(title, [export, "main.orders"], [export, file], settings, rows, repeats)


def _beside_datacompy(title, our_sides, their_sides, settings, rows, repeats):
    commands = {
        "`consistencia diff`": ([*CONSISTENCIA, "diff", *map(str, our_sides), "--key", "id", "--json"], 1),
        "pandas and datacompy": (script("datacompy_peer", *their_sides), 0),
    }
    runs, expected = {name: [] for name in commands}, {"source_rows": rows, "target_rows": rows, **planted_in(rows)}
    # In turns, so that a busy moment does not fall on one alone.
    for _ in range(repeats):
        for name, (command, exits) in commands.items():
            runs[name].append(run := measure(command, settings, exits))
            assert expected.items() <= json.loads(run.output).items(), (name, run.output, expected)
    show_table(title, {name: (some, "right") for name, some in runs.items()})
