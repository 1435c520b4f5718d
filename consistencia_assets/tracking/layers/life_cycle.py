"""The course of every layer's run: take the snapshots, compare, and publish the result."""

from dataclasses import replace
from typing import Literal

from consistencia_assets.core.run import Run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.examples import seen_examples
from consistencia_assets.tracking.gaps.recording import count_left_open, gap_inserts
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.quarantine import find_newly_quarantined
from consistencia_assets.tracking.layers.results import AnyFindings, Findings, Outcome, Result
from consistencia_assets.tracking.ledgers import LEDGERS, ledger_lock
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import Details, RunRecord, run_insert
from consistencia_assets.warehouse.files import require_free_disk
from consistencia_assets.warehouse.publishing import report_inserts, stamp
from consistencia_assets.warehouse.work import WorkArea


def run_layer(layer: Layer[AnyFindings], systems: Systems, run: Run) -> Outcome[AnyFindings]:
    """Does a complete run in this process, and drops its work tables afterwards."""
    work = layer.work_area(systems, run)
    try:
        require_free_disk(systems.settings)
        layer.take_snapshots(systems, work, run)
        result = layer.compare(systems, work, run)
        return (
            _preview(layer, systems, work, run, result) if run.dry_run else publish(layer, systems, work, run, result)
        )
    finally:
        work.drop_all()


def publish(
    layer: Layer[AnyFindings], systems: Systems, work: WorkArea, run: Run, result: Result[AnyFindings]
) -> Outcome[AnyFindings]:
    """Writes the report's rows, the quarantine, the gaps and the run's own row of the ledger, in one transaction."""
    systems.progress("Publishing", 0, None)
    findings = result.findings
    # The asset checks have tested this already, but a person can launch the publishing step past a failed check.
    findings.require_valid()
    # Adopting creates the tables and columns that are lacking, and gives the types that the existing ones have.
    stored_types = systems.report_dataset.adopt([*layer.report.tables.values(), *LEDGERS])
    gaps, published, now = layer.gaps(systems), layer.published(systems), systems.settings.now()
    cause = layer.cause_of_gaps(systems, work, run, result)
    # `result.set_aside` has the records for the quarantine, and `not_compared` gets the groups that have no result.
    # `result.observed` has the keys that the run saw missing or wrong, and its evidence on the open gaps.
    with ledger_lock(systems):
        (summary, report_rows), record, quarantined, not_compared, open_gaps = work.together(
            lambda: report_inserts(published, run, result.report_tables, findings.summary, stored_types, now),
            lambda: layer.record_of(systems, run.id),
            lambda: find_newly_quarantined(work, systems.report_dataset, run, result.set_aside),
            lambda: layer.not_compared(systems, result),
            lambda: gaps.build_open(work, run.groups),
        )
        # The run has a record already if this step is being retried after its transaction was committed.
        if not record:
            # A run that found exactly what the last one found is a repeat, and has no `report_rows`.
            gap_rows = gap_inserts(work, gaps, open_gaps, result.observed, "run", is_news=bool(report_rows))
            details = Details(
                newly_quarantined=quarantined.counts,
                not_compared=not_compared,
                cause_of_gaps=cause,
                rows_without_a_key=findings.summary.get("no_key", 0),
            )
            record = _make_record(layer, run, findings, summary["run_id"], details)
            record_row = run_insert(systems.report_dataset, [record])
            systems.warehouse.append(work.id, [*report_rows, *quarantined.inserts, *gap_rows, record_row])
    left = gaps.count_open(run.groups)
    # A run that is published late does not reopen a gap that was closed after it ran, so a finding may have no open
    # gap. Even when every open gap is acknowledged, the findings must therefore be compared with the acknowledgements.
    if findings.found and left.acknowledged and not left.unacknowledged:
        are_covered = count_left_open(work, gaps, open_gaps, result.observed).cover_the_findings
        left = replace(left, cover_the_findings=are_covered)
    return Outcome(run, findings, summary, left, record, cause)


def current_findings(
    layer: Layer, systems: Systems, outcome: Outcome | None
) -> tuple[Findings, Details] | Literal["never run", "failed"]:
    """What the layer's latest current run found, or the reason why nothing is known.

    `outcome` is the run that has just ended, if there is one. When that is itself a current run, nothing is read.
    """
    if outcome and outcome.run.represents_the_present:
        return outcome.findings, outcome.details
    records = with_pending(systems.settings, History.of(systems, [layer.publisher]).records())
    record = next((record for record in reversed(records) if record.layer == layer.name and record.actual), None)
    if record and record.failed:
        return "failed"
    if not (record and (summary := layer.published(systems).run(record.report_run_id))):
        return "never run"
    return layer.stored_findings(systems, summary), (layer.record_of(systems, record.run_id) or record).details


def _preview(
    layer: Layer[AnyFindings], systems: Systems, work: WorkArea, run: Run, result: Result[AnyFindings]
) -> Outcome[AnyFindings]:
    """The outcome that publishing would have, for a dry run. It writes to neither the report nor the ledgers."""
    result.findings.require_valid()
    gaps = layer.gaps(systems)
    seen = result.observed.seen
    left, unrecorded = work.together(
        lambda: count_left_open(work, gaps, gaps.build_open(work, run.groups), result.observed),
        lambda: work.rows(seen_examples(seen)) if seen.row_count else [],
    )
    # A run gets its serial number, `secuencia`, only when it is published.
    summary = {**stamp(run), "secuencia": None, **result.findings.summary}
    cause = layer.cause_of_gaps(systems, work, run, result)
    return Outcome(run, result.findings, summary, left, cause_of_gaps=cause, unrecorded=unrecorded)


def _make_record(layer: Layer, run: Run, findings: Findings, report_run_id: str, details: Details) -> RunRecord:
    """The row for the ledger of runs. Its `resultado` is complete, incomplete or repeated (`repetido`).

    `report_run_id` is the run whose rows of the report have these findings. It is an earlier one for a repeat.
    """
    # `doubt` is a sentence on why some keys could not be judged, or None.
    ending = "incompleto" if findings.doubt else "completo"
    return RunRecord.of(
        layer.name,
        run,
        window_lower=findings.summary["window_lower"],
        window_end=findings.summary["window_end"],
        resultado=ending if report_run_id == run.id else "repetido",
        completo=not findings.doubt,
        report_run_id=report_run_id,
        answered=layer.publisher.systems,
        error=findings.doubt,
        details=details,
    )
