"""Works out how much of an incident's period each layer's complete runs checked, and what they did not check.

An invoice has two times: when it was issued, and when the pipeline wrote it. A run checks the invoices that were issued
in its window. A run whose summary has `escritos_desde` also checks those of any other date of issue that were written
since then. An outage loses what was written during it, so a period is covered only if, for every moment in it, the
invoices written at that moment were checked whatever their date of issue.

A *check* here is what one run compared, and no asset check. The runs have *reached* the period up to the latest time of
writing that one of them can vouch for.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta

from consistencia_assets.core.times import DEFAULT_TIMEZONE, start_of_day
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.items.rotation import RFC_COLUMNS, rfcs_in, still_too_large
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.interface import Query, Row
from consistencia_assets.warehouse.report import PublishedReport
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file

# No CFDI, which is Mexico's electronic invoice, is older than this.
FIRST_ISSUE = start_of_day(date(2010, 1, 1), DEFAULT_TIMEZONE)


@dataclass(frozen=True)
class Scope:
    """The clients and the period that a report is about."""

    # No RFCs means every client.
    rfcs: Sequence[str]
    # None means that the period is whatever the latest run checked.
    start: datetime | None
    end: datetime


@dataclass(frozen=True)
class Unchecked:
    """The invoices that were issued in one span of time and written in another, and that were not all checked."""

    issued: Window
    written: Window


@dataclass(frozen=True)
class Coverage:
    """What one layer checked of the period."""

    layer: Layer
    # Whether it compares invoices in a window of dates of issue. Line items and comparisons do not.
    is_by_date_of_issue: bool = False
    # Whether its scheduled runs take a few clients each, in turn.
    takes_clients_in_turns: bool = False
    # The latest complete run. None means that there has been none.
    last_run: RunRecord | None = None
    # The part of the period that the runs have reached. None means that they have reached no part of it.
    reached: Window | None = None
    # What no run checked, within the part that was reached.
    unchecked: list[Unchecked] = field(default_factory=list)
    # The window of a backfill that would check all of `unchecked`.
    backfill: Window | None = None
    # When the current runs began to fail or to be incomplete, if they still were at the end of the period.
    failing_since: datetime | None = None
    # Whether, by the layer's schedule, its latest complete run was too old at the end of the period.
    is_overdue: bool = False
    # The RFCs that the latest complete run could not compare, and whether someone has acknowledged each.
    clients_that_failed: Mapping[str, bool] = field(default_factory=dict)
    # For how many days the settings say that the copy keeps invoices. Older ones need no check. None means for ever.
    retention_days: int | None = None
    # The most invoices that one run of the period took as pruned, that is, deleted from the copy for their age.
    # Runs do not store which invoices those were, so the counts of several runs cannot be added up.
    pruned: int = 0
    # How many RFCs some run of the period only counted, and did not compare key by key, as SOURCE_METHOD=counts allows.
    clients_only_counted: int = 0
    # In a layer whose runs each cover only some RFCs: the RFCs that no run of the period compared, and whether each is
    # too large for `max_requests`.
    clients_never_reached: Mapping[str, bool] = field(default_factory=dict)

    @property
    def has_limits(self) -> bool:
        """Whether even complete runs left some of the period's invoices unjudged."""
        return bool(self.retention_days or self.pruned or self.clients_only_counted)

    @property
    def is_complete(self) -> bool:
        """Whether the layer checked all that it is meant to check. An acknowledged client need not be compared."""
        in_doubt = self.unchecked or self.failing_since or self.is_overdue or self.clients_never_reached
        return self.reached is not None and not in_doubt and all(self.clients_that_failed.values())


@dataclass(frozen=True)
class _Check:
    """What one complete run of an invoice layer checked."""

    run: RunRecord
    # It checked the invoices that were issued in this window.
    issued: Window
    # It also checked those of any date that were written since this time. None means that it checked no others.
    written_since: datetime | None
    # Writes after this time were too recent for it to judge.
    written_until: datetime
    # The run's row of the summary. It is empty if that row has expired.
    summary: Row

    @property
    def reaches(self) -> datetime:
        """The latest time of writing that the run can vouch for.

        A run without `written_since` has not seen what was issued and written after the end of its window.
        """
        return self.written_until if self.written_since else min(self.written_until, self.issued.end)


def comparison_coverage(layer: Layer, runs: Sequence[RunRecord], scope: Scope) -> Coverage:
    """The coverage of a layer in which each complete run checks everything up to its own time.

    `runs` are those of any layers up to the end of the period, the oldest first.
    """
    current = [run for run in _own_runs(layer, runs) if run.actual]
    last = next((run for run in reversed(current) if run.completo), None)
    if not last:
        return Coverage(layer, failing_since=current[0].run_at if current else None)
    start = scope.start or last.run_at
    return Coverage(
        layer,
        last_run=last,
        reached=Window(start, last.run_at) if start <= last.run_at else None,
        failing_since=next((run.run_at for run in current if run.run_at > last.run_at), None),
        is_overdue=bool(layer.schedule and scope.end - last.run_at > layer.schedule.stale_after),
    )


def invoice_coverage(systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], scope: Scope) -> Coverage:
    """The coverage of an invoice layer. `runs` are as for `comparison_coverage`."""
    own_runs = _own_runs(layer, runs)
    coverage = replace(comparison_coverage(layer, runs, scope), takes_clients_in_turns=layer.timing.chooses_groups)
    if layer.report.windowed:
        return _by_date_of_issue(systems, layer, own_runs, scope, coverage)
    if coverage.reached and not layer.covers_all_keys:
        not_checked = _clients_never_reached(systems, layer, own_runs, scope.rfcs, coverage.reached)
        return replace(coverage, clients_never_reached=not_checked)
    return coverage


def _own_runs(layer: Layer, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """The layer's runs, less a feed's loads, which compare nothing."""
    return [run for run in runs if run.layer == layer.name and not run.is_a_load]


def _by_date_of_issue(
    systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], scope: Scope, of_current_runs: Coverage
) -> Coverage:
    """The coverage of a layer whose runs have windows, so that backfills count too.

    It takes from `of_current_runs` only whether the current runs are failing or overdue.
    """
    nothing_reached = Coverage(layer, is_by_date_of_issue=True, failing_since=of_current_runs.failing_since)
    checks = list(_checks(systems, layer, runs, scope.rfcs))
    if not checks:
        return nothing_reached
    # Of two runs that reach equally far, the later one is taken.
    latest = max(reversed(checks), key=lambda check: check.reaches)
    # A period without a start is what the latest run checked: its recent writes, or else its window.
    reached = Window(scope.start or latest.written_since or latest.issued.lower, latest.reaches)
    if reached.end <= reached.lower:
        return replace(nothing_reached, last_run=latest.run)
    # Both 0, which keeps invoices for ever, and an unknown retention set no limit.
    retention_days = layer.timing.retention_days(systems.settings) or None
    oldest_kept = max(FIRST_ISSUE, scope.end - timedelta(days=retention_days)) if retention_days else FIRST_ISSUE
    unchecked = list(_find_unchecked(checks, reached, oldest_kept))
    # The backfill runs on through the latest window, because a run refuses a window in which the source is empty.
    backfill = Window(min(part.issued.lower for part in unchecked), reached.end) if unchecked else None
    runs_in_period = [check.run for check in checks if check.run.run_at >= reached.lower]
    details = _details_of(systems, layer, runs_in_period, scope.rfcs)
    return replace(
        nothing_reached,
        last_run=latest.run,
        reached=reached,
        unchecked=unchecked,
        backfill=backfill,
        is_overdue=of_current_runs.is_overdue,
        clients_that_failed=_clients_that_failed(systems, layer, latest.summary, scope.rfcs),
        retention_days=retention_days,
        pruned=_most_pruned(systems, layer, details) if details else 0,
        clients_only_counted=_count_clients_only_counted(systems, layer, details) if details else 0,
    )


def _checks(systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], rfcs: Sequence[str]) -> Iterator[_Check]:
    """Yields what each run checked, for the runs that were complete and covered all the `rfcs`, or every client."""
    summaries = {row["run_id"]: row for row in PublishedReport(systems.report_dataset, layer.report).runs()}
    too_recent = max(layer.timing.settle_buffer(systems.settings), layer.timing.lag(systems.settings))
    for run in runs:
        # A run that only repeated an earlier run's findings stored no row of the summary, and its `report_run_id` names
        # that earlier run. An old row may have expired.
        summary = summaries.get(run.report_run_id, {})
        # `rfc_filtro` has the RFCs that the run was limited to.
        if named_rfcs := summary.get("rfc_filtro"):
            covers_the_clients = bool(rfcs) and set(rfcs) <= set(named_rfcs.split(","))
        else:
            # Without its row, only a current run is known not to have been limited to some RFCs.
            covers_the_clients = bool(summary) or run.actual
        if not (run.completo and covers_the_clients and run.window_lower and run.window_end):
            continue
        written_until = run.run_at - too_recent
        # `escritos_hasta` (written until) is the exact bound. It does not apply to a run that only repeated the run
        # which stored the row, and releases before 0.3.0 did not store it.
        if summary.get("run_id") == run.run_id and summary["escritos_hasta"]:
            written_until = summary["escritos_hasta"]
        issued = Window(run.window_lower, run.window_end)
        yield _Check(run, issued, summary.get("escritos_desde"), written_until, summary)


def _find_unchecked(checks: Sequence[_Check], period: Window, oldest_issue: datetime) -> Iterator[Unchecked]:
    """Yields what none of the checks covered of the period's writes, among the invoices issued since `oldest_issue`."""
    at_any_date = [Window(check.written_since, check.written_until) for check in checks if check.written_since]
    for written in _subtract(period, at_any_date):
        # No run checked the writes of this span at every date of issue, so only the runs' windows can cover them. A
        # window counts only if its run came after the span. An invoice is issued before it is written, so no later date
        # of issue matters.
        windows = [check.issued for check in checks if check.written_until >= written.end]
        for issued in _subtract(Window(oldest_issue, written.end), windows):
            yield Unchecked(issued, written)


def _subtract(span: Window, parts: Iterable[Window]) -> Iterator[Window]:
    """Yields, in order, the stretches of the span that none of the parts covers."""
    start = span.lower
    for part in sorted(parts, key=lambda part: part.lower):
        if start < (end := min(part.lower, span.end)):
            yield Window(start, end)
        start = max(start, part.lower, part.end)
    if start < span.end:
        yield Window(start, span.end)


def _details_of(systems: Systems, layer: Layer, runs: Sequence[RunRecord], rfcs: Sequence[str]) -> Query | None:
    """The row that each of the runs published for each client, or None if none of the runs published."""
    run_ids = sorted({run.report_run_id for run in runs if run.report_run_id})
    if not run_ids:
        return None
    detail = PublishedReport(systems.report_dataset, layer.report).select("detail")
    return sql_file("invoices/incident/details_of_runs.sql", detail=detail, run_ids=run_ids, rfcs=rfcs)


def _most_pruned(systems: Systems, layer: InvoiceLayer, details: Query) -> int:
    """The most invoices that any one run in `details` counted as pruned (`podados`)."""
    columns = layer.report.at_any_date("podados")
    if not columns:
        return 0
    pruned = Fragment(" + ".join(f"COALESCE({name}, 0)" for name in columns))
    query = sql("SELECT SUM({{ pruned }}) AS pruned FROM {{ details }} GROUP BY run_id", pruned=pruned, details=details)
    return max((int(row["pruned"]) for row in systems.warehouse.rows(query)), default=0)


def _count_clients_only_counted(systems: Systems, layer: InvoiceLayer, details: Query) -> int:
    """How many clients some run in `details` checked by the method `conteo`, which compares counts and not keys."""
    if "metodo" not in layer.report.detail.names:
        return 0
    query = sql("SELECT DISTINCT rfc FROM {{ details }} WHERE metodo = 'conteo'", details=details)
    return len(systems.warehouse.rows(query))


def _clients_never_reached(
    systems: Systems, layer: Layer, runs: Sequence[RunRecord], rfcs: Sequence[str], period: Window
) -> dict[str, bool]:
    """The clients whose line items no run of the period compared, and whether each is too large for any run.

    They are taken from the `rfcs` or, if none is named, from the clients that the layer takes in turns.
    """
    run_ids = {run.report_run_id for run in runs}
    summaries = [
        row for row in PublishedReport(systems.report_dataset, layer.report).runs() if row["run_id"] in run_ids
    ]
    # Only a run that chose its own clients counts its requests (`peticiones`). The latest one names the whole rotation.
    rotation = next((rfcs_in(row, *RFC_COLUMNS) for row in summaries if row["peticiones"] is not None), set())
    checked = set()
    if details := _details_of(systems, layer, [run for run in runs if run.run_at >= period.lower], rfcs):
        query = sql("SELECT DISTINCT rfc FROM {{ details }} WHERE estado = 'ok'", details=details)
        checked = {row["rfc"] for row in systems.warehouse.rows(query)}
    too_large = still_too_large(summaries)
    return {rfc: rfc in too_large for rfc in sorted(set(rfcs or rotation) - checked)}


def _clients_that_failed(systems: Systems, layer: InvoiceLayer, summary: Row, rfcs: Sequence[str]) -> dict[str, bool]:
    """The clients that the run with this summary could not compare, and whether someone has acknowledged each."""
    # That column counts the RFCs that could not be compared. Only the layers that list Syntage have it.
    if not summary.get("rfcs_no_comparables"):
        return {}
    findings = layer.stored_findings(systems, summary)
    # `cuadra` says whether a client's two sides match, and is NULL if they could not be compared.
    not_compared = [row["rfc"] for row in findings.detail if row["cuadra"] is None]
    return {rfc: rfc in findings.acknowledged for rfc in not_compared if not rfcs or rfc in rfcs}
