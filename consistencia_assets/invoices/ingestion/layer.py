"""Declares the ingestion layer, which compares the log with the index. `sides.py` reads and looks up those two."""

from datetime import timedelta

from consistencia_assets.invoices import doctor
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT, LOG_SNAPSHOT, REPORT
from consistencia_assets.invoices.ingestion.sides import LogAndIndex, snapshot_index, snapshot_log
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.repair.pipeline import PIPELINE
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.tracking.layers.layer import Snapshot

INGESTION = InvoiceLayer(
    name="ingestion",
    question="Is every invoice of the log in the index?",
    sides=("the log", "the index"),
    timing=Timing(
        # These are the users' names, which the report stores. "elk" is Elasticsearch.
        mode="elk-ingestion",
        backfill_mode="elk-backfill",
        cron="0 4 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
        retention_days=lambda settings: settings.elk_retention_days,
    ),
    tables=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("index_snapshot", INDEX_SNAPSHOT, ("index",), snapshot_index),
    ),
    sides_class=LogAndIndex,
    doctor_checks=(doctor.LOG_TABLE, doctor.OTHER_WRITERS, doctor.INDEX, doctor.VALUES, doctor.TOPIC),
    repair=PIPELINE,
)
