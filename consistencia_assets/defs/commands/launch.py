"""Runs our Dagster jobs for a command, in the command's own process and on the instance that the UI shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.defs.assets.feed_assets import FeedRun, load_step_name
from consistencia_assets.defs.assets.keys import first_key, result_key
from consistencia_assets.defs.assets.partitions import DEFAULT_FIRST_DAY
from consistencia_assets.defs.assets.run_config import LayerConfig, LoadConfig, ProofConfig, first_step_config
from consistencia_assets.defs.assets.side_assets import table_key
from consistencia_assets.defs.automation.feed_cycle import LOAD_JOB, PROOF_JOB
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.commands.instance import LOCATION
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.defs.runs.failures import cause_of_failure
from consistencia_assets.defs.runs.ownership import CYCLE_TAG
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import AnyFindings, Outcome

# By each feed's name, what its load or proof did, or the error that made it fail.
FeedRuns = dict[str, FeedRun | ConsistenciaError]

# A command prints its own messages, so Dagster's log stays off the terminal.
_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Launcher:
    """Launches jobs, waits for them, and hands their outcomes and their errors back to the command."""

    instance: dg.DagsterInstance
    setup: Setup

    def run_layer(
        self, layer: Layer[AnyFindings], config: LayerConfig, day: date | None = None
    ) -> Outcome[AnyFindings]:
        """Runs the layer's job for that day's partition, or for the current one. It raises if the run fails."""
        settings, first = self.setup.settings, first_key(layer)
        # A request that makes no sense is refused here, so that there is no failed Dagster run to alert about.
        run = layer.open_run("", config.request((day, day) if day else None, settings.timezone), settings)
        current = layer.current_partition(settings)
        partition = (day or current) if layer.has_partitions else None
        selection = None
        if not run.fills_partitions:
            # A dry run, or a run for chosen groups or a chosen window, happens entirely in the first step. No other
            # step is planned, so that a failure does not show as failed checks. Nor should it show as a failed
            # partition, so the run names none, unless it is for another day than the current one.
            selection = [first]
            if partition == current:
                partition = None
        outcomes: list[Outcome[AnyFindings]] = []
        configs = {first.to_python_identifier(): first_step_config(layer, config)}
        self._run_or_raise(layer.name, configs, outcomes.append, partition, selection)
        return outcomes[0]

    def load_feeds(self, feeds: Sequence[Feed], config: LoadConfig, *, as_a_cycle: bool = False) -> FeedRuns:
        """Loads the feeds in one Dagster run. One that fails stops no other.

        A run `as_a_cycle` counts as the sensor's own cycles do: it holds their lock, pauses between feeds and retries.
        """
        steps = {feed.name: load_step_name(feed) for feed in feeds}
        return self._run_feeds(LOAD_JOB, steps, list(map(table_key, feeds)), config, as_a_cycle)

    def prove_feeds(self, feeds: Sequence[Feed], config: ProofConfig, *, as_a_cycle: bool = False) -> FeedRuns:
        """Loads, proves and repairs the feeds, and is otherwise like `load_feeds`."""
        job = feeds[0].name if len(feeds) == 1 else PROOF_JOB
        steps = {feed.name: result_key(feed).to_python_identifier() for feed in feeds}
        return self._run_feeds(job, steps, list(map(result_key, feeds)), config, as_a_cycle)

    def run_job(
        self,
        job: str,
        config: dg.Config | None = None,
        on_outcome: Callable[[Any], None] = lambda outcome: None,
        unstored: Sequence[str] = (),
    ) -> None:
        """Runs a job that is no layer's, and raises if it fails. `on_outcome` gets its outcome even in that case.

        `config` is for the one step of a job that acts on gaps, such as `reprocess`. `unstored` names those of its
        fields that are lists of values from data. Dagster would store a config, so they reach the step in the `Setup`.
        """
        values = {name: getattr(config, name) for name in unstored if getattr(config, name)}
        if config and values:
            # In the stored config those fields get a placeholder, because an empty list would mean "all" if someone
            # repeated the run in the UI.
            config = type(config)(**config.model_dump() | {name: ["(not stored)"] for name in values})
        launcher = replace(self, setup=replace(self.setup, unstored_config=values))
        # The one step of such a job is named after it, as `reprocess_gaps` is.
        launcher._run_or_raise(job, {f"{job}_gaps": config} if config else {}, on_outcome)

    def _run_feeds(
        self, job: str, steps: Mapping[str, str], selection: list[dg.AssetKey], config: LoadConfig, as_a_cycle: bool
    ) -> FeedRuns:
        """Runs the job for the selected assets. `steps` has the name of each feed's step, by the name of the feed."""
        feed_runs: list[FeedRun] = []
        errors: dict[str, Exception] = {}
        setup = replace(self.setup, on_outcome=feed_runs.append, on_failure=errors.__setitem__, is_a_command=True)
        result = self._execute(
            definitions_of(setup, unattended=as_a_cycle, only=steps).resolve_job_def(job),
            dict.fromkeys(steps.values(), config),
            {CYCLE_TAG: str(as_a_cycle).lower()},
            asset_selection=selection,
        )
        succeeded = {run.feed.name: run for run in feed_runs}

        def error_of(step: str) -> ConsistenciaError:
            # An event without a step is about the run as a whole, so it may be the cause for any feed.
            return _as_error(errors.get(step), [event for event in result.all_events if event.step_key in (step, None)])

        return {name: succeeded.get(name) or error_of(step) for name, step in steps.items()}

    def _run_or_raise(
        self,
        job: str,
        configs: Mapping[str, dg.Config],
        on_outcome: Callable[[Any], None],
        partition: date | None = None,
        selection: list[dg.AssetKey] | None = None,
    ) -> None:
        """Runs the job, or only its selected assets. If it fails, this raises the error of the first step that did."""
        # A command may ask for a day before the first partition that the UI shows.
        first_days = {job: min(partition, DEFAULT_FIRST_DAY)} if partition else {}
        errors: dict[str, Exception] = {}
        setup = replace(self.setup, on_outcome=on_outcome, on_failure=errors.__setitem__, is_a_command=True)
        result = self._execute(
            definitions_of(setup, first_days=first_days, unattended=False, only=[job]).resolve_job_def(job),
            configs,
            {},
            partition_key=partition.isoformat() if partition else None,
            asset_selection=selection,
        )
        if not result.success:
            raise _as_error(next(iter(errors.values()), None), result.all_events)

    def _execute(
        self, job: dg.JobDefinition, configs: Mapping[str, dg.Config], tags: Mapping[str, str], **options: Any
    ) -> dg.ExecuteInProcessResult:
        """Runs the job with each step's config, which `configs` has by the step's name."""
        return job.execute_in_process(
            dg.RunConfig(ops=dict(configs), loggers=_QUIET),
            self.instance,
            raise_on_error=False,
            # The UI lists a run under its job only if the run has the tag of the job's code location.
            tags={**tags, ".dagster/repository": f"__repository__@{LOCATION}"},
            **options,
        )


def _as_error(raised: Exception | None, events: Sequence[dg.DagsterEvent]) -> ConsistenciaError:
    """The error for the command to show, with the full text of what a step `raised`.

    If no step raised anything, the run was stopped or Dagster itself failed, and the events have the cause.
    """
    return ConsistenciaError(describe(raised) if raised else foreign(cause_of_failure(events), "The run failed."))
