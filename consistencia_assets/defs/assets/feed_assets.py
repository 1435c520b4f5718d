"""A feed as two assets: its table, which each load materializes, and its proof."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import dagster as dg
from pydantic import Field

from consistencia_assets.core.run import Request
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.core.text import count_of
from consistencia_assets.core.time_limit import time_limit
from consistencia_assets.defs.assets.gap_assets import observe_gaps
from consistencia_assets.defs.assets.keys import comparison_key
from consistencia_assets.defs.assets.side_assets import side_keys, table_key
from consistencia_assets.defs.assets.spot_checks import run_and_record
from consistencia_assets.defs.assets.steps import AssetOptions, Events
from consistencia_assets.defs.assets.watermarks import ping
from consistencia_assets.defs.automation.feed_cycle import CYCLE_LOCK, is_a_cycle
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.checks.advice import Advice
from consistencia_assets.defs.display import summaries
from consistencia_assets.defs.display.metadata import Metadata, table, warehouse_kind
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.feed import Feed, FeedFindings
from consistencia_assets.feeds.results import Checked, Loaded
from consistencia_assets.tracking.layers.life_cycle import Outcome
from consistencia_assets.tracking.runs.record import LOAD_MODE, Details, RunRecord

_QUARANTINE_CHECK = "nothing_newly_quarantined"


class LoadConfig(dg.Config):
    accept_deletions: bool = Field(default=False, description="Go on though many of the source's rows are gone.")
    accept_source: bool = Field(default=False, description="Go on though the source is another table than before.")

    def applied_to(self, feed: Feed) -> Feed:
        return feed.accepting(deletions=self.accept_deletions, source=self.accept_source)


class ProofConfig(LoadConfig):
    dry_run: bool = Field(default=False, description="Only compare: load, mend and publish nothing.")


@dataclass(frozen=True)
class FeedRun:
    """For whoever launched it."""

    feed: Feed
    loaded: Loaded
    # What each check that did not pass says.
    failed_checks: dict[str, str]
    # None: it only loaded.
    outcome: Outcome | None = None

    @property
    def needs_attention(self) -> bool:
        is_left_out = self.loaded.quarantined or ((self.loaded.misfits or self.loaded.held) and not self.outcome)
        return bool(is_left_out or (self.outcome and self.outcome.needs_attention))


def feed_assets(feed: Feed, options: AssetOptions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    return [_proof(feed, options), _table(feed, options)]


def _table(feed: Feed, options: AssetOptions) -> dg.AssetsDefinition:
    key, described = table_key(feed), {check.name: check.description for check in feed.copy.checks}
    if feed.has_quarantine:
        described[_QUARANTINE_CHECK] = "No row or file is in the quarantine, unless it is acknowledged."
    stale_after = feed.frequency.stale_after if feed.frequency else options.project.every + RUN_TIME_LIMIT

    @dg.multi_asset(
        name=f"consistencia__{feed.name}__load",
        specs=[
            dg.AssetSpec(
                key,
                deps=side_keys(feed, options.project)[:1],
                description=f"A copy of {feed.copy.source.label}, by the feed {feed.name}. A row that has left the"
                " source has `_deleted_at`. Materialize it to load what is new.",
                metadata={"dagster/table_name": str(feed.copy.target), "key": ", ".join(feed.copy.row_key)},
                freshness_policy=dg.FreshnessPolicy.time_window(stale_after),
                group_name="feeds",
                kinds={warehouse_kind(options.settings)},
            )
        ],
        check_specs=[dg.AssetCheckSpec(name, asset=key, description=text) for name, text in described.items()],
        **options.step_options(feed, None),
    )
    @guarded
    def load(context: dg.AssetExecutionContext, config: LoadConfig, consistencia: dg.ResourceParam[Session]) -> Events:
        with _feed_step(feed, context, consistencia):
            loaded = _load(config.applied_to(feed), context, consistencia)
            metadata, results = _of_the_table(feed, consistencia, loaded, loaded.rows)
        consistencia.report_outcome(FeedRun(feed, loaded, _failed(results)))
        yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        yield from results

    return load


def _proof(feed: Feed, options: AssetOptions) -> dg.AssetsDefinition:
    key = comparison_key(feed)

    @dg.asset(
        key=key,
        deps=[table_key(feed)],
        description=f"{feed.question} Materialize it to load, compare every row, and mend what differs.",
        check_specs=checks.result_specs(feed),
        freshness_policy=dg.FreshnessPolicy.time_window(feed.schedule.stale_after) if feed.schedule else None,
        group_name="feed_proofs",
        kinds={warehouse_kind(options.settings)},
        output_required=False,
        **options.step_options(feed, None),
    )
    @guarded
    def prove(
        context: dg.AssetExecutionContext, config: ProofConfig, consistencia: dg.ResourceParam[Session]
    ) -> Events:
        systems, of_the_table = consistencia.systems, list[dg.AssetCheckResult]()
        with _feed_step(feed, context, consistencia):
            run = feed.open_run(context.run.run_id, Request(dry_run=config.dry_run), systems.settings)
            with checks.kept_for(feed, context, consistencia, run):
                outcome = run_and_record(config.applied_to(feed), consistencia, run)
            findings = outcome.findings
            assert isinstance(findings, FeedFindings)
            results, shown = checks.results(feed, consistencia, outcome), summaries.of_feed(feed, systems, outcome)
            if not run.dry_run:
                observe_gaps(context, consistencia)
                rows = findings.counts.target_rows + findings.unproved
                metadata, of_the_table = _of_the_table(feed, consistencia, findings.loaded, rows)
        consistencia.report_outcome(FeedRun(feed, findings.loaded, _failed(of_the_table), outcome))
        if run.dry_run:
            context.log_event(dg.AssetObservation(key, "A dry run.", metadata=shown))
        else:
            context.log_event(dg.AssetMaterialization(table_key(feed), "Loaded and proved.", metadata))
            for result in of_the_table:
                checks.log_result(context, table_key(feed), result)
            yield dg.MaterializeResult(metadata=shown)
            ping(context, consistencia, feed)
        yield from results

    return prove


@contextmanager
def _feed_step(feed: Feed, context: dg.AssetExecutionContext, consistencia: Session) -> Iterator[None]:
    """Each feed has its own time limit, so that one that hangs does not starve those after it."""
    with consistencia.step(context):
        if is_a_cycle(context.run):
            consistencia.lock([CYCLE_LOCK])
            time.sleep(consistencia.project.pause.total_seconds() * bool(consistencia.feeds_begun))
            consistencia.feeds_begun += 1
        with consistencia.lock_for_one_step(feed), time_limit():
            yield


def _load(feed: Feed, context: dg.AssetExecutionContext, consistencia: Session) -> Loaded:
    systems, run_id = consistencia.systems, context.run.run_id
    run = replace(feed.open_run(run_id, Request(), systems.settings), mode=LOAD_MODE, is_current=False)
    attempt = consistencia.attempt(feed, run_id, run)
    with attempt.step():
        was_failing = feed.name in consistencia.failing_loads
        loaded = feed.load(systems, run_id)
    if was_failing:
        attempt.record = RunRecord.of(feed.name, run, resultado="cargado", details=Details(ends_a_failure=True))
    if feed.frequency and not attempt.record:
        consistencia.routine_loads.append(RunRecord.of(feed.name, run, resultado="cargado"))
    consistencia.end_attempt(feed)
    return loaded


def _of_the_table(
    feed: Feed, consistencia: Session, loaded: Loaded, rows: int
) -> tuple[Metadata, list[dg.AssetCheckResult]]:
    systems = consistencia.systems
    columns = systems.warehouse.columns(feed.copy.target) or ()
    metadata = {
        "1. Result": summaries.of_a_load(feed, loaded),
        "dagster/row_count": rows,
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(one.native_name, one.native_type) for one in columns]),
        **{name: getattr(loaded, name) for name in ("read", "inserted", "updated", "quarantined")},
        **table("quarantined_by_error", loaded.rejected),
    }
    results = [_result(feed, check, loaded.checks[check.name]) for check in feed.copy.checks]
    if feed.has_quarantine:
        said = Advice(feed, consistencia.setup.prefix).in_quarantine(loaded.quarantined)
        results.append(checks.result(_QUARANTINE_CHECK, loaded.quarantined, said, loaded.in_quarantine))
    return metadata, results


def _result(feed: Feed, check: Check, checked: Checked) -> dg.AssetCheckResult:
    """It only warns: the copy is true to its source. One that cannot be run does not undo the load."""
    failing, cause = checked["failing"], checked["error"]
    if cause:
        said = f"It could not be run. Not urgent: the table is loaded. {cause}"
        return checks.result(check.name, 0, said, is_urgent=False, passed=False)
    said = (
        f"It fails for {count_of(failing, 'live row')}. Not urgent for the copy, which has them as the source does."
        " Next: correct them in the source, or the check in consistencia.yaml."
        f" `consistencia investigate --layer {feed.name}` lists a few of the keys."
    )
    return checks.result(check.name, failing, said if failing else check.description, is_urgent=False)


def _failed(results: list[dg.AssetCheckResult]) -> dict[str, str]:
    return {str(one.check_name): str(one.description) for one in results if not one.passed}
