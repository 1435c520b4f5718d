"""The sensors that launch repairs when they are due, and verify them afterwards.

Each sensor keeps a text, the `occasion`, in Dagster's sensor cursor. It changes only when the sensor's answer may have
changed, so a tick that finds the same occasion as the last one does not ask the warehouse.

A *pass* is one run of `reprocess` that sends messages, and its *plan* is what it would send. Here a gap is *due* when
it is persistent, has attempts left and has no message on its way. `verify` looks up the records that were sent. A
message is *overdue* if its record has not arrived within the settle time.
"""

import time
from bisect import bisect_right
from datetime import timedelta
from typing import Any

import dagster as dg

from consistencia_assets.core.times import local_date
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY
from consistencia_assets.defs.jobs.repair_jobs import ATTEMPTS_KEY, RepairConfig, reprocess_gaps
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import own_runs
from consistencia_assets.tracking.repair.due import why_held_back
from consistencia_assets.tracking.repair.repair import Repair

_UNDER_WAY = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
# When `verify` runs after a pass. It also runs when each layer's settle time has gone by, which makes messages overdue.
_VERIFY_AFTER_MINUTES = (0, 5, 15, 30, 60, 120)


def repair_sensors(reprocess: dg.JobDefinition, verify: dg.JobDefinition, **options: Any) -> list[dg.SensorDefinition]:
    """A sensor for each of the two jobs. `options` go to Dagster's decorator."""
    when_due = (
        f"Launches `{reprocess.name}` for persistent gaps that have attempts left. That run only shows its plan, unless"
        " REPROCESS_APPLY=true."
    )
    after_a_pass = f"Launches `{verify.name}` after a repair is sent, at growing intervals, to close what has arrived."

    @dg.sensor(job=reprocess, description=when_due, **options)
    @guarded
    def reprocess_when_due(
        context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]
    ) -> dg.RunRequest | dg.SkipReason:
        settings = consistencia.settings
        gaps = _latest_materialization(context.instance, PERSISTENT_KEY)
        # A gap falls due when a layer runs or when time passes, so the warehouse is asked after each run and each hour.
        occasion = f"{gaps and gaps.storage_id} {settings.now():%F %H} {settings.reprocess_apply}"
        if gaps is None or occasion == context.cursor:
            return dg.SkipReason("Nothing has changed.")
        if own_runs(context.instance, job_name=reprocess.name, statuses=_UNDER_WAY):
            return dg.SkipReason("A reprocess is under way.")
        due = Repair(consistencia.systems, consistencia.project.layers).due()
        context.update_cursor(occasion)
        if not due.gaps:
            return dg.SkipReason("No persistent gap is due.")
        # `held_back` is why nothing may be sent now, or None. Another pass that is under way, and canaries that have
        # not arrived, call only for waiting. For any other reason, the job is launched and only shows its plan.
        if due.held_back in ("under_way", "canaries_missing"):
            return dg.SkipReason(f"Nothing is sent, since {why_held_back(due.held_back, settings)}.")
        # Dagster launches each run key only once, and the fingerprint is a hash of the gaps that are due. So a plan for
        # the same gaps is shown once. A pass that failed is tried again the next day, or sooner if its canaries arrive
        # after all: `stopped_passes` counts today's passes that sent only canaries.
        passes = f"{local_date(settings.now(), settings.timezone)} {due.stopped_passes}"
        key = f"plan {due.fingerprint}" if due.held_back else f"send {due.fingerprint} {passes}"
        return dg.RunRequest(key, dg.RunConfig({reprocess_gaps.name: RepairConfig(automatic=True)}))

    @dg.sensor(job=verify, description=after_a_pass, **options)
    @guarded
    def verify_what_was_sent(
        context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]
    ) -> dg.RunRequest | dg.SkipReason:
        sent = _latest_materialization(context.instance, ATTEMPTS_KEY)
        # The table's first event only says that it exists.
        if not (sent and sent.asset_materialization and "sent" in sent.asset_materialization.metadata):
            return dg.SkipReason("Nothing has been sent.")
        arrivals = (layer.gap_policy(consistencia.settings).arrival for layer in consistencia.project.repairable)
        moments = sorted({*_VERIFY_AFTER_MINUTES, *(arrival / timedelta(minutes=1) for arrival in arrivals)})
        minutes = timedelta(seconds=time.time() - sent.timestamp) / timedelta(minutes=1)
        # It changes with each new pass, and each time that another of the moments has gone by.
        occasion = f"{sent.storage_id} {bisect_right(moments, minutes)}"
        if occasion == context.cursor:
            return dg.SkipReason("It is too soon to look again.")
        pending = Repair(consistencia.systems, consistencia.project.layers).due().to_verify
        context.update_cursor(occasion)
        return dg.RunRequest(occasion) if pending else dg.SkipReason("Nothing that was sent is pending.")

    return [reprocess_when_due, verify_what_was_sent]


def _latest_materialization(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)
