"""A feed, as a layer: its run loads what is new, proves the whole copy, and mends what differs."""

import json
import uuid
from dataclasses import asdict, dataclass, field, replace
from typing import Self, cast

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.core.run import Request, Run
from consistencia_assets.feeds.copy.checking import check_copy, store_position
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.keyed.loading import load
from consistencia_assets.feeds.keyed.repairing import MendingEngine
from consistencia_assets.feeds.results import Checked, Loaded
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.warehouse.interface import Column, Row, Schema, Table

_DONE = Schema("feed_counts", (Column("done", "STRING"),))


@dataclass(frozen=True)
class FeedFindings(ComparisonFindings):
    """Its `counts` are what still differs. The report keeps only those, so an earlier run's have no more."""

    # Of a dry run, only what it would reject.
    loaded: Loaded = field(default_factory=Loaded)
    # Keys of each kind.
    mended: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    # Live rows that the proof could not reach, since their files have left the mailbox.
    unproved: int = 0
    # Rows that the source lacks, and that stay in the copy until the next proof agrees.
    held: int = 0

    @property
    def is_empty(self) -> bool:
        """An empty source and an empty copy agree, and that proves nothing."""
        return not (self.counts.source_rows or self.counts.target_rows or self.unproved)

    @property
    def found(self) -> int:
        return self.counts.found + self.loaded.quarantined


@dataclass(frozen=True, kw_only=True)
class Feed(DeclaredLayer):
    copy: Copy

    writes_its_copy = True

    @property
    def beside(self) -> Table:
        """For `open_warehouse`: the target's dataset, since the table may not exist yet."""
        return replace(self.copy.target, name="")

    def accepting(self, *, deletions: bool = False, source: bool = False) -> Self:
        """With those guards lifted for one run."""
        deletions = deletions or self.copy.accepts_deletions
        return replace(self, copy=replace(self.copy, accepts_deletions=deletions, accepts_source=source))

    def load(self, systems: Systems, run_id: str | None = None) -> Loaded:
        """The load alone. It proves nothing, so it marks no row as deleted and publishes no run."""
        run = self.open_run(run_id or str(uuid.uuid4()), Request(), systems.settings)
        work = self.work(systems, run)
        try:
            self.read_sides(work, run)
            return self._load(work)
        finally:
            work.clear_away()

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        engine = self._engine(WorkArea(systems), self.open_run("", Request(), systems.settings))
        engine.source.rehearse(engine.work)
        if systems.warehouse.columns(self.copy.target) is not None:
            self.failing_rows(systems)
        return engine.plan, 0

    def failing_rows(self, systems: Systems) -> dict[str, int]:
        """By the name of each check and reference."""
        return {check.name: check.failing_rows(WorkArea(systems)) for check in self.copy.checks}

    def compare(self, work: WorkArea, run: Run) -> None:
        loaded = Loaded() if run.dry_run else load(work, self.copy)
        engine = cast(MendingEngine, self._engine(work, run))
        gaps = self._any_gaps(engine)
        found = left = engine.compare(gaps)
        held, misfits = 0, dict[str, int]()
        if not run.dry_run and (found.found or gaps):
            proved = self.latest_run(work.systems, current=True) if found.kinds["surplus"] else None
            sizes = [loaded.rows - loaded.inserted, *([proved["target_rows"]] if proved else [])]
            mending = engine.mend(self.copy, found, sizes, gaps)
            left, held, misfits = mending.left, mending.held, mending.misfits
        if not run.dry_run:
            loaded = replace(loaded, misfits=misfits, checks=self._check_whole_copy(work, misfits))
        mended = {kind: max(0, found.kinds[kind] - left.kinds[kind]) for kind in KINDS}
        store_done(work, loaded, mended, held=held)
        self._fill_report(work, run, engine, gaps, left)

    def findings(self, work: WorkArea) -> FeedFindings:
        return FeedFindings(**vars(super().findings(work)), **_done(work))

    def stored_findings(self, systems: Systems, summary: Row) -> FeedFindings:
        return FeedFindings(summary, [], [])

    def _load(self, work: WorkArea) -> Loaded:
        return load(work, self.copy)

    def _check_whole_copy(self, work: WorkArea, misfits: dict[str, int]) -> dict[str, Checked]:
        """Also stores what the proof has learnt of the copy, so that the next load need not read it."""
        stored = position = Position.beside(work, self.copy.target)
        if stored.rows is None:
            layout = Layout.of(work, self.copy)
            position = replace(layout.position, rows=layout.rows, live_rows=layout.live_rows, reached=layout.reached)
        if (position := replace(position, misfit_columns=sorted(misfits))) != stored:
            store_position(work, self.copy, position, [])
            position = Position.beside(work, self.copy.target)
        return check_copy(work, self.copy, position, recounts=True)

    def _engine(self, work: WorkArea, run: Run) -> Engine:
        comparison = Layout.of(work, self.copy).comparison
        return MendingEngine.of(work, comparison, Scope(run.run_at))


def store_done(work: WorkArea, loaded: Loaded, mended: dict[str, int], *, unproved: int = 0, held: int = 0) -> None:
    """For `FeedFindings`, which a later step may read."""
    done = {"loaded": asdict(loaded), "mended": mended, "unproved": unproved, "held": held}
    work.load_rows(_DONE, [{"done": json.dumps(done)}])


def _done(work: WorkArea) -> Row:
    [row] = work.read(_DONE.name)
    done: Row = json.loads(row["done"])
    return done | {"loaded": Loaded(**done["loaded"])}
