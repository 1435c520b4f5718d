"""The work of the command `tick`: it does once, with no daemon, what the sensors and housekeeping do.

It needs nothing that an earlier tick left, so each may run on a new machine.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from consistencia_assets.core.errors import describe, full_text, remedy_for
from consistencia_assets.core.foreign import with_pointer
from consistencia_assets.core.time_limit import time_limit
from consistencia_assets.defs.automation.alert_sensor import AlertSweep, send_outstanding_alerts
from consistencia_assets.defs.commands.launch import Launcher
from consistencia_assets.defs.jobs.repair_jobs import RepairConfig, VerifyConfig
from consistencia_assets.defs.jobs.upkeep import CleanUpCounts, clean_up
from consistencia_assets.defs.resources.alerting import describe_failed_delivery
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.ownership import end_killed_commands
from consistencia_assets.defs.state.refresh import refresh_after_news, refresh_pages
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.news import Ending
from consistencia_assets.tracking.alerts.sending import Alerted
from consistencia_assets.tracking.alerts.subjects import TICK
from consistencia_assets.tracking.layers.verify import Verified
from consistencia_assets.tracking.repair.due import Due
from consistencia_assets.tracking.repair.repair import Repair, Reprocessed
from consistencia_assets.tracking.runs.pending import write_pending

# A job sends the alert for its own failure, so the tick does not.
_PARTS_THAT_ARE_JOBS = ("verify", "reprocess")


@dataclass
class TickResult:
    """What one tick found and did."""

    # The gaps that were due for repair before anything was sent, or None if they could not be read.
    due: Due | None = None
    # The numbers of gaps that were sent for repair, and that were closed.
    sent: int = 0
    closed: int = 0
    alerted: Alerted = field(default_factory=Alerted)
    cleaned: CleanUpCounts = field(default_factory=CleanUpCounts)
    # The full text of the error of each part that failed, by the part's name.
    errors: dict[str, str] = field(default_factory=dict)


def tick(launcher: Launcher, systems: Systems, canary_wait: float) -> TickResult:
    """Cleans up, verifies and repairs what is due, and sends alerts. A part that fails stops no other part.

    Repairs and verifications run as the same jobs that the sensors launch. `canary_wait` is in seconds.
    """
    instance, layers, result = launcher.instance, launcher.setup.project.layers, TickResult()
    # For the alert: each failed part's error in our own words, and its remedy.
    causes: dict[str, tuple[str, str | None]] = {}

    @contextmanager
    def part(name: str) -> Iterator[None]:
        """Runs one part under the time limit, and records its error in place of raising it."""
        try:
            with time_limit():
                yield
        except Exception as error:
            result.errors.setdefault(name, systems.settings.redact(full_text(error)))
            cause = with_pointer(describe(error), "The output of that tick has the whole text.")
            causes.setdefault(name, (systems.settings.redact(cause), remedy_for(error)))

    def verify() -> None:
        outcomes: list[Verified] = []
        with part("verify"):
            launcher.run_job("verify", VerifyConfig(), outcomes.append)
        result.closed += sum(outcome.closed for outcome in outcomes)

    # This comes first, since a full disk would fail the rest.
    with part("housekeeping"):
        result.cleaned = clean_up(instance, systems)
    with part("runs"):
        end_killed_commands(instance)
        # These are the rows of runs that wait in the state directory, because the warehouse could not take them.
        write_pending(systems)
    with part("due"):
        result.due = Repair(systems, layers).due()
        # `to_verify` counts the gaps that were sent for repair, with no outcome yet. They are looked up first, so that
        # those whose repair has arrived do not count as due again.
        if result.due.to_verify:
            verify()
            result.due = Repair(systems, layers).due()
    # `held_back` is the reason why the gaps that are due may not be sent now, or None if they may.
    if result.due and result.due.gaps and not result.due.held_back:
        repairs: list[Reprocessed] = []
        with part("reprocess"):
            closed_before = Repair(systems, layers).count_closed()
            try:
                launcher.run_job("reprocess", RepairConfig(automatic=True, canary_wait=canary_wait), repairs.append)
            finally:
                # A pass closes gaps too: those of its canaries, and those that are right by the time it looks.
                result.closed += Repair(systems, layers).count_closed() - closed_before
        # The job decides again whether it may send, so it can be held back although the tick was not. It also has a
        # result if it failed for one pipeline, and sent to another.
        if repairs:
            result.sent, result.due = repairs[0].sent or 0, replace(result.due, held_back=repairs[0].held_back)
        if result.sent:
            verify()
    with part("alerts"):
        own_causes = (cause for name, cause in causes.items() if name not in _PARTS_THAT_ARE_JOBS)
        failure, remedy = next(own_causes, (None, None))
        sweep = AlertSweep(
            "consistencia/tick",
            always_reads=True,
            wait=timedelta(minutes=5),
            # How the tick itself ended. It is no Dagster run, so its run id is empty.
            own_ending=Ending("", TICK, time.time(), failure, remedy),
            count_over_the_limit=lambda: result.due.over_the_limit if result.due else None,
        )
        result.alerted = send_outstanding_alerts(instance, systems, layers, sweep) or Alerted()
        if result.alerted.messages:
            refresh_after_news(Session(systems, launcher.setup, refresh_pages), instance)
        if result.alerted.failed:
            result.errors["alerts"] = describe_failed_delivery(result.alerted)
        elif result.alerted.is_unread:
            result.errors["alerts"] = "The ledgers cannot be read, so an alert may be waiting."
    return result
