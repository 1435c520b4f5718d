"""`InvoiceLayer`, of which ingestion, source, transform and items are the four instances."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from consistencia_assets.compare.engine import Engine
from consistencia_assets.core.errors import System
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.checks import RFC_CHECK, invoice_checks
from consistencia_assets.invoices.finding_tables import FindingTables
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.named_rfcs import require_known_rfcs
from consistencia_assets.invoices.narrator import InvoiceNarrator
from consistencia_assets.invoices.published_rfcs import published_rfcs
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites, recent_writes
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.sides import Counted, InvoiceSides
from consistencia_assets.invoices.timing import Timing, open_run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.recording import Observation
from consistencia_assets.tracking.gaps.schemas import SEEN_GAPS
from consistencia_assets.tracking.layers.checks import FailedCheck, LayerChecks
from consistencia_assets.tracking.layers.diagnostic import Diagnostic
from consistencia_assets.tracking.layers.layer import Layer, Snapshot
from consistencia_assets.tracking.layers.results import Result
from consistencia_assets.tracking.runs.history import Publisher
from consistencia_assets.tracking.runs.record import Cause, Details
from consistencia_assets.warehouse.interface import Query, Row, Table, WorkTable
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea

if TYPE_CHECKING:
    from consistencia_assets.tracking.investigation.investigation import Presenter

# The system behind each thing that a snapshot may read. The log, the model and the items are in the warehouse.
_SYSTEM_OF: Mapping[str, System] = {"index": "elk", "syntage": "syntage"}


@dataclass(frozen=True, kw_only=True)
class InvoiceLayer(Layer[InvoiceFindings]):
    """A layer whose result has a row for each RFC, and whose snapshots, comparing and publishing are separate steps.

    Those steps may run in different processes, so each leaves its tables in the run's work area for the next.
    """

    # A project may give a layer its own schedule or time zone, and that layer still equals the built-in one.
    timing: Timing = field(compare=False)
    tables: InvoiceReport
    # The class that reads the snapshots for the engine, asks the live sides, and explains the verdicts.
    sides_class: type[InvoiceSides[Any, Any]]
    # What `doctor` tries for it. invoices/doctor.py has the choices.
    doctor_checks: tuple[Diagnostic, ...]
    # Finds the cause of a run's findings, such as a stalled model. None for a layer that cannot tell.
    find_cause: Callable[[Systems, WorkArea, InvoiceScope, Result[InvoiceFindings]], Cause | None] | None = None

    public_group_noun = "RFC"
    gaps_expire_as = "passed the index's retention unrepaired"

    @property
    def published_key(self) -> str:
        """An SQL expression on a gap: the key under which the table comparison_differences has its wrong values.

        It is NULL for a gap that has no wrong columns (`columnas`).
        """
        key = "id" if self.report.compared_by == "id" else "CAST(TO_JSON_STRING([uuid, rfc]) AS STRING)"
        return f"IF(columnas IS NULL, NULL, {key})"

    @property
    def report(self) -> InvoiceReport:
        return self.tables

    @property
    def publisher(self) -> Publisher:
        """What the history of runs needs to know of the layer: its report, its mode and the systems that it reads."""
        systems = frozenset(system for snapshot in self.snapshots for system in self.systems_behind(snapshot))
        return Publisher(self.name, self.report, self.timing.mode, systems, was_in_format_1=True)

    @property
    def narrator(self) -> InvoiceNarrator:
        return InvoiceNarrator(self.report, self.sides)

    @property
    def checks(self) -> LayerChecks[InvoiceFindings]:
        return invoice_checks(self.name, self.sides, self.reads)

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        return self.doctor_checks

    @property
    def schedule(self) -> Schedule | None:
        return self.timing.ticks if self.timing.cron and self.timing.is_scheduled else None

    @property
    def covers_all_keys(self) -> bool:
        """False for the layer without a window, items, whose runs each check only some RFCs."""
        return self.timing.cron is not None

    @property
    def presenter(self) -> "Presenter[Layer]":
        # Imported here because that module loads pandas, which only `investigate` may do.
        from consistencia_assets.invoices.incident.presenter import InvoicePresenter

        return InvoicePresenter()

    def systems_behind(self, snapshot: Snapshot) -> frozenset[System]:
        return frozenset(_SYSTEM_OF.get(name, "warehouse") for name in snapshot.reads)

    def locating_table(self, settings: Settings) -> Table:
        """The log. BigQuery joins only tables of one location, so the work tables must be in the log's location."""
        return Table.named(settings.log_table)

    def current_partition(self, settings: Settings) -> date:
        return self.timing.current_partition(settings.now())

    def partition_due_at(self, day: date) -> datetime:
        return self.timing.ticks.first_tick_from(day)

    def gap_policy(self, settings: Settings) -> GapPolicy:
        # An invoice that Syntage has and the log lacks is urgent at once, since nothing else would ever recover it.
        return GapPolicy(self.name, self.timing.settle_buffer(settings), is_urgent="syntage" in self.reads)

    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        return open_run(run_id, self.timing, request, settings)

    def work_area(self, systems: Systems, run: Run) -> WorkArea:
        # A layer that lists Syntage waits minutes for the API, so it can afford to save memory by spilling to disk.
        return replace(super().work_area(systems, run), low_memory="syntage" in self.reads)

    def scope_of(self, settings: Settings, run: Run, writes: RecentWrites = NO_WRITES) -> InvoiceScope:
        """Which invoices the run judges. Without `writes`, they are only those of its window."""
        settled_before = run.run_at - self.timing.settle_buffer(settings)
        return InvoiceScope(run, settled_before, run.run_at - self.timing.lag(settings), writes)

    def recent_writes(self, systems: Systems, run: Run) -> RecentWrites:
        """Which writes outside its window the run must judge too, given how far the earlier runs got."""
        if not (run.is_current and self.report.windowed):
            return NO_WRITES
        current_runs = [earlier for earlier in self.published(systems).runs() if earlier["mode"] == self.timing.mode]
        time_to_arrive = max(self.timing.settle_buffer(systems.settings), self.timing.lag(systems.settings))
        return recent_writes(run, current_runs, time_to_arrive)

    def compare(self, systems: Systems, work: WorkArea, run: Run) -> Result[InvoiceFindings]:
        """Runs the engine on the snapshots and the open gaps, and leaves the report's rows in work tables."""
        systems.progress("Comparing", 0, None)
        # These two are built last. They are dropped first, so that if this attempt fails, the tables of an earlier
        # attempt are not taken for its result.
        work.drop("summary", "detail")
        writes, open_gaps = work.together(
            lambda: self.recent_writes(systems, run), lambda: self.gaps_to_look_up(systems, work, run)
        )
        scope = self.scope_of(systems.settings, run, writes)
        sides = self.sides_class(systems, work, self, self.report, scope, open_gaps)
        counted, found = Engine(work, sides).compare(open_gaps)
        if "log" in self.reads:
            require_known_rfcs(systems, self.report, run.groups, counted.detail)
        summary = self.summarise(systems, work, scope, counted)
        detail_table, summary_table = work.together(
            lambda: work.load_rows(self.report.finding_schema("detail"), counted.detail),
            lambda: work.load_rows(self.report.finding_schema("summary"), [summary]),
        )
        return self.build_result(systems, work, run, summary_table, detail_table, found)

    def summarise(self, systems: Systems, work: WorkArea, scope: InvoiceScope, counted: Counted) -> Row:
        """The run's row of the summary, without the columns that publishing adds."""
        summary = self.report.summarise(scope.run, counted.detail, self._acknowledged_rfcs(systems, counted.detail))
        if self.report.windowed and scope.run.is_current:
            # "Written since" and "written until": the span of writes that was judged outside the window.
            summary |= {"escritos_desde": scope.writes.since, "escritos_hasta": scope.writes.settled_before}
        return summary | counted.summary

    def reopen_result(self, systems: Systems, work: WorkArea, run: Run) -> Result[InvoiceFindings]:
        """The result that `compare` left in the work area, in the step before the one that publishes."""
        summary, detail = work.reopen("summary"), work.reopen("detail")
        return self.build_result(systems, work, run, summary, detail, FindingTables.reopen(work))

    def build_result(
        self, systems: Systems, work: WorkArea, run: Run, summary: WorkTable, detail: WorkTable, found: FindingTables
    ) -> Result[InvoiceFindings]:
        """The result to publish. Its counts are read from the tables, so that the checks see what will be stored."""
        [summary_row], rows_by_rfc = work.read(summary), list(work.read(detail))
        tallies, acknowledged = list(work.read(found.tallies)), self._acknowledged_rfcs(systems, rows_by_rfc)
        tables = {"summary": summary, "detail": detail, **found.for_the_report}
        return Result(
            InvoiceFindings(self.report, summary_row, rows_by_rfc, tallies, acknowledged),
            {part: tables[part] for part in self.report.tables},
            Observation(self.name, run, found.seen, found.evidence),
            found.set_aside,
        )

    def look_up_gaps(self, systems: Systems, work: WorkArea, run: Run, open_gaps: WorkTable) -> Observation:
        """Asks the live sides for the open gaps only. Returns the evidence on each, and any new wrong values."""
        todays_window = self.timing.window_at(run.run_at, systems.settings)
        scope = self.scope_of(systems.settings, replace(run, window=todays_window))
        sides = self.sides_class(systems, work, self, self.report, scope, open_gaps)
        engine = Engine(work, sides)
        second_look = engine.look_up_gaps(open_gaps)
        checked = sides.check_gaps(second_look)
        if checked.newly_wrong and checked.newly_wrong.row_count:
            # The lookup found wrong values that no gap records yet, but it may have read the log only at the gaps'
            # dates. The log may have a later row under another date, and the copy may be right by that row.
            checked = sides.check_gaps(engine.judge(sides.look_up_at_any_date(second_look.lookup)))
        return Observation(self.name, run, checked.newly_wrong or work.load(SEEN_GAPS, []), checked.evidence)

    def cause_of_gaps(
        self, systems: Systems, work: WorkArea, run: Run, result: Result[InvoiceFindings]
    ) -> Cause | None:
        return self.find_cause(systems, work, self.scope_of(systems.settings, run), result) if self.find_cause else None

    def examples(self, work: WorkArea, run: Run, result: Result[InvoiceFindings]) -> list[Row]:
        """A few of the run's gaps, and its missing invoices by day, for the Dagster UI. See examples.sql."""
        seen, missing = result.observed.seen, result.report_tables["missing"]
        query = sql_file("invoices/examples.sql", seen=seen, missing=missing, timezone=run.timezone)
        return work.rows(query) if seen.row_count else []

    def stored_findings(self, systems: Systems, summary: Row) -> InvoiceFindings:
        """The findings of the published run that has this row of the summary, read back from the report."""
        detail = self.published(systems).rows("detail", summary)
        return InvoiceFindings(self.report, summary, detail, [], self._acknowledged_rfcs(systems, detail))

    def failed_checks(self, systems: Systems, summary: Row, run_id: str | None) -> list[FailedCheck]:
        """The extra checks that the run fails. Nothing is read if its summary shows that none can."""
        if not (run_id and summary):
            return []
        has_anomalies = InvoiceFindings(self.report, summary, [], []).anomalies
        # The summary does not count the RFCs that have no result.
        may_leave_out_rfcs = any(check.name == RFC_CHECK for check in self.checks.extra)
        if not (has_anomalies or summary["sin_clave"] or may_leave_out_rfcs):
            return []
        findings, record = WorkArea(systems.warehouse).together(
            lambda: self.stored_findings(systems, summary), lambda: self.record_of(systems, run_id)
        )
        details = record.details if record else Details()
        assessed = {check.name: check.assess(findings, details, "") for check in self.checks.extra}
        return [FailedCheck(name, found.is_urgent) for name, found in assessed.items() if found.count]

    def published_groups(self, systems: Systems) -> Iterator[set[str]]:
        return published_rfcs(systems, self)

    def not_compared(self, systems: Systems, result: Result[InvoiceFindings]) -> list[Row]:
        """A row for each RFC that the run could not compare, from which the alerts decide whether to name it.

        `was_compared` says that the previous current run could compare the RFC, so the failure is new. An RFC that
        someone has acknowledged has `is_acknowledged`. In the detail, `cuadra` is NULL for an RFC that has no result.
        """
        findings, compared_before = result.findings, set()
        if findings.not_compared and (last_run := self.latest_run(systems, current=True)):
            last_detail = self.stored_findings(systems, last_run).detail
            compared_before = {row["rfc"] for row in last_detail if row["cuadra"] is not None}
        rows = [{**row, "was_compared": row["rfc"] in compared_before} for row in findings.not_compared]
        acknowledged = [row for row in findings.detail if row["cuadra"] is None and row["rfc"] in findings.acknowledged]
        return rows + [{"rfc": row["rfc"], "was_compared": False, "is_acknowledged": True} for row in acknowledged]

    def trend(self, systems: Systems) -> Query:
        """A row for each published run, with its counts under the names that all layers share."""
        report = self.report
        return sql_file(
            "invoices/trend.sql",
            summary=self.published(systems).select("summary"),
            expected=Fragment(report.totals[report.expected]),
            in_copy=Fragment(report.totals[report.in_copy]),
            missing=Fragment(report.totals["faltantes"]),
            surplus=Fragment(report.totals["excedente"]),
            report=report,
        )

    def by_group(self, systems: Systems) -> Query:
        """A row for each published run and RFC, with its counts under the names that all layers share."""
        report, detail = self.report, self.published(systems).select("detail")
        expected, in_copy = Fragment(report.expected), Fragment(report.in_copy)
        return sql_file("invoices/by_rfc.sql", detail=detail, expected=expected, in_copy=in_copy, report=report)

    def _acknowledged_rfcs(self, systems: Systems, detail: list[Row]) -> list[str]:
        """The RFCs that are acknowledged as a whole. They matter, and are read, only if some RFC has no result."""
        return self.gaps(systems).acknowledged_groups() if any(row["cuadra"] is None for row in detail) else []
