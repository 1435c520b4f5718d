"""The feed of a table that has no key.

`retry_if_overtaken` runs a function again if another load of the feed committed while it ran. The *staged* rows are
those that the load read from the source into a work table.
"""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import run_checks
from consistencia_assets.feeds.copy.writing import require_not_overtaken, retry_if_overtaken
from consistencia_assets.feeds.feed import Feed, Proof
from consistencia_assets.feeds.keyless.multiset import multiset_sides
from consistencia_assets.feeds.keyless.replacing import replace_copy
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.sides import StagedRows
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, kw_only=True)
class KeylessFeed(Feed):
    """Its load replaces the whole copy. Its proof does so too, then compares source and copy as multisets of rows."""

    copy: TableCopy

    why_keys_are_withheld = "The feed has no `key`, so its rows are told apart only by hashes of their values."
    mends_without_a_record = True

    @retry_if_overtaken
    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        replacement = replace_copy(systems, work, run, self.copy, is_a_proof=False)
        return replace(replacement.loaded, checks=run_checks(systems, run, self.copy, replacement.layout.position))

    @retry_if_overtaken
    def _prove(self, systems: Systems, work: WorkArea, run: Run) -> Proof:
        if run.dry_run:
            return self._compare_only(systems, work, run, self.open_sides(systems, work, run))

        replacement = replace_copy(systems, work, run, self.copy, is_a_proof=True)
        layout = replacement.layout
        # The copy is compared with the rows as they were staged, because a live source has moved on since.
        sides = multiset_sides(systems, work, layout, StagedRows(layout, replacement.staged_rows), Scope(run.run_at))
        proof = self._compare_only(systems, work, run, sides)
        require_not_overtaken(systems, self.copy, layout.position)

        checks = run_checks(systems, run, self.copy, layout.position, recount_all=True)
        loaded = replace(replacement.loaded, checks=checks)
        if not replacement.was_a_repair:
            return replace(proof, loaded=loaded)
        # The source had not changed since the last load, and yet the copy differed, so something else had written to
        # it. The rows that were replaced therefore count as repaired, and not as loaded.
        repaired = dict.fromkeys(KINDS, 0) | {"missing": loaded.inserted, "surplus": loaded.removed}
        return replace(proof, loaded=replace(loaded, inserted=0, removed=0), mended=repaired)

    def _rehearse_source(self, systems: Systems) -> Plan:
        """Tries the source without storing anything, and returns the plan by which a proof would compare."""
        layout = read_layout(systems, replace(self.copy, source=self.copy.source.for_a_few_rows((), is_a_trial=True)))
        source = layout.copy.source
        # One batch shows that the source can be read.
        next(source.batches(systems, layout.selection), None)
        return multiset_sides(systems, WorkArea(systems.warehouse), layout, source, Scope(systems.settings.now())).plan

    def open_sides(self, systems: Systems, work: WorkArea, run: Run) -> TableSides:
        """The source and the copy as the engine's sides, each row with a made-up key. This loads nothing."""
        layout = read_layout(systems, self.copy)
        return multiset_sides(systems, work, layout, layout.copy.source, Scope(run.run_at))
