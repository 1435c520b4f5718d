"""Sends each piece of news once. A run calls `send_alerts` before it ends, and the sensor does for all the rest.

News is whatever no earlier alert has reported about a subject, which is a layer or a job. Each subject has a `State`,
with what has been reported (`memory`) and the messages that are not delivered yet (`outbox`). A channel is one of the
URLs in ALERT_URLS. The command `tick` does the sensor's work where no daemon runs.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from consistencia_assets.core.errors import describe
from consistencia_assets.systems import notifications
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.notifications import Channel
from consistencia_assets.tracking.alerts.facts import is_quiet, local_news, read_news
from consistencia_assets.tracking.alerts.ledger import AlertLedger, State, alerts_lock
from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.messages import Change, Message, message, paragraphs
from consistencia_assets.tracking.alerts.news import Ending, News
from consistencia_assets.tracking.alerts.repair_limit import over_the_limit
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord

_REPAIR_JOBS = ("reprocess", "reindex")


@dataclass(frozen=True)
class Occasion:
    """Who is looking for news, about which layers, and what that caller already knows."""

    layers: Sequence[Layer]
    # The Dagster runs that have ended.
    endings: Sequence[Ending] = ()
    # The names of the layers that are known to be stale, which means overdue for a complete run.
    stale: Collection[str] = ()
    # The run that is alerting, which sends all its news in one message. For the sensor and `tick` this is None, and
    # each subject gets a message of its own, unless several share a cause.
    run_id: str | None = None
    # Says whether a record's run may be about to alert for itself, in which case its layer is left to it.
    is_under_way: Callable[[RunRecord], bool] = lambda record: False
    # Whether the warehouse has just failed, so that it is not worth waiting for again.
    warehouse_is_down: bool = False
    # The counts of gaps, if the run has just made them.
    counted: GapCounts | None = None
    # How many gaps are due for repair and too many to be sent unattended, if that is known.
    over_the_limit: int | None = None
    # All the layers of the project, if `layers` has only some.
    in_use: Sequence[Layer] = ()
    # The names of the feeds that are known to be overdue for a load.
    overdue: Collection[str] = ()


@dataclass(frozen=True)
class Alerted:
    """What one call of `send_alerts` did."""

    # The new messages, whether or not they have been delivered yet.
    messages: list[Message] = field(default_factory=list)
    # The names of the channels to which a delivery failed.
    failed: list[str] = field(default_factory=list)
    # When a failed delivery is next to be tried, in seconds since 1970.
    retry_at: float = float("inf")
    # Whether some news may be left, because reading failed or because a layer was left to its own run.
    is_partial: bool = False
    # Whether the ledgers could not be read.
    is_unread: bool = False


def send_alerts(systems: Systems, occasion: Occasion, wait: timedelta) -> Alerted:
    """Reports whatever has not been reported yet, and tries earlier deliveries again.

    `wait` is how long to wait for another process that is alerting. A message is recorded only after it is sent, so a
    kill in between repeats it, and never loses it.
    """
    with alerts_lock(systems.settings, wait):
        ledger = AlertLedger(systems)
        news = _read(systems, ledger, occasion)
        if news.error:
            systems.announce(f"Alerts cannot read the ledgers: {describe(news.error)}")
        is_unread = occasion.warehouse_is_down or news.error is not None
        states = ledger.states
        before = {subject: _worth_saving(state) for subject, state in states.items()}

        found = _find_changes(occasion, news, states, can_count_repairs=not is_unread)
        by_subject = _compose(systems, occasion, news, found)
        channels = notifications.channels(systems.settings)
        messages = _enqueue(states, by_subject, channels)
        # A run tries twice, since it is about to end. The sensor and `tick` try again when they next run.
        failed = _deliver(states, channels, tries=2 if occasion.run_id else 1)

        for subject, state in states.items():
            has_changed = _worth_saving(state) != before.get(subject, _worth_saving(State()))
            state.is_unsaved |= subject in by_subject or has_changed
        ledger.save(by_subject)
    waiting = [
        delivery for state in states.values() for channel in channels for delivery in state.outbox.waiting[channel.id]
    ]
    return Alerted(
        messages=messages,
        failed=[channel.name for channel in failed],
        retry_at=min((delivery.due for delivery in waiting), default=float("inf")),
        is_partial=news.error is not None or found.has_skipped_a_layer,
        is_unread=is_unread,
    )


def _read(systems: Systems, ledger: AlertLedger, occasion: Occasion) -> News:
    """Reads the facts from which alerts are made.

    If the run has just counted the gaps, and those counts show nothing to report, the gaps are not counted again.
    """
    local = local_news(systems, occasion.in_use or occasion.layers)
    if occasion.counted:
        news = read_news(systems, ledger, occasion.layers, local, occasion.counted)
        if is_quiet(news, ledger, occasion.layers, occasion.endings, occasion.run_id):
            return news
    return local if occasion.warehouse_is_down else read_news(systems, ledger, occasion.layers, local)


@dataclass(frozen=True)
class _Found:
    """The changes to report. Both mappings are by the name of the subject."""

    changes: Mapping[str, Sequence[Change]]
    # The latest run behind a subject's changes, to which its message links.
    run_ids: Mapping[str, str]
    # Whether a layer was left to a run that is about to alert for itself.
    has_skipped_a_layer: bool


def _find_changes(occasion: Occasion, news: News, states: dict[str, State], *, can_count_repairs: bool) -> _Found:
    """Applies the rules to each layer, each Dagster run that ended, and the repairs that are due. Updates `states`."""
    changes: dict[str, list[Change]] = defaultdict(list)
    run_ids: dict[str, str] = {}
    has_skipped_a_layer = False
    for layer in occasion.layers:
        state = states.setdefault(layer.name, State())
        unseen = news.unseen(layer, state)
        if any(map(occasion.is_under_way, unseen)):
            has_skipped_a_layer = True
            continue
        if unseen:
            run_ids[layer.name] = unseen[-1].run_id
        is_stale, is_overdue = layer.name in occasion.stale, layer.name in occasion.overdue
        changes[layer.name] += news.of_layer(layer, state, occasion.endings, is_stale=is_stale, is_overdue=is_overdue)
    for ending in sorted(occasion.endings, key=lambda ending: ending.created):
        if new := news.of_job(ending, states.setdefault(ending.job, State())):
            changes[ending.job] += new
            run_ids[ending.job] = ending.run_id
    if occasion.over_the_limit is not None and can_count_repairs:
        memory = states.setdefault("reprocess", State()).memory
        if new := list(over_the_limit(occasion.over_the_limit, news.settings.reprocess_max, memory)):
            changes["reprocess"] += new
    if _is_incident_over(occasion.layers, news, states):
        # The failures of repairs are forgotten, so that the same failure is news again in the next incident.
        for job in (states.keys() & _REPAIR_JOBS) - changes.keys():
            states[job].memory = AlertMemory()
    return _Found({subject: new for subject, new in changes.items() if new}, run_ids, has_skipped_a_layer)


def _is_incident_over(layers: Sequence[Layer], news: News, states: Mapping[str, State]) -> bool:
    """Whether the layers that can be repaired have had gaps and have none open, and no reported gap is left at all."""
    repairable = [layer.name for layer in layers if layer.repair]
    counts = [news.gap_counts[name] for name in repairable if name in news.gap_counts]
    # A memory has something in `awaited` until an alert has said that the gaps which it reported are over.
    has_reported_gaps = any(state.memory.awaited for state in states.values())
    return bool(counts) and not has_reported_gaps and not any(row["abiertos"] for row in counts)


def _compose(systems: Systems, occasion: Occasion, news: News, found: _Found) -> dict[str, Message]:
    """The message for each subject that has changes. Several subjects may share one message."""
    changes = found.changes
    groups = [list(changes)] if changes and occasion.run_id else _sharing_a_cause(changes)
    by_subject: dict[str, Message] = {}
    for subjects in groups:
        together = [change for subject in subjects for change in changes[subject]]
        url = _url(systems, occasion.run_id or found.run_ids.get(subjects[0]))
        by_subject |= dict.fromkeys(subjects, message(together, news.gap_counts, url))
    return by_subject


def _sharing_a_cause(changes: Mapping[str, Sequence[Change]]) -> list[list[str]]:
    """Puts the subjects into groups that each get one message, in their order.

    Changes that have one cause are told in one paragraph, so the subjects that share a paragraph are in one group.
    """
    groups = [{subject} for subject in changes]
    for paragraph in paragraphs([change for own in changes.values() for change in own]):
        names = {change.subject.name for change in paragraph}
        first, *others = [group for group in groups if group & names]
        first.update(*others)
        groups = [group for group in groups if group not in others]
    return [[subject for subject in changes if subject in group] for group in groups]


def _enqueue(
    states: Mapping[str, State], by_subject: Mapping[str, Message], channels: Sequence[Channel]
) -> list[Message]:
    """Puts each message into the outbox of one of its subjects, and returns the distinct messages."""
    messages: list[Message] = []
    for subject, state in states.items():
        state.outbox.address_to(channels)
        if subject in by_subject and by_subject[subject] not in messages:
            messages.append(by_subject[subject])
            state.outbox.add(by_subject[subject], channels)
    return messages


def _deliver(states: Mapping[str, State], channels: Sequence[Channel], tries: int) -> list[Channel]:
    """Sends what is due in every outbox, up to `tries` times. Returns the channels that failed on the last try."""
    failed: list[Channel] = []
    for _ in range(tries):
        failed = []
        for state in states.values():
            # A channel that has just failed is skipped, or it would take a time-out for each subject.
            failed += state.outbox.deliver([channel for channel in channels if channel not in failed], time.time())
        if not failed:
            break
    return [channel for channel in channels if channel in failed]


def _worth_saving(state: State) -> object:
    """A copy of the parts of a state whose change must be saved: its memory, and any deliveries that wait.

    The seen runs are left out, because a run that changed neither part would change nothing if it were read again.
    """
    waiting = state.outbox.model_copy(deep=True) if any(state.outbox.waiting.values()) else None
    return state.memory.model_copy(deep=True), waiting


def _url(systems: Systems, run_id: str | None) -> str | None:
    """The link to the run in Dagster, or to the list of runs. None if DAGSTER_URL is `none`."""
    url = systems.settings.dagster_url
    return None if url == "none" else f"{url.rstrip('/')}/runs/{run_id or ''}".rstrip("/")
