"""The times at which a layer runs without being asked."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from consistencia_assets.core.settings import RUN_TIME_LIMIT


@dataclass(frozen=True)
class Schedule:
    """A cron expression in a time zone. Each time that it names is a tick. Ticks are returned in UTC."""

    cron: str
    timezone: str

    def local_date(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()

    def latest_tick(self, now: datetime) -> datetime:
        """The last tick at or before `now`."""
        after = now.replace(microsecond=0) + timedelta(seconds=1)
        return next(CronSim(self.cron, after.astimezone(ZoneInfo(self.timezone)), reverse=True)).astimezone(UTC)

    def first_tick_from(self, day: date) -> datetime:
        """The first tick on or after the local date `day`."""
        return next(CronSim(self.cron, self._just_before(day))).astimezone(UTC)

    def last_tick_of(self, day: date) -> datetime:
        """The last tick on the local date `day`, as if the schedule ran on every day."""
        daily = replace(self, cron=" ".join([*self.cron.split()[:2], "* * *"]))
        return daily.latest_tick(self._just_before(day + timedelta(days=1)).astimezone(UTC))

    def _just_before(self, day: date) -> datetime:
        """The last second of the local day before `day`."""
        return datetime.combine(day - timedelta(days=1), time(23, 59, 59), ZoneInfo(self.timezone))

    @property
    @cache  # noqa: B019
    def stale_after(self) -> timedelta:
        """The age at which the layer's latest result is stale, which is 26 hours for a daily schedule.

        It is the longest wait between two ticks, plus the time that a run may take.
        """
        minute, hour, *days = self.cron.split()
        start = datetime(2024, 1, 1, tzinfo=UTC)
        # The dates and the times of day are sampled apart, since a frequent schedule has too many ticks to list.
        # The first 60 dates on which it runs are enough to show months of every length.
        dates = list(islice(CronSim(" ".join(["0", "0", *days]), start), 60))
        daily = CronSim(f"{minute} {hour} * * *", start - timedelta(seconds=1))
        ticks = list(takewhile(lambda tick: tick.date() == start.date(), daily))
        # The longest wait from the last tick of one date to the first tick of the next.
        overnight = max(later - earlier for earlier, later in pairwise(dates)) - (ticks[-1] - ticks[0])
        return max([overnight, *(later - earlier for earlier, later in pairwise(ticks))]) + RUN_TIME_LIMIT
