"""A feed's assets: its proof, which is the feed's result as a layer, and its table, which each load materializes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import dagster as dg

from consistencia_assets.core.run import Request
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.core.time_limit import time_limit
from consistencia_assets.defs.assets.conclusion import result_events, run_in_one_step
from consistencia_assets.defs.assets.layer_assets import layer_assets, result_asset
from consistencia_assets.defs.assets.run_config import LoadConfig, ProofConfig
from consistencia_assets.defs.assets.side_assets import side_keys, table_key
from consistencia_assets.defs.assets.steps import AssetOptions, Assets, Events, new_run
from consistencia_assets.defs.assets.versions import version_of_a_copy
from consistencia_assets.defs.assets.watermarks import freshness_policy
from consistencia_assets.defs.automation.feed_cycle import CYCLE_LOCK, is_a_cycle
from consistencia_assets.defs.checks import checks, table_checks
from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.display.summaries import load_metadata
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.feeds.examples import repaired_keys
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.findings import FeedFindings
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.tracking.runs.record import LOAD_MODE, Details, RunRecord


@dataclass(frozen=True)
class FeedRun:
    """What a feed's load or proof did, for the command that launched it."""

    feed: Feed
    loaded: Loaded
    # The advice of each check of the table that did not pass, by the check's name.
    failed_checks: dict[str, str]
    # The outcome of the proof. None means that the feed was only loaded.
    outcome: Outcome[FeedFindings] | None = None

    @property
    def needs_attention(self) -> bool:
        """Whether the command should exit with 1."""
        if self.loaded.quarantined:
            return True
        if self.outcome:
            return self.outcome.needs_attention
        # Without a proof, only the load's own counts show that the copy is wrong: `misfits` are values that it cannot
        # hold, and `held` counts rows that it kept because its source shrank too much to be believed.
        return bool(self.loaded.misfits or self.loaded.held)


def feed_assets(feed: Feed, options: AssetOptions) -> Assets:
    return [*layer_assets(feed, options, one_step=_proving_step), _loading_step(feed, options)]


def load_step_name(feed: Feed) -> str:
    """The name of the step that loads the feed, under which a run config has its LoadConfig."""
    return f"consistencia__{feed.name}__load"


def _loading_step(feed: Feed, options: AssetOptions) -> dg.AssetsDefinition:
    """The asset of the feed's table. Its step loads what is new, and proves nothing."""
    key, (source_key, _) = table_key(feed), side_keys(feed, options.project)
    # A feed with no `frequency` of its own is loaded in every cycle, and `every` is the wait between two cycles.
    stale_after = feed.frequency.stale_after if feed.frequency else options.project.every + RUN_TIME_LIMIT
    fate = "is removed" if feed.copy.erases or not feed.copy.row_key else "has `_deleted_at`"
    spec = dg.AssetSpec(
        key,
        deps=[source_key],
        description=f"A copy of {feed.copy.source.label}, by the feed {feed.name}. A row that has left the"
        f" source {fate}. Materialize it to load what is new.",
        metadata={"dagster/table_name": str(feed.copy.target), "key": ", ".join(feed.copy.row_key)},
        freshness_policy=dg.FreshnessPolicy.time_window(stale_after),
        group_name="feeds",
        kinds={options.warehouse},
    )

    @dg.multi_asset(
        name=load_step_name(feed),
        specs=[spec],
        check_specs=table_checks.specs(feed, key),
        **options.step_options(feed, None),
    )
    @guarded
    def load(context: dg.AssetExecutionContext, config: LoadConfig, consistencia: dg.ResourceParam[Session]) -> Events:
        with _feed_step(feed, context, consistencia):
            loaded = _load_and_record(config.applied_to(feed), context.run.run_id, consistencia)
            metadata = load_metadata(feed, consistencia.systems, loaded, loaded.rows)
            results = table_checks.results(feed, consistencia.systems, loaded, options.prefix)
        # If no proof has run yet, the view of the quarantine does not exist.
        consistencia.views_are_due |= bool(loaded.rejected)
        done = FeedRun(feed, loaded, _advice_of_failed(results))
        consistencia.report_outcome(done)
        consistencia.closing_log.result(feed.name, metadata, is_well=not (done.needs_attention or done.failed_checks))
        version = version_of_a_copy(is_guest=bool(options.prefix))
        yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)
        yield from results

    return load


def _proving_step(feed: Feed, options: AssetOptions) -> dg.AssetsDefinition:
    """The asset of the feed's proof. A proof loads too, so its step also reports on the feed's table."""

    @result_asset(
        feed,
        options,
        partitions=None,
        deps=[table_key(feed)],
        description=f"{feed.question} Materialize it to load, compare every row, and mend what differs.",
        freshness_policy=freshness_policy(feed),
        group_name="feed_proofs",
    )
    @guarded
    def prove(
        context: dg.AssetExecutionContext, config: ProofConfig, consistencia: dg.ResourceParam[Session]
    ) -> Events:
        with _feed_step(feed, context, consistencia), new_run(feed, context, config, consistencia) as run:
            conclusion = run_in_one_step(config.applied_to(feed), context, consistencia, run)
            findings = conclusion.outcome.findings
            table_results = [] if run.dry_run else _report_table(feed, context, consistencia, findings)
            mended = _mended_metadata(feed, consistencia.systems, conclusion.outcome)
        consistencia.report_outcome(
            FeedRun(feed, findings.loaded, _advice_of_failed(table_results), conclusion.outcome)
        )
        yield from result_events(feed, context, consistencia, conclusion, mended)

    return prove


@contextmanager
def _feed_step(feed: Feed, context: dg.AssetExecutionContext, consistencia: Session) -> Iterator[None]:
    """Wraps the work of a load or a proof, with the feed's lock. In a cycle, it pauses before each feed but the first.

    Each feed has a time limit of its own, so that one that hangs does not use up the time of those after it.
    """
    with consistencia.step(context):
        if is_a_cycle(context.run):
            consistencia.lock([CYCLE_LOCK])
            if consistencia.feeds_begun:
                time.sleep(consistencia.project.pause.total_seconds())
            consistencia.feeds_begun += 1
        with consistencia.lock_for_one_step(feed), time_limit():
            yield


def _load_and_record(feed: Feed, run_id: str, consistencia: Session) -> Loaded:
    """Loads the feed, and returns what the load did.

    Loads are frequent, so the ledger of runs gets a row only for one that fails, that is the first to succeed after a
    failure, or whose feed has a frequency of its own. The last two have the result `cargado` (loaded).
    """
    systems = consistencia.systems
    # A load proves nothing, so it must never count as the feed's current run.
    run = replace(feed.open_run(run_id, Request(), systems.settings), mode=LOAD_MODE, is_current=False)
    attempt = consistencia.attempt(feed, run_id, run)
    with attempt.step():
        was_failing = feed.name in consistencia.failing_loads
        loaded = feed.load(systems, run_id)
    if was_failing:
        # Health and alerts learn from this row that the feed works again.
        attempt.record = RunRecord.of(feed.name, run, resultado="cargado", details=Details(ends_a_failure=True))
    elif feed.frequency:
        # This row tells when the feed is next due.
        consistencia.routine_loads.append(RunRecord.of(feed.name, run, resultado="cargado"))
    consistencia.end_attempt(feed)
    return loaded


def _report_table(
    feed: Feed, context: dg.AssetExecutionContext, consistencia: Session, findings: FeedFindings
) -> list[dg.AssetCheckResult]:
    """Tells Dagster that a proof has materialized the feed's table, and its checks' results, which it also returns."""
    # `unproved` counts the live rows that were not compared, because their files have left the mailbox.
    key, live_rows = table_key(feed), findings.counts.target_rows + findings.unproved
    metadata = load_metadata(feed, consistencia.systems, findings.loaded, live_rows)
    context.log_event(dg.AssetMaterialization(key, "Loaded and proved.", metadata))
    results = table_checks.results(feed, consistencia.systems, findings.loaded, consistencia.setup.prefix)
    for result in results:
        checks.log_result(context, key, result)
    return results


def _mended_metadata(feed: Feed, systems: Systems, outcome: Outcome[FeedFindings]) -> Metadata:
    """The keys that the proof has repaired. Their titles sort after the overview's second entry, their number."""
    if not any(outcome.findings.mended.values()):
        return {}
    return examples_metadata(systems, repaired_keys(systems, feed, outcome.run.id), "2.")


def _advice_of_failed(results: list[dg.AssetCheckResult]) -> dict[str, str]:
    return {str(result.check_name): str(result.description) for result in results if not result.passed}
