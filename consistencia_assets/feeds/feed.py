"""`Feed`, the interface of every kind of feed. A feed is a layer whose run loads, proves and repairs its own copy."""

import json
import uuid
from abc import abstractmethod
from dataclasses import asdict, dataclass, field, replace
from typing import ClassVar, Self

from consistencia_assets.compare.comparison import Plan
from consistencia_assets.compare.differences import KINDS, Counts
from consistencia_assets.compare.engine import Engine
from consistencia_assets.core.run import Request, Run
from consistencia_assets.feeds.copy.declaration import Copy, Source
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.store.work import Sql
from consistencia_assets.store.work import WorkArea as OldWorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared import ComparisonFindings, DeclaredLayer
from consistencia_assets.warehouse.interface import Column, Row, Schema, Table
from consistencia_assets.warehouse.work import WorkArea

# A work table with one row of JSON, in which a proof leaves its own counts for the step that reads its findings.
_FEED_COUNTS = Schema("feed_counts", (Column("counts", "STRING"),))


def _no_keys() -> dict[str, int]:
    return dict.fromkeys(KINDS, 0)


@dataclass(frozen=True)
class FeedFindings(ComparisonFindings):
    """The findings of a proof. The inherited `counts` are of what still differs after the repair.

    The report stores only those counts, so the findings of an earlier run have the defaults in the fields below.
    """

    # What the proof's own load did. For a dry run, this has only what a load would quarantine.
    loaded: Loaded = field(default_factory=Loaded)
    # The number of keys that were repaired, by their kind of finding.
    mended: dict[str, int] = field(default_factory=_no_keys)
    # The number of live rows that could not be proved, because their files have left the mailbox.
    unproved: int = 0
    # The number of rows that the source lacks, and that stay in the copy until the next proof finds them gone too.
    held: int = 0

    @property
    def is_empty(self) -> bool:
        """Whether both the source and the copy are empty. They then agree, but that proves nothing."""
        return not (self.counts.source_rows or self.counts.target_rows or self.unproved)

    @property
    def found(self) -> int:
        return self.counts.found + self.loaded.quarantined


@dataclass(frozen=True)
class Proof:
    """What one kind of feed hands back from its proof, for `Feed.compare` to report."""

    engine: Engine
    gaps: Sql | None
    # What still differs.
    counts: Counts
    # These four become the fields of `FeedFindings`.
    loaded: Loaded = field(default_factory=Loaded)
    mended: dict[str, int] = field(default_factory=_no_keys)
    unproved: int = 0
    held: int = 0


@dataclass(frozen=True, kw_only=True)
class Feed(DeclaredLayer):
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

    def accepting(self, *, deletions: bool = False, source: bool = False) -> Self:
        """The feed with the guards against a mass deletion, or against another source table, lifted for one run."""
        deletions = deletions or self.copy.accepts_deletions
        return replace(self, copy=replace(self.copy, accepts_deletions=deletions, accepts_source=source))

    def with_source(self, source: Source) -> Self:
        """The same feed over another source of the same kind, such as one of the demo's stand-ins."""
        copy, question = replace(self.copy, source=source), self.question.replace(self.copy.source.label, source.label)
        return replace(self, copy=copy, question=question, comparison=replace(self.comparison, source=copy.source_side))

    def load(self, systems: Systems, run_id: str | None = None) -> Loaded:
        """Loads what is new and runs the checks. This proves nothing, so it publishes no run."""
        run = self.open_run(run_id or str(uuid.uuid4()), Request(), systems.settings)
        work = self.work(systems, run)
        try:
            self.read_sides(work, run)
            return self._load(systems, work.new, run)
        finally:
            work.clear_away()

    def compare(self, work: OldWorkArea, run: Run) -> None:
        """Loads, proves and repairs the copy, and leaves the findings in work tables. A dry run only compares."""
        proof = self._prove(work, run)
        counts = {
            "loaded": asdict(proof.loaded),
            "mended": proof.mended,
            "unproved": proof.unproved,
            "held": proof.held,
        }
        work.load_rows(_FEED_COUNTS, [{"counts": json.dumps(counts)}])
        self._fill_report(work, run, proof.engine, proof.gaps, proof.counts)

    def findings(self, work: OldWorkArea) -> FeedFindings:
        [row] = work.read(_FEED_COUNTS.name)
        counts = json.loads(row["counts"])
        return FeedFindings(**vars(super().findings(work)), loaded=Loaded(**counts.pop("loaded")), **counts)

    def stored_findings(self, systems: Systems, summary: Row) -> FeedFindings:
        return FeedFindings(summary, [], [])

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Fails as a load or a check would on names, types and rights. Returns the plan, and 0 for the bytes billed."""
        plan = self._rehearse_source(systems)
        if systems.warehouse.columns(self.copy.target) is not None:
            self.failing_rows(systems)
        return plan, 0

    def failing_rows(self, systems: Systems) -> dict[str, int]:
        """The number of the copy's live rows that fail each check and reference, by its name."""
        return {check.name: check.count_failing(systems) for check in self.copy.checks}

    @abstractmethod
    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        """Writes what is new in the source to the copy, and runs the checks."""

    @abstractmethod
    def _prove(self, work: OldWorkArea, run: Run) -> Proof:
        """Loads, compares every row, repairs what differs, and counts the checks. A dry run only compares."""

    @abstractmethod
    def _rehearse_source(self, systems: Systems) -> Plan:
        """Starts to read the source, stores nothing, and returns the plan by which a proof would compare."""


def count_repaired(before: Counts, after: Counts) -> dict[str, int]:
    """How many fewer keys have each kind of finding after a repair."""
    return {kind: max(0, before.kinds[kind] - after.kinds[kind]) for kind in KINDS}
