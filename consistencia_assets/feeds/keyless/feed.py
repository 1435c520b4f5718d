"""The feed of a table that has no key."""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Plan
from consistencia_assets.compare.differences import KINDS
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.side_rows import Scope
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import run_checks
from consistencia_assets.feeds.copy.writing import require_not_overtaken, retry_if_overtaken
from consistencia_assets.feeds.feed import Feed, Proof
from consistencia_assets.feeds.keyless.multiset import multiset_engine
from consistencia_assets.feeds.keyless.replacing import replace_copy
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.sides import StagedRows
from consistencia_assets.store.work import WorkArea as OldWorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, kw_only=True)
class KeylessFeed(Feed):
    """Its load replaces the whole copy. Its proof does the same, and then compares the two as multisets of rows."""

    copy: TableCopy

    @retry_if_overtaken
    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        replacement = replace_copy(systems, work, run, self.copy, is_a_proof=False)
        return replace(replacement.loaded, checks=run_checks(systems, run, self.copy, replacement.layout.position))

    @retry_if_overtaken
    def _prove(self, work: OldWorkArea, run: Run) -> Proof:
        systems = work.systems
        if run.dry_run:
            engine = self._engine(work, run)
            gaps = self._any_gaps(engine)
            return Proof(engine, gaps, engine.compare(gaps))

        replacement = replace_copy(systems, work.new, run, self.copy, is_a_proof=True)
        layout = replacement.layout
        # The copy is compared with the rows as they were staged, because a live source has moved on since.
        engine = multiset_engine(work, layout, StagedRows(layout, replacement.staged_rows), Scope(run.run_at))
        gaps = self._any_gaps(engine)
        counts = engine.compare(gaps)
        require_not_overtaken(systems, self.copy, layout.position)

        checks = run_checks(systems, run, self.copy, layout.position, recount_all=True)
        loaded = replace(replacement.loaded, checks=checks)
        if not replacement.was_a_repair:
            return Proof(engine, gaps, counts, loaded)
        # The source had nothing new, so the rows that were written count as repaired, and not as loaded.
        repaired = dict.fromkeys(KINDS, 0) | {"missing": loaded.inserted, "surplus": loaded.removed}
        return Proof(engine, gaps, counts, replace(loaded, inserted=0, removed=0), repaired)

    def _rehearse_source(self, systems: Systems) -> Plan:
        layout, source = read_layout(systems, self.copy), self.copy.source
        next(source.batches(systems, layout.selection), None)
        return multiset_engine(OldWorkArea(systems), layout, source, Scope(systems.settings.now())).plan

    def _engine(self, work: OldWorkArea, run: Run) -> Engine:
        return multiset_engine(work, read_layout(work.systems, self.copy), self.copy.source, Scope(run.run_at))
