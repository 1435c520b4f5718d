"""Works out when each gap was detected.

Usually that is when a run first saw the gap. But while a system is down, runs fail and open no gap, and they send an
alert instead. What was lost in such an outage counts as detected from the time of that alert.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.core.times import EPOCH
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.ledger import State
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import ALERTS
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.sql import sql_file


@dataclass(frozen=True)
class _Outage:
    """The current runs of a layer that failed because a system was down, between two runs that did not fail."""

    # None means that the layer had not run before the outage.
    before: RunRecord | None
    failures: list[RunRecord]
    after: RunRecord


def with_detection(
    systems: Systems, layers: Sequence[Layer], runs: Sequence[RunRecord], gaps: pd.DataFrame
) -> pd.DataFrame:
    """Returns the gaps with three more times: `failed`, `alerted` and `detected`. `runs` come oldest first.

    The gaps must have the column `written`: when the record reached the log or, if it never did, when it was created.

    For a gap that was lost in an outage, `failed` is the time of the outage's first failed run, and `alerted` is when
    its alert was delivered. `detected` is `alerted` where there is one, and otherwise when a run first saw the gap.
    """
    no_times = pd.Series(pd.NaT, gaps.index, gaps["first_seen"].dtype)
    failed, alerted = no_times.copy(), no_times.copy()
    for layer in layers:
        own_gaps = gaps[gaps["layer"] == layer.name]
        for outage in _outages(layer, runs):
            lost = _lost_in(outage, own_gaps)
            if lost.empty:
                continue
            failed[lost] = failed[lost].fillna(outage.failures[0].run_at)
            if alerted_at := _alerted_at(systems, outage):
                alerted[lost] = alerted[lost].fillna(alerted_at)
    return gaps.assign(failed=failed, alerted=alerted, detected=alerted.fillna(gaps["first_seen"]))


def _outages(layer: Layer, runs: Sequence[RunRecord]) -> Iterator[_Outage]:
    """Yields the layer's outages that have ended, the oldest first."""
    # An outage of any system that the layer reads may have lost records. But a layer that reads the index (`elk`) looks
    # for what the index lost, so for that layer a failure of the warehouse is no sign of a loss.
    systems_that_lose = {"elk"} if "elk" in layer.publisher.systems else layer.publisher.systems
    before: RunRecord | None = None
    failures: list[RunRecord] = []
    for run in runs:
        if run.layer != layer.name or not run.actual:
            continue
        if not run.failed:
            if failures:
                yield _Outage(before, failures, run)
            before, failures = run, []
        elif run.failed_system in systems_that_lose:
            failures.append(run)


def _lost_in(outage: _Outage, gaps: pd.DataFrame) -> pd.Index:
    """The index labels of the gaps that were written during the outage and found after it.

    There are none if all the losses came after the last failed run, because the failures then had another cause.
    """
    # The outage may have begun at any time after what the last good run checked. A run with no window checked up to its
    # own time.
    start = (outage.before.window_end or outage.before.run_at) if outage.before else EPOCH
    later = gaps[gaps["first_seen"] >= outage.after.run_at]
    # A declared comparison's gap has no time of writing, so it counts if the first run after the outage found it. A
    # duplicate has no such time either, but it is no loss.
    is_undated = later["written"].isna() & (later["first_seen"] == outage.after.run_at) & (later["tipo"] != "duplicado")
    lost = later[later["written"].between(start, outage.after.run_at) | is_undated]
    if (lost["written"] > outage.failures[-1].run_at).all():
        return lost.index[:0]
    return lost.index


def _alerted_at(systems: Systems, outage: _Outage) -> datetime | None:
    """When a channel first accepted the alert about the outage. None without ALERT_URLS, or if no delivery worked."""
    # The ledger of alerts does not exist yet.
    if not systems.report_dataset.is_adopted(ALERTS):
        return None
    first_failure = outage.failures[0]
    query = sql_file(
        "invoices/incident/alerts_between.sql",
        alerts=systems.report_dataset.table(ALERTS),
        layer=first_failure.layer,
        start=first_failure.recorded_at,
        end=outage.after.recorded_at,
    )
    for row in systems.warehouse.rows(query):
        if _has_delivered_a_failure(State.model_validate_json(row["state"])):
            # The conversion between the clocks is rough, and the alert came before the run that ended the outage.
            return min(_by_the_runs_clock(row["recorded_at"], first_failure), outage.after.run_at)
    return None


def _has_delivered_a_failure(state: State) -> bool:
    """Whether a failure has been alerted, and at least one channel has taken that alert."""
    return state.memory.failure is not None and state.outbox.has_reached_someone


def _by_the_runs_clock(recorded_at: datetime, run: RunRecord) -> datetime:
    """Converts a time by the machine's clock to the run's clock, which CONSISTENCIA_NOW may have set differently."""
    apart = run.recorded_at - run.run_at
    # A run's row is recorded when the run ends, so a difference up to the time limit means that the clocks agree.
    if timedelta(0) <= apart <= RUN_TIME_LIMIT:
        return recorded_at
    return recorded_at - apart
