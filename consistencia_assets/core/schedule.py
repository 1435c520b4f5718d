"""When a layer runs by itself."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice, pairwise, takewhile

from cronsim import CronSim

from consistencia_assets.core.settings import RUN_TIME_LIMIT


@dataclass(frozen=True)
class Schedule:
    cron: str
    timezone: str

    @cached_property
    def stale_after(self) -> timedelta:
        """Its longest wait between two runs, and the time that a run may take: 26 hours if it is daily."""
        minute, hour, *days = self.cron.split()
        start = datetime(2024, 1, 1, tzinfo=UTC)
        dates = list(islice(CronSim(" ".join(["0", "0", *days]), start), 60))
        daily = CronSim(f"{minute} {hour} * * *", start - timedelta(seconds=1))
        ticks = list(takewhile(lambda tick: tick.date() == start.date(), daily))
        overnight = max(later - earlier for earlier, later in pairwise(dates)) - (ticks[-1] - ticks[0])
        return max([overnight, *(later - earlier for earlier, later in pairwise(ticks))]) + RUN_TIME_LIMIT
