"""What every layer does with its snapshots: find, then publish."""

from dataclasses import dataclass

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.files import require_free_disk
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import show
from consistencia_assets.gaps.recording import gap_inserts, gaps_opened
from consistencia_assets.gaps.schemas import OPEN_GAPS
from consistencia_assets.gaps.states import count_open_gaps, gather_open_gaps
from consistencia_assets.layers.layer import Layer, Snapshot
from consistencia_assets.layers.named_rfcs import require_logged
from consistencia_assets.layers.scans import scanning
from consistencia_assets.runs.record import Details, RunRecord, run_insert
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.findings import Findings, require_valid
from consistencia_assets.store.ledgers import LEDGERS, ledger_turn
from consistencia_assets.store.published import published_detail, published_run
from consistencia_assets.store.publishing import report_inserts, stamp
from consistencia_assets.store.quarantine import newly_quarantined, quarantine_inserts, set_aside
from consistencia_assets.store.upstream import MODEL
from consistencia_assets.store.work import Work


@dataclass(frozen=True)
class Outcome:
    reading: Reading
    findings: Findings
    # As stored. For a repeated run, that is the earlier run's row.
    summary: Row
    # Of the layer and the reading's RFCs, once the run is over.
    open_gaps: int
    # None for a dry run.
    record: RunRecord | None = None

    @property
    def appended(self) -> bool:
        return self.record is not None and self.record.resultado != "repetido"

    @property
    def details(self) -> Details:
        return self.record.details if self.record else Details()


def require_recent(reading: Reading, settings: Settings) -> None:
    """A step launched by itself takes up the latest reading, whose `run_at` must still be true of it."""
    if settings.now() - reading.run_at > RUN_TIME_LIMIT:
        raise BadRequest(f"The snapshots are from {show(reading.run_at)}, too long ago. Run the whole layer again.")


def take(snapshot: Snapshot, work: Work, reading: Reading) -> int:
    work.systems.progress(f"Taking {snapshot.name}", 0, None)
    require_free_disk(work.systems.settings)
    return snapshot.take(work, reading)


def largest_rfcs(snapshot: Snapshot, work: Work) -> list[Row]:
    return work.naming(snapshot=work.table(snapshot.schema.name)).rows("layers/largest_rfcs.sql")


def missing_by_day(work: Work) -> list[Row]:
    return work.rows("layers/missing_by_day.sql")


def find(layer: Layer, work: Work, reading: Reading) -> Findings:
    work.systems.progress("Comparing", 0, None)
    # The summary goes first and comes back last, so findings that have one are whole.
    work.drop("summary")
    if reading.is_current:
        gather_open_gaps(work)
    else:
        work.load(OPEN_GAPS, [])
    layer.compare(work, reading)
    # The log's come from its second look, and the model's from the model itself.
    set_aside(scanning(work, MODEL, reading.window) if "model" in layer.reads else work, layer.uncomparable)
    detail = list(work.read("detail"))
    if "log" in layer.reads:
        require_logged(work, layer.report, reading.rfcs, detail)
    summary = layer.report.summarise(reading, detail)
    summary |= layer.complete_summary(work, summary, detail)
    work.load_rows(layer.report.finding_schema("summary"), [summary])
    return Findings.read(work, layer.report)


def preview(work: Work, reading: Reading, findings: Findings) -> Outcome:
    """What a dry run has in place of publishing. It leaves the report untouched."""
    require_valid(findings)
    gather_open_gaps(work)
    [left] = work.rows("layers/gaps_left_open.sql")
    return Outcome(reading, findings, {**stamp(reading), "secuencia": None, **findings.summary}, left["gaps"])


def publish(layer: Layer, work: Work, reading: Reading) -> Outcome:
    """Writes the report's rows, the quarantine, the gaps and the run's own row in one transaction."""
    systems = work.systems
    systems.progress("Publishing", 0, None)
    findings = Findings.read(work, layer.report)
    # A person can launch this step past a failed check.
    require_valid(findings)
    stored_types = adopt(systems, [*layer.report.tables.values(), *LEDGERS])
    summary, report_rows = report_inserts(work, reading, findings, stored_types)
    with ledger_turn(systems):
        # A retry after the commit must tell the same.
        if not (record := layer.record_of(systems, reading.id)):
            gap_rows = gap_inserts(work, "run", is_news=bool(report_rows))
            quarantine_rows = quarantine_inserts(work)
            details = Details(
                new_gaps=gaps_opened(work, gap_rows),
                newly_quarantined=newly_quarantined(work) if quarantine_rows else [],
                not_compared=_not_compared(layer, systems, findings),
            )
            record = _record(layer, reading, findings, summary["run_id"], details)
            systems.warehouse.append(work.id, [*report_rows, *quarantine_rows, *gap_rows, run_insert(work, [record])])
    return Outcome(reading, findings, summary, count_open_gaps(systems, layer.name, reading.rfcs), record)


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


def _not_compared(layer: Layer, systems: Systems, findings: Findings) -> list[Row]:
    compared_before = set()
    if findings.not_compared and (run := layer.latest_run(systems, current=True)):
        detail = published_detail(systems, layer.report, run)
        compared_before = {row["rfc"] for row in detail if row["cuadra"] is not None}
    return [{**row, "was_compared": row["rfc"] in compared_before} for row in findings.not_compared]


def run(layer: Layer, work: Work, reading: Reading) -> Outcome:
    """Every step, one after another."""
    try:
        for snapshot in layer.snapshots:
            take(snapshot, work, reading)
        findings = find(layer, work, reading)
        return preview(work, reading, findings) if reading.dry_run else publish(layer, work, reading)
    finally:
        work.clear_away()


def latest_current(layer: Layer, systems: Systems) -> tuple[Findings, Details] | None:
    """What the layer's latest current run found, as it is stored."""
    record = layer.latest_record(systems, current=True)
    if not (record and (summary := published_run(systems, layer.report, record.report_run_id))):
        return None
    findings = Findings(layer.report, summary, published_detail(systems, layer.report, summary), tallies=[])
    return findings, (layer.record_of(systems, record.run_id) or record).details
