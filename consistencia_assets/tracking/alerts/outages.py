"""The rules for a layer or job that fails, stops running or recovers. Each is given what was said, and updates it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from consistencia_assets.core.errors import DOCTOR
from consistencia_assets.core.text import defuse_markup
from consistencia_assets.tracking.alerts.messages import Change, Shared
from consistencia_assets.tracking.alerts.said import Reminders, Said
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.runs.record import Cause
from consistencia_assets.tracking.runs.sources import DEGRADED_AT


@dataclass(frozen=True)
class Condition:
    """What health says of the subject now."""

    # Whether one of the runs that are being taken into account has failed.
    has_just_failed: bool = False
    # The name of what is degraded: the system that failed the subject, or else the subject itself.
    degraded: str | None = None
    stale: bool = False


def failure(subject: Subject, error: Cause, said: Said) -> Iterator[Change]:
    told, said.failure, said.error = said.failure, _without_numbers(error.text), error
    if said.failure != told:
        yield _outage(subject, "failed", "failed", said)


def recovery(subject: Subject, said: Said) -> Iterator[Change]:
    if said.failure is not None or said.stale:
        said.failure, said.error, said.degraded, said.stale = None, None, False, False
        yield Change(subject, f"{subject.name} runs again", "success", shared=Shared("run again"))


def loads_again(feed: Subject, said: Said) -> Iterator[Change]:
    """A load does not end a feed's staleness. Only a proof does."""
    if said.failure is not None:
        said.failure, said.error, said.degraded = None, None, False
        yield Change(feed, f"{feed.name} loads again", "success", shared=Shared("load again"))


def with_condition(
    subject: Subject, changes: Sequence[Change], condition: Condition, said: Said, reminders: Reminders
) -> list[Change]:
    """The subject's changes, and its turning degraded or stale, or else a reminder. One outage is one paragraph."""
    told = list(changes)
    failures = [n for n, change in enumerate(told) if change.shared and change.type == "failure"]
    standing = failures.pop() if failures and said.failure is not None else None
    for n in failures:  # These have been followed by a recovery or by another failure, so they need nobody.
        told[n] = replace(told[n], type="warning", step=None, needs_a_run=False)
    worse = list(_declines(subject, condition, said))
    can_remind = condition.has_just_failed or said.degraded or (said.stale and _stale_hours(subject))
    if standing is not None:
        told[standing] = replace(told[standing], details=[*told[standing].details, *(one.sentence for one in worse)])
    elif worse:
        first, *others = worse
        told.append(_outage(subject, first.of_one, first.of_many, said, [one.sentence for one in others]))
    elif can_remind and reminders.is_due("runs", said):
        state = "still failing" if said.failure is not None else "still stale"
        told.append(_outage(subject, f"is {state}", f"are {state}", said))
    was_told = standing is not None or len(told) > len(changes)
    reminders.note("runs", said, is_urgent=said.failure is not None or said.stale, was_told=was_told)
    return told


@dataclass(frozen=True)
class _Decline:
    # As a headline, after the name of one layer or the number of several.
    of_one: str
    of_many: str
    # As a line of a paragraph that has another headline.
    sentence: str


def _declines(subject: Subject, condition: Condition, said: Said) -> Iterator[_Decline]:
    if condition.degraded and said.failure is not None and not said.degraded:
        said.degraded, culprit = True, condition.degraded
        streak = f"failed {DEGRADED_AT} or more runs in a row"
        who = "it" if culprit == subject.name else culprit
        yield _Decline(f"is degraded: {who} has {streak}", "are degraded", f"{culprit} is degraded: it has {streak}.")
    if condition.stale and not said.stale and (hours := _stale_hours(subject)):
        said.stale, stale = True, f"is stale: no complete run for {hours} hours"
        yield _Decline(stale, "are stale", f"{subject.name} {stale}.")


def _outage(subject: Subject, of_one: str, of_many: str, said: Said, more: Sequence[str] = ()) -> Change:
    """With the failure that is behind it. A layer that is stale with no failure may not be starting at all."""
    if said.error:
        details, step = [defuse_markup(said.error.text), *more], said.error.remedy
        cause = _without_numbers(subject.without_its_tables(said.error.text))
    elif said.failure is not None:  # Formats 1 and 2 did not keep the error's text.
        details, step, cause = list(more), DOCTOR, ""
    else:
        details, step, cause = list(more), "see that the schedule is on and that the runs end complete", ""
    return Change(subject, f"{subject.name} {of_one}", "failure", details, step, True, Shared(of_many, cause))


def _stale_hours(subject: Subject) -> int | None:
    schedule = subject.layer.schedule if subject.layer else None
    return round(schedule.stale_after / timedelta(hours=1)) if schedule else None


def _without_numbers(error: str) -> str:
    """Counts and times differ between two failures that have the same cause. A SQLSTATE tells two causes apart."""
    return re.sub(r"(SQLSTATE \w+)|\S*\d\S*", r"\1", error)
