"""The steps that source and items share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from consistencia_assets.compare.matching import Matching
from consistencia_assets.core.run import Run
from consistencia_assets.invoices.layer import tally
from consistencia_assets.invoices.listing.schemas import RFCS, SWEPT, SYNTAGE_SNAPSHOT, WHOLE_LISTINGS
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.values.check import ValueCheck
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.warehouse.interface import Row

# More would take too many requests to confirm, and points to a wrong listing rather than to deletions.
MOST_SURPLUS_CANDIDATES = 1000
MATCHING = Matching(("id", "rfc"))
GAPS = Sql("{open_gaps}")
UNCOMPARABLE = "SELECT * FROM {invoices/listing/uncomparable_members.sql}"


def warehouse_counts(work: WorkArea) -> dict[str, int]:
    return {row["rfc"]: row["ids"] for row in work.rows("invoices/listing/warehouse_counts.sql")}


def store_rfcs(
    work: WorkArea,
    rfcs: Iterable[str],
    counts: Mapping[str, int],
    paths: Mapping[str, list[str]],
    written_since: Mapping[str, datetime] | None = None,
) -> int:
    since = written_since or {}
    rows = [(rfc, counts.get(rfc, 0), " ".join(paths.get(rfc, ())), since.get(rfc)) for rfc in rfcs]
    return work.load_rows(RFCS, [dict(zip(RFCS.names, row, strict=True)) for row in rows])


def rfcs_to_sweep(work: WorkArea) -> list[Row]:
    """Largest first, so that no long listing is left to run alone at the end."""
    return sorted(work.read("rfcs"), key=lambda row: (-row["bq_count"], row["rfc"]))


def store_sweep(work: WorkArea, sweep: Sweep, taxpayers: Sequence[Taxpayer]) -> int:
    # `swept` goes first and comes back last, so a snapshot that has it is whole.
    work.drop(SWEPT.name)
    rows = work.load(replace(sweep.schema, name=SYNTAGE_SNAPSHOT.name), sweep.pages(taxpayers, work.systems.progress))
    whole = [number for taxpayer in taxpayers if not taxpayer.error for number in taxpayer.complete_listings]
    work.load_rows(WHOLE_LISTINGS, [{"listing": number} for number in whole])
    work.load_rows(SWEPT, list(map(_state, taxpayers)))
    return rows


def find_suspects(work: WorkArea, also: Sql | None = None) -> None:
    """Fills `sought`, from the RFCs that Syntage listed in full and from the open gaps."""
    keys = "(SELECT id, rfc, 0 AS signature FROM {rows} WHERE rfc IN (SELECT rfc FROM {swept} WHERE {whole}))"
    listed = Sql(keys, {"rows": Sql("{invoices/listing/comparable.sql}"), "whole": Sql("estado = 'ok'")})
    # Of an RFC that was only counted, the listing has just its recent writes.
    stored = Sql(keys, {"rows": Sql("{warehouse_ids}"), "whole": Sql("estado = 'ok' AND metodo = 'ids'")})
    MATCHING.gather_sought(work, MATCHING.suspects(listed, stored), gaps=GAPS, also=also)


def judge(work: WorkArea, wrong: Sql | None = None) -> None:
    """From `stored`, the warehouse's side at the second look, and `syntage_answers`, fills `verdicts` and `looks`."""
    MATCHING.judge(work, Sql("{invoices/listing/not_deleted.sql}"), Sql("{stored}"))
    # An answer says `deleted` only on evidence that Syntage is whole.
    MATCHING.look_at_gaps(work, GAPS, lambda absent: True, wrong)


def conclude(work: WorkArea, report: InvoiceReport, run: Run, check: ValueCheck | None = None) -> list[Row]:
    """After `judge`, fills `missing` and `anomalies`, and returns the detail."""
    work.given(most_surplus=MOST_SURPLUS_CANDIDATES).build_all("invoices/listing", "troubles", "missing", "anomalies")
    if check:
        check.conclude(work, "rfc NOT IN (SELECT rfc FROM {troubles})")
    counted = tally(work, report, "invoices/listing/counts.sql")
    errors = {row["rfc"]: row["error"] for row in work.read("troubles")}
    moved = set(work.column("moved_out", "rfc"))
    detail = []
    for state in work.read("swept"):
        rfc = state["rfc"]
        row = {**dict.fromkeys(report.totals, 0), "cuadra": True, **counted.get(rfc, {}), **state}
        if rfc in errors:
            row |= {"estado": "error", "error": row["error"] or errors[rfc]}
        if row["metodo"] == "conteo":
            # Only its recent writes were compared, so finding no wrong value does not show that there is none.
            row |= {"syntage_count": row["bq_count"], "diferentes": row.get("diferentes") or None}
        if row["estado"] != "ok":
            row |= dict.fromkeys(report.totals.keys() - {"bq_count"} | {"cuadra"})
        # Only ids that have since moved out of the window made it one of the RFCs to sweep.
        if run.groups or not (row["estado"] == "no_encontrado" and rfc in moved and not row["bq_count"]):
            detail.append(row)
    return detail


def count_not_compared(work: WorkArea, summary: Row, detail: list[Row]) -> Row:
    return {"rfcs_no_comparables": sum(row["estado"] != "ok" for row in detail)}


def _state(taxpayer: Taxpayer) -> Row:
    return {
        "rfc": taxpayer.rfc,
        "estado": "error" if taxpayer.error else "ok" if taxpayer.known else "no_encontrado",
        "metodo": "conteo" if taxpayer.only_counted else "ids",
        "error": taxpayer.error,
        "escritos_desde": taxpayer.written_since,
    }
