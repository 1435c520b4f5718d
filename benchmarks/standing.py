"""What differences that never change cost on their second day, and on their 400th.

Half of the gaps are missing rows and half are wrong values. The comparison has a window, so each day's run publishes
all its findings again. Days 3 to 399 are generated from what day 2 stored, once a real day 3 has stored the same.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta

import duckdb

from benchmarks.measuring import CONSISTENCIA, measure, show

FIRST_DAY, LAST = datetime(2026, 7, 24, 10, 5, tzinfo=UTC), 400
_DECLARED = """
layers: {}
comparisons:
  orders: {source: {table: shop.orders}, target: {table: raw.orders}, key: id, window: {column: made, days: 500}}
"""
# Each command, with its exit code.
_COMMANDS = {"run orders --json": 1, "status --json": 1, "investigate --layer orders": 0}
_TRANSLATIONS = "consistencia-translations"
_COUNTERS, _RUN_IDS = ("secuencia", "ronda"), ("run_id", "report_run_id")


def main(folder, gaps, repeats):
    second, third, generated, last = (folder / name for name in ("day 2", "day 3", "generated day 3", "day 400"))
    _build(second, gaps)
    _command(second, 1, "run orders --json")
    shutil.copytree(second, last)
    _command(last, 2, "run orders --json")
    for copy in (third, generated):
        shutil.copytree(last, copy)
    _command(third, 3, "run orders --json")
    _generate(generated, 3)
    _require_alike(third, generated)
    _generate(last, LAST - 1)

    days = {2: second, LAST: last}
    measured = {(command, day): [] for command in _COMMANDS for day in days}
    for _ in range(repeats):
        for day, before in days.items():
            trial = shutil.copytree(before, folder / "trial")
            # Every day but the first two finds its queries translated already.
            shutil.copytree(third / "home" / _TRANSLATIONS, trial / "home" / _TRANSLATIONS, dirs_exist_ok=True)
            for command in _COMMANDS:
                measured[command, day].append(_command(trial, day, command))
            assert json.loads(measured["status --json", day][-1].output)["layers"]["orders"]["open_gaps"] == gaps
            sizes = _check(trial, day, gaps)
            shutil.rmtree(trial)
            print(f"standing, after day {day}: {sizes}", flush=True)
    for (command, day), runs in measured.items():
        show(f"standing, {gaps:,} gaps, {command.split()[0]} on day {day}", *runs)


def _build(folder, gaps):
    folder.mkdir(parents=True)
    (folder / "consistencia.yaml").write_text(_DECLARED)
    with _connect(folder) as db:
        db.execute(f"""
            CREATE SCHEMA shop; CREATE SCHEMA raw;
            CREATE TABLE shop.orders AS
            SELECT id, id * 3 AS amount, TIMESTAMPTZ '{FIRST_DAY - timedelta(days=1)}' AS made
            FROM range({gaps * 4}) AS numbers(id);
            CREATE TABLE raw.orders AS
            SELECT * REPLACE (amount + (id % 8 = 1)::INT AS amount) FROM shop.orders WHERE id % 8 != 0""")


def _connect(folder):
    return duckdb.connect(folder / "warehouse.duckdb").execute("SET TimeZone = 'UTC'")


def _command(folder, day, command):
    settings = {
        "CONSISTENCIA_HOME": folder / "home",
        "DUCKDB_PATH": folder / "warehouse.duckdb",
        "CONSISTENCIA_NOW": (FIRST_DAY + timedelta(days=day - 1)).isoformat(),
    }
    return measure([*CONSISTENCIA, *command.split()], settings, _COMMANDS[command])


def _tables(db):
    """The report's tables that runs write to, each with the types of its columns."""
    names = db.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'report' ORDER BY 1").fetchall()
    tables = {name: {row[0]: row[1] for row in db.execute(f"DESCRIBE report.{name}").fetchall()} for (name,) in names}
    return {name: columns for name, columns in tables.items() if "run_at" in columns}


def _generate(folder, last_day):
    """Stores the rows of day 2 again for each later day, in the order of the days."""
    with _connect(folder) as db:
        for table, columns in _tables(db).items():
            moved = [f"{name} + to_days($n) AS {name}" for name, kind in columns.items() if kind.startswith("TIME")]
            moved += [f"{name} + $n AS {name}" for name in _COUNTERS if name in columns]
            moved += [f"md5({name} || $n)::UUID::TEXT AS {name}" for name in _RUN_IDS if name in columns]
            day_2 = f"FROM report.{table} WHERE run_at = TIMESTAMPTZ '{FIRST_DAY + timedelta(days=1)}'"
            if db.execute(f"CREATE OR REPLACE TEMP TABLE day_2 AS {day_2}").fetchall() == [(0,)]:
                continue
            db.begin()
            for n in range(1, last_day - 1):
                db.execute(f"INSERT INTO report.{table} SELECT * REPLACE ({', '.join(moved)}) FROM day_2", {"n": n})
            db.commit()


def _require_alike(real, generated):
    """In every column but the runs' random ids and the machine's own time."""
    with _connect(real) as db:
        db.execute(f"ATTACH '{generated / 'warehouse.duckdb'}' AS generated (READ_ONLY)")
        for table, columns in _tables(db).items():
            kept = ", ".join(f'"{name}"' for name in columns if name not in (*_RUN_IDS, "recorded_at"))
            a, b = (f"SELECT {kept} FROM {schema}.{table}" for schema in ("report", "generated.report"))
            assert not db.execute(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}) LIMIT 1").fetchall(), table


def _check(folder, day, gaps):
    """Every gap has been seen on each day. Returns the number of rows in each table that has any."""
    with _connect(folder) as db:
        states = db.execute("SELECT dias, persistente, count(*) FROM report.faltantes_persistentes GROUP BY ALL")
        assert states.fetchall() == [(day, True, gaps)]
        sizes = {table: db.execute(f"SELECT count(*) FROM report.{table}").fetchone()[0] for table in _tables(db)}
    return ", ".join(f"{table} {rows:,}" for table, rows in sizes.items() if rows)
