"""The feed of a table that has a key."""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.core.run import Request, Run
from consistencia_assets.feeds.copy.checking import run_checks
from consistencia_assets.feeds.copy.position import Position, read_position
from consistencia_assets.feeds.copy.writing import store_position
from consistencia_assets.feeds.feed import Feed, Proof, count_repaired
from consistencia_assets.feeds.keyed.loading import load_new_rows
from consistencia_assets.feeds.keyed.repairing import RepairOutcome, repair_copy
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.sides import proof_comparison
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, kw_only=True)
class KeyedFeed(Feed):
    """Its load merges the new rows into the copy. Its proof compares the source with the copy, and repairs by key."""

    copy: TableCopy

    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        return load_new_rows(systems, work, run, self.copy)

    def _prove(self, systems: Systems, work: WorkArea, run: Run) -> Proof:
        """Loads, compares every row, repairs what differs, and counts the checks. A dry run only compares."""
        loaded = Loaded() if run.dry_run else self._load(systems, work, run)
        compared = self._compare_only(systems, work, run, self.open_sides(systems, work, run))
        if run.dry_run:
            return compared

        sides, gaps, found = compared.sides, compared.gaps, compared.remaining
        # With no finding and no open gap there is nothing to repair. `gaps.keyed` has the gaps that can be looked up by
        # the present key, and `repair.held` counts the rows whose deletion waits for the next proof.
        repair = RepairOutcome(remaining=found)
        if found.counts.found or gaps:
            sizes = self._earlier_sizes(systems, loaded, found.counts)
            repair = repair_copy(systems, work, run, self.copy, sides, found, gaps.keyed if gaps else None, sizes)
        position = self._store_what_the_proof_learnt(systems, run, repair.misfits)
        checks = run_checks(systems, run, self.copy, position, recount_all=True)
        loaded = replace(loaded, misfits=repair.misfits, checks=checks)
        repaired = count_repaired(found.counts, repair.remaining.counts)
        return Proof(sides, gaps, repair.remaining, loaded, repaired, held=repair.held)

    def _rehearse_source(self, systems: Systems) -> Plan:
        """Starts to read the source, stores nothing, and returns the plan by which a proof would compare."""
        copy = self.copy
        named = [*(copy.columns or ()), *copy.ignore, *copy.rename]
        trial = replace(self, copy=replace(copy, source=copy.source.for_a_few_rows(named, is_a_trial=True)))
        sides = trial.open_sides(systems, WorkArea(systems.warehouse), self.open_run("", Request(), systems.settings))
        sides.source.rehearse()
        return sides.plan

    def open_sides(self, systems: Systems, work: WorkArea, run: Run) -> TableSides:
        """The source and the copy's live rows as the engine's sides. This reads their columns, and loads nothing."""
        return TableSides.of(systems, work, proof_comparison(read_layout(systems, self.copy)), Scope(run.run_at))

    def _earlier_sizes(self, systems: Systems, loaded: Loaded, found: Counts) -> list[int]:
        """The copy's size before this run's load and, if it has surplus rows, its size at the last proof.

        A repair does not delete a large share of the copy at once. It measures that share against these sizes too, so
        that newly loaded rows cannot make a large loss look small.
        """
        sizes = [loaded.rows - loaded.inserted]
        if found.kinds["surplus"] and (last_proof := self.latest_run(systems, current=True)):
            sizes.append(last_proof["target_rows"])
        return sizes

    def _store_what_the_proof_learnt(self, systems: Systems, run: Run, misfits: dict[str, int]) -> Position:
        """Stores the copy's size, so that the next load need not count it, and the columns that still have misfits.

        A misfit is a value that the copy cannot hold. Returns the position as it is then stored.
        """
        stored = position = read_position(systems.warehouse, self.copy.target)
        if stored.rows is None:
            # A write, such as the repair, has left the size unknown. `read_layout` then counts the copy.
            layout = read_layout(systems, self.copy)
            position = replace(layout.position, rows=layout.rows, live_rows=layout.live_rows, reached=layout.reached)
        position = replace(position, misfit_columns=sorted(misfits))
        if position == stored:
            return stored
        store_position(systems, run, self.copy, position)
        return read_position(systems.warehouse, self.copy.target)
