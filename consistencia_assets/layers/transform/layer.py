"""The steps of the transform layer, which never leaves the warehouse."""

from datetime import time, timedelta

from consistencia_assets.connectors.warehouse.interface import Column, Schema
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.gaps.schemas import LOOKS
from consistencia_assets.layers.deleted import close_deleted
from consistencia_assets.layers.layer import Layer, Snapshot, require_truth
from consistencia_assets.layers.scans import scanning, scanning_beyond
from consistencia_assets.runs.record import total
from consistencia_assets.store import columns as c
from consistencia_assets.store.report import CUADRA, Report
from consistencia_assets.store.upstream import LOG, MODEL
from consistencia_assets.store.work import Work

REPORT = Report(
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
    ),
    missing_columns=(c.ID, c.UUID, c.ISSUEDAT, c.LOAD_DTS),
    anomaly_columns=(c.ID,),
    expected="bq_count",
    in_sink="model_count",
)
LOG_SNAPSHOT = Schema(
    "log_snapshot",
    (c.RFC, c.ID, c.UUID, c.ISSUEDAT, c.UPDATEDAT, c.LOAD_DTS, Column("due", "BOOL", "Whether dbt has had time.")),
    "A row per id of the log's window: its latest row there, among those that are due in the model.",
)
MODEL_SNAPSHOT = Schema(
    "model_snapshot",
    (c.ID, c.RFC, c.UPDATEDAT, Column("in_window", "BOOL", "Whether it is issued in the window.")),
    "A row per row of the model whose id is in either side's window.",
)


def snapshot_log(work: Work, reading: Reading) -> int:
    rows = scanning(work, LOG, reading.window).build("layers/transform/log_snapshot.sql")
    return require_truth(rows, reading, "warehouse", "The log")


def snapshot_model(work: Work, reading: Reading) -> int:
    any_date = scanning_beyond(work, MODEL, reading.window, "layers/transform/model_beyond.sql")
    return any_date.build("layers/transform/model_snapshot.sql")


def compare(work: Work, reading: Reading) -> None:
    work.build("layers/transform/candidates.sql")
    any_date = scanning_beyond(work, LOG, reading.window, "layers/transform/rows_beyond.sql")
    any_date.build("layers/transform/log_second_look.sql")
    work.build_all("layers/transform", "moved_out", "suspects", "missing", "anomalies", "detail")
    detail = list(work.read("detail"))
    require_truth(total(detail, "bq_count") + total(detail, "pendientes"), reading, "warehouse", "The log")
    look(work, reading)


def look(work: Work, reading: Reading) -> None:
    # It reads the model at every date, so only if there is something to look for.
    if work.build("layers/transform/gaps_not_seen.sql"):
        work.build("layers/transform/looks.sql")
        close_deleted(TRANSFORM, work, reading)
    else:
        work.load(LOOKS, [])


TRANSFORM = Layer(
    name="transform",
    question="Is every invoice of the log in the model?",
    timing=Timing(
        mode="dbt-model",
        backfill_mode="dbt-backfill",
        daily_at=time(8),
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
    ),
    report=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("model_snapshot", MODEL_SNAPSHOT, ("model",), snapshot_model),
    ),
    compare=compare,
    look=look,
    uncomparable={"log": "layers/uncomparable_log_rows.sql", "model": "layers/transform/uncomparable_model_rows.sql"},
    no_repair_because="the log already has these invoices, so the remedy lies in dbt: rebuild the model",
)
