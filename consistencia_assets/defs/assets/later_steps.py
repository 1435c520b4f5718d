"""How a step after a layer's first finds the run that it continues.

A person can launch such a step by itself, as with the button Materialize on a summary's page. The earlier steps' work
tables are usually gone by then. The step then opens a new run, and first does the work of those steps again.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from consistencia_assets.core.errors import System, SystemFault
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.defs.assets.keys import findings_key, first_key, snapshot_key
from consistencia_assets.defs.assets.run_config import partitions_of, run_recorded_in
from consistencia_assets.defs.assets.steps import locked_step, run_metadata
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import Metadata, overview_metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, Snapshot
from consistencia_assets.tracking.layers.results import Findings
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets.warehouse.work import WorkArea


@contextmanager
def later_step(
    layer: Layer,
    context: dg.AssetExecutionContext,
    consistencia: Session,
    upstream: Sequence[dg.AssetKey],
    answered: Iterable[System] = (),
) -> Iterator[tuple[WorkArea, Run, Attempt]]:
    """Wraps the work of a step after the first, which needs the work tables of the `upstream` assets.

    It yields the run's work area, the run, and the `Attempt` that records an error in the block as the run's failure.
    If the block raises nothing, the systems in `answered` are recorded as working.
    """
    with locked_step(context, consistencia):
        with checks.preserved(layer, context, consistencia, None):
            earlier = _run_to_continue(layer, context, consistencia.systems, upstream)
            run = earlier or _open_run(layer, context, consistencia.systems)
        attempt = consistencia.attempt(layer, context.run.run_id, run)
        with checks.preserved(layer, context, consistencia, run), attempt.step(answered):
            if not earlier:
                _repeat_earlier_steps(layer, context, consistencia, run, upstream)
            yield layer.work_area(consistencia.systems, run), run, attempt


def take_snapshot(layer: Layer, snapshot: Snapshot, systems: Systems, run: Run) -> Metadata:
    """Takes the snapshot, and returns the metadata of its asset."""
    billed_before = systems.warehouse.bytes_billed
    rows = snapshot.take(layer, systems, layer.work_area(systems, run), run).row_count
    return {"dagster/row_count": rows, **run_metadata(systems, run, billed_before)}


def compare_snapshots(layer: Layer, systems: Systems, run: Run) -> tuple[Findings, Metadata]:
    """Compares the run's snapshots, and returns the findings with the metadata of their asset."""
    billed_before = systems.warehouse.bytes_billed
    findings = layer.compare(systems, layer.work_area(systems, run), run).findings
    overview = overview_metadata(layer.narrator.overview_before_publishing(findings), run.timezone)
    return findings, {**overview, **run_metadata(systems, run, billed_before)}


def _run_to_continue(
    layer: Layer, context: dg.AssetExecutionContext, systems: Systems, upstream: Sequence[dg.AssetKey]
) -> Run | None:
    """The run that last materialized all the `upstream` assets in this partition, if it can still be continued."""
    partitions = partitions_of(context)
    days = [partitions[1].isoformat()] if partitions else None
    # Snapshots of different runs never mix.
    run, *others = {_latest_run(context, key, days) for key in upstream}
    # The findings would be published with that run's `run_at`, which must not be long past.
    if not run or others or systems.settings.now() - run.run_at > RUN_TIME_LIMIT:
        return None
    if run.id != context.run.run_id:
        try:
            # Publishing drops all of a run's work tables, so one of them tells.
            layer.work_area(systems, run).reopen(layer.snapshots[0].schema.name)
        except SystemFault:
            return None
    return run


def _latest_run(context: dg.AssetExecutionContext, asset: dg.AssetKey, days: list[str] | None = None) -> Run | None:
    """The run that last materialized the asset, in the partitions of these days or else in any."""
    records = context.instance.fetch_materializations(dg.AssetRecordsFilter(asset, days), limit=1).records
    return run_recorded_in(next(iter(records), None))


def _open_run(layer: Layer, context: dg.AssetExecutionContext, systems: Systems) -> Run:
    """A new run of the step's partitions. The step has no config, so this chooses what the launchpad would ask for."""
    partitions = partitions_of(context)
    # A layer that checks only named groups looks again at those of its latest run.
    latest = None if layer.covers_all_keys else _latest_run(context, first_key(layer))
    # The UI offers today's partition from midnight on. Until that is due, it can only stand for the present.
    is_early = partitions is not None and partitions[0] > layer.current_partition(systems.settings)
    request = Request(partitions, now=is_early, groups=latest.groups if latest else ())
    return layer.open_run(context.run.run_id, request, systems.settings)


def _repeat_earlier_steps(
    layer: Layer, context: dg.AssetExecutionContext, consistencia: Session, run: Run, upstream: Sequence[dg.AssetKey]
) -> None:
    """Does the work of the `upstream` assets and of those before them, and tells Dagster that they are materialized."""
    systems, needs_findings = consistencia.systems, findings_key(layer) in upstream
    context.log.info("No recent run has left what this step needs, so it first does the earlier steps again.")

    def report(asset: dg.AssetKey, metadata: Metadata) -> None:
        days: Sequence[str | None] = context.partition_keys if partitions_of(context) else [None]
        for day in days:
            context.log_event(dg.AssetMaterialization(asset, metadata=metadata, partition=day))

    for snapshot in layer.snapshots:
        if needs_findings or snapshot_key(layer, snapshot) in upstream:
            with consistencia.attempt(layer, context.run.run_id, run).step(layer.systems_behind(snapshot)):
                report(snapshot_key(layer, snapshot), take_snapshot(layer, snapshot, systems, run))
    if needs_findings:
        findings, metadata = compare_snapshots(layer, systems, run)
        report(findings_key(layer), metadata)
        for result in checks.rule_results(layer, findings):
            checks.log_result(context, findings_key(layer), result)
