"""Takes the snapshot of the index: by renewing the kept listing where that is possible, or else by listing it all.

A failure to use or to store the kept listing never fails the run. The run then says why, and lists more.
docs/reference/elasticsearch.md explains the kept listing to users.

A listing by shard also reads each document's sequence number, so it can be kept. A plain listing does not. To renew a
listing is to list only what has been written since, and to check the result against the cluster.

The `Layout` says which indices hold invoices, and how each maps their fields. A `State` is stored with the kept
listing: its window, the latest write that was seen in each shard, and when every document was last listed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import documents_of, list_window
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.index.shards import (
    NUMBERING,
    indices_to_list,
    list_shards,
    numbered_documents,
    why_not_kept,
)
from consistencia_assets.invoices.ingestion.kept import Kept, State, discard, keep, kept_and_changed, read_kept
from consistencia_assets.invoices.ingestion.renewing import Renewal, renew
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch.shards import Shard, open_shards
from consistencia_assets.warehouse.interface import WorkTable, WriteConflict
from consistencia_assets.warehouse.work import WorkArea


def list_index(systems: Systems, work: WorkArea, run: Run, layout: Layout) -> WorkTable:
    """A row for each document that was issued in the run's window. Only a current run changes the kept listing."""
    lister, announce = _Lister(systems, work, run, layout), systems.announce
    # A run of named RFCs lists only their documents, so it neither uses the kept listing nor replaces it.
    if run.groups:
        return lister.list_plainly()
    if run.full and run.represents_the_present:
        # With `full`, the user asks for nothing that was kept to be used. A current run that is no dry run discards the
        # kept listing at once, because it may fail before it keeps a new one.
        try:
            discard(systems.report_dataset)
        except SystemFault as fault:
            announce(f"The kept listing could not be discarded. {describe(fault)}")
    if not (indices := lister.keepable_indices()):
        return lister.list_plainly()
    try:
        kept = read_kept(systems.report_dataset)
    except SystemFault as fault:
        announce(f"The whole window is listed, since the kept listing cannot be read. {describe(fault)}")
        return lister.list_plainly()

    if not run.full:
        if kept.state and not kept.state.is_trusted(run.run_at):
            announce("The whole window is listed, as it is at least once a week.")
        elif kept.state and _overlap(kept.state.window, run.window):
            try:
                return lister.list_by_shard(indices, kept, renew_from=kept.state)
            except SystemFault as fault:
                announce(f"The whole window is listed, since the kept listing could not be renewed. {describe(fault)}")
        else:
            announce("The whole window is listed, since no listing of it is kept.")
    if run.represents_the_present:
        try:
            return lister.list_by_shard(indices, kept, renew_from=None)
        except SystemFault as fault:
            if fault.system != "elk":
                raise
            announce(f"This listing is not kept, since the index could not be read shard by shard. {describe(fault)}")
    return lister.list_plainly()


@dataclass(frozen=True)
class _Lister:
    systems: Systems
    work: WorkArea
    run: Run
    layout: Layout

    def keepable_indices(self) -> list[str]:
        """The indices whose listing can be kept. For the others, it announces why they are listed in full."""
        # Only the demo's simulated index has no settings at all, and there is nothing to say about that one.
        real = {name: one for name, one in self.layout.mapped.items() if one.index.settings and not one.is_empty}
        reasons = {name: why_not_kept(index, self.layout) for name, index in real.items()}
        self._announce_full_listings(reasons)
        return [name for name, reason in reasons.items() if not reason]

    def list_plainly(self) -> WorkTable:
        """Lists every document of the window, without the sequence numbers that keeping it would need."""
        return self.work.load(documents_of(self.layout, INDEX_SNAPSHOT.name), self._plain_batches(self.layout))

    def list_by_shard(self, indices: Sequence[str], kept: Kept, *, renew_from: State | None) -> WorkTable:
        """Lists these indices shard by shard and all others plainly. A current run then keeps the listing.

        With `renew_from`, it lists only what has changed since that state, in each shard whose history allows it.
        """
        systems, layout, window = self.systems, self.layout, self.run.window
        with ExitStack() as stack:
            earlier_indices = renew_from.indices if renew_from else {}
            opened = open_shards(systems.elk, indices_to_list(layout, indices), earlier_indices, stack)
            self._announce_full_listings(opened.reasons)
            # `unrenewed` has an index's name once for each shard whose history no longer matches the kept rows.
            if opened.unrenewed:
                systems.announce(
                    f"Listing {count_of(len(opened.unrenewed), 'shard')} of {', '.join(sorted(set(opened.unrenewed)))}"
                    " in full, because writes that the last run saw are gone, or their sequence numbers were reused."
                )
            earlier_window = renew_from.window if renew_from else window
            queries = [(shard, shard.changes(window, earlier_window)) for shard in opened.shards]
            batches = chain(list_shards(layout, queries, systems.progress), self._other_batches(opened.indices))
            # A shard has a `since` if its kept rows, up to that sequence number, can still be used.
            renewed = [shard for shard in opened.shards if shard.since is not None]
            if renewed:
                changes = self.work.load(numbered_documents(layout, "index_changes"), batches)
                renewal = self._renew(kept, renewed, changes)
                # Kept rows are matched by their sequence numbers, so none can stay if two documents share a number.
                snapshot, reuses_kept_rows = renewal.snapshot, not renewal.has_repeated_numbers
            else:
                snapshot, reuses_kept_rows = (
                    self.work.load(numbered_documents(layout, INDEX_SNAPSHOT.name), batches),
                    False,
                )
        if self.run.represents_the_present:
            # If no shard could be renewed, then this run has listed everything.
            fully_listed_at = renew_from.fully_listed_at if renew_from and renewed else self.run.run_at
            self._keep(
                snapshot, State(window, opened.indices, fully_listed_at), kept, reuses_kept_rows=reuses_kept_rows
            )
        return snapshot

    def _renew(self, kept: Kept, shards: Sequence[Shard], changes: WorkTable) -> Renewal:
        """Builds the snapshot from the kept rows and the `changes`, proves it, and announces what that took."""
        systems, window = self.systems, self.run.window
        documents = kept_and_changed(systems.report_dataset, self.layout, kept, shards, changes, window)
        renewal = renew(systems, self.work, self.layout, window, shards, documents)
        systems.announce(_describe_renewal(renewal, changes.row_count))
        return renewal

    def _keep(self, snapshot: WorkTable, state: State, earlier: Kept, *, reuses_kept_rows: bool) -> None:
        """Stores the snapshot as the kept listing, in place of `earlier`. A failure is only announced.

        With `reuses_kept_rows`, the rows that the snapshot took from `earlier` stay, so that only the changes need
        storing.
        """
        try:
            keep(self.systems.report_dataset, self.layout, snapshot, state, earlier, reuses_kept_rows=reuses_kept_rows)
        except WriteConflict:
            self.systems.announce("Another run has kept its listing meanwhile, and that one stays.")
        except SystemFault as fault:
            self.systems.announce(f"The listing could not be kept, so the next run will list more. {describe(fault)}")

    def _other_batches(self, listed_by_shard: Collection[str]) -> Iterator[pa.RecordBatch]:
        """The documents of every other index, with NULL for their shard and sequence number.

        This is needed even when there is no other index, because a plain listing ends by checking that no index has
        been replaced since the layout was read.
        """
        others = {name: index for name, index in self.layout.mapped.items() if name not in listed_by_shard}
        schema = numbered_documents(self.layout, "").arrow
        for batch in self._plain_batches(replace(self.layout, mapped=others)):
            yield pa.record_batch([*batch.columns, *(pa.nulls(batch.num_rows, pa.int64()) for _ in NUMBERING)], schema)

    def _plain_batches(self, layout: Layout) -> Iterator[pa.RecordBatch]:
        return list_window(self.systems.elk, layout, self.run.window, self.run.groups, self.systems.progress)

    def _announce_full_listings(self, reasons: Mapping[str, str | None]) -> None:
        """`reasons` has, for each index, why it is listed in full, or None. Each reason is announced once."""
        for reason in sorted(set(filter(None, reasons.values()))):
            first, *more = (name for name in reasons if reasons[name] == reason)
            others = f", like {len(more)} more," if more else ""
            self.systems.announce(f"The index {first}{others} is listed whole: {reason}.")


def _overlap(one: Window, other: Window) -> bool:
    return one.lower < other.end and other.lower < one.end


def _describe_renewal(renewal: Renewal, changed_documents: int) -> str:
    """Sentences on how many documents had to be listed to bring the kept listing up to date."""
    changed = count_of(changed_documents, "document has", "documents have") if changed_documents else "No document has"
    size = count_of(renewal.snapshot.row_count, "document")
    text = f"Renewed the kept listing of {size}. {changed} been written since the last run."
    if not renewal.failed_parts:
        return text
    parts, relisted = count_of(renewal.failed_parts, "part"), count_of(renewal.relisted_documents, "document")
    return f"{text} It no longer matched the index in {parts}, as happens after deletions. Listed again: {relisted}."
