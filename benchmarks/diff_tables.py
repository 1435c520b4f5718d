"""`consistencia diff` beside reladiff, on a table of PostgreSQL and its copy in DuckDB."""

import json
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from adbc_driver_postgresql import dbapi

from benchmarks.measuring import CONSISTENCIA, measure, show_table
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets_tests.support.postgres import Database, start_postgres

ROWS = 5_000_000
SMALLEST = 10_000
RELADIFF = Path(sys.executable).with_name("reladiff")
# In any other zone it calls equal rows different, and it wraps its lines to the terminal.
_FOR_RELADIFF = {"TZ": "UTC", "PGTZ": "UTC", "COLUMNS": 100_000}

# In PostgreSQL's SQL, from the row's number.
_USUAL = {
    "customer": "(n * 7919 % 100003)::int4",
    "amount": "(n * 104729 % 10000019 / 100.0)::numeric(12, 2)",
    "status": "(ARRAY['open', 'paid', 'shipped', 'cancelled'])[n % 4 + 1]",
    "note": "left(md5(n::text), 12 + (n % 20)::int4)",
    "updated_at": "TIMESTAMP '2026-01-01' + n * 7 % 31536000 * INTERVAL '1.000001 second'",
}
_KEYS = {
    "integer": {"id": "n"},
    "text": {"id": "md5('key' || n)"},
    "composite": {"shop": "'shop' || n % 97", "id": "n / 97"},
}


@dataclass(frozen=True)
class Case:
    title: str
    rows: int
    # One row in so many is wrong in the copy: missing, surplus and changed in turn.
    wrong: int | None = 1000
    key: str = "integer"
    columns: int = 6
    # reladiff's time grows with the differences, so it is left out where it would take many minutes.
    with_peer: bool = True


def cases(rows):
    return {
        "diff_equal": Case(f"{rows:,} equal rows", rows, None),
        "diff_few": Case(f"{rows:,} rows, 0.1% wrong", rows),
        "diff_small": Case("100 rows, 3 wrong", 100, 33),
        "diff_wide": Case(f"{rows // 50:,} rows of 200 columns, 0.1% wrong", rows // 50, columns=200),
        "diff_text_key": Case(f"{rows // 5:,} rows by a text key, 0.1% wrong", rows // 5, key="text"),
        "diff_composite_key": Case(f"{rows // 5:,} rows by two columns, 0.1% wrong", rows // 5, key="composite"),
        "diff_everything": Case(f"{rows // 5:,} rows, all wrong", rows // 5, 1, with_peer=False),
        "diff_tenfold": Case(f"{rows * 10:,} rows, 0.1% wrong", rows * 10, with_peer=False),
    }


SCENARIOS = tuple(cases(ROWS))


@contextmanager
def postgres():
    with start_postgres("shared_buffers=1GB", "wal_level=minimal", "max_wal_senders=0", "max_wal_size=4GB") as port:
        yield Database(port)


def main(folder, chosen, rows, repeats):
    with postgres() as database:
        for name, case in cases(rows).items():
            if name in chosen:
                (folder / name).mkdir()
                run(case, database, folder / name / "copy.duckdb", repeats if case.rows <= ROWS else 1)
                shutil.rmtree(folder / name)


def run(case, database, file, repeats, link=None):
    planted, values = build(case, database, file)
    url = Database(link.port if link else database.port).url()
    beside_reladiff(case.title, url, file, _KEYS[case.key], values, planted, repeats, case.with_peer, link)


def beside_reladiff(title, url, file, keys, values, planted, repeats, with_peer=True, link=None):
    """Times both tools on the table `orders` at the URL and its copy in the file, and checks their answers."""
    settings = {"CONSISTENCIA_HOME": file.with_name("home"), "DUCKDB_PATH": file, "SHOP_URL": url}
    table = "public.orders" if url.startswith("postgresql") else "orders"
    ours = [*CONSISTENCIA, "diff", f"SHOP_URL:{table}", "main.orders", "--json", *(f"--key={name}" for name in keys)]
    theirs = [RELADIFF, url, "orders", f"duckdb://{file}", "orders", "-j", "2"]
    theirs += [*(f"-k{name}" for name in keys), *(f"-c{name}" for name in values)]
    our_runs, their_runs, verdicts = [], [], set()
    for _ in range(repeats):
        our_runs.append(measure(ours, settings, exits=int(bool(planted)), link=link))
        counts = json.loads(our_runs[-1].output)
        found = {name: counts[name] for name in (*KINDS, "pending", "by_column") if counts[name]}
        assert (found, counts["not_compared"]) == (_counts(planted), []), counts
        if with_peer:
            their_runs.append(measure(list(map(str, theirs)), settings | _FOR_RELADIFF, link=link))
            verdicts.add(_verdict(their_runs[-1].output, planted))
    table = {"`consistencia diff`": (our_runs, f"exactly the {planted.total():,} planted")}
    show_table(title, table | ({"`reladiff -j 2`": (their_runs, " or ".join(verdicts))} if verdicts else {}))


def build(case, database, file):
    """Gives the number of keys of each kind of fault, and the columns beside the key."""
    key, usual = _KEYS[case.key], list(_USUAL.items())
    more = (usual[n % len(usual)] for n in range(case.columns - 6))
    values = _USUAL | {
        f"{name}_{n}": f"(SELECT {sql} FROM (SELECT n + {n} AS n) AS t)" for n, (name, sql) in enumerate(more)
    }
    columns = ", ".join(f"{sql} AS {name}" for name, sql in (key | values).items())
    numbers = f"generate_series(1, {case.rows}::int8) AS n"
    fault = f"CASE WHEN n % {case.wrong} = 0 THEN n / {case.wrong} % 3 ELSE -1 END" if case.wrong else "-1"
    database.execute(f"""
        DROP TABLE IF EXISTS orders;
        CREATE TABLE orders AS SELECT {columns} FROM {numbers} WHERE {fault} != 1;
        ALTER TABLE orders ADD PRIMARY KEY ({", ".join(key)})""")
    database.execute("VACUUM (FREEZE, ANALYZE) orders")

    # The driver has no Arrow type for a numeric that DuckDB takes.
    amounts = [name for name in values if name.startswith("amount")]
    sent = ", ".join(f"({sql}){'::text' * (name in amounts)} AS {name}" for name, sql in (key | values).items())
    casts = [
        f"({name}::DECIMAL(12, 2) + 0.01 * (fault = 2 AND {name == 'amount'})::INT)::DECIMAL(12, 2) AS {name}"
        for name in amounts
    ]
    with dbapi.connect(database.url()) as server, server.cursor() as cursor, duckdb.connect(file) as copy:
        cursor.execute(f"SELECT {sent}, {fault} AS fault FROM {numbers} WHERE {fault} != 0")
        copy.register("sent", cursor.fetch_record_batch())
        copy.execute(f"CREATE TABLE orders AS SELECT * EXCLUDE (fault) REPLACE ({', '.join(casts)}) FROM sent")
    database.execute("CHECKPOINT")
    turns = range(1, case.rows // case.wrong + 1) if case.wrong else ()
    return Counter(("missing", "surplus", "different")[turn % 3] for turn in turns), list(values)


def _counts(planted):
    return {**planted, **({"by_column": {"amount": planted["different"]}} if planted["different"] else {})}


def _verdict(output, planted):
    """It prints a line for each side that has a row which the other lacks."""
    signs = Counter(line[0] for line in output.splitlines() if line)
    right = Counter({"-": planted["missing"] + planted["different"], "+": planted["surplus"] + planted["different"]})
    return "right" if signs == right else f"**wrong**: {signs.total():,} lines, for {right.total():,}"
