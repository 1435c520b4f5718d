"""A feed of a table that has no key. A load replaces its copy whole, and a proof compares multisets of rows."""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import KINDS, Counts
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import check_copy
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.feed import Feed, store_done
from consistencia_assets.feeds.keyed.merging import retry_if_overtaken
from consistencia_assets.feeds.keyless.multiset import multiset_engine
from consistencia_assets.feeds.keyless.replacing import Replaced, replace_copy
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.sides import Staged
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import WriteConflict


@dataclass(frozen=True, kw_only=True)
class KeylessFeed(Feed):
    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        work, source = WorkArea(systems), self.copy.source
        layout = Layout.of(work, self.copy)
        next(source.batches(systems, layout.selection), None)
        if layout.exists:
            self.failing_rows(systems)
        return multiset_engine(work, layout, source, Scope(systems.settings.now())).plan, 0

    def compare(self, work: WorkArea, run: Run) -> None:
        if run.dry_run:
            super().compare(work, run)
            return
        replaced, engine, gaps, counts = self._replace_and_compare(work, run)
        loaded, mended = replaced.loaded, dict.fromkeys(KINDS, 0)
        if replaced.was_mended:
            mended |= {"missing": loaded.inserted, "surplus": loaded.removed}
            loaded = replace(loaded, inserted=0, removed=0)
        loaded = replace(loaded, checks=check_copy(work, self.copy, replaced.layout.position, recounts=True))
        store_done(work, loaded, mended)
        self._fill_report(work, run, engine, gaps, counts)

    @retry_if_overtaken
    def _replace_and_compare(self, work: WorkArea, run: Run) -> tuple[Replaced, Engine, Sql | None, Counts]:
        """The copy is compared with the rows as they were read, since a live source has moved on."""
        replaced = replace_copy(work, self.copy, is_a_proof=True)
        layout = replaced.layout
        copied = [column.field for column in layout.columns]
        staged = Staged(self.copy.source, [*copied, *(one for one in layout.fields if one not in copied)])
        engine = multiset_engine(work, layout, staged, Scope(run.run_at))
        gaps = self._any_gaps(engine)
        counts = engine.compare(gaps)
        if Position.beside(work, self.copy.target).version != layout.position.version:
            raise WriteConflict(self.copy.target)
        return replaced, engine, gaps, counts

    @retry_if_overtaken
    def _load(self, work: WorkArea) -> Loaded:
        replaced = replace_copy(work, self.copy, is_a_proof=False)
        return replace(replaced.loaded, checks=check_copy(work, self.copy, replaced.layout.position))

    def _engine(self, work: WorkArea, run: Run) -> Engine:
        return multiset_engine(work, Layout.of(work, self.copy), self.copy.source, Scope(run.run_at))
