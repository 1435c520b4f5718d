"""The declaration of the source layer. `snapshots.py` and `sides.py` have the course of its run."""

from datetime import timedelta

from consistencia_assets.invoices import doctor
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing.schemas import RFCS, SYNTAGE_SNAPSHOT, listing_report
from consistencia_assets.invoices.repair.pipeline import PIPELINE
from consistencia_assets.invoices.source.sides import SyntageAndLog
from consistencia_assets.invoices.source.snapshots import LOG_IDS, snapshot_log, snapshot_rfcs, snapshot_syntage
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.tracking.layers.layer import Snapshot

SOURCE = InvoiceLayer(
    name="source",
    question="Is every invoice of Syntage in the log?",
    sides=("Syntage", "the log"),
    timing=Timing(
        mode="api-source",
        backfill_mode="api-backfill",
        cron="30 6 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.source_settle_buffer_hours),
    ),
    tables=listing_report(
        layer="source",
        prefix="invoices_source_consistency",
        # The users' summary names these sums after BigQuery (`bq`), where the log is.
        renamed_totals={"faltantes": "faltantes_bq", "excedente": "excedente_bq"},
        windowed=True,
    ),
    snapshots=(
        Snapshot("log_snapshot", LOG_IDS, ("log",), snapshot_log),
        Snapshot("rfcs", RFCS, ("syntage",), snapshot_rfcs),
        Snapshot("syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage),
    ),
    sides_class=SyntageAndLog,
    doctor_checks=(doctor.LOG_TABLE, doctor.OTHER_WRITERS, doctor.SYNTAGE, doctor.VALUES, doctor.TOPIC),
    repair=PIPELINE,
)
