"""Says what is new, once. A run does so for itself before it ends, and the sensor for what no run has said."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.locks import file_lock
from consistencia_assets.systems import notifications
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.ledger import AlertLedger, State
from consistencia_assets.tracking.alerts.messages import Change, Message, message, paragraphs
from consistencia_assets.tracking.alerts.news import Ending, News
from consistencia_assets.tracking.alerts.repair_limit import over_the_limit
from consistencia_assets.tracking.alerts.said import Said
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord

_REPAIRS = ("reprocess", "reindex")


@dataclass(frozen=True)
class Occasion:
    """Why alerts are looked for, and among what."""

    layers: Sequence[Layer]
    endings: Sequence[Ending] = ()
    stale: Collection[str] = ()
    # The run that speaks, in one message. Without it, each subject gets its own, unless several share a cause.
    run_id: str | None = None
    # Whether the run of that row may be about to alert for itself.
    is_under_way: Callable[[RunRecord], bool] = lambda record: False
    warehouse_is_down: bool = False
    # The gaps, if the run has just counted them.
    counted: GapCounts | None = None
    # How many gaps are due for an unattended repair, if that is known.
    repairs_due: int | None = None
    # All the layers of the project, if `layers` has only some.
    in_use: Sequence[Layer] = ()


@dataclass
class Alerted:
    messages: list[Message] = field(default_factory=list)
    # The names of the channels that did not take one.
    failed: list[str] = field(default_factory=list)
    # When a delivery is next to be tried.
    retry_at: float = float("inf")
    # Whether something could not be looked at, or was left to a run.
    is_partial: bool = False
    is_saved: bool = False
    # Whether the ledgers could not be read.
    is_unread: bool = False


def send_alerts(systems: Systems, occasion: Occasion, released: Mapping[str, State], wait: timedelta) -> Alerted:
    """A message is recorded after it is sent, so a kill in between repeats it, and never loses it."""
    with file_lock(systems.settings.consistencia_home, "alerts", wait=wait):
        ledger, done = AlertLedger(systems, released), Alerted(is_unread=occasion.warehouse_is_down)
        news = News(systems, occasion.layers, occasion.in_use or occasion.layers)
        try:
            is_quiet = occasion.counted and news.is_quiet(ledger, occasion.counted, occasion.endings, occasion.run_id)
            if not (is_quiet or occasion.warehouse_is_down):
                news.read(ledger)
        except SystemFault as fault:
            systems.announce(f"Alerts cannot read the ledgers: {describe(fault)}")
            done.is_partial = done.is_unread = True
        states = ledger.states
        before = {subject: _worth_saving(state) for subject, state in states.items()}
        sent = _compose(systems, occasion, news, states, done)
        _deliver(systems, states, sent, done, tries=2 if occasion.run_id else 1)
        for subject, state in states.items():
            state.is_unsaved |= subject in sent or _worth_saving(state) != before.get(subject, _worth_saving(State()))
        ledger.save(sent)
    done.is_saved = ledger.is_saved
    return done


def _compose(
    systems: Systems, occasion: Occasion, news: News, states: dict[str, State], done: Alerted
) -> dict[str, Message]:
    """Each subject's message. Several may share one."""
    changes: dict[str, list[Change]] = defaultdict(list)
    run_ids: dict[str, str] = {}
    for layer in occasion.layers:
        state = states.setdefault(layer.name, State())
        unseen = news.unseen(layer, state)
        if any(map(occasion.is_under_way, unseen)):
            done.is_partial = True
            continue
        if unseen:
            run_ids[layer.name] = unseen[-1].run_id
        changes[layer.name] += news.of_layer(layer, state, occasion.endings, is_stale=layer.name in occasion.stale)
    for ending in sorted(occasion.endings, key=lambda ending: ending.created):
        if told := news.of_job(ending, states.setdefault(ending.job, State())):
            changes[ending.job] += told
            run_ids[ending.job] = ending.run_id
    if occasion.repairs_due is not None and not done.is_unread:
        said = states.setdefault("reprocess", State()).said
        if told := list(over_the_limit(occasion.repairs_due, systems.settings.reprocess_max, said)):
            changes["reprocess"] += told
    repairable = [news.gap_counts.get(layer.name) for layer in occasion.layers if layer.repair]
    is_awaited = any(states[job].said.awaited for job in states)
    if any(repairable) and not (is_awaited or any(counts["abiertos"] for counts in repairable if counts)):
        # The incident is over, however it was repaired, so a repair that fails in the next one is news.
        for job in (states.keys() & _REPAIRS) - changes.keys():
            states[job].said = Said()
    changes = {subject: told for subject, told in changes.items() if told}
    sent: dict[str, Message] = {}
    for subjects in [list(changes)] if changes and occasion.run_id else _sharing_a_cause(changes):
        together = [change for subject in subjects for change in changes[subject]]
        url = _url(systems, occasion.run_id or run_ids.get(subjects[0]))
        sent |= dict.fromkeys(subjects, message(together, news.gap_counts, url))
    return sent


def _sharing_a_cause(changes: Mapping[str, Sequence[Change]]) -> list[list[str]]:
    """The subjects in their order, with those together that have a paragraph in common."""
    groups = [{subject} for subject in changes]
    for paragraph in paragraphs([change for told in changes.values() for change in told]):
        names = {change.subject.name for change in paragraph}
        first, *others = [group for group in groups if group & names]
        first.update(*others)
        groups = [group for group in groups if group not in others]
    return [[subject for subject in changes if subject in group] for group in groups]


def _deliver(
    systems: Systems, states: Mapping[str, State], sent: Mapping[str, Message], done: Alerted, tries: int
) -> None:
    channels = notifications.channels(systems.settings)
    for subject, state in states.items():
        state.outbox.address_to(channels)
        if subject in sent and sent[subject] not in done.messages:
            done.messages.append(sent[subject])
            state.outbox.add(sent[subject], channels)
    # A channel that has just failed would fail for each subject, after a time-out each.
    for _ in range(tries):
        working = list(channels)
        for state in states.values():
            failed = state.outbox.deliver(working, time.time())
            working = [channel for channel in working if channel not in failed]
        if working == channels:
            break
    done.failed = [channel.name for channel in channels if channel not in working]
    queues = (state.outbox.waiting[channel.id] for state in states.values() for channel in channels)
    done.retry_at = min((delivery.due for queue in queues for delivery in queue), default=done.retry_at)


def _worth_saving(state: State) -> object:
    """A run that changes neither would change nothing if it were read again."""
    return state.said.model_copy(deep=True), any(state.outbox.waiting.values()) and state.outbox.model_copy(deep=True)


def _url(systems: Systems, run_id: str | None) -> str | None:
    url = systems.settings.dagster_url
    return None if url == "none" else f"{url.rstrip('/')}/runs/{run_id or ''}".rstrip("/")
