"""What the invoice layers' own checks show when they fail. Each function takes the current run's row of the summary."""

import json

from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.examples import examples_by_kind
from consistencia_assets.tracking.layers.examples import Examples, count_kinds, few_of_each_kind
from consistencia_assets.tracking.layers.quarantine import quarantined_in
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.tracking.runs.record import Details, total
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.report import PublishedReport
from consistencia_assets.warehouse.sql import Fragment, sql


def anomalies(systems: Systems, findings: InvoiceFindings, summary: Row, details: Details) -> Examples:
    """A few of the run's findings that open no gap, with their kinds (`tipo`)."""
    report, dataset = findings.report, systems.report_dataset
    # A layer that follows a duplicate as a gap lists it among its anomalies too.
    is_no_gap = Fragment("AND tipo != 'duplicado'" if report.duplicates_are_gaps else "")
    wrong = sql(
        "SELECT {{ key }} AS record_key, tipo AS kind, CAST(NULL AS STRING) AS column_names, rfc FROM {{ anomalies }}"
        " WHERE {{ key }} IS NOT NULL {{ is_no_gap }}",
        key=Fragment(report.compared_by),
        anomalies=PublishedReport(dataset, report).select("anomalies", summary),
        is_no_gap=is_no_gap,
    )
    found = systems.warehouse.rows(examples_by_kind(wrong))
    query = sql(
        "SELECT * FROM {{ anomalies }} WHERE run_id = {{ run_id }} {{ is_no_gap }}",
        anomalies=dataset.table(report.anomalies),
        run_id=summary["run_id"],
        is_no_gap=is_no_gap,
    )
    return Examples(kinds=count_kinds(found), rows=few_of_each_kind(found, {"RFC": "rfc"}), query=query)


def quarantined(systems: Systems, findings: InvoiceFindings, summary: Row, details: Details) -> Examples:
    """The keys that the latest records in the quarantine do have, from the sides where the run found new ones."""
    sources = sorted({row["source"] for row in details.newly_quarantined})
    # This reads the ledger, because the view of it may not exist until the run has ended.
    latest = sql(
        "SELECT * FROM {{ ledger }} WHERE source IN UNNEST({{ sources }}) ORDER BY run_at DESC, record LIMIT {{ few }}",
        ledger=systems.report_dataset.table(QUARANTINE),
        sources=sources,
        few=Fragment(str(min(FEW_KEYS, total(details.newly_quarantined, "records")))),
    )
    rows = []
    for row in systems.warehouse.rows(latest.named("latest_quarantined")):
        record = json.loads(row["record"])
        keys = {name: record.get(name) for name in ("rfc", "uuid", "id")}
        rows.append({"source": row["source"], "fault": row["error"], **keys})
    return Examples(rows=rows, title="The latest records", query=quarantined_in(systems, sources))


def not_compared(systems: Systems, findings: InvoiceFindings, summary: Row, details: Details) -> Examples:
    """The query for the RFCs that have no result (`cuadra`). The check itself lists the first of them."""
    query = sql(
        "SELECT rfc, estado, error FROM {{ detail }} WHERE run_id = {{ run_id }} AND cuadra IS NULL",
        detail=systems.report_dataset.table(findings.report.detail),
        run_id=summary["run_id"],
    )
    has_errors = any(row["error"] for row in findings.not_compared)
    withheld = "The whole text of an error is left out, because Syntage may quote data in it." if has_errors else None
    return Examples(withheld=withheld, query=query)
