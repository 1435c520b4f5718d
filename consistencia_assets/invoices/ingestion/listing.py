"""Fills `index_snapshot`, from the kept listing wherever that can be proved. docs/elasticsearch.md says how."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.run import Run
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index import documents as index
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.index.shards import (
    NUMBERING,
    indices_to_list,
    list_shards,
    numbered_documents,
    why_not_kept,
)
from consistencia_assets.invoices.ingestion.kept import Kept, State, discard, keep, read_kept, with_kept_rows
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.elasticsearch.queries import all_of
from consistencia_assets.systems.elasticsearch.sequence import PART, in_parts, unproved_parts
from consistencia_assets.systems.elasticsearch.shards import Shard, for_each, open_shards
from consistencia_assets.warehouse.interface import Row, WriteConflict

_WORDS = 4


def list_index(work: WorkArea, run: Run, layout: Layout) -> int:
    """Returns the rows. Only a run that stands for the present changes what is kept."""
    listing = _Listing(work, run, layout)
    if run.groups:
        return listing.plainly()
    if run.full and run.represents_the_present:
        # First, since it may be wrong, and this run may fail or be overtaken before it keeps its own.
        try:
            discard(work)
        except SystemFault as fault:
            listing.say(f"The kept listing could not be discarded. {describe(fault)}")
    if not (names := listing.keepable()):
        return listing.plainly()
    try:
        kept = read_kept(work)
    except SystemFault as fault:
        listing.say(f"The whole window is listed, since the kept listing cannot be read. {describe(fault)}")
        return listing.plainly()
    if kept.state and not run.full and not kept.state.is_trusted(run.run_at):
        listing.say("The whole window is listed, as it is at least once a week.")
    elif kept.state and not run.full and _overlap(kept.state.window, run.window):
        try:
            return listing.by_shard(names, kept, kept.state)
        except SystemFault as fault:
            listing.say(f"The whole window is listed, since the kept listing could not be renewed. {describe(fault)}")
    elif not run.full:
        listing.say("The whole window is listed, since no listing of it is kept.")
    if run.represents_the_present:
        try:
            return listing.by_shard(names, kept, None)
        except SystemFault as fault:
            if fault.system != "elk":
                raise
            listing.say(
                f"This listing is not kept, since the index could not be read shard by shard. {describe(fault)}"
            )
    return listing.plainly()


@dataclass(frozen=True)
class _Listing:
    work: WorkArea
    run: Run
    layout: Layout

    def say(self, text: str) -> None:
        self.work.systems.announce(text)

    def keepable(self) -> list[str]:
        # An index with no settings at all is the demo's, of which there is nothing to say.
        real = {name: one for name, one in self.layout.mapped.items() if one.index.settings and not one.is_empty}
        reasons = {name: why_not_kept(one, self.layout) for name, one in real.items()}
        self._explain(reasons)
        return [name for name, reason in reasons.items() if not reason]

    def plainly(self) -> int:
        return self.work.load(index.documents_of(self.layout, INDEX_SNAPSHOT.name), self._plain_batches(self.layout))

    def by_shard(self, names: Sequence[str], kept: Kept, earlier: State | None) -> int:
        """Lists those indices with their sequence numbers, and the others plainly. Without `earlier`, all of them."""
        work, layout, window = self.work, self.layout, self.run.window
        with ExitStack() as stack:
            opened = open_shards(
                work.systems.elk, indices_to_list(layout, names), earlier.indices if earlier else {}, stack
            )
            self._explain(opened.reasons)
            if opened.unrenewed:
                self.say(
                    f"{len(opened.unrenewed)} shard(s) of {', '.join(sorted(set(opened.unrenewed)))} are listed whole:"
                    " the writes that were noted are gone, or their sequence numbers were reused."
                )
            queries = [(one, one.changes(window, earlier.window if earlier else window)) for one in opened.shards]
            batches = chain(list_shards(layout, queries, work.systems.progress), self._others(opened.indices))
            renewed = [shard for shard in opened.shards if shard.since is not None]
            work = work.given(renewed=[f"{shard.listed.id}/{shard.since}" for shard in renewed])
            if renewed:
                listed = work.load(numbered_documents(layout, "index_changes"), batches)
                rows, anew = self._renew(with_kept_rows(work, layout, kept), renewed, listed)
            else:
                rows, anew = work.load(numbered_documents(layout, INDEX_SNAPSHOT.name), batches), True
        if self.run.represents_the_present:
            fully_listed_at = earlier.fully_listed_at if earlier and renewed else self.run.run_at
            self._keep(work, kept, State(window, opened.indices, fully_listed_at), anew)
        return rows

    def _renew(self, work: WorkArea, shards: Sequence[Shard], listed: int) -> tuple[int, bool]:
        """From `index_changes`, which has `listed` rows, and the kept rows of these shards.

        Returns the rows, and whether two documents share a number, as they do in an index that was shrunk.
        """
        layout, window, work = self.layout, self.run.window, work.given(part=PART)
        presumed: dict[int | None, dict[int, Row]] = defaultdict(dict)
        for row in (numbers := work.rows("invoices/ingestion/presumed_numbers.sql")):
            presumed[row["shard_id"]][row["part"]] = row

        def unproved(shard: Shard) -> list[int]:
            its = presumed.get(shard.listed.id, {})
            held = {part: _bitmap(row) for part, row in its.items() if not row["repeats"]}
            return sorted({*unproved_parts(shard.pit, shard.within(window), held), *(its.keys() - held)})

        failed = list(zip(shards, for_each(shards, unproved), strict=True))
        parts = [{"shard_id": shard.listed.id, "seq_no": part} for shard, some in failed for part in some]
        for part in parts:
            presumed[part["shard_id"]].pop(part["seq_no"], None)
        expected = sum(row["documents"] for of_shard in presumed.values() for row in of_shard.values())
        again = 0
        if parts:
            schema = numbered_documents(layout, "index_parts")
            queries = [(one, all_of(one.within(window), q)) for one, some in failed for q in in_parts(some)]
            batches = chain([schema.batch(parts)], list_shards(layout, queries, work.systems.progress))
            again = work.load(schema, batches) - len(parts)
        rows = work.build(f"invoices/ingestion/{'mended' if parts else 'presumed'}.sql", into=INDEX_SNAPSHOT.name)
        if rows != expected + again:
            work.drop(INDEX_SNAPSHOT.name)
            raise SystemFault("warehouse", "Another run has replaced it meanwhile.", transient=True)
        self.say(
            f"Renewed the kept listing of {rows:,} documents: {listed:,} were listed, and {again:,} more in the"
            f" {len(parts):,} part(s) that failed their proof."
        )
        return rows, any(row["repeats"] for row in numbers)

    def _keep(self, work: WorkArea, earlier: Kept, state: State, anew: bool) -> None:
        try:
            keep(work, self.layout, earlier, state, anew)
        except WriteConflict:
            self.say("Another run has kept its listing meanwhile, and that one stays.")
        except SystemFault as fault:
            self.say(f"The listing could not be kept, so the next run will list more. {describe(fault)}")

    def _others(self, numbered: Mapping[str, object]) -> Iterator[pa.RecordBatch]:
        """Also with none, since it ends by showing that the open shards are those of the layout's indices."""
        others = {name: one for name, one in self.layout.mapped.items() if name not in numbered}
        schema = numbered_documents(self.layout, "").arrow
        for batch in self._plain_batches(replace(self.layout, mapped=others)):
            yield pa.record_batch([*batch.columns, *(pa.nulls(batch.num_rows, pa.int64()) for _ in NUMBERING)], schema)

    def _plain_batches(self, layout: Layout) -> Iterator[pa.RecordBatch]:
        systems = self.work.systems
        return index.list_window(systems.elk, layout, self.run.window, self.run.groups, systems.progress)

    def _explain(self, reasons: Mapping[str, str | None]) -> None:
        for reason in sorted(set(filter(None, reasons.values()))):
            first, *more = (name for name, its in reasons.items() if its == reason)
            self.say(f"The index {first}{f', like {len(more)} more,' if more else ''} is listed whole: {reason}.")


def _bitmap(row: Row) -> int:
    return sum(int(row[f"word{word}"]) << (word * PART // _WORDS) for word in range(_WORDS))


def _overlap(one: Window, other: Window) -> bool:
    return one.lower < other.end and other.lower < one.end
