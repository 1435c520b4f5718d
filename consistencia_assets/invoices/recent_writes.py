"""Which invoices outside its window a current run judges: an outage loses what was written, whenever it was issued."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.warehouse.interface import Row

FIRST_RUN_GOES_BACK = timedelta(days=7)


@dataclass(frozen=True)
class RecentWrites:
    since: datetime
    # A write after this may still be on its way to the copy, so the next run starts here.
    settled_before: datetime
    # Whether the layer has had no complete current run.
    is_first_run: bool = False


# For a backfill, a spot check or a look at the open gaps.
NO_WRITES = RecentWrites(ALL_TIME.end, ALL_TIME.end)


def recent_writes(run: Run, current_runs: list[Row], buffer: timedelta) -> RecentWrites:
    """`current_runs` are the layer's summaries, latest first. `buffer` is how long a write may take to arrive."""
    settled_before = _whole_seconds(run.run_at - buffer)
    since = min(_whole_seconds(run.run_at - FIRST_RUN_GOES_BACK), settled_before)
    # A run under a clock that was ahead claims writes that had not been made yet.
    plausible = (stored_run for stored_run in current_runs if stored_run["run_at"] <= run.run_at + CLOCK_TOLERANCE)
    last = next((stored_run for stored_run in plausible if stored_run["completo"]), None)
    if last and last["escritos_desde"] is None:
        # Releases before 0.3.0 judged only the window.
        since = min(since, _whole_seconds(last["run_at"] - buffer))
    elif last and last["window_end"] == run.window.end:
        # Running a partition again must show the same losses again.
        since = last["escritos_desde"]
    elif last:
        since = min(last["escritos_hasta"], _whole_seconds(last["run_at"] - buffer))
    return RecentWrites(since, settled_before, is_first_run=last is None)


def _whole_seconds(moment: datetime) -> datetime:
    """Syntage spells some times without a fraction, so a finer bound could not be checked against its replies."""
    return moment.replace(microsecond=0)
