"""Does once, with no daemon, what the sensors and housekeeping do. It needs nothing that an earlier tick left."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from consistencia_assets.core.errors import describe, full_text, remedy_for
from consistencia_assets.core.foreign import with_pointer
from consistencia_assets.core.time_limit import time_limit
from consistencia_assets.defs.automation.alert_sensor import Turn, alert_for_what_no_run_said
from consistencia_assets.defs.commands.launch import Launcher
from consistencia_assets.defs.jobs.repair_jobs import ReprocessConfig, VerifyConfig
from consistencia_assets.defs.jobs.upkeep import Cleaned, clean_up
from consistencia_assets.defs.resources.alerting import undelivered
from consistencia_assets.defs.runs.ownership import end_killed_commands
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.news import Ending
from consistencia_assets.tracking.alerts.sending import Alerted
from consistencia_assets.tracking.alerts.subjects import TICK
from consistencia_assets.tracking.layers.verify import Verified
from consistencia_assets.tracking.repair.due import Due
from consistencia_assets.tracking.repair.repair import Repair, Reprocessed
from consistencia_assets.tracking.runs.pending import write_pending

# These parts are jobs, which alert for themselves.
_JOBS = ("verify", "reprocess")


@dataclass
class Ticked:
    # As it stood before anything was sent. None if it could not be read.
    due: Due | None = None
    sent: int = 0
    closed: int = 0
    alerted: Alerted = field(default_factory=Alerted)
    cleaned: Cleaned = field(default_factory=Cleaned)
    # Why each part that failed did so, by its name.
    errors: dict[str, str] = field(default_factory=dict)


def tick(launcher: Launcher, systems: Systems, canary_wait: float) -> Ticked:
    """A part that fails stops no other. Repairs and verifications run as the jobs that the sensors launch."""
    instance, layers, done = launcher.instance, launcher.setup.project.layers, Ticked()
    # For the alert: each failed part's error in our own words, and its remedy.
    causes: dict[str, tuple[str, str | None]] = {}

    @contextmanager
    def part(name: str) -> Iterator[None]:
        try:
            with time_limit():
                yield
        except Exception as error:
            done.errors.setdefault(name, systems.settings.redact(full_text(error)))
            cause = with_pointer(describe(error), "The output of that tick has the whole text.")
            causes.setdefault(name, (systems.settings.redact(cause), remedy_for(error)))

    def verify() -> None:
        outcomes: list[Verified] = []
        with part("verify"):
            launcher.run_job("verify", VerifyConfig(), outcomes.append)
        done.closed += sum(outcome.closed for outcome in outcomes)

    # This comes first, since a full disk would fail the rest.
    with part("housekeeping"):
        done.cleaned = clean_up(instance, systems)
    with part("runs"):
        end_killed_commands(instance)
        write_pending(systems)
    with part("due"):
        done.due = Repair(systems, layers).due()
        # Gaps that were sent and have arrived must not count as due again.
        if done.due.to_verify:
            verify()
            done.due = Repair(systems, layers).due()
    if done.due and done.due.gaps and not done.due.held_back:
        passes: list[Reprocessed] = []
        with part("reprocess"):
            launcher.run_job("reprocess", ReprocessConfig(automatic=True, canary_wait=canary_wait), passes.append)
            done.sent, done.due = passes[0].sent or 0, replace(done.due, held_back=passes[0].held_back)
        if done.sent:
            verify()
    with part("alerts"):
        own = (cause for name, cause in causes.items() if name not in _JOBS)
        failure, remedy = next(own, (None, None))
        turn = Turn(
            "consistencia/tick",
            always_reads=True,
            wait=timedelta(minutes=5),
            own_ending=Ending("", TICK, time.time(), failure, remedy),
            count_due=lambda: done.due.gaps if done.due else None,
        )
        done.alerted = alert_for_what_no_run_said(instance, systems, layers, turn) or Alerted()
        if done.alerted.failed:
            done.errors["alerts"] = undelivered(done.alerted)
        elif done.alerted.is_unread:
            done.errors["alerts"] = "The ledgers cannot be read, so an alert may be waiting."
    return done
