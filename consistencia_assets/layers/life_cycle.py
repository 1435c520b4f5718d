"""What every layer does with its snapshots: find, then publish."""

from dataclasses import dataclass, field

from consistencia_assets.connectors.warehouse.files import require_free_disk
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import show
from consistencia_assets.gaps.recording import gap_inserts, ledger_turn
from consistencia_assets.gaps.schemas import OPEN_GAPS
from consistencia_assets.gaps.states import gather_open_gaps, open_gaps_by_rfc
from consistencia_assets.layers.layer import Layer, Snapshot
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.findings import Findings, require_valid
from consistencia_assets.store.ledgers import LEDGERS
from consistencia_assets.store.publishing import report_inserts, stamp
from consistencia_assets.store.quarantine import newly_quarantined, quarantine_inserts, set_aside
from consistencia_assets.store.work import Work


@dataclass(frozen=True)
class Outcome:
    reading: Reading
    findings: Findings
    # As stored. For a repeated run, that is the earlier run's row.
    summary: Row
    # Of the layer and the reading's RFCs, once the run is over.
    open_gaps: int
    # False for a dry run and a repeated one.
    appended: bool = False
    new_gaps: list[Row] = field(default_factory=list)
    newly_quarantined: list[Row] = field(default_factory=list)


def require_recent(reading: Reading, settings: Settings) -> None:
    """A step launched by itself takes up the latest reading, whose `run_at` must still be true of it."""
    if settings.now() - reading.run_at > RUN_TIME_LIMIT:
        raise Refused(f"The snapshots are from {show(reading.run_at)}, too long ago. Run the whole layer again.")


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
    set_aside(work, layer.uncomparable)
    detail = list(work.read("detail"))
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
    """Writes the report's rows, the quarantine and the gaps in one transaction."""
    work.systems.progress("Publishing", 0, None)
    findings = Findings.read(work, layer.report)
    # A person can launch this step past a failed check.
    require_valid(findings)
    stored_types = adopt(work.systems, [*layer.report.tables.values(), *LEDGERS])
    summary, report_rows = report_inserts(work, reading, findings, stored_types)
    with ledger_turn(work.systems):
        gap_rows = gap_inserts(work, "run", is_news=bool(report_rows))
        if inserts := [*report_rows, *quarantine_inserts(work), *gap_rows]:
            work.systems.warehouse.append(reading.id, inserts)

    # Read back from the ledgers, so that a retry after the commit tells the same.
    gaps = [
        row
        for row in open_gaps_by_rfc(work.systems)
        if row["layer"] == layer.name and (not reading.rfcs or row["rfc"] in reading.rfcs)
    ]
    return Outcome(
        reading,
        findings,
        summary,
        open_gaps=sum(row["abiertos"] for row in gaps),
        appended=summary["run_id"] == reading.id,
        new_gaps=work.rows("gaps/opened_by_run.sql") if gaps else [],
        newly_quarantined=newly_quarantined(work),
    )
