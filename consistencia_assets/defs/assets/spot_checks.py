"""A spot check, a window of its own or a dry run. It stands for no partition, so it materializes nothing."""

import dagster as dg

from consistencia_assets.core.run import Run
from consistencia_assets.defs.assets.gap_assets import observe_gaps
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.assets.steps import run_metadata
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display import summaries
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import Layer


def run_and_record(layer: Layer, consistencia: Session, run: Run) -> life_cycle.Outcome:
    """The views are then due."""
    if run.dry_run:
        return life_cycle.run_layer(layer, consistencia.systems, run)
    attempt = consistencia.attempt(layer, run.id, run)
    with attempt.step():
        outcome = life_cycle.run_layer(layer, consistencia.systems, run)
    attempt.record, consistencia.latest_gap_counts = outcome.record, outcome.gaps.counts
    consistencia.end_attempt(layer)
    consistencia.views_are_due = True
    return outcome


def run_in_one_step(
    layer: InvoiceLayer, context: dg.AssetExecutionContext, consistencia: Session, run: Run
) -> life_cycle.Outcome:
    systems = consistencia.systems
    billed, outcome = systems.warehouse.bytes_billed, run_and_record(layer, consistencia, run)
    if not run.dry_run:
        observe_gaps(context, consistencia)

    metadata = {**summaries.of_invoices(layer, systems, outcome), **run_metadata(systems, run, billed)}
    kind = "A dry run." if run.dry_run else "A spot check." if run.groups else "A backfill."
    context.log_event(dg.AssetObservation(result_key(layer), kind, metadata=metadata))
    # From the launchpad the checks are planned too, and would show as skipped.
    checks.log_results(layer, context, consistencia, outcome)
    return outcome
