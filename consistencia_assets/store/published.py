"""Reads what a layer has published. Rows of the users' own job have no `run_id`, and count for nothing."""

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row, Schema
from consistencia_assets.store.ledgers import in_report
from consistencia_assets.store.report import Report
from consistencia_assets.store.work import Work

OURS = "run_id IS NOT NULL AND secuencia IS NOT NULL"
# By `run_at` too, so that BigQuery reads one partition.
OF_ONE_RUN = "CAST(run_at AS TIMESTAMP) = @published_at AND run_id = @published_id"


def is_adopted(systems: Systems, schema: Schema) -> bool:
    found = systems.warehouse.columns(in_report(systems.settings, schema)) or ()
    return {column.name for column in found}.issuperset(schema.names)


def published_runs(systems: Systems, report: Report) -> list[Row]:
    """The summary's rows, latest first."""
    if not is_adopted(systems, report.summary):
        return []
    work = Work(systems).naming(runs=in_report(systems.settings, report.summary))
    text = f"SELECT {as_declared(report.summary)} FROM {{runs}} WHERE {OURS}"
    runs = systems.warehouse.rows(work.bind("published_runs", text))
    return sorted(runs, key=lambda run: (run["secuencia"], run["run_at"]), reverse=True)


def published_run(systems: Systems, report: Report, run_id: str | None) -> Row | None:
    return next((run for run in published_runs(systems, report) if run["run_id"] == run_id), None)


def published_detail(systems: Systems, report: Report, run: Row) -> list[Row]:
    text = f"SELECT {as_declared(report.detail)} FROM {{published_detail}} WHERE {OF_ONE_RUN}"
    return systems.warehouse.rows(of_run(Work(systems), report, run).bind("published_detail", text))


def of_run(work: Work, report: Report, run: Row) -> Work:
    """`work`, whose queries may also name `{published_detail}` and the like, and use OF_ONE_RUN."""
    settings = work.systems.settings
    tables = {f"published_{part}": in_report(settings, schema) for part, schema in report.tables.items()}
    return work.naming(**tables).given(published_at=run["run_at"], published_id=run["run_id"])


def as_declared(schema: Schema) -> str:
    """A select list with our types, where an adopted table may have others."""
    return ", ".join(f"CAST({column.name} AS {column.type}) AS {column.name}" for column in schema.columns)
