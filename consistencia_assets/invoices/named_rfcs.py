"""A misspelt RFC has nothing missing, which must not read as good news."""

from collections.abc import Sequence

from consistencia_assets.core.errors import BadRequest, SystemFault
from consistencia_assets.core.text import suggest_nearest
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea
from consistencia_assets.warehouse.interface import Row

_LONGEST_RFC = 13


def require_logged(work: WorkArea, report: InvoiceReport, named: Sequence[str], detail: Sequence[Row]) -> None:
    """Fails for an RFC that neither side has in the window, and that the log has at no date."""
    seen = {row["rfc"]: row for row in detail if row.get("estado") != "no_encontrado"}
    if all(rfc in seen and (seen[rfc][report.expected] or "estado" in seen[rfc]) for rfc in named):
        return
    work = work.naming(logged=LOG.rows(work.systems))
    logged = {row["rfc"] for row in work.rows("invoices/logged_rfcs.sql")}
    if not logged:
        raise SystemFault("warehouse", "The log is empty, so nothing can be compared with it.")
    if not (unknown := [rfc for rfc in named if rfc not in seen and rfc not in logged]):
        return
    hint = suggest_nearest(unknown, logged | seen.keys())
    too_long = [typed for typed in unknown if len(typed) > _LONGEST_RFC]
    if too_long and (owners := work.given(ids=too_long).rows("invoices/rfcs_of_invoices.sql")):
        hint = f"That names an invoice, of the RFC {', '.join(row['rfc'] for row in owners)}."
    raise BadRequest(f"The log has no RFC {', '.join(unknown)}. {hint}")
