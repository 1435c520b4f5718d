"""Explains why a run's result differs from its layer's checks, on both of them.

The checks describe the layer's present state. A dry run changes none of that, and dry_runs.py adds what it found. A
backfill or a spot check opens gaps but closes none, and even a current run leaves a gap open until a lookup has shown
that it is over.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.state.dry_runs import DryRun
from consistencia_assets.tracking.gaps.counts import OpenGaps
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class Explained:
    """The results of a layer's checks after one run."""

    # The results that the run reports as its own, and those of the layer's recorded state.
    of_the_run: list[dg.AssetCheckResult]
    of_the_layer: list[dg.AssetCheckResult]
    # What to add to the run's result, or None if it agrees with the checks.
    sentence: str | None = None
    # None for a run that is not dry, or that was too incomplete to show that nothing differs.
    dry_run: DryRun | None = None


def explain_checks(
    layer: Layer, outcome: Outcome, gaps: Sequence[Row], results: list[dg.AssetCheckResult], consistencia: Session
) -> Explained:
    """`results` describe the layer's state after the run, and `gaps` has its counts of open gaps by group."""
    run, found, name = outcome.run, outcome.findings.found, layer.checks.gaps.name
    prefix = consistencia.setup.prefix
    when, still_open = show(run.run_at, run.timezone), OpenGaps.of(gaps).unacknowledged

    def with_note(note: str) -> list[dg.AssetCheckResult]:
        return [
            result._replace(description=f"{result.description} {note}") if result.check_name == name else result
            for result in results
        ]

    if run.dry_run and found and outcome.needs_attention:
        effect = "mend the copy" if layer.writes_its_copy else "record the gaps"
        step = f"Next: launch the job `{prefix}{layer.name}` without `dry_run`, to {effect}."
        note = f"The dry run of {when} had {count_of(found, 'finding')}, and recorded nothing. {step}"
        shown = examples_metadata(consistencia.systems, layer.examples_from(outcome.unrecorded))
        own = checks.result(name, found, note, shown=shown, is_urgent=False)
        # The other checks are about recorded gaps, of which a dry run says nothing new.
        of_the_run = [own if result.check_name == name else result for result in results]
        sentence = f"A dry run records nothing, so no gap is opened for these. {step}"
        return Explained(of_the_run, results, sentence, DryRun(run, own))
    clean = DryRun(run, None) if run.dry_run and not outcome.findings.doubt else None
    if still_open and not found:
        step = f"Next: launch the job `{prefix}verify`, which closes those that are mended."
        sentence = f"The checks still show {count_of(still_open, 'open gap')} of earlier runs"
        if run.represents_the_present:
            return Explained(results, results, f"{sentence}, outside what this run compared.")
        note = f"A run at {when} found nothing in what it compared, but such a run closes no gap. {step}"
        sentence += f", because a dry run, a backfill or a spot check closes none. {step}"
        return Explained(with_note(note), with_note(note), sentence, clean)
    return Explained(results, results, dry_run=clean)
