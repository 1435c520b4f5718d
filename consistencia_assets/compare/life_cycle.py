"""What every layer does once its sides are read: find, then publish."""

from dataclasses import dataclass, replace
from typing import Literal

from consistencia_assets.compare.layer import Findings, Layer
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.reading import Reading
from consistencia_assets.gaps.format_2 import complete_acknowledgements, count_incomplete
from consistencia_assets.gaps.recording import gap_inserts
from consistencia_assets.gaps.schemas import OPEN_GAPS
from consistencia_assets.gaps.states import OpenGaps
from consistencia_assets.runs.history import History
from consistencia_assets.runs.pending import with_pending
from consistencia_assets.runs.record import Cause, Details, RunRecord, run_insert
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.ledgers import LEDGERS, ledger_lock
from consistencia_assets.store.published import published_run
from consistencia_assets.store.publishing import report_inserts, stamp
from consistencia_assets.store.work import WorkArea


@dataclass(frozen=True)
class Outcome:
    """A run's result, which the checks and the command line read. Health and alerts read its `record`."""

    reading: Reading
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


def run(layer: Layer, work: WorkArea, reading: Reading) -> Outcome:
    """Every step, one after another."""
    try:
        layer.read_sides(work, reading)
        findings = find(layer, work, reading)
        return _preview(layer, work, reading, findings) if reading.dry_run else publish(layer, work, reading, findings)
    finally:
        work.clear_away()


def find(layer: Layer, work: WorkArea, reading: Reading) -> Findings:
    work.systems.progress("Comparing", 0, None)
    # The summary goes first and comes back at the end, so no earlier findings can pass for these.
    work.drop("summary")
    gaps = layer.gaps(work.systems)
    comparing, _ = work.together(
        lambda: layer.for_comparing(work, reading),
        lambda: gaps.gather_open(work, reading.groups) if reading.is_current else work.load(OPEN_GAPS, []),
    )
    layer.compare(comparing, reading)
    return layer.findings(work)


def publish(layer: Layer, work: WorkArea, reading: Reading, findings: Findings | None = None) -> Outcome:
    """Writes the report's rows, the quarantine, the gaps and the run's own row in one transaction."""
    systems = work.systems
    systems.progress("Publishing", 0, None)
    findings = findings or layer.findings(work)
    # A person can launch this step past a failed check.
    findings.require_valid()
    stored_types = adopt(systems, [*layer.report.tables.values(), *LEDGERS])
    gaps, cause = layer.gaps(systems), layer.cause_of_gaps(work, findings)
    with ledger_lock(systems):
        (summary, report_rows), record, (quarantine_rows, quarantined), not_compared, _ = work.together(
            lambda: report_inserts(work, reading, layer.report, findings.summary, stored_types),
            lambda: layer.record_of(systems, reading.id),
            lambda: layer.quarantine(work),
            lambda: layer.not_compared(systems, findings),
            lambda: gaps.gather_open(work, reading.groups),
        )
        # A retry after the commit must tell the same.
        if not record:
            gap_rows = gap_inserts(gaps.on(work), reading, "run", is_news=bool(report_rows))
            details = Details(
                newly_quarantined=quarantined,
                not_compared=not_compared,
                cause_of_gaps=cause,
                rows_without_a_key=findings.summary.get("no_key", 0),
            )
            record = _record(layer, reading, findings, summary["run_id"], details)
            systems.warehouse.append(work.id, [*report_rows, *quarantine_rows, *gap_rows, run_insert(work, [record])])
    left = gaps.count_open(reading.groups)
    # Findings that are published late may have no open gap, so open gaps alone cannot show that all are acknowledged.
    if findings.found and left.acknowledged and not left.unacknowledged:
        left = replace(left, cover_the_findings=gaps.left_open(work).cover_the_findings)
    return Outcome(reading, findings, summary, left, record, cause)


def current_findings(
    layer: Layer, systems: Systems, outcome: Outcome | None
) -> tuple[Findings, Details] | Literal["never run", "failed"]:
    """What the layer's latest current run found, which may be the outcome's own, or why nothing is known."""
    if outcome and outcome.reading.stands_for_the_present:
        return outcome.findings, outcome.details
    records = with_pending(systems.settings, History.of(systems, [layer.publisher]).records())
    record = next((one for one in reversed(records) if one.layer == layer.name and one.actual), None)
    if record and record.failed:
        return "failed"
    if not (record and (summary := published_run(systems, layer.report, record.report_run_id))):
        return "never run"
    return layer.stored_findings(systems, summary), (layer.record_of(systems, record.run_id) or record).details


def _preview(layer: Layer, work: WorkArea, reading: Reading, findings: Findings) -> Outcome:
    """What a dry run has in place of publishing. It leaves the report untouched."""
    findings.require_valid()
    gaps = layer.gaps(work.systems)
    gaps.gather_open(work, reading.groups)
    if count_incomplete(work):
        complete_acknowledgements(gaps.on(work))
    left = gaps.left_open(work)
    summary = {**stamp(reading), "secuencia": None, **findings.summary}
    return Outcome(reading, findings, summary, left, cause_of_gaps=layer.cause_of_gaps(work, findings))


def _record(layer: Layer, reading: Reading, findings: Findings, report_run_id: str, details: Details) -> RunRecord:
    result = "incompleto" if findings.doubt else "completo"
    return RunRecord.of(
        layer.name,
        reading,
        window_lower=findings.summary["window_lower"],
        window_end=findings.summary["window_end"],
        resultado=result if report_run_id == reading.id else "repetido",
        completo=not findings.doubt,
        report_run_id=report_run_id,
        answered=layer.publisher.systems,
        error=findings.doubt,
        details=details,
    )
