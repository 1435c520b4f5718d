"""The rule for a feed that has an `every` of its own, and that no cycle has loaded in that time."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Change, Shared
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.frequency import loads_and_runs
from consistencia_assets.tracking.runs.record import RunRecord

_STEP = "see that the sensor feed_cycle is on, or that something runs consistencia run --feeds --load-only"


def overdue_loads(
    feed: Layer, unseen: Sequence[RunRecord], memory: AlertMemory, reminders: Reminders, *, is_overdue: bool
) -> Iterator[Change]:
    """Reports that the feed is overdue for a load, reminds of that, or reports that it loads again.

    `unseen` are the feed's runs and loads that no alert has taken into account yet.
    """
    subject = Subject(feed.name, feed)
    if memory.overdue_for_a_load and any(not record.failed for record in loads_and_runs(feed.name, unseen)):
        memory.overdue_for_a_load = False
        yield Change(subject, f"{feed.name} is loaded on time again", "success", shared=Shared("are on time again"))
    # A feed whose loads fail has been reported already, with the cause.
    is_news = is_overdue and memory.failure is None
    is_news = is_news and (not memory.overdue_for_a_load or reminders.is_due("loads", memory))
    if is_news and feed.frequency:
        memory.overdue_for_a_load = True
        hours = count_of(feed.frequency.stale_after // timedelta(hours=1), "hour")
        headline = f"{feed.name} is overdue: no load for over {hours}"
        yield Change(subject, headline, "failure", step=_STEP, shared=Shared("are overdue for a load"))
    reminders.note("loads", memory, is_urgent=memory.overdue_for_a_load, is_alerted_now=is_news)
