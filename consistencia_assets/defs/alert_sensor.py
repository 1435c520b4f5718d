"""Alerts, from the instance's record of runs: it has the command line's too, and outlasts the warehouse."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Final

import dagster as dg
from pydantic import BaseModel

from consistencia_assets.connectors import notifications
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.locks import turn
from consistencia_assets.core.settings import STALE_AFTER, Settings
from consistencia_assets.defs.display import report_key
from consistencia_assets.defs.failures import cause_of_failure
from consistencia_assets.defs.gap_assets import PERSISTENCE_CHECK
from consistencia_assets.defs.history import stale_layers
from consistencia_assets.defs.repair_jobs import ATTEMPTS_KEY, reindex, reprocess
from consistencia_assets.defs.steps import layer_key
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.monitoring import alert_rules
from consistencia_assets.monitoring.outbox import Outbox

_STATE_KEY = "consistencia/alerts"
_ENDINGS: Final = (dg.DagsterEventType.RUN_SUCCESS, dg.DagsterEventType.RUN_FAILURE)
_TELLING = {
    dg.DagsterEventType.ASSET_CHECK_EVALUATION,
    dg.DagsterEventType.ASSET_MATERIALIZATION,
    dg.DagsterEventType.STEP_FAILURE,
    dg.DagsterEventType.RUN_FAILURE,
}
_LAYER_OF_SUMMARY = {report_key(layer.report.summary): layer.name for layer in LAYERS}
# What a run must materialize to show that a layer, or sending, works. A backfill or a plan does not.
_PROOFS: Mapping[dg.AssetKey | None, str] = {
    ATTEMPTS_KEY: reprocess.name,
    **{
        layer_key(layer, "watermark") if layer.timing.daily_at else report_key(layer.report.summary): layer.name
        for layer in LAYERS
    },
}


class _State(BaseModel):
    """Kept with the instance, not in the sensor's cursor, which is saved only when a tick ends."""

    # Older runs are history that nobody is waiting to hear of.
    since: float
    # For each kind of ending, the last event that was read.
    read_up_to: dict[str, int] = {}
    said: alert_rules.Said = alert_rules.Said()
    outbox: Outbox = Outbox()


def alert_sensor(settings: Settings, **options: Any) -> dg.SensorDefinition:
    @dg.sensor(**options)
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Sends ALERT_URLS at most one message for each run, and only for what is new."""
        with turn(settings.consistencia_home, "alerts", wait=timedelta(seconds=10)):
            return dg.SkipReason(_tick(context, settings))

    return alerts


def _tick(context: dg.SensorEvaluationContext, settings: Settings) -> str:
    instance, url = context.instance, settings.dagster_url.rstrip("/")
    stored = instance.daemon_cursor_storage.get_cursor_values({_STATE_KEY}).get(_STATE_KEY)
    state = _State.model_validate_json(stored) if stored else _State(since=time.time() - STALE_AFTER.total_seconds())
    channels = notifications.channels(settings)
    state.outbox.address_to(channels)

    def save() -> None:
        instance.daemon_cursor_storage.set_cursor_values({_STATE_KEY: state.model_dump_json()})

    runs = [_finished_run(instance, run_id, settings) for run_id in _newly_ended(instance, state)]
    messages = [alert_rules.message_for_run(run, state.said) for run in runs]
    stale = stale_layers(instance, settings.now())
    for message in filter(None, [*messages, alert_rules.message_for_staleness(stale, state.said, f"{url}/runs")]):
        context.log.warning(f"{message.title}\n{message.body}")
        state.outbox.add(message)
    save()
    if failed := state.outbox.deliver(channels, save, time.time()):
        names = ", ".join(channel.name for channel in failed)
        raise dg.Failure(f"An alert could not be delivered to {names}. It is tried again for two days.")
    return f"Read {len(runs)} finished run(s)."


def _newly_ended(instance: dg.DagsterInstance, state: _State) -> Iterator[str]:
    records: list[dg.EventLogRecord] = []
    for ending in _ENDINGS:
        after = dg.RunStatusChangeRecordsFilter(ending, after_storage_id=state.read_up_to.get(ending.value, 0))
        records += instance.fetch_run_status_changes(after, limit=1000, ascending=True).records
    for record in sorted(records, key=lambda record: record.storage_id):
        state.read_up_to[record.event_type.value] = record.storage_id
        if record.timestamp >= state.since:
            yield record.run_id


def _finished_run(instance: dg.DagsterInstance, run_id: str, settings: Settings) -> alert_rules.FinishedRun:
    run = instance.get_run_by_id(run_id)
    job = run.job_name if run else "a run"
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=_TELLING)]
    failures = [event for event in events if event.is_step_failure or event.is_job_failure]
    evaluations = [
        event.asset_check_evaluation_data
        for event in events
        if event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION
    ]
    gaps: Mapping[str, Any] = next((one.metadata for one in evaluations if one.check_name == PERSISTENCE_CHECK), {})

    layers = {layer.name for layer in LAYERS}
    failed_layers = layers & {str(event.step_key).partition("__")[0] for event in failures}
    proves = {_PROOFS.get(event.asset_key) for event in events if event.is_step_materialization}
    if job not in (*layers, reprocess.name) and (gaps or job != reindex.name):
        proves.add(job)
    return alert_rules.FinishedRun(
        subjects=sorted(failed_layers) or [job],
        url=f"{settings.dagster_url.rstrip('/')}/runs/{run_id}",
        failure=settings.redact(cause_of_failure(failures)) if failures else None,
        proves=sorted(filter(None, proves)),
        checks=[_check(one) for one in evaluations if one.asset_key in _LAYER_OF_SUMMARY],
        gaps=_rows(gaps, "by_layer"),
        worst_rfcs=_rows(gaps, "worst"),
    )


def _check(evaluation: dg.AssetCheckEvaluation) -> alert_rules.Check:
    metadata: Mapping[str, Any] = evaluation.metadata
    return alert_rules.Check(
        _LAYER_OF_SUMMARY[evaluation.asset_key],
        evaluation.check_name,
        alerts=not evaluation.passed and evaluation.severity == dg.AssetCheckSeverity.ERROR,
        count=metadata["count"].value,
        rows=_rows(metadata, "worst"),
    )


def _rows(metadata: Mapping[str, Any], title: str) -> Sequence[Row]:
    return [dict(record.data) for record in metadata[title].records] if title in metadata else []
