"""What a month of 40 feeds would bill on BigQuery, worked out from the statements that they run.

No emulator bills. So the feeds run from PostgreSQL into DuckDB, with the buckets that they have on BigQuery, and the
large table stands for one of 10 GB. Each statement is priced from above: every column of the partitions that its
constant buckets leave, and those again for a DELETE or an UPDATE; at least 10 MB for each table. Clustering is given no
credit. A load job is free, and so is reading a table without a query.
"""

import re
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import yaml

from benchmarks.bytes_billed import LEAST, column_bytes
from consistencia_assets.feeds.table import writing
from consistencia_assets.feeds.table.buckets import BUCKETS
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Table, WorkTable
from consistencia_assets_tests.support.postgres import Database, start_postgres
from consistencia_assets_tests.support.world import World

LARGE_ROWS, LARGE_BYTES, SMALL_ROWS, SMALL_FEEDS = 100_000, 10**10, 1000, 39
CHANGED_ROWS, CYCLES_A_MONTH, PROOFS_A_MONTH, DOLLARS_A_BYTE = 100, 30 * 96, 30, 6.25 / 2**40
_ROWS = """
SELECT md5(n::text)::uuid AS id, TIMESTAMPTZ '2026-01-01Z' + n * INTERVAL '1 second' AS updated_at,
    n::numeric(12, 2) AS total, repeat(md5(n::text), 13) AS note
FROM generate_series({}, {}) AS n"""


class Bill:
    """Prices each statement as it is run. The statements of one transaction count as a job each."""

    def __init__(self):
        self.bytes, self.statements, self.intervals = Counter(), Counter(), {}
        # The large table's own rows are as wide as these, and it has this many times as many.
        self.row_bytes = 38 + 8 + 16 + 13 * 32 + 2 + 8
        self.scale = LARGE_BYTES / (LARGE_ROWS * self.row_bytes)

    def partitions_for(self, layout, first_bytes, plain=writing.partitions_for):
        ranges = plain(layout, int(first_bytes * (self.scale if layout.copy.name == "large" else 1)))
        self.intervals[layout.copy.name] = ranges.interval
        return ranges

    def add(self, warehouse, query):
        named = [table for table in query.tables.values() if isinstance(table, Table | WorkTable)]
        feed = "large" if any("large" in str(table) for table in named) else "others"
        self.statements[feed] += 1
        for table in named:
            if isinstance(table, Table) and table.name == "large":
                self.bytes[feed] += self._of_the_large_copy(query.text)
            else:
                self.bytes[feed] += max(LEAST, self._of_work(warehouse, table))

    def _of_work(self, warehouse, table):
        if not isinstance(table, WorkTable):
            return 0
        rows = pq.read_table(warehouse._path(table))
        return sum(map(column_bytes, rows.columns)) * (self.scale if rows.num_rows >= LARGE_ROWS else 1)

    def _of_the_large_copy(self, text):
        if text.startswith("INSERT INTO {t0}"):
            return 0
        share, interval = 1, self.intervals.get("large")
        if found := re.search(r"_key_bucket IN \(([\d, ]+)\)", text):
            share = len({int(bucket) // interval for bucket in found[1].split(",")}) * interval / BUCKETS
        return max(LEAST, share * LARGE_BYTES) * (2 if text.startswith(("DELETE", "UPDATE")) else 1)

    def show(self, title, times):
        size, statements = self.bytes.total(), self.statements.total()
        parts = (
            f"{self.bytes['large'] / 1e9:.2f} GB for the large feed, {self.bytes['others'] / 1e9:.2f} for the others"
        )
        print(f"{title}: {statements} statements; {parts}; ${size * times * DOLLARS_A_BYTE:.2f} a month", flush=True)


def main():
    for has_buckets in (True, False):
        print("With buckets" if has_buckets else "A copy from before 0.3.0, which has no buckets")
        with tempfile.TemporaryDirectory() as folder, start_postgres() as port, World(Path(folder)) as world:
            price_a_month(world, Database(port), has_buckets)


def price_a_month(world, database, has_buckets):
    sizes = {"large": LARGE_ROWS, **{f"small{n}": SMALL_ROWS for n in range(SMALL_FEEDS)}}
    for name, rows in sizes.items():
        database.execute(f"CREATE TABLE {name} AS {_ROWS.format(1, rows)}; ALTER TABLE {name} ADD PRIMARY KEY (id)")
    shared = {"key": "id", "cursor": "updated_at", "checks": {"positive": "total >= 0"}}
    feeds = {name: {"source": {"connection": "SHOP_URL", "table": name}, "target": f"raw.{name}"} for name in sizes}
    world.declare(yaml.safe_dump({"layers": {}, "feeds": {name: one | shared for name, one in feeds.items()}}))
    bill, spell = Bill(), DuckDBWarehouse._sql

    def run(*options):
        bill.bytes.clear(), bill.statements.clear()
        with (
            patch.dict("os.environ", SHOP_URL=database.url()),
            patch.object(DuckDBWarehouse, "bills_by_partition", has_buckets),
            patch.object(DuckDBWarehouse, "_sql", lambda *given: bill.add(*given) or spell(*given)),
            patch.object(writing, "partitions_for", bill.partitions_for),
        ):
            result = world.cli("run", "--feeds", *options)
        assert result.returncode == 0, result

    def change(name, rows):
        """Half of the rows are updated, and half are new."""
        database.execute(f"""
            INSERT INTO {name} {_ROWS.format(sizes[name] + 1, sizes[name] + rows // 2)};
            UPDATE {name} SET updated_at = (SELECT MAX(updated_at) FROM {name}) - total * INTERVAL '1 microsecond',
                note = upper(note)
            WHERE total <= {rows // 2}
        """)

    run("--load-only")
    run("--load-only")
    bill.show("a cycle with nothing new", CYCLES_A_MONTH)
    for name in sizes:
        change(name, CHANGED_ROWS)
    run("--load-only")
    bill.show(f"a cycle with {CHANGED_ROWS} changed rows in each feed", CYCLES_A_MONTH)
    run()
    bill.show("the proofs", PROOFS_A_MONTH)


if __name__ == "__main__":
    main()
