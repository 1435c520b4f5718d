"""A feed's own `every`. The ledger of runs has a row for each load of such a feed, so any home knows when it is due."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.store.work import scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS, ledger_lock
from consistencia_assets.tracking.runs.record import RunRecord, run_insert
from consistencia_assets.warehouse.adoption import adopt


@dataclass(frozen=True)
class Frequency:
    """A feed is loaded once in each period of the local clock, by the first cycle that starts in that period.

    A wait that is counted from the last load would often end just after cron's tick, and so lose a whole cycle.
    """

    every: timedelta
    timezone: str
    # The wait between two cycles.
    cycle: timedelta

    @property
    def stale_after(self) -> timedelta:
        return self.every + self.cycle + RUN_TIME_LIMIT

    def has_come_round(self, loaded_at: datetime, now: datetime) -> bool:
        return not self.every or self._period(loaded_at) != self._period(now)

    def _period(self, moment: datetime) -> int:
        zone = ZoneInfo(self.timezone)
        # Python subtracts two times of one zone by their wall clocks. That day was a Monday, on which weeks start.
        return (moment.astimezone(zone) - datetime(2024, 1, 1, tzinfo=zone)) // self.every


def loads_and_runs(layer: str, records: Sequence[RunRecord]) -> list[RunRecord]:
    """The layer's loads and current runs, failed or not. A feed's run loads too."""
    return [one for one in records if one.layer == layer and (one.actual or one.is_a_load)]


def record_loads(systems: Systems, records: Sequence[RunRecord]) -> None:
    """In one job for a whole cycle."""
    adopt(systems, [RUNS])
    with ledger_lock(systems), scratch_work(systems) as work:
        systems.warehouse.append(work.id, [run_insert(work, records)])
