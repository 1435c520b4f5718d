"""Refuses a run that is limited to an RFC which does not exist. A mistyped RFC would otherwise have nothing missing."""

from collections.abc import Collection, Sequence

from consistencia_assets.core.errors import BadRequest, SystemFault
from consistencia_assets.core.text import suggest_nearest
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql, sql_file

_LONGEST_RFC = 13


def require_known_rfcs(systems: Systems, report: InvoiceReport, named: Sequence[str], detail: Sequence[Row]) -> None:
    """Raises for an RFC among the `named` that is in neither side's window, and that the log has at no date."""
    # `no_encontrado` (not found) marks an RFC that Syntage does not know.
    seen = {row["rfc"]: row for row in detail if row.get("estado") != "no_encontrado"}
    # An RFC surely exists if the source has invoices of it, or if Syntage answered for it, which gives it an `estado`.
    if all(rfc in seen and (seen[rfc][report.expected] or "estado" in seen[rfc]) for rfc in named):
        return
    log = LOG.rows(systems)
    every_rfc = sql("SELECT DISTINCT rfc FROM {{ log }} WHERE rfc IS NOT NULL", log=log).named("logged_rfcs")
    logged = {row["rfc"] for row in systems.warehouse.rows(every_rfc)}
    if not logged:
        raise SystemFault("warehouse", "The log is empty, so nothing can be compared with it.")
    if not (unknown := [rfc for rfc in named if rfc not in seen and rfc not in logged]):
        return
    hint = suggest_nearest(unknown, logged | seen.keys())
    # Text that is too long for an RFC may be an invoice's uuid or id, typed after the wrong option.
    if too_long := [typed for typed in unknown if len(typed) > _LONGEST_RFC]:
        owners = systems.warehouse.rows(sql_file("invoices/rfcs_of_invoices.sql", log=log, ids=too_long))
        if owners:
            hint = f"That names an invoice, of the RFC {', '.join(row['rfc'] for row in owners)}."
    raise BadRequest(f"The log has no RFC {', '.join(unknown)}. {hint}")


def require_rfcs_of_a_client(systems: Systems, named: Sequence[str], with_items: Collection[str]) -> None:
    """Raises for an RFC among the `named` that Syntage does not know, and that the table of items does not have.

    `with_items` are the named RFCs that the table has. Syntage is asked only if there are others.
    """
    if not (without_items := [rfc for rfc in named if rfc not in with_items]):
        return
    with systems.syntage.session():
        known = directory.entity_paths(systems.syntage)
    if unknown := [rfc for rfc in without_items if rfc not in known]:
        hint = suggest_nearest(unknown, known)
        raise BadRequest(f"Neither Syntage nor the items table has the RFC {', '.join(unknown)}. {hint}")
