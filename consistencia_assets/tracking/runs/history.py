"""Reads the ledger of runs, and with it the runs of format 1, which had no such ledger."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.core.errors import System
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.record import Details, RunRecord
from consistencia_assets.tracking.runs.sources import Connection
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.dataset import ReportDataset, as_declared
from consistencia_assets.warehouse.interface import Query, Row, Table
from consistencia_assets.warehouse.report import PublishedReport, Report
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file, union_all
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Publisher:
    """What must be known of a layer to read its runs. It is apart from `Layer`, which itself reads them."""

    name: str
    report: Report
    # The `mode` of its current runs, as opposed to that of its backfills.
    current_mode: str
    # The outside systems that its runs read.
    systems: frozenset[System]
    # Whether the layer existed in format 1, so that some of its runs may be known only from its summary.
    was_in_format_1: bool
    # The connections through which it reads databases and mailboxes.
    connections: frozenset[Connection] = frozenset()


@dataclass(frozen=True)
class History:
    """Every run of some layers."""

    systems: Systems
    # A row for each run, with the ledger's columns except `details`, and with a `position` that orders the runs of one
    # `run_at` as they were recorded. None means that no table of runs exists yet.
    all_runs: Query | None

    @classmethod
    def of(cls, systems: Systems, layers: Sequence[Publisher]) -> "History":
        """The history of these layers. It reads no run yet, and only finds out which of their tables exist."""
        dataset = systems.report_dataset
        ledger = dataset.table(RUNS) if dataset.is_adopted(RUNS) else None
        older = [layer for layer in layers if layer.was_in_format_1 and dataset.is_adopted(layer.report.summary)]
        parts = [_runs_of_format_1(dataset, layer, ledger) for layer in older]
        if ledger:
            names = [layer.name for layer in layers]
            parts.append(sql_file("tracking/runs/from_ledger.sql", ledger=ledger, layers=names))
        return cls(systems, union_all(parts) if parts else None)

    @property
    def runs(self) -> Query | None:
        """`all_runs` without those that a wrong clock dated in the future. They prove nothing until that time comes."""
        if self.all_runs is None:
            return None
        latest = Clock.of(self.systems.settings).latest_plausible
        return sql("SELECT * FROM {{ runs }} WHERE run_at <= {{ latest }}", runs=self.all_runs, latest=latest)

    def records(self) -> list[RunRecord]:
        """Every run that failed, and the latest of each kind that did not. Oldest first, and without their details.

        Two runs are of one kind if they have the same layer and mode, and read the same outside systems without a
        failure.
        """
        if (runs := self.runs) is None:
            return []
        return self._read(sql_file("tracking/runs/latest.sql", runs=runs))

    def until(self, moment: datetime) -> list[RunRecord]:
        """Every run up to that moment. Oldest first, and without their details."""
        if (runs := self.runs) is None:
            return []
        template = "SELECT * FROM {{ runs }} WHERE run_at <= {{ moment }} ORDER BY run_at, position"
        return self._read(sql(template, runs=runs, moment=moment).named("runs_until"))

    def has_published(self) -> bool:
        """Whether any of the layers has ever published a run, even one that is dated in the future."""
        if self.all_runs is None:
            return False
        published = sql("SELECT 1 AS one FROM {{ runs }} WHERE report_run_id IS NOT NULL", runs=self.all_runs)
        return WorkArea(self.systems.warehouse).count(published) > 0

    def latest_published(self) -> dict[str, str]:
        """By the name of each layer that has published, the `run_id` of its latest findings in its report."""
        return {record.layer: record.report_run_id for record in self.records() if record.report_run_id}

    def _read(self, query: Query) -> list[RunRecord]:
        return [_without_details(row) for row in self.systems.warehouse.rows(query)]


def recorded(systems: Systems, condition: Fragment | None = None) -> list[RunRecord]:
    """The ledger's rows that meet the SQL condition, or all its rows. Oldest first, and with their details."""
    dataset = systems.report_dataset
    if not dataset.is_adopted(RUNS):
        return []
    query = sql(
        "SELECT {{ columns }} FROM {{ ledger }} WHERE {{ condition }} ORDER BY recorded_at",
        columns=as_declared(RUNS),
        ledger=dataset.table(RUNS),
        condition=condition or Fragment("TRUE"),
    )
    return [RunRecord.from_row(row) for row in systems.warehouse.rows(query.named("recorded_runs"))]


def _runs_of_format_1(dataset: ReportDataset, layer: Publisher, ledger: Table | None) -> Query:
    """The layer's runs that have a row in its summary and none in the ledger, which is None if it does not exist."""
    return sql_file(
        "tracking/runs/from_summary.sql",
        summary=PublishedReport(dataset, layer.report).select("summary"),
        ledger=ledger,
        layer=layer.name,
        current_mode=layer.current_mode,
        answered=",".join(sorted(layer.systems)),
    )


def _without_details(row: Row) -> RunRecord:
    """The record for a row of `History.all_runs`, which has only two fields of the run's details."""
    details = Details(safe_error=row["safe_error"], failed_connection=row["failed_connection"])
    return RunRecord.from_row({**row, "details": details.model_dump_json()})
