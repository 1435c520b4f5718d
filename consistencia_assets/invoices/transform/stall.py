"""Tells a model that dbt has stopped building from one that has lost some rows."""

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.times import show
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.log import VERSION
from consistencia_assets.invoices.upstream import LOG, MODEL
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.layers.layer import Findings
from consistencia_assets.tracking.runs.record import Cause


def stall(work: WorkArea, findings: Findings) -> Cause | None:
    """None unless the model has stalled. A run that found the model up to date makes no query."""
    assert isinstance(findings, InvoiceFindings)
    if not findings.at_any_date("faltantes", "diferentes", "desactualizados"):
        return None
    systems = work.systems
    try:
        # The work tables usually settle it, which spares BigQuery a read of both whole tables.
        if work.rows("invoices/transform/has_advanced.sql")[0]["has_advanced"]:
            return None
        sides = {"logged": LOG.rows(systems), "modelled": MODEL.rows(systems), "version": Sql(VERSION)}
        [row] = work.naming(**sides).rows("invoices/transform/stall.sql")
    except SystemFault as fault:  # The findings are exact without this, so they are still published.
        systems.announce(f"When the model last advanced could not be read: {describe(fault)}")
        return None
    if not row["has_stalled"]:
        return None
    return Cause(
        text=f"The model has stalled: it last advanced at {show(row['last_advanced'])},"
        " and has nothing that the log received after that.",
        remedy="get dbt to build the model again",
    )
