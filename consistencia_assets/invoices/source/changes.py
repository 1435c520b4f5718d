"""How far back the source layer lists each RFC's changes."""

from collections.abc import Collection, Mapping
from datetime import datetime

from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.invoices.index.documents import spellings_of
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import published


def written_since_by_rfc(
    work: WorkArea, report: InvoiceReport, writes: RecentWrites, rfcs: Collection[str], counts: Mapping[str, int]
) -> dict[str, datetime]:
    """`rfcs` are those that Syntage has, and `counts` has the ids of each in the log's window."""
    if writes is NO_WRITES:
        return {}
    earlier = {} if writes.is_first_run else _earlier_runs(work, report)
    since = dict.fromkeys(rfcs, writes.since)
    if not writes.is_first_run:
        # A complete run may have left a few RFCs out, so each goes back to the last run that compared it.
        since = {
            rfc: min(writes.since, earlier[rfc]["judged_until"]) if rfc in earlier else ALL_TIME.lower for rfc in rfcs
        }
    is_in_log = {rfc: bool(counts.get(rfc)) or earlier.get(rfc, {}).get("is_in_log") for rfc in rfcs}
    # Reading the log's RFCs at every date is dear on BigQuery, so it is done once for each.
    found = _in_log(work, [rfc for rfc, known in is_in_log.items() if known is None])
    # If nothing of a client ever arrived, the time of the last run says nothing about what it has lost.
    return {rfc: since[rfc] if is_in_log[rfc] or rfc in found else ALL_TIME.lower for rfc in rfcs}


def _in_log(work: WorkArea, rfcs: Collection[str]) -> set[str]:
    """Those of which the log has a row. One that it spells oddly is only listed more fully than it need be."""
    if not rfcs:
        return set()
    spellings = sorted({spelt for rfc in rfcs for spelt in spellings_of(rfc)})
    work = work.naming(log=LOG.table(work.systems.settings)).given(spellings=spellings)
    return {row["rfc"] for row in work.rows("invoices/source/rfcs_in_log.sql")}


def _earlier_runs(work: WorkArea, report: InvoiceReport) -> dict[str, Row]:
    tables = {f"published_{part}": published(work.systems, report, part) for part in ("summary", "detail")}
    rows = work.naming(**tables).given(all_time_from=ALL_TIME.lower).rows("invoices/source/earlier_runs.sql")
    return {row["rfc"]: row for row in rows}
