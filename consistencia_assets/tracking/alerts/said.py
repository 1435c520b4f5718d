"""What the alerts so far have told of one layer or job. The rules read it and update it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from consistencia_assets.tracking.runs.record import Cause

# What a reminder can be about: runs that fail or do not happen, and gaps that stay open.
Topic = Literal["runs", "gaps"]


class Said(BaseModel):
    """It is stored as JSON, so a new field needs a default that is right for the rows of earlier releases."""

    # The cause of the failure, without its counts and times.
    failure: str | None = None
    # The latest failure as it was told, for the later messages about the same outage.
    error: Cause | None = None
    degraded: bool = False
    stale: bool = False
    rfcs_not_compared: set[str] = set()
    # Of a comparison: how many rows had no key, and whether most of its keys were pending.
    rows_without_a_key: int = 0
    mostly_pending: bool = False
    gap_counts: dict[str, int] = {}
    # While an alert stands, the counts that must reach zero for it to end.
    awaited: set[str] = set()
    # Of the job reprocess: whether more gaps are due than it may send in a day.
    over_the_limit: bool = False
    # An open gap that one of these runs saw has been told of as part of a mass loss.
    told_runs: set[str] | None = None
    # What the latest run found to be behind its gaps.
    cause_of_gaps: Cause | None = None
    # For each topic that is urgent now, when it was last told, by the product's clock.
    told_at: dict[Topic, datetime] = {}

    @property
    def lacks_told_runs(self) -> bool:
        """Formats 1 and 2 stored that a mass loss had been told, but not which gaps belonged to it."""
        return self.told_runs is None and "sin_explicar" in self.awaited


@dataclass(frozen=True)
class Reminders:
    """Decides when something that is still urgent is told again."""

    now: datetime
    # ALERT_REMIND_DAYS.
    days: int

    def is_due(self, topic: Topic, said: Said) -> bool:
        return bool(self.days) and self.now - said.told_at.get(topic, self.now) >= timedelta(days=self.days)

    def note(self, topic: Topic, said: Said, *, is_urgent: bool, was_told: bool) -> None:
        """The wait starts now if no time was stored, or if a clock that was ahead stored one in the future."""
        if not is_urgent:
            said.told_at.pop(topic, None)
        else:
            said.told_at[topic] = self.now if was_told else min(said.told_at.get(topic, self.now), self.now)
