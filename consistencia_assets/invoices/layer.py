"""What the four invoice layers have in common: snapshots as steps, a row per RFC, and a quarantine."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from consistencia_assets.core.errors import System, SystemFault
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.findings import InvoiceFindings, as_sightings
from consistencia_assets.invoices.named_rfcs import require_logged
from consistencia_assets.invoices.published_rfcs import published_rfcs
from consistencia_assets.invoices.quarantine import (
    gather_uncomparable,
    newly_quarantined,
    quarantine_inserts,
    set_aside,
)
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites, recent_writes
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.timing import Timing, open_run
from consistencia_assets.invoices.values.check import WRONG_IN_GAPS
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import SIGHTED
from consistencia_assets.tracking.layers.layer import Findings, Layer
from consistencia_assets.tracking.runs.history import Publisher
from consistencia_assets.warehouse.files import require_free_disk
from consistencia_assets.warehouse.interface import Insert, Row, Schema
from consistencia_assets.warehouse.published import published, published_rows, published_runs

if TYPE_CHECKING:
    from consistencia_assets.tracking.investigation.investigation import Presenter

_SYSTEM_OF: Mapping[str, System] = {"index": "elk", "syntage": "syntage"}


@dataclass(frozen=True)
class Snapshot:
    """One side, as a work table of the reading."""

    name: str
    schema: Schema
    # The outside things that it is taken from: log, index, model, items or syntage.
    reads: tuple[str, ...]
    # Returns its rows.
    fill: Callable[[WorkArea, Run], int]
    # The other work tables that it fills.
    also: tuple[str, ...] = ()

    def take(self, work: WorkArea, run: Run) -> int:
        work.systems.progress(f"Taking {self.name}", 0, None)
        require_free_disk(work.systems.settings)
        return self.fill(work, run)


@dataclass(frozen=True, kw_only=True)
class InvoiceLayer(Layer):
    # What people call the truth and its copy.
    sides: tuple[str, str]
    # A project may give a layer its own schedule or time zone, and the layer still equals the built-in one.
    timing: Timing = field(compare=False)
    tables: InvoiceReport
    # Taken in this order.
    snapshots: tuple[Snapshot, ...]
    # From the snapshots and `open_gaps`, fills `missing`, `anomalies`, `looks` and a ValueCheck's. Returns the detail.
    find: Callable[[WorkArea, Run], list[Row]]
    look_for_gaps: Callable[[WorkArea, Run], None]
    # For each side, the query of its records that cannot be compared.
    uncomparable: Mapping[str, str]
    # The summary's columns that are no sums, from the rest of it and the detail.
    complete_summary: Callable[[WorkArea, Row, list[Row]], Row] = lambda work, summary, detail: {}

    groups_are = "RFC"
    gaps_expire_as = "passed the index's retention unrepaired"
    # Only a gap that names its wrong columns has values. `ingestion` compares by uuid and RFC, and the others by id.
    published_key = (
        "CASE WHEN columnas IS NULL THEN NULL"
        " WHEN layer = 'ingestion' THEN CAST(TO_JSON_STRING([uuid, rfc]) AS STRING) ELSE id END"
    )

    @property
    def report(self) -> InvoiceReport:
        return self.tables

    @property
    def reads(self) -> set[str]:
        return {name for snapshot in self.snapshots for name in snapshot.reads}

    @property
    def publisher(self) -> Publisher:
        return Publisher(self.name, self.report, self.timing.mode, systems_behind(self.reads), was_in_format_1=True)

    @property
    def schedule(self) -> Schedule | None:
        return self.timing.ticks if self.timing.cron and self.timing.is_scheduled else None

    @property
    def covers_all_keys(self) -> bool:
        return self.timing.cron is not None

    def gap_policy(self, settings: Settings) -> GapPolicy:
        # Nothing else would ever recover what was lost before both sinks.
        return GapPolicy(self.name, self.timing.settle_buffer(settings), is_urgent="syntage" in self.reads)

    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        return open_run(run_id, self.timing, request, settings)

    def work(self, systems: Systems, run: Run) -> WorkArea:
        settings, run_at = systems.settings, run.run_at
        earlier = [name for snapshot in self.snapshots for name in (snapshot.schema.name, *snapshot.also)]
        # A sweep waits minutes on the API, so seconds of spilling to disk cost it nothing.
        work = replace(super().work(systems, run), low_memory="syntage" in self.reads)
        return work.using(*earlier, "set_aside", "different").given(
            window_lower=run.window.lower,
            window_end=run.window.end,
            all_groups=not run.groups,
            groups=run.groups,
            needs_uuid=self.report.windowed,
            settled_before=run_at - self.timing.settle_buffer(settings),
            # What claims to be changed later than this would never settle.
            settling_until=run_at + timedelta(days=1),
            due_before=run_at - self.timing.lag(settings),
            written_since=NO_WRITES.since,
            written_settled_before=NO_WRITES.settled_before,
        )

    def recent_writes(self, systems: Systems, run: Run) -> RecentWrites:
        if not (run.is_current and self.report.windowed):
            return NO_WRITES
        runs = [
            stored_run for stored_run in published_runs(systems, self.report) if stored_run["mode"] == self.timing.mode
        ]
        buffer = max(self.timing.settle_buffer(systems.settings), self.timing.lag(systems.settings))
        return recent_writes(run, runs, buffer)

    def read_sides(self, work: WorkArea, run: Run) -> None:
        for snapshot in self.snapshots:
            snapshot.take(work, run)

    def for_comparing(self, work: WorkArea, run: Run) -> WorkArea:
        writes = self.recent_writes(work.systems, run)
        return work.given(written_since=writes.since, written_settled_before=writes.settled_before)

    def compare(self, work: WorkArea, run: Run) -> None:
        # Those that are filled last, so that findings which have them all are whole.
        work.drop("detail", "sighted", "set_aside")
        detail = self.find(work, run)
        if "log" in self.reads:
            require_logged(work, self.report, run.groups, detail)
        summary = self.report.summarise(run, detail, self._acknowledged(work.systems, detail))
        if self.report.windowed:
            bounds = {"escritos_desde": "written_since", "escritos_hasta": "written_settled_before"}
            summary |= {column: work.parameters[name] if run.is_current else None for column, name in bounds.items()}
        if self.report.has_values:
            summary |= next(work.read("compared"))
        summary |= self.complete_summary(work, summary, detail)
        summary["sin_clave"] = gather_uncomparable(work, self.uncomparable)
        work.together(
            lambda: set_aside(work, self.uncomparable),
            lambda: self._gather_sighted(work),
            lambda: work.load_rows(self.report.finding_schema("detail"), detail),
            lambda: work.load_rows(self.report.finding_schema("summary"), [summary]),
        )

    def look(self, work: WorkArea, run: Run) -> None:
        run = replace(run, window=self.timing.window_at(run.run_at, work.systems.settings))
        self.look_for_gaps(work.given(window_lower=run.window.lower, window_end=run.window.end), run)
        if self.report.has_values and work.size(WRONG_IN_GAPS.name):
            work.build_from("sighted", "SELECT * FROM {wrong_in_gaps}")

    def _gather_sighted(self, work: WorkArea) -> None:
        work = work.naming(found=as_sightings(self.report), sighted_columns=Sql(", ".join(SIGHTED.names)))
        if self.report.has_values and work.size("open_gaps") and work.size(WRONG_IN_GAPS.name):
            work.build("invoices/with_wrong_in_gaps.sql", into="sighted")
        else:
            work.build_from("sighted", "SELECT * FROM {found}")

    def findings(self, work: WorkArea) -> InvoiceFindings:
        findings = InvoiceFindings.read(work, self.report)
        return replace(findings, acknowledged=self._acknowledged(work.systems, findings.detail))

    def stored_findings(self, systems: Systems, summary: Row) -> InvoiceFindings:
        detail = published_rows(systems, self.report, "detail", summary)
        return InvoiceFindings(self.report, summary, detail, [], self._acknowledged(systems, detail))

    def _acknowledged(self, systems: Systems, detail: list[Row]) -> list[str]:
        return self.gaps(systems).acknowledged_groups() if any(row["cuadra"] is None for row in detail) else []

    @property
    def presenter(self) -> "Presenter[Layer]":
        # It loads pandas, which only `investigate` may do.
        from consistencia_assets.invoices.incident.presenter import InvoicePresenter

        return InvoicePresenter()

    def published_groups(self, systems: Systems) -> Iterator[set[str]]:
        return published_rfcs(systems, self)

    def quarantine(self, work: WorkArea) -> tuple[list[Insert], list[Row]]:
        inserts = quarantine_inserts(work)
        return inserts, newly_quarantined(work) if inserts else []

    def not_compared(self, systems: Systems, findings: Findings) -> list[Row]:
        assert isinstance(findings, InvoiceFindings)
        compared_before = set()
        if findings.not_compared and (stored_run := self.latest_run(systems, current=True)):
            compared_before = {
                row["rfc"] for row in self.stored_findings(systems, stored_run).detail if row["cuadra"] is not None
            }
        rows = [{**row, "was_compared": row["rfc"] in compared_before} for row in findings.not_compared]
        failing = [row for row in findings.detail if row["cuadra"] is None and row["rfc"] in findings.acknowledged]
        return rows + [{"rfc": row["rfc"], "was_compared": False, "is_acknowledged": True} for row in failing]

    def trend(self, systems: Systems) -> Sql:
        totals = {shown: self.report.totals[name] for shown, name in self._shown_counts.items()}
        columns = [
            "run_id, run_at, mode, secuencia, completo, window_end, pct_rfc_ok, faltantes_fuera_de_ventana",
            *(f"{own} AS {shown}" for shown, own in totals.items()),
        ]
        columns.append(f"{'diferentes' if self.report.has_values else 'CAST(NULL AS INT64)'} AS diferentes")
        share = f"100 * (1 - SAFE_DIVIDE({totals['faltantes']}, {totals['esperados']})) AS pct_ok"
        return Sql(
            f"(SELECT {', '.join(columns)}, {share} FROM {{rows}})",
            {"rows": published(systems, self.report, "summary")},
        )

    def by_group(self, systems: Systems) -> Sql:
        counts = ", ".join(f"{own} AS {shown}" for shown, own in self._shown_counts.items())
        return Sql(
            f"(SELECT run_id, rfc, {counts}, diferentes, cuadra, faltantes_fuera_de_ventana FROM {{rows}})",
            {"rows": published(systems, self.report, "detail")},
        )

    @property
    def _shown_counts(self) -> dict[str, str]:
        """For each count of the views, the layer's own name in its detail."""
        report = self.report
        return {
            "esperados": report.expected,
            "en_destino": report.in_sink,
            "faltantes": "faltantes",
            "excedente": "excedente",
        }


def tally(work: WorkArea, report: InvoiceReport, file: str) -> dict[str, Row]:
    """Each RFC's row of the detail, from the findings and from the rfc, name and n of the query in `file`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    tallying = work.naming(found=as_sightings(report)).given(kinds_of_gap=list(report.gap_counts))
    counted, _ = work.together(lambda: work.rows(file), lambda: tallying.build("invoices/tallies.sql"))
    for row in counted:
        counts[row["rfc"]][row["name"]] += row["n"]
    for row in work.read("tallies"):
        counts[row["rfc"]][report.count_of(row)] += row["findings"]
    return {
        rfc: {
            "rfc": rfc,
            **{name: of_rfc[name] for name in report.totals},
            "cuadra": report.matches(of_rfc),
        }
        for rfc, of_rfc in counts.items()
        if any(of_rfc.values())
    }


def systems_behind(reads: Iterable[str]) -> frozenset[System]:
    return frozenset(_SYSTEM_OF.get(name, "warehouse") for name in reads)


def require_truth(rows: int, run: Run, system: System, what: str) -> int:
    """An empty truth is far likelier a broken read than a quarter without invoices."""
    if not rows and not run.groups:
        raise SystemFault(system, f"{what} is empty from {run.window}, so nothing can be compared with it.")
    return rows
