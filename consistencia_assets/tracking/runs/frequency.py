"""Feeds that declare `every` in consistencia.yaml, and so may skip some of the cycles of loads.

The ledger of runs gets a row for each load of such a feed, so that any machine can tell when the next one is due.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS, ledger_lock
from consistencia_assets.tracking.runs.record import RunRecord, run_insert


@dataclass(frozen=True)
class Frequency:
    """A feed is loaded once in each period of the local clock, by the first cycle that starts in that period.

    If the wait were counted from the last load, it would often end just after a cycle had started, and the feed would
    then wait for one cycle more.
    """

    # The length of a period. Zero means that every cycle loads the feed.
    every: timedelta
    timezone: str
    # The wait between two cycles.
    cycle: timedelta

    @property
    def stale_after(self) -> timedelta:
        """How long after its last load the feed is overdue: a period, the wait for a cycle, and that cycle's run."""
        return self.every + self.cycle + RUN_TIME_LIMIT

    def has_come_round(self, loaded_at: datetime, now: datetime) -> bool:
        """Whether a feed that was last loaded at `loaded_at` is due now."""
        return not self.every or self._period(loaded_at) != self._period(now)

    def _period(self, moment: datetime) -> int:
        """The number of the period that the moment is in."""
        zone = ZoneInfo(self.timezone)
        # Python subtracts two times of one zone by their wall clocks. 1 January 2024 was a Monday,
        # so a period of a week starts on Mondays.
        return (moment.astimezone(zone) - datetime(2024, 1, 1, tzinfo=zone)) // self.every


def loads_and_runs(layer: str, records: Sequence[RunRecord]) -> list[RunRecord]:
    """The layer's loads and current runs, failed or not. A run counts as a load, since a feed's run starts with one."""
    return [record for record in records if record.layer == layer and (record.actual or record.is_a_load)]


def record_loads(systems: Systems, records: Sequence[RunRecord]) -> None:
    """Appends the records of a cycle's loads to the ledger, all in one job."""
    dataset = systems.report_dataset
    dataset.adopt([RUNS])
    with ledger_lock(systems):
        systems.warehouse.append(str(uuid.uuid4()), [run_insert(dataset, records)])
