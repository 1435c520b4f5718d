"""A table of MySQL against its copy in DuckDB: `diff` beside reladiff, and a feed's first load beside dlt."""

import shutil

import duckdb

from benchmarks import diff_tables, feeds
from benchmarks.diff_files import orders, planted_in
from benchmarks.measuring import CONSISTENCIA, measure, script, show_table
from consistencia_assets_tests.support.mysql import start_mysql

SCENARIOS = ("mysql_diff", "mysql_feed")
_TABLE = """
    CREATE TABLE orders (
        id bigint PRIMARY KEY, customer varchar(40), status varchar(10), amount decimal(12, 2), units int,
        updated_at datetime(6)
    )
"""
_TOTALS = "SELECT COUNT(*), SUM(id), SUM(amount), SUM(LENGTH(customer)), MAX(updated_at) FROM {}"


def main(folder, chosen, rows, repeats):
    folder = folder / "mysql"
    folder.mkdir()
    source, copy = orders(rows, spread=True)
    with duckdb.connect(folder / "copy.duckdb") as db:
        db.sql(source).write_csv(str(folder / "orders.csv"), header=False)
        # reladiff asks for ranges of keys, which DuckDB finds quickly only in a table that is in their order.
        db.execute(f"CREATE TABLE orders AS FROM ({copy}) ORDER BY id")
    with start_mysql("mysql", "innodb-buffer-pool-size=2G", f"secure-file-priv={folder}") as server:
        # reladiff needs MD5, which MySQL 9.6 moved into a component. Without it, it may exit 0 with no finding.
        server.execute("INSTALL COMPONENT 'file://component_classic_hashing'")
        database = server.another()
        database.execute(f"{_TABLE}; LOAD DATA INFILE '{folder}/orders.csv' INTO TABLE orders FIELDS TERMINATED BY ','")
        database.execute("ANALYZE TABLE orders")
        if "mysql_diff" in chosen:
            _diff(folder, database, rows, repeats)
        if "mysql_feed" in chosen:
            _first_load(folder, database, rows, repeats)
    shutil.rmtree(folder)


def _diff(folder, database, rows, repeats):
    diff_tables.beside_reladiff(
        f"{rows:,} rows of MySQL, 0.1% wrong",
        database.url(),
        folder / "copy.duckdb",
        keys=["id"],
        values=["customer", "status", "amount", "units", "updated_at"],
        planted=planted_in(rows),
        repeats=repeats,
    )


def _first_load(folder, database, rows, repeats):
    feeds.declare(folder, orders=feeds.table_feed("orders", schema=database.name))
    commands = {
        "`consistencia run --load-only`": [*CONSISTENCIA, "run", "orders", "--load-only"],
        "dlt, connectorx": script("dlt_peer"),
    }
    given, runs = feeds.settings(folder / "home", SHOP_URL=database.url()), {name: [] for name in commands}
    expected = database.execute(_TOTALS.format("orders"))
    for _ in range(repeats):
        for name, command in commands.items():
            feeds.empty(given)
            runs[name].append(measure(command, given))
            assert feeds.in_copy(given, _TOTALS.format("raw.orders")) == expected, name
    title = f"a first load of {rows:,} rows of MySQL"
    show_table(title, {name: (measured, "equal totals") for name, measured in runs.items()})
