"""A comparison that is declared in consistencia.yaml, as a layer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.reports.result import Compared, Heading
from consistencia_assets.compare.reports.writing import require_writable, write_report
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.pending import EarlierRuns
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.core.errors import BadRequest, SystemFault
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.tracking.layers.declared_gaps import KeyedGaps
from consistencia_assets.tracking.layers.declared_narrator import ComparisonNarrator
from consistencia_assets.tracking.layers.layer import TargetCheck
from consistencia_assets.tracking.layers.report import COMPARISON_PENDING
from consistencia_assets.tracking.layers.results import Result
from consistencia_assets.warehouse.interface import Row, Table, WorkTable
from consistencia_assets.warehouse.sql import sql
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, kw_only=True)
class DeclaredComparison(DeclaredLayer[ComparisonFindings]):
    """A declared layer whose copy is written by something else. It only reads its two sides."""

    # Whether the check on the target's own asset stops what is downstream of it.
    is_blocking: bool = False
    # The file to which a run also writes its findings, as `diff --out` does.
    out: Path | None = None

    def writing_to(self, out: Path) -> Self:
        """The layer with that `out`. It raises if the file could not be written."""
        comparison = self.comparison
        require_writable(out, [comparison.source, comparison.target])
        if out.suffix.lower() == ".sql" and not comparison.show_values:
            raise BadRequest(f"{self.name} has `show_values: false`, and a .sql file would be full of its values.")
        return replace(self, out=out)

    @property
    def check_on_the_target(self) -> TargetCheck | None:
        if not self.target_asset:
            return None
        comparison = self.comparison
        return TargetCheck(self.target_asset, comparison.source.label, self.is_blocking, bool(comparison.settle))

    @property
    def narrator(self) -> ComparisonNarrator[ComparisonFindings]:
        return ComparisonNarrator(self.comparison)

    def locating_table(self, settings: Settings) -> Table | None:
        """What a side reads in the warehouse, beside which the work tables must be. None if neither side is there."""
        return self.comparison.source.locating_table() or self.comparison.target.locating_table()

    def compare(self, systems: Systems, work: WorkArea, run: Run) -> Result[ComparisonFindings]:
        with self.hiding_values_if_asked():
            sides = self.open_sides(systems, work, run)
            gaps = self.keyed_gaps_to_look_up(systems, work, run, sides.plan)
            sides = replace(sides, earlier_runs=self._earlier_runs(systems, gaps))
            found = Engine(work, sides).compare(gaps.keyed if gaps else None)
            self._require_source_rows(run, sides, found.counts)
            if self.out:
                heading = Heading(self.comparison.source.label, self.comparison.target.label)
                write_report(self.out, heading, [Compared.of("", sides, found)])
            return self.build_result(systems, run, sides, gaps, found)

    def open_sides_for_lookups(
        self, systems: Systems, work: WorkArea, run: Run, gaps: WorkTable | None = None
    ) -> TableSides:
        """A source without a schema, such as an API, is not read whole where its answer by key can close no gap.

        That is so for missing rows, which only the copy can show to have arrived. The source is then told which
        columns the latest run compared, so that none goes unjudged.
        """
        comparison = self.comparison
        if comparison.for_a_few_rows().source != comparison.source and (latest := self.latest_run(systems)):
            coverage = self.stored_findings(systems, latest).counts.coverage
            others = gaps and work.count(sql("SELECT tipo FROM {{ gaps }} WHERE tipo != 'faltante'", gaps=gaps))
            if coverage and not others:
                comparison = replace(comparison, source=comparison.for_a_few_rows(coverage.columns.compared).source)
        return replace(self, comparison=comparison).open_sides(systems, work, run)

    def stored_findings(self, systems: Systems, summary: Row) -> ComparisonFindings:
        """The findings of a published run. They have its counts, but no sample and no groups."""
        return ComparisonFindings(summary, [], [])

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Fails as a run would, and compares nothing. Returns the plan, and the bytes that one read would bill."""
        run = self.open_run("", Request(), systems.settings)
        with self.hiding_values_if_asked():
            trial = replace(self, comparison=self.comparison.for_a_few_rows(is_a_trial=True))
            sides = trial.open_sides(systems, WorkArea(systems.warehouse), run)
            return sides.plan, sides.source.rehearse() + sides.target.rehearse()

    def _earlier_runs(self, systems: Systems, gaps: KeyedGaps | None) -> EarlierRuns:
        """What the engine needs of earlier runs to decide which keys are *pending*: changed too recently to judge.

        A row that is often touched would be pending in every run. To judge it all the same, the engine gets the
        mismatches which the latest run saw in rows that were still changing (`unsettled`), and the keys that are
        already known to be missing.
        """
        if not self.comparison.settle:
            return EarlierRuns()
        has_table = systems.report_dataset.is_adopted(COMPARISON_PENDING)
        latest = self.latest_run(systems, current=True) if has_table else None
        missing = "SELECT clave AS record_key FROM {{ gaps }} WHERE tipo = 'faltante'"
        return EarlierRuns(
            unsettled=self.published(systems).select("report_pending", latest) if latest else None,
            missing_keys=sql(missing, gaps=gaps.keyed) if gaps else None,
        )

    def _require_source_rows(self, run: Run, sides: TableSides, counts: Counts) -> None:
        """Raises if the source is empty, which proves nothing.

        The exception is a quiet window: both sides are empty in it, and the source has rows at other dates. But if
        a person chose such a window, its dates are probably mistyped.
        """
        if not (counts.source_rows or counts.target_rows or run.is_current or run.fills_partitions):
            window = run.window.show(run.timezone)
            raise BadRequest(
                f"Neither side has a row from {window}, so nothing was compared. Are those the right dates?"
            )
        if counts.source_rows or (not counts.target_rows and sides.source.has_dated_rows()):
            return
        source = self.comparison.source
        copy = f"while its copy has {counts.target_rows:,} rows" if counts.target_rows else "and so is its copy"
        empty = "empty in the window" if self.window_days else "empty"
        fault = f"{source.label} is {empty}, {copy}. Nothing was published. Check its rows, and any `where`."
        raise SystemFault(source.system, fault)
