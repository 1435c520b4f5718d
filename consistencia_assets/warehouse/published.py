"""OLD, and about to be deleted. Use `systems.report_dataset` (warehouse/dataset.py) and `PublishedReport` (report.py)."""  # noqa: E501

from collections.abc import Collection

from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.report import Report


def is_adopted(systems: Systems, schema: Schema) -> bool:
    """It may still lack a nullable column of a later format, until a run adds it."""
    stored = stored_columns(systems, schema)
    return all(column.name in stored for column in schema.columns if column.required)


def stored_columns(systems: Systems, schema: Schema) -> set[str]:
    if (table := in_report(systems.settings, schema)) in systems.complete_tables:
        return systems.complete_tables[table]
    stored = {column.name for column in systems.warehouse.columns(table) or ()}
    if stored >= set(schema.names):
        systems.complete_tables[table] = stored
    return stored


def published(systems: Systems, report: Report, part: str, run: Row | None = None) -> Sql:
    """The layer's rows of that table, or one run's, with our types where an adopted table has others."""
    schema = report.tables[part]
    columns = as_declared(schema, lacking=set(schema.names) - stored_columns(systems, schema))
    # By `run_at` too, so that BigQuery reads one partition.
    of_the_run = " AND CAST(run_at AS TIMESTAMP) = @published_at AND run_id = @published_id" if run else ""
    return Sql(
        f"(SELECT {columns} FROM {{table}} WHERE {report.own_rows(part)}{of_the_run})",
        {"table": in_report(systems.settings, schema)},
        {"published_at": run["run_at"], "published_id": run["run_id"]} if run else {},
    )


def published_rows(systems: Systems, report: Report, part: str, run: Row | None = None) -> list[Row]:
    work = WorkArea(systems).naming(rows=published(systems, report, part, run))
    return work.select(f"published_{part}", "SELECT * FROM {rows}")


def published_runs(systems: Systems, report: Report) -> list[Row]:
    """The summary's rows, latest first."""
    runs = published_rows(systems, report, "summary") if is_adopted(systems, report.summary) else []
    return sorted(runs, key=lambda run: (run["secuencia"], run["run_at"]), reverse=True)


def published_run(systems: Systems, report: Report, run_id: str | None) -> Row | None:
    if not (run_id and is_adopted(systems, report.summary)):
        return None
    work = WorkArea(systems).naming(runs=published(systems, report, "summary")).given(run_id=run_id)
    text = "SELECT * FROM {runs} WHERE run_id = @run_id ORDER BY secuencia DESC, run_at DESC"
    return next(iter(work.select("published_run", text)), None)


def as_declared(schema: Schema, lacking: Collection[str] = ()) -> str:
    values = {name: "NULL" if name in lacking else f"`{name}`" for name in schema.names}
    return ", ".join(f"CAST({values[column.name]} AS {column.type}) AS `{column.name}`" for column in schema.columns)
