"""`Feed`, the interface of every kind of feed. A feed is a layer whose run loads, proves and repairs its own copy."""

import uuid
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import KINDS, Counts
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.feeds.copy.declaration import Copy, Source
from consistencia_assets.feeds.copy.position import read_position
from consistencia_assets.feeds.findings import FeedFindings, no_keys
from consistencia_assets.feeds.narrator import FeedNarrator
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.checks import FailedCheck
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.declared_gaps import KeyedGaps
from consistencia_assets.tracking.layers.results import Result
from consistencia_assets.warehouse.files import require_free_disk
from consistencia_assets.warehouse.interface import Row, Table
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Proof:
    """What one kind of feed hands back from its proof, for `Feed.compare` to report."""

    # The two sides that the engine compared.
    sides: TableSides
    # The gaps that were open before the proof, or None if there were none.
    gaps: KeyedGaps | None
    # What still differs after the repair, if there was one.
    remaining: TableFindings
    # What the proof's own load did.
    loaded: Loaded = field(default_factory=Loaded)
    # The number of keys that were repaired, by their kind of finding.
    mended: dict[str, int] = field(default_factory=no_keys)
    # In a mail feed, the number of live rows that could not be proved, because their files have left the mailbox.
    unproved: int = 0
    # The number of the copy's rows that the source lacks, and that were kept because so many went at once. Their
    # deletion waits for the next proof to confirm it.
    held: int = 0


@dataclass(frozen=True, kw_only=True)
class Feed(DeclaredLayer[FeedFindings]):
    """A declared feed. `KeyedFeed`, `KeylessFeed` and `MailFeed` each supply their own way to load and to prove."""

    copy: Copy

    writes_its_copy = True
    noun = "feed"
    # Whether its loads can leave files or rows in a quarantine.
    has_quarantine: ClassVar[bool] = False

    @property
    def beside(self) -> Table:
        """The target's dataset, as a table with no name. It gives BigQuery's location even before the copy exists."""
        return replace(self.copy.target, name="")

    @property
    def narrator(self) -> FeedNarrator:
        return FeedNarrator(self.comparison, self.copy)

    def locating_table(self, settings: Settings) -> Table:
        """The table whose location on BigQuery the work tables must share, so that they can be joined with the copy."""
        return self.beside

    def accepting(self, *, deletions: bool = False, source: bool = False) -> Self:
        """The feed with the guards against a mass deletion, or against another source table, lifted for one run.

        A guard stops the feed when its source seems to have lost many rows, or to be a table that it did not copy.
        """
        deletions = deletions or self.copy.accepts_deletions
        return replace(self, copy=replace(self.copy, accepts_deletions=deletions, accepts_source=source))

    def with_source(self, source: Source) -> Self:
        """The same feed over another source of the same kind, such as one of the demo's stand-ins."""
        copy, question = replace(self.copy, source=source), self.question.replace(self.copy.source.label, source.label)
        return replace(self, copy=copy, question=question, comparison=replace(self.comparison, source=copy.source_side))

    def load(self, systems: Systems, run_id: str | None = None) -> Loaded:
        """Loads what is new and runs the user's checks on the copy. This proves nothing, so it publishes no run."""
        run = self.open_run(run_id or str(uuid.uuid4()), Request(), systems.settings)
        require_free_disk(systems.settings)
        work = self.work_area(systems, run)
        try:
            return self._load(systems, work, run)
        finally:
            work.drop_all()

    def compare(self, systems: Systems, work: WorkArea, run: Run) -> Result[FeedFindings]:
        """Loads, proves and repairs the copy. The result has what still differs. A dry run only compares."""
        proof = self._prove(systems, work, run)
        result = self.build_result(systems, run, proof.sides, proof.gaps, proof.remaining)
        findings = FeedFindings(
            **vars(result.findings), loaded=proof.loaded, mended=proof.mended, unproved=proof.unproved, held=proof.held
        )
        return Result(findings, result.report_tables, result.observed)

    def has_loaded(self, systems: Systems) -> bool:
        # The version counts the writes to the copy.
        return bool(read_position(systems.warehouse, self.copy.target).version)

    def stored_findings(self, systems: Systems, summary: Row) -> FeedFindings:
        """The findings of a published run, from its row of the summary. They have no sample and no groups."""
        return FeedFindings(summary, [], [])

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Tries the source and the checks for `doctor`, so that a wrong name, type or right fails as in a load.

        Returns the plan by which a proof would compare, and 0 for the bytes that BigQuery would bill.
        """
        plan = self._rehearse_source(systems)
        if systems.warehouse.columns(self.copy.target) is not None:
            self.failing_rows(systems)
        return plan, 0

    def failing_rows(self, systems: Systems) -> dict[str, int]:
        """The number of the copy's live rows that fail each of the user's `checks` and `references`, by its name."""
        return {check.name: check.count_failing(systems) for check in self.copy.checks}

    def failing_checks(self, systems: Systems) -> dict[str, int]:
        """The number of rows that failed each check at the last load or proof, if any did. This reads no row."""
        return {check.name: check.rows for check in self.failed_checks(systems, {}, None) if check.rows}

    def failed_checks(self, systems: Systems, summary: Row, run_id: str | None) -> list[FailedCheck]:
        """The declared checks that failed, or could not be run, at the last load or proof."""
        if not self.copy.checks:
            return []
        results = read_position(systems.warehouse, self.copy.target).checks
        return [
            FailedCheck(check.name, rows=checked["failing"])
            for check in self.copy.checks
            if (checked := results.get(check.name)) and (checked["failing"] or checked.get("error"))
        ]

    def _compare_only(self, systems: Systems, work: WorkArea, run: Run, sides: TableSides) -> Proof:
        """Runs the engine on the sides and the open gaps. It neither loads nor repairs anything."""
        gaps = self.keyed_gaps_to_look_up(systems, work, run, sides.plan)
        return Proof(sides, gaps, Engine(work, sides).compare(gaps.keyed if gaps else None))

    @abstractmethod
    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        """Writes what is new in the source to the copy, and runs the checks."""

    @abstractmethod
    def _prove(self, systems: Systems, work: WorkArea, run: Run) -> Proof:
        """Loads, compares every row, repairs what differs, and counts the checks. A dry run only compares."""

    @abstractmethod
    def _rehearse_source(self, systems: Systems) -> Plan:
        """Starts to read the source, stores nothing, and returns the plan by which a proof would compare."""


def count_repaired(before: Counts, after: Counts) -> dict[str, int]:
    """How many fewer keys have each kind of finding after a repair."""
    return {kind: max(0, before.kinds[kind] - after.kinds[kind]) for kind in KINDS}
