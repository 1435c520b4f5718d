"""Alerts for what no run can say itself: a run that died, a layer gone stale, a delivery to try again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg
from pydantic import BaseModel

from consistencia_assets.core.errors import ConsistenciaError, SystemFault, describe
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.defs.resources.alerting import alert, undelivered
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import ending_of, own_runs
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.news import Ending
from consistencia_assets.tracking.alerts.sending import Alerted, Occasion
from consistencia_assets.tracking.health import read_states
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.repair.repair import Repair
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import RunRecord

# After its row is written, a run in another home has this long to alert for itself.
LEFT_TO_A_RUN = timedelta(minutes=2)
_STATE_KEY = "consistencia/alert-sensor"
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
# The ledgers are read after each of our runs, and otherwise only this often: each read is a few queries.
_SECONDS_BETWEEN_READS = 3600
_SECONDS_AFTER_A_PARTIAL_READ = 120


class _State(BaseModel):
    """Only spares a tick the warehouse. If it is lost, nothing is said twice."""

    # The recent runs that are known to have ended.
    ended: set[str] = set()
    read_at: float = 0
    # So that a layer goes stale even while the ledger cannot be read.
    stale_at: dict[str, datetime] = {}


@dataclass(frozen=True)
class Turn:
    """How the sensor and `consistencia tick` differ when they look for alerts."""

    # Each has its own state in the instance, since only one of them may have ALERT_URLS.
    state_key: str
    # Otherwise the ledgers are read only if something may have changed.
    always_reads: bool
    # For another process that is alerting.
    wait: timedelta
    # Gives the number of gaps that are due for an unattended repair, or None if it is not known.
    count_due: Callable[[], int | None]
    own_ending: Ending | None = None


def alert_sensor(**options: Any) -> dg.SensorDefinition:
    @dg.sensor(**options)
    @guarded
    def alerts(context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]) -> dg.SkipReason:
        """Tells ALERT_URLS what no run has: a run that died, a layer gone stale. It also retries deliveries."""
        return dg.SkipReason(_tick(context, consistencia.systems, consistencia.project.layers))

    return alerts


def _tick(context: dg.SensorEvaluationContext, systems: Systems, layers: Sequence[Layer]) -> str:
    def count_due() -> int | None:
        try:
            return Repair(systems, layers).due().gaps
        except ConsistenciaError:  # The sensor that launches repairs fails with the cause.
            return None

    turn = Turn(_STATE_KEY, always_reads=False, wait=timedelta(seconds=10), count_due=count_due)
    if not (done := alert_for_what_no_run_said(context.instance, systems, layers, turn)):
        return "Nothing has changed."
    for message in done.messages:
        context.log.warning(f"{message.title}\n{message.body}")
    if done.failed:
        raise dg.Failure(undelivered(done))
    return f"{len(done.messages)} new alert(s)."


def alert_for_what_no_run_said(
    instance: dg.DagsterInstance, systems: Systems, layers: Sequence[Layer], turn: Turn
) -> Alerted | None:
    """None if the ledgers were not read, since nothing can have changed."""
    storage, now, clock = instance.daemon_cursor_storage, time.time(), systems.settings.now()
    state = _State.model_validate_json(storage.get_cursor_values({turn.state_key}).get(turn.state_key, "{}"))
    since = datetime.now(UTC) - STALE_AFTER
    runs = own_runs(instance, shared_too=True, statuses=_ENDED, updated_after=since)
    ended = {run.dagster_run.run_id for run in runs} | {record.run_id for record in with_pending(systems.settings)}
    is_due = now >= state.read_at or any(moment <= clock for moment in state.stale_at.values())
    if not (turn.always_reads or is_due or ended - state.ended):
        return None
    try:
        states = read_states(History.of(systems, [layer.publisher for layer in layers]), layers)
        state.stale_at = {layer: row["stale_at"] for layer, row in states.items() if row["stale_at"]}
        is_down = False
    except SystemFault as fault:
        systems.announce(f"The ledgers cannot be read: {describe(fault)}")
        is_down = True

    def is_under_way(record: RunRecord) -> bool:
        return record.run_id not in ended and datetime.now(UTC) - record.recorded_at < LEFT_TO_A_RUN

    new = [run for run in runs if run.dagster_run.run_id not in state.ended]
    endings = list(filter(None, (ending_of(run, layers) for run in new)))
    stale = {layer for layer, moment in state.stale_at.items() if moment <= clock}
    # With the warehouse down, nothing would record that this was said, and each new home would say it again.
    if turn.own_ending and not is_down:
        endings.append(turn.own_ending)
    due = turn.count_due() if systems.settings.reprocess_apply and not is_down else None
    occasion = Occasion(layers, endings, stale, is_under_way=is_under_way, warehouse_is_down=is_down, repairs_due=due)
    done = alert(instance, systems, occasion, wait=turn.wait)
    state = _State(
        ended=ended,
        read_at=min(
            done.retry_at,
            now + (_SECONDS_AFTER_A_PARTIAL_READ if is_down or done.is_partial else _SECONDS_BETWEEN_READS),
        ),
        stale_at={layer: moment for layer, moment in state.stale_at.items() if layer not in stale},
    )
    storage.set_cursor_values({turn.state_key: state.model_dump_json()})
    return done
