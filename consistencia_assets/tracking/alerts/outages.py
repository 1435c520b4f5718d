"""The rules for a layer or job that fails, stops running or recovers.

That layer or job is the subject. It is degraded after DEGRADED_AT failed runs in a row, and stale when it is overdue
for a complete run. Its AlertMemory is what earlier alerts have reported about it, and a Change is one piece of news for
an alert. Each rule compares the present with the memory, gives the changes that are new, and updates the memory.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from consistencia_assets.core.errors import DOCTOR
from consistencia_assets.core.text import defuse_markup
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Change, Shared
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.runs.record import Cause
from consistencia_assets.tracking.runs.sources import DEGRADED_AT


@dataclass(frozen=True)
class Condition:
    """What is known of the subject's health now."""

    # Whether one of the runs that are being taken into account has failed.
    has_just_failed: bool = False
    # The name of what is degraded: the system that failed the subject, or else the subject itself.
    degraded: str | None = None
    stale: bool = False


def failure(subject: Subject, error: Cause, memory: AlertMemory) -> Iterator[Change]:
    """Reports a run that failed, unless the failure that was last reported had the same cause."""
    earlier = memory.failure
    memory.failure, memory.error = _without_numbers(error.text), error
    if memory.failure != earlier:
        yield _outage(subject, "failed", "failed", memory)


def recovery(subject: Subject, memory: AlertMemory) -> Iterator[Change]:
    """Reports a run that worked, if the subject had been reported as failing or stale."""
    if memory.failure is not None or memory.stale:
        memory.failure, memory.error, memory.degraded, memory.stale = None, None, False, False
        yield Change(subject, f"{subject.name} runs again", "success", shared=Shared("run again"))


def loads_again(feed: Subject, memory: AlertMemory) -> Iterator[Change]:
    """Reports a load that worked after a reported failure. A stale feed stays stale until it has been proved."""
    if memory.failure is not None:
        memory.failure, memory.error, memory.degraded = None, None, False
        yield Change(feed, f"{feed.name} loads again", "success", shared=Shared("load again"))


def with_condition(
    subject: Subject, changes: Sequence[Change], condition: Condition, memory: AlertMemory, reminders: Reminders
) -> list[Change]:
    """Returns the subject's changes, with the news that it has turned degraded or stale, or else with a reminder.

    One outage is one paragraph. So if a failure is being reported, that news is added to the failure's own details.
    """
    result = list(changes)
    # The indices in `result` of the changes that report a failed run. `_outage` makes those, and no other change of the
    # type `failure` has `shared`. The last one is `ongoing`, unless the subject has recovered since.
    failures = [n for n, change in enumerate(result) if change.shared and change.type == "failure"]
    ongoing = failures.pop() if failures and memory.failure is not None else None
    for n in failures:  # These have been followed by a recovery or by another failure, so nobody need act on them.
        result[n] = replace(result[n], type="warning", step=None, needs_a_run=False)
    worse = list(_declines(subject, condition, memory))
    # A reminder needs a sign that the outage goes on. One old failure of a job that nobody has run again is no such
    # sign, and a subject that no longer has a schedule cannot be stale.
    can_remind = condition.has_just_failed or memory.degraded or (memory.stale and _stale_hours(subject))
    if ongoing is not None:
        result[ongoing] = replace(
            result[ongoing], details=[*result[ongoing].details, *(change.sentence for change in worse)]
        )
    elif worse:
        first, *others = worse
        result.append(_outage(subject, first.of_one, first.of_many, memory, [change.sentence for change in others]))
    elif can_remind and reminders.is_due("runs", memory):
        state = "still failing" if memory.failure is not None else "still stale"
        result.append(_outage(subject, f"is {state}", f"are {state}", memory))
    is_alerted_now = ongoing is not None or len(result) > len(changes)
    # This sets the time from which the wait for the next reminder about the subject's runs is counted.
    reminders.note("runs", memory, is_urgent=memory.failure is not None or memory.stale, is_alerted_now=is_alerted_now)
    return result


@dataclass(frozen=True)
class _Decline:
    """That a subject has turned degraded or stale, in three wordings."""

    # The words of a headline, after the name of one layer, and after the number of several.
    of_one: str
    of_many: str
    # A sentence for a paragraph that has another headline.
    sentence: str


def _declines(subject: Subject, condition: Condition, memory: AlertMemory) -> Iterator[_Decline]:
    """Whichever of being degraded and being stale is true now, and has not been reported yet."""
    if condition.degraded and memory.failure is not None and not memory.degraded:
        memory.degraded, culprit = True, condition.degraded
        streak = f"failed {DEGRADED_AT} or more runs in a row"
        who = "it" if culprit == subject.name else culprit
        yield _Decline(f"is degraded: {who} has {streak}", "are degraded", f"{culprit} is degraded: it has {streak}.")
    if condition.stale and not memory.stale and (hours := _stale_hours(subject)):
        memory.stale, stale = True, f"is stale: no complete run for {hours} hours"
        yield _Decline(stale, "are stale", f"{subject.name} {stale}.")


def _outage(subject: Subject, of_one: str, of_many: str, memory: AlertMemory, more: Sequence[str] = ()) -> Change:
    """An urgent change that gives the subject's last error, and then the lines in `more`.

    `of_one` and `of_many` are the words of its headline, for one subject and for several. A layer that is stale and has
    no error may not be starting at all, so the advice is then to check its schedule.
    """
    if memory.error:
        details, step = [defuse_markup(memory.error.text), *more], memory.error.remedy
        cause = _without_numbers(subject.without_its_tables(memory.error.text))
    elif memory.failure is not None:  # Formats 1 and 2 did not keep the error's text.
        details, step, cause = list(more), DOCTOR, ""
    else:
        details, step, cause = list(more), "see that the schedule is on and that the runs end complete", ""
    return Change(subject, f"{subject.name} {of_one}", "failure", details, step, True, Shared(of_many, cause))


def _stale_hours(subject: Subject) -> int | None:
    """After how many hours without a complete run the subject is stale. None if it has no schedule."""
    schedule = subject.layer.schedule if subject.layer else None
    return round(schedule.stale_after / timedelta(hours=1)) if schedule else None


def _without_numbers(error: str) -> str:
    """The error without the words that have a digit, since counts and times differ between failures of one cause.

    A SQLSTATE is kept, because it tells two causes apart.
    """
    return re.sub(r"(SQLSTATE \w+)|\S*\d\S*", r"\1", error)
