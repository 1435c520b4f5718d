"""Reads the ledger of runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import System
from consistencia_assets.runs.record import RunRecord
from consistencia_assets.store.ledgers import RUNS, in_report
from consistencia_assets.store.published import OURS, as_declared, is_adopted
from consistencia_assets.store.report import Report
from consistencia_assets.store.work import Work, sql_text

_WITHOUT_DETAILS = ", ".join(name for name in RUNS.names if name != "details")


@dataclass(frozen=True)
class Publisher:
    """As much of a layer as it takes to read its runs."""

    name: str
    report: Report
    current_mode: str
    systems: frozenset[System]


@dataclass(frozen=True)
class History:
    """Every run of some layers, as a query that others are written on."""

    work: Work
    # None before the first run.
    text: str | None

    @classmethod
    def of(cls, systems: Systems, layers: Iterable[Publisher]) -> "History":
        layers = list(layers)
        has_ledger = is_adopted(systems, RUNS)
        published = [layer for layer in layers if is_adopted(systems, layer.report.summary)]
        parts = [_from_summary(layer, has_ledger) for layer in published]
        if has_ledger:
            names = ", ".join(f"'{layer.name}'" for layer in layers)
            columns = f"{_WITHOUT_DETAILS}, UNIX_MICROS(recorded_at) AS position"
            parts.append(f"SELECT {columns} FROM {{{RUNS.name}}} WHERE layer IN ({names})")
        tables = {one.report.summary.name: in_report(systems.settings, one.report.summary) for one in published}
        text = sql_text("runs/history.sql").replace("{all_runs}", "(" + "\nUNION ALL\n".join(parts) + ")")
        return cls(Work(systems).naming(**tables), text if parts else None)

    def into(self, text: str) -> str:
        """`text`, with these runs for its `{runs}`."""
        return text.replace("{runs}", f"({self.text})")

    def rows(self, name: str, text: str) -> list[Row]:
        return self.work.systems.warehouse.rows(self.work.bind(name, self.into(text))) if self.text else []

    def records(self) -> list[RunRecord]:
        """Oldest first, without their details."""
        rows = self.rows("runs", "SELECT * FROM {runs} ORDER BY run_at, position")
        return [RunRecord.from_row({**row, "details": "{}"}) for row in rows]


def recorded(systems: Systems, condition: str, **parameters: str | datetime | list[str]) -> list[RunRecord]:
    """The ledger's rows that meet the condition, with their details, oldest first."""
    if not is_adopted(systems, RUNS):
        return []
    text = f"SELECT {as_declared(RUNS)} FROM {{{RUNS.name}}} WHERE {condition} ORDER BY recorded_at"
    rows = systems.warehouse.rows(Work(systems, parameters=parameters).bind("recorded_runs", text))
    return list(map(RunRecord.from_row, rows))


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
    summary = layer.report.summary
    recorded = f" WHERE run_id NOT IN (SELECT run_id FROM {{{RUNS.name}}} WHERE layer = '{layer.name}')"
    return (
        f"SELECT {columns}, secuencia AS position"
        f" FROM (SELECT {as_declared(summary)} FROM {{{summary.name}}} WHERE {OURS}){recorded if has_ledger else ''}"
    )
