"""`DeclaredLayer`: what the comparisons and the feeds of consistencia.yaml have in common as layers.

A `Plan` says which columns are the key, which are compared, and by what rules. The ledger stores a gap's key as one
text, and a gap is *keyed* if that text can be turned back into the key's columns, so that the gap can be looked up. It
cannot if the declared key has changed since the gap was last seen, and a run then closes the gap as expired.
"""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from itertools import takewhile
from typing import ClassVar

from consistencia_assets.compare.comparison import Comparison, Scope
from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.findings import ListedFindings, count_by_group, sample_findings
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.core.errors import BadRequest, ConsistenciaError, System
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.shown_keys import is_surrogate
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import local_date, show, start_of_day
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.recording import Observation
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE, SEEN_GAPS
from consistencia_assets.tracking.layers.checks import GapCheck, LayerChecks
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings, DeclaredFindings
from consistencia_assets.tracking.layers.declared_gaps import (
    KeyedGaps,
    build_seen,
    check_gaps,
    expire_unkeyed_gaps,
    gaps_still_wrong,
    with_key_columns,
)
from consistencia_assets.tracking.layers.diagnostic import Diagnostic, DoctorWarning
from consistencia_assets.tracking.layers.evidence import AbsentGaps
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.tracking.layers.layer import DeclaredSide, Layer
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES, ComparisonReport
from consistencia_assets.tracking.layers.results import Outcome, Result
from consistencia_assets.tracking.runs.history import Publisher
from consistencia_assets.tracking.runs.sources import connections_of
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file, union_all
from consistencia_assets.warehouse.work import WorkArea

# What the column `mode` says of a current run and of a backfill.
MODE, BACKFILL_MODE = "comparison", "comparison-backfill"
_NOTHING_DIFFERS = GapCheck(
    "nothing_differs",
    "The copy matches its source. It only warns, until a gap is persistent.",
    noun="key",
    fault="missing, surplus, different or duplicated in the copy",
)


@dataclass(frozen=True, kw_only=True)
class DeclaredLayer(Layer[DeclaredFindings]):
    """A layer that compares two declared tables. `DeclaredComparison` only reads them, and a `Feed` writes the copy."""

    comparison: Comparison
    cron: str | None
    timezone: str
    # How many days a run's window has. None means that every run compares all rows.
    window_days: int | None = None
    # A hash of the declarations that choose the layer's rows. Only runs with the same hash have comparable row counts.
    # It is unrelated to the class `Scope`, which is one run's time and window.
    scope: str = ""
    # The key of each side's asset in Dagster's lineage, if another project already defines one.
    source_asset: str | None = None
    target_asset: str | None = None
    # How long a row may take to reach the copy after it was sent for repair.
    repair_arrival: timedelta = timedelta(0)

    # How an alert describes the gaps that were closed because they can no longer be looked up.
    gaps_expire_as = "expired unrepaired, since the key has changed"
    noun = "comparison"
    # Whether the layer's runs repair rows of which no record is stored, so that a report cannot count them.
    mends_without_a_record: ClassVar[bool] = False

    @property
    def report(self) -> ComparisonReport:
        return ComparisonReport(self.name, has_settle_time=bool(self.comparison.settle))

    @property
    def checks(self) -> LayerChecks[DeclaredFindings]:
        return LayerChecks(_NOTHING_DIFFERS)

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        diagnostics = [Diagnostic(self.name, lambda systems, layers: self._check_sides(systems))]
        if route := self.repair:
            diagnostics.append(Diagnostic(f"{self.name} repair", lambda systems, layers: route.try_out(systems)))
        return diagnostics

    @property
    def setting_names(self) -> list[str]:
        """The settings that its sides and its repair need in `Settings.named`."""
        needing = (self.comparison.source, self.comparison.target, self.repair)
        return [name for one in needing if one for name in one.setting_names]

    @property
    def declared_sides(self) -> tuple[DeclaredSide, ...]:
        comparison = self.comparison
        return DeclaredSide(comparison.source, self.source_asset), DeclaredSide(comparison.target, self.target_asset)

    @property
    def publisher(self) -> Publisher:
        """What is needed to read the layer's past runs: its report, and the systems and connections that they use."""
        systems = frozenset[System]({"warehouse", self.comparison.source.system, self.comparison.target.system})
        connections = connections_of(self.comparison.source, self.comparison.target)
        return Publisher(self.name, self.report, MODE, systems, was_in_format_1=False, connections=connections)

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(self.cron, self.timezone) if self.cron else None

    def gap_policy(self, settings: Settings) -> GapPolicy:
        return GapPolicy(self.name, self.repair_arrival)

    @property
    def has_partitions(self) -> bool:
        """Whether its assets have daily partitions. Without a window every run compares all rows, so they have none."""
        return self.window_days is not None

    def current_partition(self, settings: Settings) -> date:
        return local_date(settings.now(), self.timezone)

    def partition_due_at(self, day: date) -> datetime:
        return start_of_day(day, self.timezone)

    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        """The run for the request: a current one for today, and otherwise a backfill. Raises if it cannot be run.

        Today's window ends at the present moment, and an earlier day's window ends at the end of that day.
        """
        now, today = settings.now(), self.current_partition(settings)
        first, last = request.partitions or (today, today)
        if request.groups:
            raise BadRequest(f"A run of {self.name} always compares every group, so it takes no --group.")
        if last > today:
            raise BadRequest(f"The partition {last} is not due yet. The current one is {today}.")
        # `request.start` and `own_window` are set if the person chose a window with --from and --to.
        window, is_current = request.own_window(self.timezone), first == today and not request.start
        if self.window_days is None and not is_current:
            raise BadRequest(f"{self.name} has no `window`, so it has no backfills: each run compares every row.")
        # Unless the person chose a window, it covers the windows of all the days from `first` to `last`.
        if self.window_days and not window:
            ends = [min(now, self.partition_due_at(day + timedelta(days=1))) for day in (first, last)]
            window = Window(ends[0] - timedelta(days=self.window_days), ends[1])
        return Run(
            id=run_id,
            mode=MODE if is_current else BACKFILL_MODE,
            window=window or ALL_TIME,
            run_at=now,
            is_current=is_current,
            dry_run=request.dry_run,
            fills_partitions=not (request.start or request.dry_run),
            timezone=self.timezone,
        )

    def open_sides(self, systems: Systems, work: WorkArea, run: Run) -> TableSides:
        """The two sides as the engine takes them. This reads their columns, and none of their rows."""
        scope = Scope(run.run_at, run.window if self.window_days else None, run.timezone)
        return TableSides.of(systems, work, self.comparison, scope)

    def open_sides_for_lookups(
        self, systems: Systems, work: WorkArea, run: Run, gaps: WorkTable | None = None
    ) -> TableSides:
        """As `open_sides`, for a caller that will only look up keys: those of `gaps`, if it is to judge some."""
        return self.open_sides(systems, work, run)

    def look_up_gaps(self, systems: Systems, work: WorkArea, run: Run, open_gaps: WorkTable) -> Observation:
        """Looks up the keys of these gaps on both sides, outside a run, and returns which are over or still wrong."""
        with self.hiding_values_if_asked():
            todays_window = self.open_run(run.id, Request(), systems.settings).window
            sides = self.open_sides_for_lookups(systems, work, replace(run, window=todays_window), open_gaps)
            gaps = self.keyed_gaps(systems, sides.plan, open_gaps)
            # These gaps opened before the declared key was changed, so their stored keys no longer name their rows.
            if unkeyed := open_gaps.row_count - work.count(gaps.keyed):
                systems.announce(
                    f"{count_of(unkeyed, 'gap')} opened under another key, and cannot be looked up."
                    f" `consistencia run {self.name}` replaces them."
                )
            second_look = Engine(work, sides).look_up_gaps(gaps.keyed)
            is_side_complete = partial(self._is_side_complete, systems, sides, {})
            evidence = check_gaps(systems, work, self.name, sides.plan, gaps, second_look, is_side_complete)
            if evidence.has_incomplete_side:
                # A key that is only waiting to be reloaded must not open a gap as missing or surplus.
                return Observation(self.name, run, work.load(SEEN_GAPS, []), evidence.table)
            seen = build_seen(work, gaps_still_wrong(sides.plan, gaps, second_look), gaps)
            return Observation(self.name, run, seen, evidence.table)

    def keyed_gaps_to_look_up(self, systems: Systems, work: WorkArea, run: Run, plan: Plan) -> KeyedGaps | None:
        """The open gaps that the run looks up besides its suspects, or None if there are none."""
        open_gaps = self.gaps_to_look_up(systems, work, run)
        return self.keyed_gaps(systems, plan, open_gaps) if open_gaps.row_count else None

    def keyed_gaps(self, systems: Systems, plan: Plan, open_gaps: WorkTable) -> KeyedGaps:
        """The open gaps, with the key's columns for those that were seen since the declared key last changed.

        Each published run stores the names of its key's columns, which shows when that was.
        """
        runs = self.published(systems).runs()
        with_this_key = list(takewhile(lambda run: run["key_columns"] == _key_columns(plan), runs))
        # The runs come latest first. If all of them had this key, every gap has it. If none had, no gap has.
        if len(with_this_key) == len(runs):
            return with_key_columns(open_gaps, plan, ALL_TIME.lower)
        return with_key_columns(open_gaps, plan, min((run["run_at"] for run in with_this_key), default=ALL_TIME.end))

    def build_result(
        self, systems: Systems, run: Run, sides: TableSides, gaps: KeyedGaps | None, found: TableFindings
    ) -> Result[ComparisonFindings]:
        """Turns what the engine found into the rows of the report and of the ledger of gaps."""
        work, table = sides.work, found.listing.findings
        observed = self._observe(systems, run, sides, gaps, found)
        summary = self._summarise(run, sides.plan, found.counts)
        sample = sample_findings(work, table) if found.counts.found else []
        by_group = count_by_group(work, table) if found.counts.found and self.comparison.group_by else []
        tables = self._build_report_tables(work, summary, found.listing)
        return Result(ComparisonFindings(summary, sample, by_group), tables, observed)

    def describe_latest_run(self, systems: Systems) -> Iterator[str]:
        """Yields sentences on which rows and columns the latest current run compared, if there is such a run."""
        record = self.latest_record(systems, current=True)
        if record and (run := self.published(systems).run(record.report_run_id)):
            counts = self.stored_findings(systems, run).counts
            # A run that repeated an earlier one's findings has that one's row in the report, with the earlier time.
            run_at = show(record.run_at, self.timezone)
            yield f"The run of {self.name} at {run_at} looked for differences {counts.extent}."
            if counts.coverage:
                yield from counts.coverage.sentences()

    def rest_of_the_findings(self, systems: Systems, outcome: Outcome[ComparisonFindings]) -> Examples:
        keys = [finding["record_key"] for finding in outcome.findings.sample]
        withheld = None if all(is_surrogate(key) for key in keys if key is not None) else self.why_keys_are_withheld
        if outcome.run.dry_run:
            where = f"A dry run stores nothing, and `consistencia run {self.name} --dry-run` prints a few keys."
            return Examples(withheld=withheld and f"{withheld} {where}")
        query = sql(
            "SELECT * FROM {{ differences }} WHERE comparison = {{ name }} AND run_id = {{ run_id }}",
            differences=systems.report_dataset.table(COMPARISON_DIFFERENCES),
            name=self.name,
            run_id=outcome.summary["run_id"],
        )
        return Examples(withheld=withheld, query=query if keys else None)

    def trend(self, systems: Systems) -> Query:
        return sql_file("tracking/layers/trend.sql", summary=self.published(systems).select("summary"))

    @abstractmethod
    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Fails as a run would on names, types and rights, and compares nothing.

        Returns the plan, which says how each column would be compared, and the bytes that one read would bill.
        """

    def _check_sides(self, systems: Systems) -> str:
        """For `doctor`: checks that both sides can be read, and says what a run would compare and cost."""
        plan, size = self.rehearse(systems)
        compared, left_out = len(plan.columns.compared), len(plan.columns.left_out)
        text = f"Both sides can be read, and {compared:,} of their {compared + left_out:,} columns would be compared."
        trial = self.comparison.for_a_few_rows(is_a_trial=True)
        if doubts := [*trial.source.describe_trial(systems), *trial.target.describe_trial(systems)]:
            raise DoctorWarning(" ".join(doubts))
        return f"{text} Reading the warehouse's side would bill {size / 1e9:,.1f} GB, up to twice." if size else text

    @contextmanager
    def hiding_values_if_asked(self) -> Iterator[None]:
        """With `show_values: false`, drops another system's text from an error, since that text may quote a value."""
        try:
            yield
        except ConsistenciaError as error:
            if not self.comparison.show_values:
                error.forget_foreign_text()
            raise

    def _observe(
        self, systems: Systems, run: Run, sides: TableSides, gaps: KeyedGaps | None, found: TableFindings
    ) -> Observation:
        """The gaps that the run saw, and its evidence on those that were already open."""
        work, second_look = sides.work, found.second_look
        findings = sql("SELECT record_key, kind, column_name, group_name FROM {{ rows }}", rows=found.listing.findings)
        # With no open gap to look up, there is no evidence, and the findings are all that the run saw.
        if not (gaps and second_look):
            return Observation(self.name, run, build_seen(work, findings, None), work.load(GAP_EVIDENCE, []))
        sizes: dict[SideName, int] = {"source": found.counts.source_rows, "target": found.counts.target_rows}
        is_side_complete = partial(self._is_side_complete, systems, sides, sizes)
        evidence = check_gaps(systems, work, self.name, sides.plan, gaps, second_look, is_side_complete)
        seen = build_seen(work, union_all([findings, gaps_still_wrong(sides.plan, gaps, second_look)]), gaps)
        return Observation(self.name, run, seen, expire_unkeyed_gaps(work, gaps, evidence.table))

    def _is_side_complete(
        self, systems: Systems, sides: TableSides, known_sizes: Mapping[SideName, int], absent: AbsentGaps
    ) -> bool:
        """Whether the side that lacks the keys of the `absent` gaps still has most of the rows that it had.

        If not, the side may be in the middle of a reload, and the missing keys do not show that their rows were
        deleted. `known_sizes` has the row counts that this run has already taken. A side that is not in it is counted
        here.
        """
        side, count = sides.source if absent.side == "source" else sides.target, f"{absent.side}_rows"
        earlier = self.largest_run(systems, count, absent.since, scope=self.scope)
        rows_before = earlier[count] if earlier else 0
        rows_now = known_sizes[absent.side] if absent.side in known_sizes else side.count()
        if absent.side_has_most_rows(rows_now, rows_before):
            return True
        # A run without a window counted every row, so no other count could explain the fall.
        if not (earlier and earlier["window_end"]):
            return False
        # Today's window may just be quieter than the earlier run's, so the side is counted in that window too.
        earlier_scope = replace(side.scope, window=Window(earlier["window_lower"], earlier["window_end"]))
        return absent.side_has_most_rows(replace(side, scope=earlier_scope).count(), rows_before)

    def _summarise(self, run: Run, plan: Plan, counts: Counts) -> Row:
        """The run's row of the table comparison_runs, without the columns that publishing adds."""
        return {
            "comparison": self.name,
            "window_lower": run.window.lower if self.window_days else None,
            "window_end": run.window.end if self.window_days else None,
            "source_rows": counts.source_rows,
            "target_rows": counts.target_rows,
            **counts.kinds,
            "pending": counts.pending,
            "by_column": json.dumps(counts.by_column, ensure_ascii=False),
            "key_columns": _key_columns(plan),
            "scope": self.scope,
            # A pending key changed too recently to be judged. The run is complete unless most keys are pending.
            "completo": counts.pending <= counts.judged,
            "coverage": counts.coverage.model_dump_json() if counts.coverage else None,
        }

    def _build_report_tables(self, work: WorkArea, summary: Row, listing: ListedFindings) -> dict[str, WorkTable]:
        """The run's rows for each table of its report.

        `listing` is no listing of an index. It has the table of findings, and `unsettled`, the table of the mismatches
        in rows that are still changing.
        """

        def with_layer_name(part: str, rows: WorkTable | None) -> WorkTable:
            if rows is None or not rows.row_count:
                return work.load(self.report.finding_schema(part), [])
            return work.build(
                part, sql("SELECT {{ name }} AS comparison, * FROM {{ rows }}", name=self.name, rows=rows)
            )

        tables = {
            "summary": work.load_rows(self.report.finding_schema("summary"), [summary]),
            "report_differences": with_layer_name("report_differences", listing.findings),
        }
        if self.comparison.settle:
            tables["report_pending"] = with_layer_name("report_pending", listing.unsettled)
        return tables


def _key_columns(plan: Plan) -> str:
    """The names of the key's columns, as the summary stores them."""
    return json.dumps([rule.source.name for rule in plan.keys], ensure_ascii=False)
