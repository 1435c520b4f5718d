"""What a run or a sensor's tick holds from its start to its end."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import BadRequest, ConsistenciaError, describe
from consistencia_assets.core.foreign import SEE_STATUS, in_full, own_words, with_pointer
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.defs.display.wording import for_the_ui
from consistencia_assets.defs.resources.alerting import alert, undelivered
from consistencia_assets.defs.runs.boundary import in_own_words, output_discarded
from consistencia_assets.defs.runs.failures import cancel_if_refused, failure_of
from consistencia_assets.defs.runs.ownership import PLAN_TAG, Context, claim, ending_of
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.sending import Occasion
from consistencia_assets.tracking.dashboards import refresh_views
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets.tracking.runs.failures import record_failed_job
from consistencia_assets.tracking.runs.frequency import record_loads
from consistencia_assets.tracking.runs.loads import failing_loads
from consistencia_assets.tracking.runs.record import RunRecord

_CHANGE_GAPS = ("reprocess", "reindex", "verify", "ack")
Connect = Callable[[Settings], Systems]


@dataclass(frozen=True)
class Setup:
    """What the definitions were built from."""

    settings: Settings
    project: Project
    connect: Connect
    # Gets each outcome, for whoever launched the run in this process.
    tell: Callable[[Any], None] = lambda outcome: None
    # Before the names that another project may have too.
    prefix: str = ""
    is_a_command: bool = False
    # Gets the name and the error of each step that fails, since Dagster's events lack the error's foreign text.
    tell_failure: Callable[[str, Exception], None] = lambda step, error: None
    # Fields of a command's config that hold values from data. Dagster would store them with the run.
    unstored_config: Mapping[str, Any] = field(default_factory=dict)

    def in_its_words(self, text: str) -> str:
        """As the person who launched the run would say it."""
        return text if self.is_a_command else for_the_ui(text, self.prefix)


class Session(ExitStack):
    def __init__(self, systems: Systems, setup: Setup) -> None:
        super().__init__()
        self.systems, self.settings, self.project, self.setup = systems, systems.settings, setup.project, setup
        self.tell = setup.tell
        self.views_are_fresh = False
        self._locked: set[str] = set()
        self._attempts: dict[str, Attempt] = {}
        # Of its latest step. None in a sensor's tick.
        self._context: Context | None = None
        self._failed_steps: set[str] = set()
        # What ends each layer's attempt.
        self._endings: dict[str, ExitStack] = {}
        self._is_stopped = False
        self.feeds_begun = 0
        # Loads with no news, which the ledger gets only so that it is known when their feeds are next due.
        self.routine_loads: list[RunRecord] = []
        self.views_are_due = False
        # As a layer left them, until the next begins.
        self.counted: GapCounts | None = None
        # First in, so that it comes after the attempts' rows are written.
        self.callback(self._alert)
        self.callback(lambda: cancel_if_refused(self._context) if self._context and self._failed_steps else None)
        self.callback(self._refresh_due_views)
        self.callback(self._record_routine_loads)

    @contextmanager
    def step(self, context: Context) -> Iterator[None]:
        """Fails the step with the cause alone. A retry forgets the failure before it."""
        self._context, name = context, context.op_def.name
        self._failed_steps.add(name)
        try:
            if not self._is_stopped:
                with self._failing_clearly(context), nullcontext() if self.setup.is_a_command else output_discarded():
                    yield
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            self._is_stopped = True
            if not context.op_def.retry_policy:
                raise
        # Under a retry policy, Dagster would retry a step that was interrupted, and go on to the others.
        if self._is_stopped:
            raise dg.Failure("The run was stopped.", allow_retries=False)
        self._failed_steps.remove(name)

    @contextmanager
    def _failing_clearly(self, context: Context) -> Iterator[None]:
        claim(context)
        with in_own_words():
            try:
                yield
            except Exception as error:
                self.setup.tell_failure(context.op_def.name, error)
                cause = with_pointer(describe(error), self._keep_whole_text(context, error))
                raise failure_of(context, error, self.setup.in_its_words(self.settings.redact(cause))) from None

    def _keep_whole_text(self, context: Context, error: Exception) -> str:
        """Returns a sentence that says where to read it. A mistaken request and a dry run leave the ledger alone."""
        run = context.instance.get_run_by_id(context.run.run_id) or context.run
        if isinstance(error, BadRequest) or PLAN_TAG in run.tags:
            return "The same request on the command line shows the whole text."
        message = describe(error)
        kept = [attempt.record.whole_error for attempt in self._attempts.values() if attempt.record]
        if own_words(message) != message and self.settings.redact(in_full(message)) not in kept:
            record_failed_job(self.systems, run.job_name.removeprefix(self.setup.prefix), run.run_id, error)
        return SEE_STATUS

    def lock(self, layers: Iterable[str]) -> None:
        """Unlike a pool, these locks hold back the command line too. In one order, so that no two runs deadlock."""
        home = self.settings.consistencia_home
        for layer in sorted(set(layers) - self._locked):
            self.enter_context(file_lock(home, layer, wait=RUN_TIME_LIMIT, announce=self.systems.announce))
            self._locked.add(layer)

    def attempt(self, layer: Layer, run_id: str, run: Run) -> Attempt:
        """It gives the ledger of runs its row when the session ends."""
        self.counted = None
        if layer.name not in self._endings:
            attempt = Attempt(self.systems, layer.name, run_id, run, layer.publisher.connections)
            self._endings[layer.name] = self.enter_context(ExitStack())
            self._attempts[layer.name] = self._endings[layer.name].enter_context(attempt.recorded())
        return self._attempts[layer.name]

    def end_attempt(self, layer: Layer) -> None:
        """Before the session does, so that a later kill is no failure of this layer."""
        self._endings.pop(layer.name).close()

    @contextmanager
    def holding(self, layer: Layer) -> Iterator[None]:
        """Its lock for one step alone, so that a long run of many feeds holds back none of the others."""
        lock = file_lock(
            self.settings.consistencia_home, layer.name, wait=RUN_TIME_LIMIT, announce=self.systems.announce
        )
        with nullcontext() if layer.name in self._locked else lock:
            yield

    @cached_property
    def failing_loads(self) -> set[str]:
        return failing_loads(self.systems)

    def gap_counts(self) -> GapCounts:
        """Of every layer."""
        return self.counted or gaps_of(self.systems, self.project.layers).counts()

    def refresh_views(self) -> None:
        refresh_views(self.systems, self.project.layers)
        self.views_are_fresh, self.views_are_due = True, False

    def _refresh_due_views(self) -> None:
        """They have every layer, so a run of many feeds makes them once."""
        try:
            if self.views_are_due:
                self.refresh_views()
        except ConsistenciaError as error:
            self.systems.announce(f"The report's views were not refreshed: {describe(error)}")

    def _record_routine_loads(self) -> None:
        try:
            if self.routine_loads:
                record_loads(self.systems, self.routine_loads)
        except ConsistenciaError as error:
            self.systems.announce(f"The loads were not recorded, so the next cycle repeats them: {describe(error)}")

    def _alert(self) -> None:
        """Before the run ends, since there may be no daemon. It never changes the run's own result."""
        if not (self._context and self.settings.alert_urls):
            return
        instance, run_id, layers = self._context.instance, self._context.run.run_id, self.project.layers
        [record] = instance.get_run_records(dg.RunsFilter(run_ids=[run_id]))
        ending = ending_of(record, layers, has_failed=bool(self._failed_steps))
        changes_gaps = ending and ending.job in _CHANGE_GAPS
        occasion = Occasion(
            [layer for layer in layers if changes_gaps or layer.name in self._attempts],
            [ending] if ending else [],
            run_id=run_id,
            warehouse_is_down=any(attempt.warehouse_is_down for attempt in self._attempts.values()),
            counted=self.counted,
            in_use=layers,
        )
        if not (occasion.layers or occasion.endings):
            return
        try:
            done = alert(instance, self.systems, occasion, wait=timedelta(minutes=5))
        except (ConsistenciaError, OSError) as error:
            self.systems.announce(f"No alert could be sent: {describe(error)}")
            return
        for message in done.messages if not done.failed else ():
            self.systems.announce(f"Alerted: {message.title.removeprefix('consistencia: ')}.")
        if done.failed:
            self.systems.announce(undelivered(done))
