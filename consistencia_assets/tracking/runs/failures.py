"""The whole text of recent failures, which alerts and Dagster leave out and `status` shows."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.history import recorded
from consistencia_assets.tracking.runs.pending import add_pending, with_pending, write_pending
from consistencia_assets.tracking.runs.record import JOB_MODE, RunRecord

SHOWN_FOR = timedelta(days=7)


def record_failed_job(systems: Systems, job: str, run_id: str, error: Exception) -> None:
    """For a failure that no layer's row has, such as that of a repair. No layer's name has a space in it."""
    settings = systems.settings
    started = {"run_id": run_id, "run_at": settings.now(), "window_lower": None, "window_end": None}
    record = RunRecord.model_validate(
        {**started, "layer": f"job {job}", "mode": JOB_MODE, "actual": False, "resultado": "fallido"}
    ).failed_with(error, settings)
    # The job's own failure matters more than why its row must wait in the home.
    with suppress(Exception):
        add_pending(settings, record)
        if record.failed_system != "warehouse":
            write_pending(systems)


def recent_failures(systems: Systems, *, can_read_the_ledger: bool) -> list[RunRecord]:
    """Of each layer and job, the latest run that failed with foreign text, and the latest that an RFC failed in.

    A later run may have worked, since an alert may be read after a retry.
    """
    since = datetime.now(UTC) - SHOWN_FOR
    condition = "error IS NOT NULL OR details LIKE '%\"error\"%'"
    rows = recorded(systems, f"recorded_at >= @since AND ({condition})", since=since) if can_read_the_ledger else []
    latest = {}
    for record in sorted(with_pending(systems.settings, rows), key=lambda record: record.recorded_at):
        if record.failed and record.error != record.whole_error:
            latest[record.layer, True] = record
        elif any(row["error"] for row in record.details.not_compared):
            latest[record.layer, False] = record
    return list(latest.values())
