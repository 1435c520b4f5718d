"""A spot check, a window of its own or a dry run. It stands for no partition, so it materializes nothing."""

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.reading import Reading
from consistencia_assets.defs import checks
from consistencia_assets.defs.display import numbers, report_key, table
from consistencia_assets.defs.gap_assets import observe_gaps
from consistencia_assets.defs.resources import RunState
from consistencia_assets.defs.steps import about
from consistencia_assets.layers import life_cycle
from consistencia_assets.layers.layer import Layer
from consistencia_assets.monitoring.dashboards import refresh_views


def run_in_one_step(
    layer: Layer, context: dg.AssetExecutionContext, systems: Systems, run_state: RunState, reading: Reading
) -> life_cycle.Outcome:
    billed, work = systems.warehouse.bytes_billed, layer.work(systems, reading)
    if reading.dry_run:
        outcome = life_cycle.run(layer, work, reading)
    else:
        attempt = run_state.attempt(layer.name, reading.id, reading)
        with attempt.step():
            outcome = life_cycle.run(layer, work, reading)
        attempt.record = outcome.record
        refresh_views(systems)
        observe_gaps(context, systems)

    summary, findings = report_key(layer.report.summary), outcome.findings
    metadata = {**numbers(findings.summary), **table("worst_rfcs", findings.worst_rfcs), **about(work, reading, billed)}
    kind = "A dry run." if reading.dry_run else "A spot check." if reading.rfcs else "A backfill."
    context.log_event(dg.AssetObservation(summary, kind, metadata=metadata))
    # From the launchpad the checks are planned too, and would show as skipped.
    for result in checks.results(layer, systems, outcome):
        checks.log_result(context, summary, result)
    return outcome
