"""`consistencia tick`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import complain, print_json, say
from consistencia_assets.cli.watching import configured
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.automation.tick import Ticked, tick
from consistencia_assets.project.reprocessing import require_valid_canary_wait
from consistencia_assets.tracking.repair.due import Hold, why_held_back

_BY_HAND = "Next: start the pipeline, then consistencia reprocess --publish"
_NEXT: dict[Hold, str] = {
    "not_applied": _BY_HAND,
    "over_the_limit": _BY_HAND,
    "under_way": "A later tick sends what is left.",
    "canaries_missing": "Next: start the pipeline. A tick sends the rest once they arrive, or tries again tomorrow.",
}


def tick_command(canary_wait: float, as_json: bool) -> int:
    require_valid_canary_wait(canary_wait)
    settings, project = configured()
    with watched_launcher(settings, project) as launcher, closing(launcher.setup.connect(settings)) as systems:
        done = tick(launcher, systems, canary_wait)
    due = done.due.gaps if done.due else None
    held_back = done.due.held_back if done.due and due else None
    if as_json:
        repairs = {"due": due, "sent": done.sent, "held_back": held_back, "closed": done.closed}
        alerts = [message.title for message in done.alerted.messages]
        print_json({**repairs, "alerts": alerts, **asdict(done.cleaned), "errors": done.errors})
    else:
        for line in list(_lines(done, held_back, settings)) or ([] if done.errors else ["Nothing was due."]):
            say(line)
    for part, error in done.errors.items():
        complain(f"{part}: {error}")
    return exit_code(missing=held_back not in (None, "under_way"), in_doubt=bool(done.errors))


def _lines(done: Ticked, held_back: Hold | None, settings: Settings) -> Iterator[str]:
    if done.due and held_back:
        due = count_of(done.due.gaps, "gap")
        yield f"Due for repair: {due}. Nothing was sent, since {why_held_back(held_back, settings)}."
        yield _NEXT[held_back]
    if done.sent:
        yield f"Sent {count_of(done.sent, 'gap')} to the pipeline."
    if done.closed:
        yield f"Closed {count_of(done.closed, 'gap')}."
    for message in done.alerted.messages:
        told = "Alerted" if settings.alert_urls and not done.alerted.failed else "An alert that was not sent"
        yield f"{told}: {message.title.removeprefix('consistencia: ')}."
    if done.cleaned.work_dropped:
        yield f"Dropped {count_of(done.cleaned.work_dropped, 'expired work folder')}."
    if done.cleaned.runs_forgotten:
        yield f"Deleted {count_of(done.cleaned.runs_forgotten, 'old Dagster run')}."
