"""How far back the source layer lists each RFC's changes."""

from collections.abc import Collection, Mapping
from datetime import datetime

from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.invoices.index.reading import spellings_of
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.published import published
from consistencia_assets.store.work import WorkArea


def written_since_by_rfc(
    work: WorkArea, report: InvoiceReport, writes: RecentWrites, rfcs: Collection[str], counts: Mapping[str, int]
) -> dict[str, datetime]:
    """`rfcs` are those that Syntage has, and `counts` has the ids of each in the log's window."""
    if writes is NO_WRITES:
        return {}
    quiet = {rfc for rfc in rfcs if not counts.get(rfc)}
    since = dict.fromkeys(rfcs, writes.since)
    if not writes.is_first_run:
        # A complete run may have left a few RFCs out, so each goes back to the last run that compared it.
        judged_until = _judged_until(work, report)
        since = {rfc: min(writes.since, judged_until.get(rfc, ALL_TIME.lower)) for rfc in rfcs}
    # Nothing of these clients ever arrived, so the time of the last run says nothing about them.
    return since | dict.fromkeys(quiet - _logged(work, quiet), ALL_TIME.lower)


def _logged(work: WorkArea, rfcs: Collection[str]) -> set[str]:
    """Those of which the log has a row. One that it spells oddly is only listed more fully than it need be."""
    if not rfcs:
        return set()
    spellings = sorted({spelt for rfc in rfcs for spelt in spellings_of(rfc)})
    work = work.naming(log=LOG.table(work.systems.settings)).given(spellings=spellings)
    return {row["rfc"] for row in work.rows("invoices/source/rfcs_in_log.sql")}


def _judged_until(work: WorkArea, report: InvoiceReport) -> dict[str, datetime]:
    tables = {f"published_{part}": published(work.systems, report, part) for part in ("summary", "detail")}
    return {row["rfc"]: row["judged_until"] for row in work.naming(**tables).rows("invoices/source/judged_until.sql")}
