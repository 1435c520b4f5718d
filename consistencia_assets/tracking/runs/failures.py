"""Keeps and reads the full text of recent errors. It may quote data, so only `status` shows it, and no alert does."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.history import recorded
from consistencia_assets.tracking.runs.pending import add_pending, with_pending, write_pending
from consistencia_assets.tracking.runs.record import JOB_MODE, RunRecord
from consistencia_assets.warehouse.sql import fragment

SHOWN_FOR = timedelta(days=7)


def record_failed_job(systems: Systems, job: str, run_id: str, error: Exception) -> None:
    """Adds a row to the ledger of runs for a failure that belongs to no layer, such as that of a repair.

    The row's `layer` is "job NAME". That cannot be taken for a layer, since no layer's name has a space in it.
    """
    settings = systems.settings
    started = {"run_id": run_id, "run_at": settings.now(), "window_lower": None, "window_end": None}
    record = RunRecord.model_validate(
        {**started, "layer": f"job {job}", "mode": JOB_MODE, "actual": False, "resultado": "fallido"}
    ).failed_with(error, settings)
    # An error in storing the row must not hide the job's own error.
    with suppress(Exception):
        add_pending(settings, record)
        if record.failed_system != "warehouse":
            write_pending(systems)


def recent_failures(systems: Systems, *, can_read_the_ledger: bool) -> list[RunRecord]:
    """The records of the last SHOWN_FOR whose errors have more to say than the alerts did.

    For each layer and job, those are its latest run whose error quotes another system, and its latest run that could
    not compare some RFC because of an error. They are returned even if a later run worked, because someone may read
    the alert only after a retry.
    """
    since = datetime.now(UTC) - SHOWN_FOR
    # The error of an RFC that could not be compared is inside the JSON of `details`.
    condition = """recorded_at >= {{ since }} AND (error IS NOT NULL OR details LIKE '%"error"%')"""
    rows = recorded(systems, fragment(condition, since=since)) if can_read_the_ledger else []
    latest = {}
    for record in sorted(with_pending(systems.settings, rows), key=lambda record: record.recorded_at):
        # `error` has only our own words, and `full_error` the full text. They differ if there is foreign text.
        if record.failed and record.error != record.full_error:
            latest[record.layer, "run failed"] = record
        elif any(row["error"] for row in record.details.not_compared):
            latest[record.layer, "RFC failed"] = record
    return list(latest.values())
