"""Reads the ledger of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.core.errors import System
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.record import Details, RunRecord
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import as_declared, is_adopted, published
from consistencia_assets.warehouse.report import Report

_WITHOUT_DETAILS = ", ".join(name for name in RUNS.names if name != "details")
_SAFE_ERROR = "JSON_VALUE(details, '$.safe_error')"


@dataclass(frozen=True)
class Publisher:
    """As much of a layer as it takes to read its runs."""

    name: str
    report: Report
    current_mode: str
    systems: frozenset[System]
    was_in_format_1: bool


@dataclass(frozen=True)
class History:
    """Every run of some layers."""

    systems: Systems
    # None before the first run.
    runs: Sql | None

    @classmethod
    def of(cls, systems: Systems, layers: Sequence[Publisher]) -> "History":
        has_ledger = is_adopted(systems, RUNS)
        older = [layer for layer in layers if layer.was_in_format_1 and is_adopted(systems, layer.report.summary)]
        parts = [_from_summary(layer, has_ledger) for layer in older]
        if has_ledger:
            columns = f"{_WITHOUT_DETAILS}, {_SAFE_ERROR} AS safe_error, UNIX_MICROS(recorded_at) AS position"
            names = ", ".join(f"'{layer.name}'" for layer in layers)
            parts.append(f"SELECT {columns} FROM {{{RUNS.name}}} WHERE layer IN ({names})")
        summaries = {f"summary_{one.name}": published(systems, one.report, "summary") for one in older}
        all_runs = Sql("(" + "\nUNION ALL\n".join(parts) + ")", summaries)
        return cls(systems, Sql("{tracking/runs/history.sql}", {"all_runs": all_runs}) if parts else None)

    def records(self) -> list[RunRecord]:
        """Those that failed, and the latest of each kind that did not. Oldest first, without their details."""
        if self.runs is None:
            return []
        rows = WorkArea(self.systems).naming(runs=self.runs).rows("tracking/runs/latest.sql")
        return list(map(_without_details, rows))

    def until(self, moment: datetime) -> list[RunRecord]:
        """Every run up to then. Oldest first, without their details."""
        if self.runs is None:
            return []
        text = "SELECT * FROM {runs} WHERE run_at <= @moment ORDER BY run_at, position"
        rows = WorkArea(self.systems).naming(runs=self.runs).given(moment=moment).select("runs_until", text)
        return list(map(_without_details, rows))

    def has_published(self) -> bool:
        """Under whatever clock."""
        published = "(SELECT 1 AS one FROM {all_runs} WHERE report_run_id IS NOT NULL)"
        return bool(self.runs and WorkArea(self.systems).count(Sql(published, self.runs.names)))

    def latest_published(self) -> dict[str, str]:
        """For each layer that has published, the run whose rows in the report stand for its latest."""
        return {one.layer: one.report_run_id for one in self.records() if one.report_run_id}


def recorded(systems: Systems, condition: str, **parameters: str | datetime | list[str]) -> list[RunRecord]:
    """The ledger's rows that meet the condition, with their details, oldest first."""
    if not is_adopted(systems, RUNS):
        return []
    text = f"SELECT {as_declared(RUNS)} FROM {{{RUNS.name}}} WHERE {condition} ORDER BY recorded_at"
    rows = systems.warehouse.rows(WorkArea(systems, parameters=parameters).bind("recorded_runs", text))
    return list(map(RunRecord.from_row, rows))


def _without_details(row: Row) -> RunRecord:
    return RunRecord.from_row({**row, "details": Details(safe_error=row["safe_error"]).model_dump_json()})


def _from_summary(layer: Publisher, has_ledger: bool) -> str:
    """In format 1, a run's row of the summary is its only record."""
    values: Mapping[str, str] = {
        "layer": f"'{layer.name}'",
        "actual": f"mode = '{layer.current_mode}'",
        "resultado": "IF(completo, 'completo', 'incompleto')",
        "report_run_id": "run_id",
        "answered": f"'{','.join(sorted(layer.systems))}'",
        "failed_system": "CAST(NULL AS STRING)",
        "error": "CAST(NULL AS STRING)",
        "recorded_at": "run_at",
    }
    columns = ", ".join(f"{values.get(name, name)} AS {name}" for name in RUNS.names if name != "details")
    recorded = f" WHERE run_id NOT IN (SELECT run_id FROM {{{RUNS.name}}} WHERE layer = '{layer.name}')"
    columns += ", CAST(NULL AS STRING) AS safe_error, secuencia AS position"
    return f"SELECT {columns} FROM {{summary_{layer.name}}}{recorded if has_ledger else ''}"
