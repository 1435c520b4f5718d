"""The declaration of the transform layer, which compares the log with the model by `id`.

The model is built in batches, so an id is *due* in it only once its row in the log is older than MODEL_LAG_HOURS.
"""

from datetime import timedelta

from consistencia_assets.invoices import doctor
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.report import CUADRA, DIFERENTES, InvoiceReport, outside_columns
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.invoices.transform.sides import (
    LOG_SNAPSHOT,
    MODEL_SNAPSHOT,
    LogAndModel,
    snapshot_log,
    snapshot_model,
)
from consistencia_assets.invoices.transform.stall import find_stall
from consistencia_assets.tracking.layers.layer import Snapshot
from consistencia_assets.warehouse import columns as c

TRANSFORM = InvoiceLayer(
    name="transform",
    question="Is every invoice of the log in the model?",
    sides=("the log", "the model"),
    timing=Timing(
        mode="dbt-model",
        backfill_mode="dbt-backfill",
        cron="0 8 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
        lag=lambda settings: timedelta(hours=settings.model_lag_hours),
    ),
    tables=InvoiceReport(
        layer="transform",
        prefix="invoices_transform_consistency",
        compared_by="id",
        detail_columns=(
            c.count("bq_count", "Ids of the log's window with a row older than MODEL_LAG_HOURS."),
            c.count("model_count", "Rows of the model in the window."),
            c.count("pendientes", "Ids of the log's window that are not yet due in the model."),
            c.count("faltantes", "Due ids that the model has at no date."),
            c.count("excedente", "Ids of the model's window that the log has at no date."),
            c.count("desactualizados", "Due ids whose `updatedat` is older in the model."),
            c.count("duplicados", "Ids that the model has more than once."),
            CUADRA,
            DIFERENTES,
            # The same counts again, for the recent writes outside the window.
            *outside_columns("faltantes", "diferentes", "duplicados", "desactualizados"),
        ),
        missing_columns=(c.ID, c.UUID, c.ISSUEDAT, c.LOAD_DTS),
        anomaly_columns=(c.ID,),
        # Which of the counts above say what ought to be in the model, and what is there.
        expected="bq_count",
        in_copy="model_count",
        # Every sum over the model counts a duplicated invoice twice, so a duplicate is as bad as a loss.
        duplicates_are_gaps=True,
    ),
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("model_snapshot", MODEL_SNAPSHOT, ("model",), snapshot_model),
    ),
    sides_class=LogAndModel,
    doctor_checks=(doctor.LOG_TABLE, doctor.MODEL_TABLE, doctor.OTHER_WRITERS, doctor.VALUES),
    find_cause=find_stall,
    no_repair_because="the log already has these invoices, so the remedy lies in dbt: rebuild the model",
)
