"""The Session: what a run or a sensor's tick holds from its start to its end, and the Setup it is made from.

An `Attempt` watches one layer's run, so that the ledger of runs gets a row for it however it ends. The *views* are the
SQL views over the report and the ledgers.
"""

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
from consistencia_assets.defs.display.closing_log import ClosingLog
from consistencia_assets.defs.display.wording import for_the_ui
from consistencia_assets.defs.resources.alerting import alert, describe_failed_delivery
from consistencia_assets.defs.runs.boundary import in_own_words, output_discarded
from consistencia_assets.defs.runs.failures import cancel, failure_of
from consistencia_assets.defs.runs.ownership import PLAN_TAG, Context, claim, ending_of
from consistencia_assets.defs.state.dry_runs import DryRun
from consistencia_assets.defs.state.pages import Pages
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
from consistencia_assets.warehouse.interface import Row

_JOBS_THAT_CHANGE_GAPS = ("reprocess", "reindex", "verify", "ack")
# Opens the systems for some settings. The demo and the tests give one that reaches simulated systems.
Connect = Callable[[Settings], Systems]


@dataclass(frozen=True)
class Setup:
    """What the definitions are built from, and how a command that launches them learns the results."""

    settings: Settings
    project: Project
    connect: Connect
    # A command that launched the run in this process gets each step's outcome through this function.
    on_outcome: Callable[[Any], None] = lambda outcome: None
    # In another project's definitions, this goes before each of our names that the project may also use.
    prefix: str = ""
    # Whether a command launched the run, and not the UI or the daemon.
    is_a_command: bool = False
    # A command gets the name and the error of each step that fails through this function, since Dagster's events lack
    # the error's foreign text.
    on_failure: Callable[[str, Exception], None] = lambda step, error: None
    # The fields of a command's config that hold values from data. They travel here, because Dagster would store them
    # with the run.
    unstored_config: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", self.project.complete(self.settings))

    def reword_for_launcher(self, text: str) -> str:
        """The message in the terms of whoever launched the run: options for a command, and fields for the UI."""
        return text if self.is_a_command else for_the_ui(text, self.prefix)


@dataclass(frozen=True)
class Concluded:
    """The results of a layer's checks as a run of this session left them, kept so that they are not read again."""

    results: list[dg.AssetCheckResult]
    # The layer's counts of open gaps that the results were worked out from.
    gaps: list[Row]
    is_a_dry_run: bool
    # What a dry run adds to those results, or takes from them.
    dry_run: DryRun | None


class Session(ExitStack):
    """The resource `consistencia`. It has the systems, the locks, and what the steps of one run share.

    When it ends, it writes the run's rows in the ledger of runs, refreshes the views and the assets' pages, and alerts.
    Each process has a session of its own, so steps share one only under the in-process executor.
    """

    def __init__(self, systems: Systems, setup: Setup, refresh_pages: Callable[["Session", Pages], None]) -> None:
        """`refresh_pages` is that of defs/state/refresh.py, which imports this module."""
        super().__init__()
        self.systems, self.settings, self.project, self.setup = systems, systems.settings, setup.project, setup
        self.report_outcome, self.refresh_pages = setup.on_outcome, refresh_pages
        # Whether this session has refreshed the report's views.
        self.views_are_fresh = False
        # The names of the locks that the session holds until it ends.
        self._locked: set[str] = set()
        self._attempts: dict[str, Attempt] = {}
        # The context of the latest step. It is None in a sensor's tick, which has no steps.
        self._context: Context | None = None
        # The steps that have begun and have not succeeded.
        self._failed_steps: set[str] = set()
        # The steps whose failure says nothing about the partitions or the assets that Dagster would show as failed.
        self.harmless_steps: set[str] = set()
        # Whether a step has noted a change, and the layers whose checks are then worked out again in any case.
        self._has_noted_a_change = False
        self.changed_layers: set[str] = set()
        self.concluded: dict[str, Concluded] = {}
        # For each layer whose attempt is under way, the stack that ends the attempt when it is closed.
        self._attempt_stacks: dict[str, ExitStack] = {}
        # Whether a step was interrupted, as by Ctrl-C or by a cancellation in the UI.
        self._is_stopped = False
        # How many feeds of a cycle have begun. The cycle pauses before each but the first.
        self.feeds_begun = 0
        # Loads that have nothing to report. They are written to the ledger together at the end, only so that it shows
        # when their feeds are next due.
        self.routine_loads: list[RunRecord] = []
        # Whether the report's views must be refreshed when the session ends.
        self.views_are_due = False
        # The counts of gaps as the latest layer left them, so that they are not read again. They are None once another
        # layer begins.
        self.latest_gap_counts: GapCounts | None = None
        self.closing_log = ClosingLog()
        # These run in reverse order when the session ends, after each attempt has written its row. Alerts go late,
        # since they read those rows.
        self.callback(self._write_closing_log)
        self.callback(self._alert)
        self.callback(self._cancel_if_harmless)
        self.callback(self._refresh_pages)
        self.callback(self._refresh_due_views)
        self.callback(self._record_routine_loads)

    @contextmanager
    def step(self, context: Context) -> Iterator[None]:
        """Wraps the work of every step. An error leaves it as a Dagster failure that has only our own words.

        A step that succeeds on a retry no longer counts as failed.
        """
        self._context, name = context, context.op_def.name
        self._failed_steps.add(name)
        try:
            if not self._is_stopped:
                # A command's output goes to the terminal. Any other run's would be stored as Dagster's compute log.
                output = nullcontext() if self.setup.is_a_command else output_discarded()
                with self._fail_with_the_cause(context), output:
                    yield
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            self._is_stopped = True
            if not context.op_def.retry_policy:
                raise
        # Under a retry policy, Dagster would retry a step that was interrupted, and then go on to the others. So that
        # step and every later one fail, with no retry.
        if self._is_stopped:
            raise dg.Failure("The run was stopped.", allow_retries=False)
        self._failed_steps.remove(name)

    @contextmanager
    def _fail_with_the_cause(self, context: Context) -> Iterator[None]:
        """Tags the run as ours. If the block fails, this records the error and raises a failure with its cause."""
        claim(context)
        with in_own_words():
            try:
                yield
            except Exception as error:
                self.setup.on_failure(context.op_def.name, error)
                if isinstance(error, BadRequest):
                    self.harmless_steps.add(context.op_def.name)
                cause = with_pointer(describe(error), self._record_full_text(context, error))
                raise failure_of(context, error, self.setup.reword_for_launcher(self.settings.redact(cause))) from None

    def _record_full_text(self, context: Context, error: Exception) -> str:
        """Stores an error that has foreign text in the ledger, and returns a sentence that says where to read it.

        Nothing is stored if an attempt's row has the same text already. A mistaken request and a dry run never write to
        the ledger.
        """
        run = context.instance.get_run_by_id(context.run.run_id) or context.run
        if isinstance(error, BadRequest) or PLAN_TAG in run.tags:
            return "The same request on the command line shows the whole text."
        message = describe(error)
        recorded_texts = [attempt.record.full_error for attempt in self._attempts.values() if attempt.record]
        if own_words(message) != message and self.settings.redact(in_full(message)) not in recorded_texts:
            record_failed_job(self.systems, run.job_name.removeprefix(self.setup.prefix), run.run_id, error)
        return SEE_STATUS

    def lock(self, layers: Iterable[str]) -> None:
        """Takes the locks with these names until the session ends, in sorted order so that no two runs deadlock.

        They are file locks and not Dagster's pools, because a pool does not hold back a command.
        """
        home = self.settings.consistencia_home
        for layer in sorted(set(layers) - self._locked):
            self.enter_context(file_lock(home, layer, wait=RUN_TIME_LIMIT, announce=self.systems.announce))
            self._locked.add(layer)

    def attempt(self, layer: Layer, run_id: str, run: Run) -> Attempt:
        """The layer's attempt in this session, which begins at the first call.

        The attempt writes its row in the ledger of runs at `end_attempt`, or else when the session ends.
        """
        self.latest_gap_counts = None
        if layer.name not in self._attempt_stacks:
            attempt = Attempt(self.systems, layer.name, run_id, run, layer.publisher.connections)
            self._attempt_stacks[layer.name] = self.enter_context(ExitStack())
            self._attempts[layer.name] = self._attempt_stacks[layer.name].enter_context(attempt.recorded())
        return self._attempts[layer.name]

    def end_attempt(self, layer: Layer) -> None:
        """Ends the layer's attempt now, so that a kill later in the run does not count as a failure of this layer."""
        self._attempt_stacks.pop(layer.name).close()

    @contextmanager
    def lock_for_one_step(self, layer: Layer) -> Iterator[None]:
        """Holds the layer's lock for the block alone, so that a long run of many feeds does not block them all."""
        lock = file_lock(
            self.settings.consistencia_home, layer.name, wait=RUN_TIME_LIMIT, announce=self.systems.announce
        )
        with nullcontext() if layer.name in self._locked else lock:
            yield

    @cached_property
    def failing_loads(self) -> set[str]:
        """The names of the feeds whose latest load failed, read once for the session."""
        return failing_loads(self.systems)

    def gap_counts(self) -> GapCounts:
        """The counts of every layer's gaps."""
        return self.latest_gap_counts or gaps_of(self.systems, self.project.layers).counts()

    def refresh_views(self) -> None:
        refresh_views(self.systems, self.project.layers)
        self.views_are_fresh, self.views_are_due = True, False

    def note_a_change(self, layers: Iterable[str] = ()) -> None:
        """Has the assets' pages brought up to date when the session ends.

        `layers` names those whose checks may have changed although their runs and their counts of gaps have not.
        """
        self._has_noted_a_change = True
        self.changed_layers.update(layers)

    @property
    def may_have_changed_the_state(self) -> bool:
        """False if the session has only planned, taken snapshots, or made loads that worked as the last ones did."""
        has_a_record = any(attempt.record for attempt in self._attempts.values())
        return self._has_noted_a_change or has_a_record or bool(self._failed_steps)

    @property
    def must_leave_the_report(self) -> bool:
        """Whether nothing may be added to the report's dataset, because this is a dry run or a step has failed."""
        if self._failed_steps or not self._context:
            return bool(self._failed_steps)
        return PLAN_TAG in (self._context.instance.get_run_by_id(self._context.run.run_id) or self._context.run).tags

    @property
    def warehouse_is_down(self) -> bool:
        """Whether the warehouse has made a layer's run fail, and could not store the record of that either."""
        return any(attempt.warehouse_is_down for attempt in self._attempts.values())

    def _refresh_pages(self) -> None:
        if self._context and (self._attempts or self.may_have_changed_the_state):
            self.refresh_pages(self, Pages(self._context.instance, self._context))

    def _cancel_if_harmless(self) -> None:
        """Marks the Dagster run as canceled, and not as failed, if no step that failed should turn anything red."""
        if self._context and self._failed_steps and self._failed_steps <= self.harmless_steps:
            cancel(self._context)

    def _write_closing_log(self) -> None:
        if self._context:
            self.closing_log.write_to(self._context.log)

    def _refresh_due_views(self) -> None:
        """Refreshes the views if a step has asked for it. They cover every layer, so many feeds share one refresh."""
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
        """Sends the run's alerts before it ends, since there may be no daemon. A failure here is only announced."""
        if not (self._context and self.settings.alert_urls):
            return
        instance, run_id, layers = self._context.instance, self._context.run.run_id, self.project.layers
        [record] = instance.get_run_records(dg.RunsFilter(run_ids=[run_id]))
        # How the Dagster run ended. It is None if that is no news for alerts, as for a dry run.
        ending = ending_of(record, layers, has_failed=bool(self._failed_steps))
        # A repair or an acknowledgement may have changed any layer's gaps. Other runs alert only for their own layers.
        changes_gaps = ending and ending.job in _JOBS_THAT_CHANGE_GAPS
        occasion = Occasion(
            [layer for layer in layers if changes_gaps or layer.name in self._attempts],
            [ending] if ending else [],
            run_id=run_id,
            warehouse_is_down=self.warehouse_is_down,
            counted=self.latest_gap_counts,
            in_use=layers,
        )
        if not (occasion.layers or occasion.endings):
            return
        try:
            alerted = alert(instance, self.systems, occasion, wait=timedelta(minutes=5))
        except (ConsistenciaError, OSError) as error:
            self.systems.announce(f"No alert could be sent: {describe(error)}")
            return
        if alerted.failed:
            self.systems.announce(describe_failed_delivery(alerted))
            return
        for message in alerted.messages:
            self.systems.announce(f"Alerted: {message.title.removeprefix('consistencia: ')}.")
