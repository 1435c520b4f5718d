"""The command `tick`, which stands in for Dagster's daemon, and how it prints what it did."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import complain, print_json, say
from consistencia_assets.cli.watching import load_configuration
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.automation.tick import TickResult, tick
from consistencia_assets.project.reprocessing import require_valid_canary_wait
from consistencia_assets.tracking.repair.due import Hold, why_held_back

_BY_HAND = "Next: start the pipeline, then consistencia reprocess --publish"
# What to do next, for each reason why a repair that was due was held back.
_NEXT_STEPS: dict[Hold, str] = {
    "not_applied": _BY_HAND,
    "over_the_limit": _BY_HAND,
    "under_way": "A later tick sends what is left.",
    "canaries_missing": "Next: start the pipeline. A tick sends the rest once they arrive, or tries again tomorrow.",
}


def tick_command(canary_wait: float, as_json: bool) -> int:
    """Runs one tick and returns the exit code, which is 1 if a repair that is due needs a person."""
    require_valid_canary_wait(canary_wait)
    settings, project = load_configuration()
    with watched_launcher(settings, project) as launcher, closing(launcher.setup.connect(settings)) as systems:
        result = tick(launcher, systems, canary_wait)
    due = result.due.gaps if result.due else None
    held_back = result.due.held_back if result.due and due else None
    if as_json:
        repairs = {"due": due, "sent": result.sent, "held_back": held_back, "closed": result.closed}
        alerts = [message.title for message in result.alerted.messages]
        print_json({**repairs, "alerts": alerts, **asdict(result.cleaned), "errors": result.errors})
    else:
        for line in list(_lines(result, held_back, settings)) or ([] if result.errors else ["Nothing was due."]):
            say(line)
    for part, error in result.errors.items():
        complain(f"{part}: {error}")
    return exit_code(missing=held_back not in (None, "under_way"), in_doubt=bool(result.errors))


def _lines(result: TickResult, held_back: Hold | None, settings: Settings) -> Iterator[str]:
    """A sentence for each thing that the tick did or held back."""
    if result.due and held_back:
        due = count_of(result.due.gaps, "gap")
        unsent = "Some were not sent" if result.sent else "Nothing was sent"
        yield f"Due for repair: {due}. {unsent}, since {why_held_back(held_back, settings)}."
        yield _NEXT_STEPS[held_back]
    if result.sent:
        yield f"Sent {count_of(result.sent, 'gap')} to the pipeline."
    if result.closed:
        yield f"Closed {count_of(result.closed, 'gap')}."
    for message in result.alerted.messages:
        verb = "Alerted" if settings.alert_urls and not result.alerted.failed else "An alert that was not sent"
        yield f"{verb}: {message.title.removeprefix('consistencia: ')}."
    if result.cleaned.work_dropped:
        yield f"Dropped {count_of(result.cleaned.work_dropped, 'expired work folder')}."
    if result.cleaned.runs_forgotten:
        yield f"Deleted {count_of(result.cleaned.runs_forgotten, 'old Dagster run')}."
