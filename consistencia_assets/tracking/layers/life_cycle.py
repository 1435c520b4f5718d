"""What every layer does once its sides are read: find, then publish."""

from dataclasses import dataclass, replace
from typing import Literal

from consistencia_assets.core.run import Run
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.recording import Observation, count_left_open, gap_inserts
from consistencia_assets.tracking.gaps.schemas import OPEN_GAPS
from consistencia_assets.tracking.gaps.states import OpenGaps
from consistencia_assets.tracking.layers.layer import Findings, Layer
from consistencia_assets.tracking.ledgers import LEDGERS, ledger_lock
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import Cause, Details, RunRecord, run_insert
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import published_run
from consistencia_assets.warehouse.publishing import report_inserts, stamp
from consistencia_assets.warehouse.report import PublishedReport


@dataclass(frozen=True)
class Outcome:
    """A run's result, which the checks and the command line read. Health and alerts read its `record`."""

    run: Run
    findings: Findings
    # As stored. For a repeated run, that is the earlier run's row.
    summary: Row
    # Of the layer and the reading's groups, once the run is over.
    gaps: OpenGaps
    # None for a dry run.
    record: RunRecord | None = None
    cause_of_gaps: Cause | None = None

    @property
    def open_gaps(self) -> int:
        return self.gaps.unacknowledged

    @property
    def needs_attention(self) -> bool:
        return self.gaps.need_attention(self.findings.found, self.findings.summary)

    @property
    def appended(self) -> bool:
        return self.record is not None and self.record.resultado != "repetido"

    @property
    def details(self) -> Details:
        return self.record.details if self.record else Details()


def run(layer: Layer, work: WorkArea, run: Run) -> Outcome:
    """Every step, one after another."""
    try:
        layer.read_sides(work, run)
        findings = find(layer, work, run)
        return _preview(layer, work, run, findings) if run.dry_run else publish(layer, work, run, findings)
    finally:
        work.clear_away()


def find(layer: Layer, work: WorkArea, run: Run) -> Findings:
    work.systems.progress("Comparing", 0, None)
    # The summary goes first and comes back at the end, so no earlier findings can pass for these.
    work.drop("summary")
    gaps = layer.gaps(work.systems)
    comparing, _ = work.together(
        lambda: layer.for_comparing(work, run),
        lambda: gaps.gather_open(work, run.groups) if run.is_current else work.load(OPEN_GAPS, []),
    )
    layer.compare(comparing, run)
    return layer.findings(work)


def publish(layer: Layer, work: WorkArea, run: Run, findings: Findings | None = None) -> Outcome:
    """Writes the report's rows, the quarantine, the gaps and the run's own row in one transaction."""
    systems = work.systems
    systems.progress("Publishing", 0, None)
    findings = findings or layer.findings(work)
    # A person can launch this step past a failed check.
    findings.require_valid()
    stored_types = adopt(systems, [*layer.report.tables.values(), *LEDGERS])
    gaps, cause = layer.gaps(systems), layer.cause_of_gaps(work, findings)
    with ledger_lock(systems):
        (summary, report_rows), record, (quarantine_rows, quarantined), not_compared, open_gaps = work.together(
            lambda: report_inserts(
                PublishedReport(systems.report_dataset, layer.report),
                run,
                {part: work.new.reopen(part) for part in layer.report.tables},
                findings.summary,
                stored_types,
                systems.settings.now(),
            ),
            lambda: layer.record_of(systems, run.id),
            lambda: layer.quarantine(work),
            lambda: layer.not_compared(systems, findings),
            lambda: gaps.build_open(work.new, run.groups),
        )
        # A retry after the commit must tell the same.
        if not record:
            gap_rows = gap_inserts(
                work.new, gaps, open_gaps, observation(layer, work, run), "run", is_news=bool(report_rows)
            )
            details = Details(
                newly_quarantined=quarantined,
                not_compared=not_compared,
                cause_of_gaps=cause,
                rows_without_a_key=findings.summary.get("no_key", 0),
            )
            record = _record(layer, run, findings, summary["run_id"], details)
            systems.warehouse.append(
                work.id, [*report_rows, *quarantine_rows, *gap_rows, run_insert(systems.report_dataset, [record])]
            )
    left = gaps.count_open(run.groups)
    # Findings that are published late may have no open gap, so open gaps alone cannot show that all are acknowledged.
    if findings.found and left.acknowledged and not left.unacknowledged:
        left = replace(
            left,
            cover_the_findings=count_left_open(
                work.new, gaps, open_gaps, observation(layer, work, run)
            ).cover_the_findings,
        )
    return Outcome(run, findings, summary, left, record, cause)


def current_findings(
    layer: Layer, systems: Systems, outcome: Outcome | None
) -> tuple[Findings, Details] | Literal["never run", "failed"]:
    """What the layer's latest current run found, which may be the outcome's own, or why nothing is known."""
    if outcome and outcome.run.represents_the_present:
        return outcome.findings, outcome.details
    records = with_pending(systems.settings, History.of(systems, [layer.publisher]).records())
    record = next((one for one in reversed(records) if one.layer == layer.name and one.actual), None)
    if record and record.failed:
        return "failed"
    if not (record and (summary := published_run(systems, layer.report, record.report_run_id))):
        return "never run"
    return layer.stored_findings(systems, summary), (layer.record_of(systems, record.run_id) or record).details


def _preview(layer: Layer, work: WorkArea, run: Run, findings: Findings) -> Outcome:
    """What a dry run has in place of publishing. It leaves the report untouched."""
    findings.require_valid()
    gaps = layer.gaps(work.systems)
    left = count_left_open(work.new, gaps, gaps.build_open(work.new, run.groups), observation(layer, work, run))
    summary = {**stamp(run), "secuencia": None, **findings.summary}
    return Outcome(run, findings, summary, left, cause_of_gaps=layer.cause_of_gaps(work, findings))


def observation(layer: Layer, work: WorkArea, run: Run) -> Observation:
    return Observation(layer.name, run, work.new.reopen("sighted"), work.new.reopen("looks"))


def _record(layer: Layer, run: Run, findings: Findings, report_run_id: str, details: Details) -> RunRecord:
    result = "incompleto" if findings.doubt else "completo"
    return RunRecord.of(
        layer.name,
        run,
        window_lower=findings.summary["window_lower"],
        window_end=findings.summary["window_end"],
        resultado=result if report_run_id == run.id else "repetido",
        completo=not findings.doubt,
        report_run_id=report_run_id,
        answered=layer.publisher.systems,
        error=findings.doubt,
        details=details,
    )
