"""How every layer's run ends in Dagster: it is recorded, and its result, checks and watermark are reported.

An `Attempt` watches a run, so that the ledger of runs gets a row for it however it ends. A run `fills_partitions` if
Dagster records it as the result of its dates. A dry run does not, nor does a run for chosen groups or a chosen window.
The *overview* is the narrator's account of a result, which the UI shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import dagster as dg

from consistencia_assets.core.display import RESULT
from consistencia_assets.core.run import Run
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.assets.steps import Events
from consistencia_assets.defs.assets.versions import UNCHANGING
from consistencia_assets.defs.assets.watermarks import certify
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.metadata import Metadata, numbered_first
from consistencia_assets.defs.display.summaries import result_metadata
from consistencia_assets.defs.resources.session import Concluded, Session
from consistencia_assets.defs.state.side_runs import explain_checks
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import AnyFindings, Outcome
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Conclusion(Generic[AnyFindings]):
    """A run's outcome, with all that Dagster is told of it. Reporting it needs no further query."""

    outcome: Outcome[AnyFindings]
    # The overview for the page of the layer's result.
    metadata: Metadata
    check_results: list[dg.AssetCheckResult]


def run_in_one_step(
    layer: Layer[AnyFindings], context: dg.AssetExecutionContext, consistencia: Session, run: Run
) -> Conclusion[AnyFindings]:
    """Takes the layer's snapshots if it has any, compares and publishes. A dry run is not recorded as an attempt."""
    if run.dry_run:
        outcome = life_cycle.run_layer(layer, consistencia.systems, run)
    else:
        attempt = consistencia.attempt(layer, run.id, run)
        with attempt.step():
            outcome = life_cycle.run_layer(layer, consistencia.systems, run)
        note_published(consistencia, attempt, outcome)
        consistencia.end_attempt(layer)
        # The report's views are refreshed when the session ends, so that many layers share one refresh.
        consistencia.views_are_due = True
    return conclude(layer, context, consistencia, outcome)


def note_published(consistencia: Session, attempt: Attempt, outcome: Outcome) -> None:
    """Tells the attempt that its run has published, and gives the session the counts of gaps after that run."""
    attempt.record, consistencia.latest_gap_counts = outcome.record, outcome.gaps.counts


def conclude(
    layer: Layer[AnyFindings],
    context: dg.AssetExecutionContext,
    consistencia: Session,
    outcome: Outcome[AnyFindings],
    examples: Sequence[Row] = (),
) -> Conclusion[AnyFindings]:
    """Reads what the checks and the overview need, and has the other pages follow when the session ends.

    `examples` are rows from the work tables that the layer adds to the overview, as `Layer.examples` gives them.
    """
    # A dry run has not counted the gaps, and the checks and their explanation must have the same counts.
    consistencia.latest_gap_counts = counts = consistencia.gap_counts()
    gaps = counts.open_by_group(layer.name)
    results, metadata = WorkArea(consistencia.systems.warehouse).together(
        lambda: checks.results(layer, consistencia, outcome),
        lambda: result_metadata(layer, consistencia.systems, outcome, examples),
    )
    explained = explain_checks(layer, outcome, gaps, results, consistencia)
    if explained.sentence:
        metadata[RESULT] += f" {explained.sentence}"
    consistencia.closing_log.result(
        layer.name, metadata, is_well=not (outcome.needs_attention or outcome.findings.doubt)
    )
    consistencia.concluded[layer.name] = Concluded(explained.of_the_layer, gaps, outcome.run.dry_run, explained.dry_run)
    consistencia.note_a_change()
    return Conclusion(outcome, metadata, explained.of_the_run)


def result_events(
    layer: Layer, context: dg.AssetExecutionContext, consistencia: Session, conclusion: Conclusion, more: Metadata
) -> Events:
    """For the step that has the layer's result: yields that result and its checks.

    A complete current run then also renews the layer's watermark. `more` is added to the result's metadata.
    """
    run, metadata = conclusion.outcome.run, numbered_first({**conclusion.metadata, **more})
    if run.fills_partitions:
        yield dg.MaterializeResult(asset_key=result_key(layer), metadata=metadata, data_version=UNCHANGING)
    else:
        observe_result(layer, context, run, metadata)
    yield from conclusion.check_results
    certify(layer, context, consistencia, conclusion.outcome)


def observe_result(layer: Layer, context: dg.AssetExecutionContext, run: Run, metadata: Metadata) -> None:
    """Reports the result of a run that represents no partition, and so must not count as a materialization."""
    if run.dry_run:
        description = "A dry run."
    elif run.groups:
        description = "A spot check."
    else:
        description = "A backfill."
    context.log_event(dg.AssetObservation(result_key(layer), description, metadata=metadata))
