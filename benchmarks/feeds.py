"""Feeds from PostgreSQL and from mail into DuckDB. The loads of one table run beside dlt's."""

import shutil
from collections import defaultdict
from datetime import date, timedelta

import duckdb
import yaml

from benchmarks.diff_tables import _USUAL, postgres
from benchmarks.measuring import CONSISTENCIA, measure, script, show, show_table
from consistencia_assets_tests.support.dovecot import ImapMailbox, start_dovecot
from consistencia_assets_tests.support.mail import COLUMNS, SENDER, mail

SCENARIOS = ("feed", "feed_cycle", "feed_mail", "feed_tenfold")
SMALL_FEEDS, SMALL_ROWS, MAILS, ROWS_IN_A_MAIL = 40, 1000, 1000, 20
# Each row is newer than the last, and none is in the future.
_COLUMNS = {"id": "n", **_USUAL, "updated_at": "TIMESTAMP '2020-01-01' + n * INTERVAL '1.000001 second'"}
_TOTALS = "SELECT COUNT(*), SUM(id), SUM(amount), SUM(LENGTH(note)), MAX(updated_at) FROM {}"


def main(folder, chosen, rows, repeats):
    folder = folder / "feeds"
    folder.mkdir()
    with postgres() as database:
        if "feed" in chosen:
            one_table(folder, database, rows, repeats)
        if "feed_cycle" in chosen:
            cycle(folder, database, repeats)
        if "feed_tenfold" in chosen:
            one_table(folder, database, rows * 10, 1, with_peer=False)
    if "feed_mail" in chosen:
        mails(folder, repeats)
    shutil.rmtree(folder)


def one_table(folder, database, rows, repeats, *, with_peer=True):
    declare(folder, orders=table_feed("orders"))
    fill(database, "orders", rows)
    commands = {"`consistencia run --load-only`": [*CONSISTENCIA, "run", "orders", "--load-only"]}
    commands |= {"dlt, connectorx": script("dlt_peer")} if with_peer else {}
    given = [settings(folder / f"home{n}", SHOP_URL=database.url()) for n in range(len(commands))]
    runs, proofs = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def load(title):
        for (name, command), its_settings in zip(commands.items(), given, strict=True):
            runs[title][name].append(measure(command, its_settings))
            require_equal(database, its_settings, "orders")

    def prove(title):
        proofs[title].append(measure([*CONSISTENCIA, "run", "orders"], given[0]))
        require_equal(database, given[0], "orders")

    for _ in range(repeats):
        database.execute(f"DELETE FROM orders WHERE id > {rows}")
        settle(database, "orders")
        for its_settings in given:
            empty(its_settings)
        load(f"a first load of {rows:,} rows")
        load("then one with nothing new")
        database.execute(f"INSERT INTO orders {generated(rows + 1, rows + rows // 100)}")
        load("then one of 1% new rows")
        prove(f"the proof of {rows:,} rows")
        database.execute("UPDATE orders SET amount = amount + 0.01 WHERE id % 1000 = 0")
        prove("the proof, and mending 0.1% of them")
    for title, by_name in runs.items():
        show_table(title, {name: (measured, "equal totals") for name, measured in by_name.items()})
    for title, measured in proofs.items():
        show(title, *measured)


def cycle(folder, database, repeats):
    names = [f"table{n}" for n in range(SMALL_FEEDS)]
    declare(folder, **{name: table_feed(name) for name in names})
    for name in names:
        fill(database, name, SMALL_ROWS)
    given, first, later = settings(folder / "home", SHOP_URL=database.url()), [], []
    command = [*CONSISTENCIA, "run", "--feeds", "--load-only"]
    for _ in range(repeats):
        empty(given)
        first.append(measure(command, given))
        for name in names:
            database.execute(f"UPDATE {name} SET amount = amount + 1, updated_at = updated_at + '1 day' WHERE id <= 10")
        later.append(measure(command, given))
        for name in names:
            require_equal(database, given, name)
    show(f"a first cycle of {SMALL_FEEDS} feeds of {SMALL_ROWS:,} rows", *first)
    show("then one with 10 changed rows in each", *later)


def mails(folder, repeats):
    source = {"connection": "MAIL_URL", "from": SENDER, "attachment": "merma*"}
    declare(folder, merma={"source": source, "target": "raw.merma", "columns": COLUMNS})
    days = [date(2024, 1, 1) + timedelta(days=n) for n in range(MAILS)]
    lines = [[f"{day},sku{row},{row}.5" for row in range(ROWS_IN_A_MAIL)] for day in days]
    titles = {f"a first load of {MAILS:,} mails": ["--load-only"], "then one with no new mail": ["--load-only"]}
    titles["the proof of those mails"] = []
    runs = defaultdict(list)
    with start_dovecot() as server:
        box = ImapMailbox(server)
        box.deliver(*(mail({"merma.csv": "\n".join([",".join(COLUMNS), *rows])}) for rows in lines))
        given = settings(folder / "home", MAIL_URL=box.url)
        for _ in range(repeats):
            empty(given)
            for title, options in titles.items():
                runs[title].append(measure([*CONSISTENCIA, "run", "merma", *options], given))
                assert in_copy(given, "SELECT COUNT(*) FROM raw.merma") == [(MAILS * ROWS_IN_A_MAIL,)]
    for title, measured in runs.items():
        show(title, *measured)


def table_feed(name, schema="public"):
    source = {"connection": "SHOP_URL", "table": f"{schema}.{name}"}
    return {"source": source, "target": f"raw.{name}", "key": "id", "cursor": "updated_at"}


def declare(folder, **feeds):
    (folder / "consistencia.yaml").write_text(yaml.safe_dump({"feeds": feeds}, sort_keys=False))


def settings(home, **connections):
    return {"CONSISTENCIA_HOME": home, "HOME": home, "RUNTIME__DLTHUB_TELEMETRY": "false", **connections}


def empty(given):
    shutil.rmtree(given["CONSISTENCIA_HOME"], ignore_errors=True)
    given["CONSISTENCIA_HOME"].mkdir()


def generated(first, last):
    columns = ", ".join(f"{sql} AS {name}" for name, sql in _COLUMNS.items())
    return f"SELECT {columns} FROM generate_series({first}, {last}::int8) AS n"


def fill(database, table, rows):
    database.execute(f"""
        DROP TABLE IF EXISTS {table};
        CREATE TABLE {table} AS {generated(1, rows)};
        ALTER TABLE {table} ADD PRIMARY KEY (id);
        CREATE INDEX ON {table} (updated_at)""")


def settle(database, table):
    database.execute(f"VACUUM (FREEZE, ANALYZE) {table}")
    database.execute("CHECKPOINT")


def in_copy(given, query):
    with duckdb.connect(given["CONSISTENCIA_HOME"] / "warehouse.duckdb", read_only=True) as copy:
        return copy.execute(query).fetchall()


def require_equal(database, given, table):
    found, expected = in_copy(given, _TOTALS.format(f"raw.{table}")), database.execute(_TOTALS.format(table))
    assert found == expected, (found, expected)
