"""Sends the alerts that no run can send itself: for a run that died, a stale layer, or a delivery that failed.

One search for such alerts is a *sweep*. The sensor sweeps under the daemon, and the command `tick` does where there is
no daemon. A layer is *stale* when its next result is overdue. An `Ending` says how a Dagster run or a command ended, so
that a failure which left no row in the ledger of runs is alerted too.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg
from pydantic import BaseModel

from consistencia_assets.core.errors import ConsistenciaError, SystemFault, describe
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.resources.alerting import alert, describe_failed_delivery
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import ending_of, own_runs
from consistencia_assets.defs.state.refresh import refresh_after_news
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.news import Ending
from consistencia_assets.tracking.alerts.sending import Alerted, Occasion
from consistencia_assets.tracking.health import read_load_deadlines, read_states
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.repair.repair import Repair
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import RunRecord

# A run in another state directory has this long to send its own alerts, after it writes its row in the ledger.
LEFT_TO_A_RUN = timedelta(minutes=2)
_STATE_KEY = "consistencia/alert-sensor"
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
# The ledgers are read after each of our runs, and otherwise only this often, since each read takes a few queries.
_SECONDS_BETWEEN_READS = 3600
# The wait after a sweep that may have missed an alert, because a read failed or a layer was left to its own run.
_SECONDS_AFTER_A_PARTIAL_READ = 120


class _State(BaseModel):
    """What one sweep leaves in the Dagster instance for the next.

    It only spares a sweep the reading of the warehouse. If it is lost, no alert is sent twice.
    """

    # The ids of the recent runs that are known to have ended.
    ended: set[str] = set()
    # When the ledgers must next be read, in seconds since the epoch.
    read_at: float = 0
    # When each layer goes stale. It is kept here so that the alert is sent even while the ledgers cannot be read.
    stale_at: dict[str, datetime] = {}
    # When each feed that has an `every` of its own becomes overdue for a load.
    overdue_at: dict[str, datetime] = {}


@dataclass(frozen=True)
class AlertSweep:
    """The ways in which the sensor and the command `tick` differ when they check for alerts."""

    # The key of its _State in the instance. Each has its own, since only one of the two may have ALERT_URLS.
    state_key: str
    # If false, the ledgers are read only when something may have changed.
    always_reads: bool
    # How long to wait for another process that is sending alerts.
    wait: timedelta
    # Gives the number of gaps that are due for repair and too many to be sent unattended, or None if it is not known.
    count_over_the_limit: Callable[[], int | None]
    # How the command `tick` itself ended. It is None for the sensor.
    own_ending: Ending | None = None


def alert_sensor(**options: Any) -> dg.SensorDefinition:
    """The sensor. `options` go to Dagster's decorator."""

    description = (
        "Tells ALERT_URLS what no run can: that a run died, or that a layer has stopped running. It also tries again"
        " an alert that was not delivered."
    )

    @dg.sensor(description=description, **options)
    @guarded
    def alerts(context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]) -> dg.SkipReason:
        return dg.SkipReason(_tick(context, consistencia))

    return alerts


def _tick(context: dg.SensorEvaluationContext, consistencia: Session) -> str:
    """One tick of the sensor. It returns the sentence that the UI shows, and fails if an alert was not delivered."""
    systems, layers = consistencia.systems, consistencia.project.layers

    def count_over_the_limit() -> int | None:
        try:
            return Repair(systems, layers).due().over_the_limit
        except ConsistenciaError:  # The sensor that launches repairs fails with the cause.
            return None

    sweep = AlertSweep(
        _STATE_KEY, always_reads=False, wait=timedelta(seconds=10), count_over_the_limit=count_over_the_limit
    )
    if not (alerted := send_outstanding_alerts(context.instance, systems, layers, sweep)):
        return "Nothing has changed."
    if alerted.messages:
        refresh_after_news(consistencia, context.instance)
    for message in alerted.messages:
        context.log.warning(f"{message.title}\n{message.body}")
    if alerted.failed:
        raise dg.Failure(describe_failed_delivery(alerted))
    return f"{count_of(len(alerted.messages), 'new alert')}."


def send_outstanding_alerts(
    instance: dg.DagsterInstance, systems: Systems, layers: Sequence[Layer], sweep: AlertSweep
) -> Alerted | None:
    """Reads the ledgers and our recent Dagster runs, and sends the alerts that they call for and nobody has sent.

    It returns None, without reading the ledgers, if nothing can have changed since the last sweep.
    """
    storage, now, clock = instance.daemon_cursor_storage, time.time(), systems.settings.now()
    state = _State.model_validate_json(storage.get_cursor_values({sweep.state_key}).get(sweep.state_key, "{}"))
    since = datetime.now(UTC) - STALE_AFTER
    runs = own_runs(instance, shared_too=True, statuses=_ENDED, updated_after=since)
    # `with_pending` gives the rows of runs that wait in the state directory, because the warehouse could not take them.
    ended = {run.dagster_run.run_id for run in runs} | {record.run_id for record in with_pending(systems.settings)}
    deadlines = [*state.stale_at.values(), *state.overdue_at.values()]
    is_due = now >= state.read_at or any(moment <= clock for moment in deadlines)
    if not (sweep.always_reads or is_due or ended - state.ended):
        return None
    try:
        states = read_states(History.of(systems, [layer.publisher for layer in layers]), layers)
        state.stale_at = {layer: row["stale_at"] for layer, row in states.items() if row["stale_at"]}
        state.overdue_at = read_load_deadlines(systems, layers)
        warehouse_is_down = False
    except SystemFault as fault:
        systems.announce(f"The ledgers cannot be read: {describe(fault)}")
        warehouse_is_down = True

    def is_under_way(record: RunRecord) -> bool:
        """Whether the run may still send its own alerts, in which case this sweep leaves them to it."""
        return record.run_id not in ended and datetime.now(UTC) - record.recorded_at < LEFT_TO_A_RUN

    new = [run for run in runs if run.dagster_run.run_id not in state.ended]
    endings = list(filter(None, (ending_of(run, layers) for run in new)))
    stale = {layer for layer, moment in state.stale_at.items() if moment <= clock}
    overdue = {feed for feed, moment in state.overdue_at.items() if moment < clock}
    # The ending of the command `tick` is left out while the warehouse is down. Nothing would record that its alert was
    # sent, so each `tick` in a new state directory would send it again.
    if sweep.own_ending and not warehouse_is_down:
        endings.append(sweep.own_ending)
    over_the_limit = (
        sweep.count_over_the_limit() if systems.settings.reprocess_apply and not warehouse_is_down else None
    )
    occasion = Occasion(
        layers,
        endings,
        stale,
        is_under_way=is_under_way,
        warehouse_is_down=warehouse_is_down,
        over_the_limit=over_the_limit,
        overdue=overdue,
    )
    alerted = alert(instance, systems, occasion, wait=sweep.wait)
    state = _State(
        ended=ended,
        # The next read is when a failed delivery is to be tried again, or else after the usual wait.
        read_at=min(
            alerted.retry_at,
            now
            + (_SECONDS_AFTER_A_PARTIAL_READ if warehouse_is_down or alerted.is_partial else _SECONDS_BETWEEN_READS),
        ),
        # The layers that are stale now are dropped, or every later sweep would find itself due.
        stale_at={layer: moment for layer, moment in state.stale_at.items() if layer not in stale},
        overdue_at={feed: moment for feed, moment in state.overdue_at.items() if feed not in overdue},
    )
    storage.set_cursor_values({sweep.state_key: state.model_dump_json()})
    return alerted
