"""Runs a job in this process, on the instance that the UI shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.defs.assets.feed_assets import FeedRun, LoadConfig, ProofConfig
from consistencia_assets.defs.assets.keys import comparison_key
from consistencia_assets.defs.assets.partitions import FIRST_PARTITION, run_dates
from consistencia_assets.defs.assets.run_config import ComparisonConfig, ReadingConfig
from consistencia_assets.defs.assets.side_assets import table_key
from consistencia_assets.defs.assets.snapshot_assets import first_asset
from consistencia_assets.defs.automation.feed_cycle import LOAD_JOB, PROOF_JOB
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.commands.instance import LOCATION
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.defs.runs.failures import cause_of_failure
from consistencia_assets.defs.runs.ownership import CYCLE_TAG
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome

_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Launcher:
    instance: dg.DagsterInstance
    setup: Setup

    def run_layer(self, layer: Layer, config: ReadingConfig, day: date | None = None) -> Outcome:
        settings = self.setup.settings
        # A request that makes no sense is refused here, and so is no failed run to alert about.
        run = layer.open_run("", config.request((day, day) if day else None), settings)
        outcomes: list[Outcome] = []
        if isinstance(layer, InvoiceLayer):
            first, current = first_asset(layer), layer.timing.current_partition(settings.now())
            given: dg.Config = config
        else:
            assert isinstance(layer, DeclaredLayer)
            first, current = comparison_key(layer), layer.today(settings)
            given = ComparisonConfig(from_time=config.from_time, to_time=config.to_time, dry_run=config.dry_run)
        # With no other step planned, a spot check that fails shows as no failed check or partition.
        only = None if run.fills_partitions else first
        has_partitions = not isinstance(layer, DeclaredLayer) or layer.window_days
        partition = (day or current) if has_partitions and not (only and day in (None, current)) else None
        self._execute(layer.name, {first.to_python_identifier(): given}, outcomes.append, partition, only)
        return outcomes[0]

    def run_feeds(
        self, feeds: Sequence[Feed], config: LoadConfig, *, as_a_cycle: bool = False
    ) -> dict[str, FeedRun | ConsistenciaError]:
        """For each, its result or why it failed. A ProofConfig proves them, and any other only loads."""
        proves, ran = isinstance(config, ProofConfig), list[FeedRun]()
        job = LOAD_JOB if not proves else feeds[0].name if len(feeds) == 1 else PROOF_JOB
        steps = {feed.name: f"consistencia__{feed.name}{'__load' * (not proves)}" for feed in feeds}
        errors: dict[str, Exception] = {}
        setup = replace(self.setup, on_outcome=ran.append, on_failure=errors.__setitem__, is_a_command=True)
        result = self._launch(
            definitions_of(setup, unattended=as_a_cycle, only=steps).resolve_job_def(job),
            dict.fromkeys(steps.values(), config),
            {CYCLE_TAG: str(as_a_cycle).lower()},
            asset_selection=list(map(comparison_key if proves else table_key, feeds)),
        )
        done, events = {one.feed.name: one for one in ran}, result.all_events
        failures = {name: [one for one in events if one.step_key in (step, None)] for name, step in steps.items()}
        return {name: done.get(name) or _error(errors.get(step), failures[name]) for name, step in steps.items()}

    def run_job(
        self,
        job: str,
        config: dg.Config | None = None,
        on_outcome: Callable[[Any], None] = lambda outcome: None,
        unstored: Sequence[str] = (),
    ) -> None:
        """A repair's `config` is for its one step. `on_outcome` gets the outcome, even if the job then fails.

        The `unstored` fields of the config are lists of values from data, which reach the step outside Dagster.
        """
        values = {name: getattr(config, name) for name in unstored if getattr(config, name)}
        # An empty list would mean "all" to someone who launched the run again from the UI.
        if config and values:
            config = type(config)(**config.model_dump() | {name: ["(not stored)"] for name in values})
        launcher = replace(self, setup=replace(self.setup, unstored_config=values))
        launcher._execute(job, {f"{job}_gaps": config} if config else {}, on_outcome)

    def _execute(
        self,
        job: str,
        configs: dict[str, dg.Config],
        on_outcome: Callable[[Any], None],
        day: date | None = None,
        only: dg.AssetKey | None = None,
    ) -> None:
        partitions = run_dates(
            self.setup.settings, self.setup.project.timezone, min(day or FIRST_PARTITION, FIRST_PARTITION)
        )
        errors: dict[str, Exception] = {}
        setup = replace(self.setup, on_outcome=on_outcome, on_failure=errors.__setitem__, is_a_command=True)
        definitions = definitions_of(setup, partitions=partitions, unattended=False, only=[job])
        options = {"partition_key": day.isoformat() if day else None, "asset_selection": [only] if only else None}
        if not (result := self._launch(definitions.resolve_job_def(job), configs, {}, **options)).success:
            raise _error(next(iter(errors.values()), None), result.all_events)

    def _launch(
        self, job: dg.JobDefinition, configs: Mapping[str, dg.Config], tags: Mapping[str, str], **options: Any
    ) -> dg.ExecuteInProcessResult:
        return job.execute_in_process(
            dg.RunConfig(ops=dict(configs), loggers=_QUIET),
            self.instance,
            raise_on_error=False,
            tags={**tags, ".dagster/repository": f"__repository__@{LOCATION}"},
            **options,
        )


def _error(raised: Exception | None, events: Sequence[dg.DagsterEvent]) -> ConsistenciaError:
    """With the whole text of what a step raised. If none did, the run was stopped or Dagster itself failed."""
    return ConsistenciaError(describe(raised) if raised else foreign(cause_of_failure(events), "The run failed."))
