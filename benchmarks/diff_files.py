"""`consistencia diff` on two CSV files, beside datacompy: python -m benchmarks.diff_files [ROWS]"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.measuring import CONSISTENCIA, measure, script, show_table

ROWS = 5_000_000
FEW_ROWS = 100
_ORDERS = """
    SELECT
        n AS id,
        'customer ' || hash(n, 1) % 100000 AS customer,
        ['paid', 'sent', 'returned'][CAST(hash(n, 2) % 3 + 1 AS INTEGER)] AS status,
        CAST((hash(n, 3) % 1000000 + CAST({changed} AS INTEGER)) / 100 AS DECIMAL(12, 2)) AS amount,
        hash(n, 4) % 20 AS units,
        TIMESTAMP '2026-01-01' + to_seconds(CAST(hash(n, 5) % 30000000 AS BIGINT)) AS updated_at
    FROM range({rows}) AS numbers(n)
    WHERE {kept}
    ORDER BY {order}
"""


def files(folder, rows=ROWS, repeats=3):
    for size in (FEW_ROWS, rows):
        *paths, planted = write_orders(folder, size)
        commands = {
            "`consistencia diff`": ([*CONSISTENCIA, "diff", *map(str, paths), "--key", "id", "--json"], 1),
            "pandas and datacompy": (script("datacompy_peer", *paths), 0),
        }
        runs = {name: [] for name in commands}
        # In turns, so that a busy moment does not fall on one alone.
        for _ in range(repeats):
            for name, (command, exits) in commands.items():
                runs[name].append(run := measure(command, {"CONSISTENCIA_HOME": folder / "home"}, exits))
                assert planted.items() <= json.loads(run.output).items(), (name, run.output, planted)
        show_table(f"two CSV files of {size:,} rows", {name: (some, "right") for name, some in runs.items()})


def write_orders(folder, rows):
    """In another order, the copy lacks one row in a thousand, has as many others, and has as many amounts changed."""
    source, target, each = folder / "orders.csv", folder / "orders_copy.csv", max(1, rows // 1000)
    copy = _ORDERS.format(rows=rows + each, changed=f"n < {2 * each}", kept=f"n >= {each}", order="hash(n)")
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.sql(_ORDERS.format(rows=rows, changed="false", kept="true", order="n")).write_csv(str(source))
        db.sql(copy).write_csv(str(target))
    planted = {"source_rows": rows, "target_rows": rows, "missing": each, "surplus": each, "different": each}
    return source, target, planted


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="consistencia-benchmark-") as name:
        files(Path(name), *map(int, sys.argv[1:]))
