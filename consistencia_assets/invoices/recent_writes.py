"""Which invoices outside its window a current run judges too.

An outage loses whatever was written during it, however long ago those invoices were issued. So each run also judges
the invoices that were written since the run before it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.warehouse.interface import Row

FIRST_RUN_GOES_BACK = timedelta(days=7)


@dataclass(frozen=True)
class RecentWrites:
    # The run judges the invoices that were written at or after this time. The summary stores it as `escritos_desde`.
    since: datetime
    # A write after this time may still be on its way to the copy, so the next run starts here (`escritos_hasta`).
    settled_before: datetime
    # True if the layer has had no complete current run yet.
    is_first_run: bool = False


# No write is recent for a backfill, for a run of named RFCs, or for a lookup of the open gaps.
NO_WRITES = RecentWrites(ALL_TIME.end, ALL_TIME.end)


def recent_writes(run: Run, current_runs: list[Row], time_to_arrive: timedelta) -> RecentWrites:
    """The writes that this run must judge.

    `current_runs` has the summary's row of each earlier current run, latest first. `time_to_arrive` is the settle time:
    how long a write may take to reach the copy.
    """
    settled_before = _whole_seconds(run.run_at - time_to_arrive)
    # This is where a first run starts. The second term is the earlier one only if a write may take over a week.
    since = min(_whole_seconds(run.run_at - FIRST_RUN_GOES_BACK), settled_before)
    # A run on a machine whose clock was ahead claims to have judged writes that had not been made yet.
    plausible = (earlier for earlier in current_runs if earlier["run_at"] <= run.run_at + CLOCK_TOLERANCE)
    last = next((earlier for earlier in plausible if earlier["completo"]), None)
    # `last` is the latest run that was complete, or None if this is the first.
    if last and last["escritos_desde"] is None:
        # Releases before 0.3.0 judged only the window, so this run goes back at least as far as a first run does.
        since = min(since, _whole_seconds(last["run_at"] - time_to_arrive))
    elif last and last["window_end"] == run.window.end:
        # The same partition is being run again, and must show the same losses again.
        since = last["escritos_desde"]
    elif last:
        # Go on from where the last run stopped. The two terms differ if a setting has changed the time to arrive.
        since = min(last["escritos_hasta"], _whole_seconds(last["run_at"] - time_to_arrive))
    return RecentWrites(since, settled_before, is_first_run=last is None)


def _whole_seconds(moment: datetime) -> datetime:
    """Syntage gives some times without a fraction, so a finer bound could not be checked against its replies."""
    return moment.replace(microsecond=0)
