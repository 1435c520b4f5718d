"""What the tests of every format share: putting back what a release stored, and seeing that it is still there."""

import json
from collections import Counter
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import dagster as dg

from consistencia_assets_tests.released.incident import tick_alerts

_FROM_TEXT = {
    "TIMESTAMP": datetime.fromisoformat,
    "DATETIME": datetime.fromisoformat,
    "DATE": date.fromisoformat,
    "TIME": time.fromisoformat,
    "NUMERIC": Decimal,
    "BIGNUMERIC": Decimal,
    "BYTES": bytes.fromhex,
}


def read_fixture(name):
    return json.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def as_text(value):
    """For a value that JSON has no type for."""
    if isinstance(value, bytes):
        return value.hex()
    return f"{value.normalize():f}" if isinstance(value, Decimal) else value.isoformat()


def as_stored(rows, columns):
    """A fixture's row may leave out its NULLs."""
    return sorted(json.dumps({name: r.get(name) for name in columns}, default=as_text) for r in rows)


def lost_rows(table, present):
    """The stored rows that are now changed, gone or doubled. Rows and columns may have been added."""
    before, now = (Counter(as_stored(rows, table["columns"])) for rows in (table["rows"], present))
    return [stored for stored in before if now[stored] != before[stored]]


def restore_table(world, target, table):
    def value(given, kind):
        parse = _FROM_TEXT.get(kind.partition("(")[0])
        return parse(given) if parse and given is not None else given

    columns = table["columns"].items()
    world.hand.create(target, ", ".join(f"{column} {kind}" for column, kind in columns))
    if rows := [{column: value(r.get(column), kind) for column, kind in columns} for r in table["rows"]]:
        world.hand.insert(target, rows)


def restore_report(world, fixture):
    for name, table in fixture["tables"].items():
        restore_table(world, f"{world.settings.report_dataset}.{name}", table)


def restore_runs(instance, fixture):
    for run in fixture["dagster_runs"]:
        instance.add_run(dg.DagsterRun(job_name=run["job_name"], run_id=run["run_id"], tags=run["tags"]))
        ending = dg.DagsterEvent(f"PIPELINE_{run.get('status', 'SUCCESS')}", run["job_name"])
        instance.report_dagster_event(ending, run["run_id"])


def assert_no_row_is_lost(world, fixture, but=()):
    for name, table in fixture["tables"].items():
        assert name in but or lost_rows(table, world.table(name)) == [], name


def run(world, *jobs):
    """As Dagster runs, since the command line takes no set clock with BigQuery."""
    definitions, instance = world.definitions(), world.instance()
    for job in map(definitions.resolve_job_def, jobs):
        job.execute_in_process(instance=instance, partition_key=f"{world.now:%F}" if job.partitions_def else None)
    tick_alerts(world)


def gaps(world):
    return {gap["gap_id"]: gap for gap in world.table("faltantes_historial")}
