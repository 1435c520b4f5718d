"""The ingestion layer's two snapshots, and the columns of its report."""

from dataclasses import replace

from consistencia_assets.invoices.index.documents import DOCUMENTS
from consistencia_assets.invoices.report import CUADRA, DIFERENTES, InvoiceReport, outside_columns
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

LOG_SNAPSHOT = Schema(
    "log_snapshot",
    (c.UUID, c.RFC, c.ISSUEDAT, c.UPDATEDAT, c.LOAD_DTS),
    "A row per (uuid, rfc) that the log has in the window: its latest row there.",
)
INDEX_SNAPSHOT = replace(
    DOCUMENTS,
    name="index_snapshot",
    description="A row per document issued in the window, from one point in time of each shard.",
)

REPORT = InvoiceReport(
    layer="ingestion",
    prefix="invoices_ingestion_consistency",
    compared_by="uuid",
    detail_columns=(
        c.count("bq_uuid", "Pairs of uuid and RFC whose latest row in the log is in the window."),
        c.count("elk_count", "Documents in the window."),
        c.count("presentes", "Pairs that the index has, at any date."),
        c.count("colision_otro_rfc", "Pairs whose own index has the uuid under another RFC. Not missing."),
        c.count("podados", "Absent pairs of an age that the index has pruned. Not missing."),
        c.count("faltantes", "Pairs with no document, and whose own index lacks the uuid."),
        c.count("excedente", "Pairs with a document in the window and no row in the log at any date."),
        c.count("desactualizados", "Present pairs whose newest document is older than their latest row."),
        c.count("duplicados", "Pairs with more than one document in the window."),
        c.count("indice_incorrecto", "Present pairs whose own index lacks the uuid."),
        CUADRA,
        DIFERENTES,
        *outside_columns("faltantes", "diferentes", "podados", "desactualizados", "indice_incorrecto"),
    ),
    missing_columns=(c.UUID, c.ID, c.ISSUEDAT, c.LOAD_DTS),
    anomaly_columns=(c.UUID,),
    expected="bq_uuid",
    in_copy="elk_count",
    # These counts must add up to `expected`.
    parts=("presentes", "colision_otro_rfc", "podados", "faltantes"),
    # The summary sums each count of the detail, and has these sums under other names.
    renamed_totals={"elk_count": "elk_total_docs", "faltantes": "faltantes_uuid", "excedente": "excedente_elk"},
    summary_columns=(
        Column("pct_uuid_ok", "FLOAT64", "100 * (1 - faltantes_uuid / bq_uuid)."),
        c.count("faltantes_uuid_aprox", "Distinct uuids missing. Exact, despite the name."),
        c.count("elk_distinct_uuid_aprox", "Distinct uuids of the window's documents. Exact too."),
    ),
)
