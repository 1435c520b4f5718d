"""When each gap was detected. While a system is down, runs fail and open no gap, but they send an alert."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.core.times import EPOCH
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.ledger import State
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import ALERTS
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.published import is_adopted


@dataclass(frozen=True)
class _Outage:
    """The current runs of a layer that failed because a system was down, between two runs that did not fail."""

    before: RunRecord | None
    failures: list[RunRecord]
    after: RunRecord


def with_detection(
    systems: Systems, layers: Sequence[Layer], runs: Sequence[RunRecord], gaps: pd.DataFrame
) -> pd.DataFrame:
    """The gaps, which have `written`, with `detected`, and with `failed` and `alerted` where an outage lost them."""
    never = gaps["first_seen"].where(gaps["first_seen"].isna())
    failed, alerted = never.copy(), never.copy()
    for layer in layers:
        own = gaps[gaps["layer"] == layer.name]
        for outage in _outages(layer, runs):
            if len(lost := _lost_in(outage, own)):
                failed[lost] = failed[lost].fillna(outage.failures[0].run_at)
                if alerted_at := _alerted_at(systems, outage):
                    alerted[lost] = alerted[lost].fillna(alerted_at)
    return gaps.assign(failed=failed, alerted=alerted, detected=alerted.fillna(gaps["first_seen"]))


def _outages(layer: Layer, runs: Sequence[RunRecord]) -> Iterator[_Outage]:
    # A warehouse that fails says nothing of the index, which is where such a layer's invoices get lost.
    telling = {"elk"} if "elk" in layer.publisher.systems else layer.publisher.systems
    before: RunRecord | None = None
    failures: list[RunRecord] = []
    for run in runs:
        if run.layer != layer.name or not run.actual:
            continue
        if not run.failed:
            if failures:
                yield _Outage(before, failures, run)
            before, failures = run, []
        elif run.failed_system in telling:
            failures.append(run)


def _lost_in(outage: _Outage, gaps: pd.DataFrame) -> pd.Index:
    """No gaps if the losses began only after the last failure, since that failure then had another cause."""
    start = (outage.before.window_end or outage.before.run_at) if outage.before else EPOCH
    later = gaps[gaps["first_seen"] >= outage.after.run_at]
    # A comparison's row has no time of writing, so it counts if the first run after the outage found it.
    is_undated = later["written"].isna() & (later["first_seen"] == outage.after.run_at) & (later["tipo"] != "duplicado")
    lost = later[later["written"].between(start, outage.after.run_at) | is_undated]
    return lost.index[:0] if (lost["written"] > outage.failures[-1].run_at).all() else lost.index


def _alerted_at(systems: Systems, outage: _Outage) -> datetime | None:
    """When a channel had taken the alert of its failures. None without ALERT_URLS, or if no delivery worked."""
    if not is_adopted(systems, ALERTS):
        return None
    first = outage.failures[0]
    work = WorkArea(systems).given(layer=first.layer, failed_at=first.recorded_at, ended_at=outage.after.recorded_at)
    for row in work.rows("invoices/incident/alerts_between.sql"):
        state = State.model_validate_json(row["state"])
        if state.said.failure is not None and not all(state.outbox.waiting.values()):
            sent_at: datetime = row["recorded_at"]
            # `recorded_at` is by the machine's clock, and CONSISTENCIA_NOW may have given the run another one.
            apart = first.recorded_at - first.run_at
            return min(sent_at if timedelta(0) <= apart <= RUN_TIME_LIMIT else sent_at - apart, outage.after.run_at)
    return None
