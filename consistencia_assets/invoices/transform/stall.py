"""Tells a model that dbt has stopped building from one that has only lost some rows."""

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.times import show
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.log.rows import VERSION
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.transform.sides import MODEL_SNAPSHOT
from consistencia_assets.invoices.upstream import LOG, MODEL
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.results import Result
from consistencia_assets.tracking.runs.record import Cause
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea


def find_stall(systems: Systems, work: WorkArea, scope: InvoiceScope, result: Result[InvoiceFindings]) -> Cause | None:
    """The cause of the findings if the model has stalled, and otherwise None. An up-to-date model costs no query."""
    # A stall shows as invoices that are missing, wrong or out of date.
    if not result.findings.at_any_date("faltantes", "diferentes", "desactualizados"):
        return None
    try:
        # A model that has a change newer than everything that it lacks is still being built. The work tables usually
        # show that, which spares a read of the whole log and the whole model.
        has_advanced = sql_file(
            "invoices/transform/has_advanced.sql",
            model_snapshot=work.reopen(MODEL_SNAPSHOT.name),
            seen=result.observed.seen,
            anomalies=result.report_tables["anomalies"],
            now=scope.run.run_at,
        )
        if work.rows(has_advanced)[0]["has_advanced"]:
            return None
        log, model = LOG.rows(systems), MODEL.rows(systems)
        [row] = work.rows(
            sql_file("invoices/transform/stall.sql", log=log, model=model, version=VERSION, due_before=scope.due_before)
        )
    except SystemFault as fault:
        # The findings are exact without their cause, so they are still published.
        systems.announce(f"When the model last advanced could not be read: {describe(fault)}")
        return None
    if not row["has_stalled"]:
        return None
    return Cause(
        text=f"The model has stalled: it last advanced at {show(row['last_advanced'], scope.run.timezone)},"
        " and has nothing that the log received after that.",
        remedy="get dbt to build the model again",
    )
