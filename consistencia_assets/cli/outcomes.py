"""Prints the outcome of any layer's run, as text or as JSON. The layer's narrator words what is particular to it."""

from dataclasses import asdict

from consistencia_assets.cli.printing import print_blocks, print_quarantine, say
from consistencia_assets.core.times import show
from consistencia_assets.defs.assets.feed_assets import FeedRun
from consistencia_assets.defs.checks.table_checks import QUARANTINE_CHECK
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.warehouse.interface import Row


def outcome_as_json(outcome: Outcome) -> Row:
    return {**outcome.summary, **outcome.findings.as_json(outcome.run.timezone)}


def print_outcome(layer: Layer, outcome: Outcome, quarantined: int = 0) -> None:
    """Prints which run this was, what it found, whether it was published, and a last line that sums it up.

    `quarantined` is how many of its findings are records in a mail feed's quarantine.
    """
    run = outcome.run
    say(f"{layer.name}: {layer.question}", "bold")
    say(f"Mode {run.mode}, read at {show(run.run_at, run.timezone)}")
    print_blocks(layer.narrator.describe(outcome), run.timezone)
    say()
    if outcome.cause_of_gaps:
        say(outcome.cause_of_gaps.text, "yellow")
    if run.dry_run:
        say("A dry run: the report is untouched.")
    elif outcome.appended:
        say(f"Published as run {run.id}.")
    else:
        say(f"The same as run {outcome.summary['run_id']}, so the report gains no row.")
    _print_verdict(layer, outcome, quarantined)


def _print_verdict(layer: Layer, outcome: Outcome, quarantined: int) -> None:
    """Prints the run's last line, and the next step. An incomplete run that found nothing gets neither."""
    # This `verdict` is the narrator's phrases for the last line, and not the engine's verdict on a key.
    verdict, gaps = layer.narrator.verdict(outcome.findings), outcome.gaps
    # A run needs attention if it leaves an open gap or a finding that no acknowledgement covers.
    if outcome.needs_attention and outcome.run.dry_run and outcome.findings.found:
        # A dry run opens no gap, so `investigate` would not show its findings.
        if outcome.findings.found == quarantined:
            say("The only findings are in the quarantine, and no run mends those.", "bold red")
        elif layer.writes_its_copy:
            say(f"{verdict.found}.", "bold red")
            but = ", apart from what is in the quarantine" if quarantined else ""
            say(f"Next: the same without --dry-run, which mends the copy{but}.")
        else:
            say(f"{verdict.found}, which would leave {gaps}.", "bold red")
            say("Next: the same without --dry-run, which records them as gaps.")
    elif outcome.needs_attention:
        say(f"{verdict.found}, {gaps}.", "bold red")
        if gaps.unacknowledged:
            say(f"Next: consistencia investigate --layer {layer.name}")
    elif gaps.acknowledged:
        say(f"{verdict.found}, {gaps}. `consistencia status` shows by whom.", "bold")
    elif verdict.nothing_proved:
        # Finding nothing proves nothing here, as when both sides are empty.
        say(verdict.nothing_proved, "yellow")
    elif outcome.summary["completo"]:
        say(f"{verdict.all_clear}, and no gap is open.", "bold green")


def feed_run_as_json(run: FeedRun) -> Row:
    """The outcome of the feed's proof if there was one, and what was loaded."""
    proof = outcome_as_json(run.outcome) if run.outcome else {}
    load = {"loaded": asdict(run.loaded), "quarantined": run.loaded.quarantined, "failed_checks": run.failed_checks}
    return {**proof, **load}


def print_feed_run(run: FeedRun, timezone: str) -> None:
    """Prints the outcome of the feed's proof or a line on its load, and then its quarantine and its failed checks."""
    feed, loaded = run.feed, run.loaded
    if run.outcome:
        print_outcome(feed, run.outcome, loaded.quarantined)
    else:
        size = f"has {loaded.rows:,}, not proved" if loaded.rows else "is empty"
        say(f"{feed.name}: {feed.narrator.describe_load(loaded)} {feed.copy.target} {size}.")
    print_quarantine(feed.name, loaded.in_quarantine, timezone)
    for name, advice in run.failed_checks.items():
        # The quarantine has just been listed, with the next step for a terminal.
        if name != QUARANTINE_CHECK:
            say(f"The check {name} failed: {advice}", "yellow")
    if any(checked["failing"] for checked in loaded.checks.values()):
        say(f"`consistencia investigate --layer {feed.name}` lists a few of the rows that fail.")
