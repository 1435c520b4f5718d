"""Turns a run's findings into rows of its layer's report, unless those rows are already there.

A report's tables are called its parts. `secuencia` is a serial number, which each published run of a layer gets in
turn.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from consistencia_assets.core.errors import BadRequest, Refused
from consistencia_assets.core.run import Run
from consistencia_assets.core.times import show
from consistencia_assets.warehouse.dataset import StoredTypes
from consistencia_assets.warehouse.interface import Column, Insert, Row, Schema, WorkTable
from consistencia_assets.warehouse.report import PublishedReport
from consistencia_assets.warehouse.sql import Fragment, sql_file


def report_inserts(
    published: PublishedReport,
    run: Run,
    findings: Mapping[str, WorkTable],
    summary: Row,
    stored_types: StoredTypes,
    now: datetime,
) -> tuple[Row, list[Insert]]:
    """Returns the row of the summary that represents the run, and the inserts that publish its findings.

    `findings` has a work table for each part of the report, and `summary` is the one row of the part `summary`.
    A run that found exactly what the last run of its window found needs no inserts: that run's row represents it.
    """
    report, runs = published.report, published.runs()
    same_mode = [other for other in runs if other["mode"] == run.mode]
    same_window = [other for other in same_mode if _window(other) == _window(summary)]
    # A current run is overtaken by any later current run, and a backfill only by a later one of the same window.
    _refuse_if_overtaken(run, same_mode if run.is_current else same_window, now)
    if same_window and _is_repeat(published, findings, same_window[0]):
        return _as_repeat_of(same_window[0], summary, report.summary), []
    # The run has published before, and with other findings: its comparing step was run again by itself.
    if any(other["run_id"] == run.id for other in runs):
        raise Refused("This run has already published other findings. Run the whole layer again.")

    constants = {**stamp(run), "secuencia": 1 + max((other["secuencia"] for other in runs), default=0)}
    inserts = [
        published.dataset.insert(schema, findings[part], constants=constants, types=stored_types[schema.name])
        for part, schema in report.tables.items()
        if findings[part].row_count
    ]
    return {**constants, **summary}, inserts


def stamp(run: Run) -> Row:
    """The columns that say which run a row is from: its id, time and mode. They are STAMP in report.py."""
    return {"run_id": run.id, "run_at": run.run_at, "mode": run.mode}


def _refuse_if_overtaken(run: Run, published_runs: Sequence[Row], now: datetime) -> None:
    """Raises if a later run is already published, as can happen when two machines work on one dataset."""
    for other in published_runs:
        # A run that is dated after the present had a wrong clock, and must not block the others.
        if run.run_at < other["run_at"] <= now:
            # A BadRequest is not recorded as a failure of the layer, and nothing has failed here.
            own, later = show(run.run_at, run.timezone), show(other["run_at"], run.timezone)
            raise BadRequest(
                f"These findings are from {own}, and later ones, from {later}, are already published. Those stand."
            )


def _is_repeat(published: PublishedReport, findings: Mapping[str, WorkTable], earlier_run: Row) -> bool:
    """Whether the findings equal what the earlier run published, row for row, in every part of the report."""
    report, pairs = published.report, []
    for part in report.tables:
        columns = [_comparable(column) for column in report.finding_schema(part).columns if report.is_result(column)]
        pairs.append((Fragment(", ".join(columns)), findings[part], published.select(part, earlier_run)))
    [answer] = published.dataset.warehouse.rows(sql_file("warehouse/differs.sql", pairs=pairs).named("repeats"))
    return not answer["differs"]


def _comparable(column: Column) -> str:
    """The column as an expression to compare by. A count that an earlier format lacked is NULL, and is taken for 0."""
    return f"COALESCE(`{column.name}`, 0)" if column.type == "INT64" else f"CAST(`{column.name}` AS {column.type})"


def _as_repeat_of(earlier_run: Row, summary: Row, schema: Schema) -> Row:
    """The new summary, with the id, the mode, the serial number and the times of the earlier run.

    The stored row is not returned as it is, because it may lack a count of a later format or have a rounded percentage.
    """
    times = [column.name for column in schema.columns if column.type == "TIMESTAMP"]
    kept = ("run_id", "mode", "secuencia", *times)
    return summary | {name: earlier_run[name] for name in kept if earlier_run[name] is not None}


def _window(summary: Row) -> tuple[object, object]:
    return summary["window_lower"], summary["window_end"]
