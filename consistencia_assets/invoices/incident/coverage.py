"""What the complete runs of a layer checked of a period's writes, and what they did not.

A run checks the invoices that were issued in its window. One with `escritos_desde` also checks those of any other date
of issue that were written since then. An outage loses what was written during it, so a period is covered only if every
date of issue was checked for every moment of it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from consistencia_assets.core.times import MEXICO_CITY
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.items.rotation import RFC_COLUMNS, rfcs_in, still_too_large
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import published, published_runs

# No CFDI is older.
FIRST_ISSUE = datetime(2010, 1, 1, tzinfo=MEXICO_CITY)


@dataclass(frozen=True)
class Unchecked:
    """The invoices of these dates of issue that were written in this span were not all checked."""

    issued: Window
    written: Window


@dataclass(frozen=True)
class Coverage:
    layer: Layer
    # The latest complete run. None if there has been none.
    last_run: RunRecord | None = None
    # The part of the period that the runs have reached. None if they have reached no part.
    reached: Window | None = None
    unchecked: list[Unchecked] = field(default_factory=list)
    # The window of a backfill that would check them.
    backfill: Window | None = None
    # When the current runs began to fail or to be incomplete, if they still were at the end of the period.
    failing_since: datetime | None = None
    is_overdue: bool = False
    # The RFCs that the latest complete run could not compare, and whether someone has acknowledged each.
    clients_not_compared: Mapping[str, bool] = field(default_factory=dict)
    # Set if the copy is said to keep invoices for only so many days. Older ones need no check.
    retention_days: int | None = None
    # The most invoices that one run of the period took as pruned. Runs do not store which, so they cannot be added up.
    pruned: int = 0
    # How many RFCs had their window only counted by some run of the period, as SOURCE_METHOD=counts allows.
    clients_only_counted: int = 0
    # Of a layer whose runs cover some RFCs each: those that no run of the period compared, and whether each is too
    # large for `max_requests`.
    clients_not_checked: Mapping[str, bool] = field(default_factory=dict)

    @property
    def has_limits(self) -> bool:
        """Whether even complete runs left some of the period's invoices unjudged."""
        return bool(self.retention_days or self.pruned or self.clients_only_counted)

    @property
    def is_complete(self) -> bool:
        in_doubt = self.unchecked or self.failing_since or self.is_overdue or self.clients_not_checked
        return self.reached is not None and not in_doubt and all(self.clients_not_compared.values())


@dataclass(frozen=True)
class _Check:
    """A complete run of an invoice layer."""

    run: RunRecord
    issued: Window
    written_since: datetime | None
    # Later writes were too recent to be judged.
    written_until: datetime
    # Empty if its row has expired.
    summary: Row

    @property
    def reaches(self) -> datetime:
        """Without `written_since`, it has not seen what was issued and written after the end of its window."""
        return self.written_until if self.written_since else min(self.written_until, self.issued.end)


def is_by_date_of_issue(layer: Layer) -> bool:
    return isinstance(layer, InvoiceLayer) and layer.report.windowed


def coverage_of(
    systems: Systems,
    layer: Layer,
    runs: Sequence[RunRecord],
    rfcs: Sequence[str],
    start: datetime | None,
    end: datetime,
) -> Coverage:
    """`runs` are those up to `end`, oldest first. Without a `start`, the period is what the latest run looked at."""
    own = [run for run in runs if run.layer == layer.name and not run.is_a_load]
    current = [run for run in own if run.actual]
    last = next((run for run in reversed(current) if run.completo), None)
    failing_since = next((run.run_at for run in current if not last or run.run_at > last.run_at), None)
    is_overdue = bool(last and layer.schedule and end - last.run_at > layer.schedule.stale_after)
    if not (isinstance(layer, InvoiceLayer) and layer.report.windowed):
        reached = Window(start or last.run_at, last.run_at) if last and last.run_at >= (start or last.run_at) else None
        left = _not_checked(systems, layer, own, rfcs, reached) if reached and not layer.covers_all_keys else {}
        return Coverage(
            layer, last, reached, failing_since=failing_since, is_overdue=is_overdue, clients_not_checked=left
        )

    if not (checks := list(_checks(systems, layer, own, rfcs))):
        return Coverage(layer, failing_since=failing_since)
    latest = max(reversed(checks), key=lambda check: check.reaches)
    reached = Window(start or latest.written_since or latest.issued.lower, latest.reaches)
    if reached.end <= reached.lower:
        return Coverage(layer, latest.run, failing_since=failing_since)
    retention_days = layer.timing.retention_days(systems.settings) or None
    oldest = max(FIRST_ISSUE, end - timedelta(days=retention_days)) if retention_days else FIRST_ISSUE
    unchecked = list(_unchecked(checks, reached, oldest))
    # It takes in the latest window, because a run refuses a window in which the source has no invoice at all.
    backfill = Window(min(one.issued.lower for one in unchecked), reached.end) if unchecked else None
    in_period = [check.run for check in checks if check.run.run_at >= reached.lower]
    return Coverage(
        layer,
        latest.run,
        reached,
        unchecked,
        backfill,
        failing_since,
        is_overdue,
        _not_compared(systems, layer, latest.summary, rfcs),
        retention_days,
        _most_pruned(systems, layer, in_period, rfcs),
        _only_counted(systems, layer, in_period, rfcs),
    )


def _checks(systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], rfcs: Sequence[str]) -> Iterator[_Check]:
    """A repeated run has no row of its own in the summary, and a row there may have expired."""
    summaries = {row["run_id"]: row for row in published_runs(systems, layer.report)}
    wait = max(layer.timing.settle_buffer(systems.settings), layer.timing.lag(systems.settings))
    for run in runs:
        row = summaries.get(run.report_run_id, {})
        if only := row.get("rfc_filtro"):
            has_the_clients = bool(rfcs) and set(rfcs) <= set(only.split(","))
        else:
            has_the_clients = bool(row) or run.actual
        is_its_own = row.get("run_id") == run.run_id
        if run.completo and has_the_clients and run.window_lower and run.window_end:
            yield _Check(
                run,
                Window(run.window_lower, run.window_end),
                row.get("escritos_desde"),
                row["escritos_hasta"] if is_its_own and row["escritos_hasta"] else run.run_at - wait,
                row,
            )


def _of_details(systems: Systems, layer: Layer, runs: Sequence[RunRecord], rfcs: Sequence[str], text: str) -> list[Row]:
    """Runs a query in which `{details}` is the detail of those runs, for those clients or for all."""
    rows = "(SELECT * FROM {detail} WHERE run_id IN UNNEST(@run_ids) AND (@all_groups OR rfc IN UNNEST(@groups)))"
    if not (run_ids := sorted({run.report_run_id for run in runs if run.report_run_id})):
        return []
    work = WorkArea(systems).naming(details=Sql(rows, {"detail": published(systems, layer.report, "detail")}))
    return work.given(run_ids=run_ids, all_groups=not rfcs, groups=rfcs).select("of_details", text)


def _most_pruned(systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], rfcs: Sequence[str]) -> int:
    if not (counts := [f"COALESCE({name}, 0)" for name in layer.report.at_any_date("podados")]):
        return 0
    text = f"SELECT SUM({' + '.join(counts)}) AS pruned FROM {{details}} GROUP BY run_id"
    return max((int(row["pruned"]) for row in _of_details(systems, layer, runs, rfcs, text)), default=0)


def _only_counted(systems: Systems, layer: InvoiceLayer, runs: Sequence[RunRecord], rfcs: Sequence[str]) -> int:
    if "metodo" not in layer.report.detail.names:
        return 0
    return len(_of_details(systems, layer, runs, rfcs, "SELECT DISTINCT rfc FROM {details} WHERE metodo = 'conteo'"))


def _not_checked(
    systems: Systems, layer: Layer, runs: Sequence[RunRecord], rfcs: Sequence[str], period: Window
) -> dict[str, bool]:
    """Among the `rfcs` or, with none, among those of the latest run that chose its own."""
    run_ids = {run.report_run_id for run in runs}
    summaries = [row for row in published_runs(systems, layer.report) if row["run_id"] in run_ids]
    rotation = next((rfcs_in(row, *RFC_COLUMNS) for row in summaries if row["peticiones"] is not None), set())
    in_period = [run for run in runs if run.run_at >= period.lower]
    checked = _of_details(systems, layer, in_period, rfcs, "SELECT DISTINCT rfc FROM {details} WHERE estado = 'ok'")
    too_large = still_too_large(summaries)
    return {rfc: rfc in too_large for rfc in sorted(set(rfcs or rotation) - {row["rfc"] for row in checked})}


def _not_compared(systems: Systems, layer: InvoiceLayer, summary: Row, rfcs: Sequence[str]) -> dict[str, bool]:
    if not summary.get("rfcs_no_comparables"):
        return {}
    found = layer.stored_findings(systems, summary)
    left_out = [row["rfc"] for row in found.detail if row["cuadra"] is None]
    return {rfc: rfc in found.acknowledged for rfc in left_out if not rfcs or rfc in rfcs}


def _unchecked(checks: Sequence[_Check], period: Window, oldest: datetime) -> Iterator[Unchecked]:
    at_any_date = [Window(one.written_since, one.written_until) for one in checks if one.written_since]
    for written in _without(period, at_any_date):
        # An invoice is issued before it is written, and only a run after the span can have seen all its writes.
        windows = [check.issued for check in checks if check.written_until >= written.end]
        yield from (Unchecked(issued, written) for issued in _without(Window(oldest, written.end), windows))


def _without(whole: Window, parts: Iterable[Window]) -> Iterator[Window]:
    """What is left of a span of time."""
    start = whole.lower
    for part in sorted(parts, key=lambda part: part.lower):
        if start < (end := min(part.lower, whole.end)):
            yield Window(start, end)
        start = max(start, part.lower, part.end)
    if start < whole.end:
        yield Window(start, whole.end)
