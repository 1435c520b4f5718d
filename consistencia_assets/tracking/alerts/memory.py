"""What earlier alerts have reported about one layer or job, so that nothing is reported twice.

That layer or job is the alerts' *subject*. A *rule* is a function of rules.py or outages.py that decides what is news.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from consistencia_assets.tracking.runs.record import Cause

# What a reminder can be about: runs that fail or do not happen, gaps that stay open, and loads that do not happen.
Topic = Literal["runs", "gaps", "loads"]


class AlertMemory(BaseModel):
    """Each rule compares the present with this, and updates it in place when it reports a change.

    It is stored as JSON. So a field cannot be renamed, and a new one needs a default that is right for older rows.
    """

    # The error of the failure that was last reported, without its counts and times. None if no failure is ongoing.
    failure: str | None = None
    # That failure's latest error in full, with its remedy, for later messages about the same outage.
    error: Cause | None = None
    # Whether the subject has been reported as degraded (several runs in a row have failed), and as stale (it is overdue
    # for a complete run).
    degraded: bool = False
    stale: bool = False
    # Whether it was reported that a feed is overdue for the load that its `every` calls for.
    overdue_for_a_load: bool = False
    # The RFCs that were reported because they could not be compared.
    rfcs_not_compared: set[str] = set()
    # For a comparison, how many rows were reported as having no key, and whether it was reported that most of its keys
    # were pending, which means changing too fast to be judged.
    rows_without_a_key: int = 0
    mostly_pending: bool = False
    # The last values of the counts of gaps in which a rise is news. gaps/by_group.sql says what each count means.
    gap_counts: dict[str, int] = {}
    # The names of the counts of gaps that alerts have reported, such as "persistentes". When all these counts are zero,
    # an alert says that the incident is over. "sin_explicar" here means that a mass loss was reported.
    awaited: set[str] = set()
    # For the repair job, `reprocess`: whether it was reported that more gaps are due than it may send in a day.
    over_the_limit: bool = False
    # The ids of the runs whose open gaps have been reported as part of a mass loss. None means that no mass loss is
    # being followed, or that it was reported under format 1 or 2: see `lacks_reported_runs`.
    reported_runs: set[str] | None = None
    # The cause that the latest run found for its gaps, such as a stalled model.
    cause_of_gaps: Cause | None = None
    # For each topic that is urgent now, when it was last reported, by `Settings.now()`.
    reported_at: dict[Topic, datetime] = {}

    @property
    def lacks_reported_runs(self) -> bool:
        """Whether a mass loss was reported under format 1 or 2, which did not store which gaps belonged to it."""
        return self.reported_runs is None and "sin_explicar" in self.awaited


@dataclass(frozen=True)
class Reminders:
    """Decides when something that is still urgent is reported again."""

    now: datetime
    # The setting ALERT_REMIND_DAYS. Zero means that there are no reminders.
    days: int

    def is_due(self, topic: Topic, memory: AlertMemory) -> bool:
        """Whether the topic was last reported at least `days` ago."""
        return bool(self.days) and self.now - memory.reported_at.get(topic, self.now) >= timedelta(days=self.days)

    def note(self, topic: Topic, memory: AlertMemory, *, is_urgent: bool, is_alerted_now: bool) -> None:
        """Updates the time from which the wait for the topic's next reminder is counted."""
        if not is_urgent:
            memory.reported_at.pop(topic, None)
        elif is_alerted_now:
            memory.reported_at[topic] = self.now
        else:
            # The wait also starts now if no time was stored, or if a clock that was ahead stored one in the future.
            memory.reported_at[topic] = min(memory.reported_at.get(topic, self.now), self.now)
