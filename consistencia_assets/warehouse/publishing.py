"""Turns a reading's findings into rows of its layer's report, unless those rows are already there."""

from collections.abc import Mapping

from consistencia_assets.core.errors import BadRequest, Refused
from consistencia_assets.core.run import Run
from consistencia_assets.core.times import show
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.warehouse.adoption import StoredTypes
from consistencia_assets.warehouse.interface import Column, Insert, Row, Schema
from consistencia_assets.warehouse.published import published, published_runs
from consistencia_assets.warehouse.report import SECUENCIA, STAMP, Report

_RUN = ("run_id", "run_at", "mode", "secuencia")


def report_inserts(
    work: WorkArea, run: Run, report: Report, summary: Row, stored: StoredTypes
) -> tuple[Row, list[Insert]]:
    """The summary row that will stand for the reading, and the inserts that it takes: none for a repeat."""
    runs = published_runs(work.systems, report)
    same_mode = [other for other in runs if other["mode"] == run.mode]
    same_window = [other for other in same_mode if _window(other) == _window(summary)]
    for other in same_mode if run.is_current else same_window:
        # A run that is dated after the present had a wrong clock, and must not block the others.
        if run.run_at < other["run_at"] <= work.systems.settings.now():
            # No failure: it has been overtaken, as by a run in another home.
            raise BadRequest(
                f"These findings are from {show(run.run_at)}, and later ones, from {show(other['run_at'])},"
                " are already published. Those stand."
            )
    if same_window and _repeats(work, report, same_window[0]):
        # The stored row may lack a count of a later format, or have a rounded percentage. Its times are what stand.
        times = [column.name for column in report.summary.columns if column.type == "TIMESTAMP"]
        stored_run = {name: same_window[0][name] for name in (*_RUN, *times) if same_window[0][name] is not None}
        return {**summary, **stored_run}, []
    if any(other["run_id"] == run.id for other in runs):
        raise Refused("Other findings of this reading are already published. Run the whole layer again.")

    number = 1 + max((other["secuencia"] for other in runs), default=0)
    numbered = work.given(secuencia=number)
    inserts = [
        insert(numbered, part, schema, stored[schema.name], stamped=(*STAMP, SECUENCIA))
        for part, schema in report.tables.items()
        if work.size(part)
    ]
    return {**stamp(run), "secuencia": number, **summary}, inserts


def stamp(run: Run) -> Row:
    return {"run_id": run.id, "run_at": run.run_at, "mode": run.mode}


def insert(
    work: WorkArea,
    source: str,
    schema: Schema,
    types: Mapping[str, str] | None = None,
    stamped: tuple[Column, ...] = (),
) -> Insert:
    """The work table's rows, for a table of the report. The `stamped` columns come from parameters."""
    values = ", ".join(
        f"CAST({'@' if column in stamped else ''}{column.name}"
        f" AS {types[column.name] if types else column.type}) AS {column.name}"
        for column in schema.columns
    )
    query = work.bind(f"insert_{source}", f"SELECT {values} FROM {{{source}}}")
    return Insert(in_report(work.systems.settings, schema), schema.names, query)


def _repeats(work: WorkArea, report: Report, latest: Row) -> bool:
    """Whether the findings equal the rows of that run, row for row."""
    differences = []
    for part in report.tables:
        exact = filter(report.is_result, report.finding_schema(part).columns)
        # A count that an earlier format lacked is NULL in its rows.
        columns = ", ".join(
            f"COALESCE(`{one.name}`, 0)" if one.type == "INT64" else f"CAST(`{one.name}` AS {one.type})"
            for one in exact
        )
        work = work.naming(**{f"published_{part}": published(work.systems, report, part, latest)})
        found, stored = (f"SELECT {columns} FROM {{{name}}}" for name in (part, f"published_{part}"))
        differences += [f"EXISTS ({a} EXCEPT DISTINCT {b})" for a, b in ((found, stored), (stored, found))]
    [answer] = work.select("repeats", f"SELECT {' OR '.join(differences)} AS differs")
    return not answer["differs"]


def _window(summary: Row) -> tuple[object, object]:
    return summary["window_lower"], summary["window_end"]
