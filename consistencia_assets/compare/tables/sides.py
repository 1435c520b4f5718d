"""Any two tables, files or indices as the engine's `Sides`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from consistencia_assets.compare.comparison import Comparison, Scope
from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import FirstPass, FirstRead, SideRead
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import Lookup, SecondLook, Sides
from consistencia_assets.compare.tables.accounting import count_findings
from consistencia_assets.compare.tables.checksums import Checksums, compare_checksums
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.digests import Reads, read_what_may_differ
from consistencia_assets.compare.tables.findings import ListedFindings, empty_listing, list_findings
from consistencia_assets.compare.tables.pending import EarlierRuns, find_pending
from consistencia_assets.compare.tables.plan import Plan, make_plan, without_deleted_rows
from consistencia_assets.compare.tables.side_rows import SideRows
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import LeftOut
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# With more keys than this, reading the whole side again is quicker than asking for each key.
MOST_KEYS_LOOKED_UP = 200_000


@dataclass(frozen=True, kw_only=True)
class TablesRead(FirstRead):
    """Both sides' rows for the first pass, and what the second look and the coverage need of that read."""

    reads: Reads
    # The rows and columns that each side skipped.
    left_out: dict[SideName, LeftOut]
    # Large tables are first compared by checksums of buckets of keys. If they were, `source` and `target` have only the
    # rows that may differ.
    checksums: Checksums | None


@dataclass(frozen=True)
class TableFindings:
    """The result of comparing two tables."""

    counts: Counts
    # The table of the findings, and what became of each suspect. It has nothing to do with a listing of the index.
    listing: ListedFindings
    first_pass: FirstPass
    # None if there was no suspect and no open gap, so that nothing was looked up.
    second_look: SecondLook[Lookup] | None
    # For a report on the findings: each side's rows that have a suspect's key, and all the rows that were read.
    # The first is empty if there was no suspect.
    suspect_rows: Mapping[SideName, Relation] = field(default_factory=dict)
    reads: Reads | None = None


@dataclass(frozen=True)
class TableSides(Sides[TablesRead, Lookup, TableFindings]):
    """The source and the target of one run, and the `Plan` that pairs their columns and says how to compare them."""

    source: SideRows
    target: SideRows
    # Whether a finding has both sides' values.
    show_values: bool
    # What earlier runs found, so that a row which keeps changing is judged in the end.
    earlier_runs: EarlierRuns = field(default_factory=EarlierRuns)

    @classmethod
    def of(cls, systems: Systems, work: WorkArea, comparison: Comparison, scope: Scope) -> "TableSides":
        """Asks both sides for their columns, and raises Refused if the comparison does not fit them. No row is read."""
        comparison = without_deleted_rows(systems, comparison)
        plan = make_plan(systems, comparison)
        source = SideRows(systems, work, "source", comparison.source, plan, scope)
        target = SideRows(systems, work, "target", comparison.target, plan, scope)
        return cls(source, target, comparison.show_values)

    @property
    def work(self) -> WorkArea:
        return self.source.work

    @property
    def plan(self) -> Plan:
        return self.source.plan

    @property
    def key(self) -> Key:
        return self.plan.key

    def values(self, lookup: Lookup) -> Values:
        return self.plan.compared_values

    def read(self) -> TablesRead:
        systems = self.source.systems
        self.source.require_readable_times()
        self.target.require_readable_times()
        reads = read_what_may_differ(self.source, self.target)
        source, target = reads.source, reads.target
        left_out = {side.name: side.side.left_out(systems) for side in (self.source, self.target)}
        systems.progress("Comparing", 0, None)
        # A side that was loaded has been counted, which spares a small one a query.
        sizes = [read.given.row_count for read in (source, target) if isinstance(read.given, WorkTable)]
        checksums = compare_checksums(self.source, source.rows, self.target, target.rows, sizes)
        return TablesRead(
            source=_for_first_pass(self.source, source.rows, checksums),
            target=_for_first_pass(self.target, target.rows, checksums),
            # A side with `latest_by` is a log of events, in which every row but a key's latest is set aside.
            sets_rows_aside=bool(self.plan.source.latest_by or self.plan.target.latest_by),
            left_out=left_out,
            checksums=checksums,
            reads=reads,
        )

    def look_up(self, keys: Query, first_read: TablesRead | None) -> Lookup:
        return self.look_up_stored(self.work.build("keys_to_look_up", keys), first_read)

    def look_up_stored(self, keys: WorkTable, first_read: TablesRead | None = None) -> Lookup:
        """Looks up keys that are already in a work table, as a feed does once it has repaired them."""
        self.source.systems.progress(f"Looking again at {count_of(keys.row_count, 'key')}", 0, None)
        reads = first_read.reads if first_read else None
        key_values = fetch_keys(self.work, keys, len(self.key.names))
        source = self.source.look_up(keys, key_values, reads.source.given if reads else None)
        target = self.target.look_up(keys, key_values, reads.target.given if reads else None)
        paired = self.plan.compared_values.paired
        pairs = sql_file("compare/tables/value_pairs.sql", key=self.key, source=source, target=target, paired=paired)
        return Lookup(keys, source, target, pairs)

    def explain(self, first_read: TablesRead, first_pass: FirstPass, second_look: SecondLook[Lookup]) -> TableFindings:
        listing = self.list_findings(first_pass, second_look)
        counts, lookup = self._count(first_read, first_pass, listing), second_look.lookup
        rows: dict[SideName, Relation] = {"source": lookup.source, "target": lookup.target}
        return TableFindings(counts, listing, first_pass, second_look, rows, first_read.reads)

    def explain_match(self, first_read: TablesRead, first_pass: FirstPass) -> TableFindings:
        """The result of a run in which every key matched: the counts, and no finding."""
        listing = empty_listing(self.work)
        return TableFindings(
            self._count(first_read, first_pass, listing), listing, first_pass, None, reads=first_read.reads
        )

    def list_findings(self, first_pass: FirstPass, second_look: SecondLook[Lookup]) -> ListedFindings:
        """Lists what is wrong with each key, apart from the keys that changed too recently to be judged."""
        key, verdicts, differences = self.key, second_look.verdicts, second_look.differences
        mismatches = sql_file("compare/tables/mismatches.sql", key=key, verdicts=verdicts, differences=differences)
        pending = None
        if settle := self.plan.settle:
            pending = find_pending(self.work, key, mismatches, self.earlier_runs, self.source.scope.now, settle)
        return list_findings(
            self.work, key, first_pass.suspects, second_look, mismatches, pending, show_values=self.show_values
        )

    def _count(self, read: TablesRead, first_pass: FirstPass, listing: ListedFindings) -> Counts:
        matched_rows = read.reads.matched_rows
        return count_findings(
            self.source, self.target, read.left_out, read.checksums, first_pass, listing, matched_rows
        )


def fetch_keys(work: WorkArea, keys: WorkTable, key_size: int) -> pa.Table | None:
    """The columns k0, k1 and so on of `keys` as text, as a side takes them. None means that they are too many."""
    if keys.row_count > MOST_KEYS_LOOKED_UP:
        return None
    schema = pa.schema([(f"k{n}", pa.string()) for n in range(key_size)])
    return pa.Table.from_batches([batch.select(schema.names).cast(schema) for batch in work.batches(keys)], schema)


def _for_first_pass(side: SideRows, rows: Query, checksums: Checksums | None) -> SideRead:
    if checksums:
        rows = sql("SELECT * FROM {{ rows }} WHERE {{ may_differ }}", rows=rows, may_differ=checksums.may_differ)
    return SideRead(rows, side.signed(rows))
