"""Sends alerts from the ledgers. Of the instance it asks only which of our runs have ended, and how."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg
from pydantic import BaseModel

from consistencia_assets.compare.layer import Layer
from consistencia_assets.connectors import notifications
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs.failures import FAILURE_TAG, REFUSED_TAG
from consistencia_assets.defs.ownership import GUEST_PREFIX, OWN_RUN, own_runs
from consistencia_assets.defs.repair_jobs import PLAN_TAG
from consistencia_assets.defs.session import Session
from consistencia_assets.monitoring.alert_rules import FinishedRun, Said, message_for_run, message_for_staleness
from consistencia_assets.monitoring.news import Ledgers
from consistencia_assets.monitoring.outbox import Outbox
from consistencia_assets.runs.pending import with_pending
from consistencia_assets.runs.record import RunRecord

_STATE_KEY = "consistencia/alerts"
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
# The ledgers are read after each of our runs, and otherwise only this often: each read is a few queries.
_SECONDS_BETWEEN_READS = 3600
_SECONDS_AFTER_A_FAILED_READ = 300
_NO_CAUSE = "It was stopped, or a step that is not consistencia's failed."


class _State(BaseModel):
    """Kept with the instance, not in the sensor's cursor, which is saved only when a tick ends."""

    # Older runs are history that nobody is waiting to hear of.
    since: float
    # The runs and the ledger's rows that have been taken into account, and when they ended.
    seen: dict[str, float] = {}
    read_at: float = 0
    # So that a layer goes stale even while the ledger cannot be read.
    stale_at: dict[str, datetime] = {}
    said: Said = Said()
    outbox: Outbox = Outbox()

    def is_new(self, key: str, ended: float) -> bool:
        """Updates `seen`."""
        is_new = ended >= self.since and key not in self.seen
        self.seen.setdefault(key, ended)
        return is_new

    def forget_before(self, moment: float) -> None:
        self.since = max(self.since, moment)
        self.seen = {key: ended for key, ended in self.seen.items() if ended >= self.since}


def alert_sensor(**options: Any) -> dg.SensorDefinition:
    @dg.sensor(**options)
    def alerts(context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]) -> dg.SkipReason:
        """Sends ALERT_URLS at most one message for each run, and only for what is new."""
        with file_lock(consistencia.settings.consistencia_home, "alerts", wait=timedelta(seconds=10)):
            return dg.SkipReason(_tick(context, consistencia.systems, consistencia.project.layers))

    return alerts


def _tick(context: dg.SensorEvaluationContext, systems: Systems, layers: Sequence[Layer]) -> str:
    instance, settings = context.instance, systems.settings
    stored = instance.daemon_cursor_storage.get_cursor_values({_STATE_KEY}).get(_STATE_KEY)
    state = _State.model_validate_json(stored) if stored else _State(since=time.time() - STALE_AFTER.total_seconds())
    channels = notifications.channels(settings)
    state.outbox.address_to(channels)

    def save() -> None:
        instance.daemon_cursor_storage.set_cursor_values({_STATE_KEY: state.model_dump_json()})

    runs = _finished_runs(context, systems, layers, state)
    messages = [message_for_run(run, state.said, {one.name: one for one in layers}, settings.alert_min) for run in runs]
    stale = [layer for layer in layers if layer.name in _stale(state, systems)]
    messages.append(message_for_staleness(stale, state.said, _url(systems)))
    for message in filter(None, messages):
        context.log.warning(f"{message.title}\n{message.body}")
        state.outbox.add(message)
    save()
    if failed := state.outbox.deliver(channels, save, time.time()):
        names = ", ".join(channel.name for channel in failed)
        raise dg.Failure(f"An alert could not be delivered to {names}. It is tried again for two days.")
    return f"{sum(map(bool, messages))} new alert(s)."


def _finished_runs(
    context: dg.SensorEvaluationContext, systems: Systems, layers: Sequence[Layer], state: _State
) -> list[FinishedRun]:
    """Oldest first. Updates `state`."""
    since = datetime.fromtimestamp(state.since, UTC)
    ended = {
        one.dagster_run.run_id: one
        for one in own_runs(context.instance, shared_too=True, statuses=_ENDED, updated_after=since)
        if one.start_time or one.dagster_run.is_failure
        if state.is_new(one.dagster_run.run_id, one.end_time or 0)
    }
    # Before the ledger, so that a row that moves there in between is not missed.
    waiting = with_pending(systems.settings)
    is_due = ended or time.time() >= state.read_at or _stale(state, systems) - state.said.stale
    ledgers = _read_ledgers(context, systems, layers, state) if is_due else None

    records: dict[str, list[RunRecord]] = defaultdict(list)
    ends = {run_id: one.end_time or 0 for run_id, one in ended.items()}
    written = ledgers.records if ledgers else []
    # A run that was killed just after its commit has both.
    published = {(record.run_id, record.layer) for record in written}
    for record in [*written, *(one for one in waiting if (one.run_id, one.layer) not in published)]:
        if state.is_new(f"{record.run_id} {record.layer} {record.resultado}", moment := record.recorded_at.timestamp()):
            records[record.run_id].append(record)
            ends[record.run_id] = moment
            if record.failed:
                state.seen[f"{record.run_id} failed"] = moment

    runs = []
    for run_id in sorted(ends, key=ends.__getitem__):
        failures = {record.layer: str(record.error) for record in records[run_id] if record.failed}
        proves = ledgers.working_layers(run_id) if ledgers else []
        if run_id in ended and f"{run_id} failed" not in state.seen:
            failures, job_works = _beyond_the_ledger(ended[run_id].dagster_run, layers)
            proves = [subject for subject in (*proves, *job_works) if subject not in failures]
        runs.append(FinishedRun(_url(systems, run_id), records[run_id], failures, proves))
    if ledgers is None:
        return runs
    state.forget_before(time.time() - STALE_AFTER.total_seconds())
    last = runs.pop() if runs else FinishedRun(_url(systems))
    return [*runs, replace(last, gaps=ledgers.gaps_by_layer, gaps_by_group=ledgers.gaps_by_group)]


def _read_ledgers(
    context: dg.SensorEvaluationContext, systems: Systems, layers: Sequence[Layer], state: _State
) -> Ledgers | None:
    try:
        ledgers = Ledgers.read(systems, layers, datetime.fromtimestamp(state.since, UTC))
    except SystemFault as fault:
        context.log.warning(f"The ledgers cannot be read: {systems.settings.redact(str(fault))}")
        state.read_at = time.time() + _SECONDS_AFTER_A_FAILED_READ
        return None
    state.read_at = time.time() + _SECONDS_BETWEEN_READS
    state.stale_at = {one.layer.name: one.stale_at for one in ledgers.layers if one.stale_at}
    return ledgers


def _beyond_the_ledger(run: dg.DagsterRun, layers: Sequence[Layer]) -> tuple[dict[str, str], list[str]]:
    """A failure that left no row, as of a repair, and the job that a success shows to work."""
    job = run.job_name.removeprefix(GUEST_PREFIX)
    if run.is_success:
        shows_nothing = PLAN_TAG in run.tags or any(layer.name == job for layer in layers)
        return {}, [] if shows_nothing else [job]
    is_ours = FAILURE_TAG in run.tags or (OWN_RUN.items() <= run.tags.items() and REFUSED_TAG not in run.tags)
    return {job: run.tags.get(FAILURE_TAG, _NO_CAUSE)} if is_ours else {}, []


def _stale(state: _State, systems: Systems) -> set[str]:
    return {layer for layer, moment in state.stale_at.items() if moment <= systems.settings.now()}


def _url(systems: Systems, run_id: str | None = None) -> str:
    return f"{systems.settings.dagster_url.rstrip('/')}/runs/{run_id or ''}".rstrip("/")
