"""Reloads by key what the engine found wrong, and has the engine look again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.core.errors import SystemFault, TooFewReplicas
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position, outdated
from consistencia_assets.feeds.copy.repaired_keys import record_mended
from consistencia_assets.feeds.keyed.deletions import Deletions, judge_deletions
from consistencia_assets.feeds.keyed.merging import Merge, retry_if_overtaken
from consistencia_assets.feeds.table.identity import recognise_source
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.sides import Staged
from consistencia_assets.feeds.table.staging import keyless, keys_to_ask_for, stage
from consistencia_assets.store.work import Sql
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Insert, Query, WriteConflict


@dataclass(frozen=True)
class Mending:
    # What is still wrong.
    left: Counts
    # Why some of that is left: the rows that wait for the next proof, and by column the values that do not fit.
    held: int
    misfits: dict[str, int]


@dataclass(frozen=True)
class MendingEngine(Engine):
    def mend(self, copy: Copy, found: Counts, earlier_sizes: Sequence[int], gaps: Sql | None) -> Mending:
        """After `compare` has sought some keys. Fills `findings` again, with what is still wrong."""
        return self._mend(copy, found, earlier_sizes, gaps, [])

    @retry_if_overtaken
    def _mend(
        self, copy: Copy, found: Counts, earlier_sizes: Sequence[int], gaps: Sql | None, committed: list[Deletions]
    ) -> Mending:
        """`committed` outlasts an attempt that is overtaken after its write, so that held rows are told of once."""
        work = self.work
        layout = Layout.of(work, copy)
        if found.kinds["no_key"]:
            text = "SELECT CAST(SUM(source_rows) AS INT64) AS n FROM {suspects} WHERE NOT {has_key}"
            if rows := work.select("keyless", text)[0]["n"]:
                raise keyless(layout, rows)
        if any(column.is_new or column.is_widened for column in layout.columns):
            changed = f"The columns of {copy.source.label} or {copy.target} changed during the run. Run it again."
            raise SystemFault(copy.source.system, changed, transient=True)
        # The table may have been swapped since the load looked at it.
        recognise_source(work, layout)
        keys = keys_to_ask_for(work, layout, "sought")
        try:
            staging, may_delete = stage(work, layout, copy.source.from_every_replica(), keys=keys), True
        except TooFewReplicas:
            staging, may_delete = stage(work, layout, copy.source, keys=keys), False
        merge, sizes = Merge(work, staging), [found.target_rows, *earlier_sizes]
        if (gone := merge.find_gone()) and not may_delete:
            found, gone = _noting_unconfirmed(found, copy, gone), 0
        deletions = judge_deletions(work, copy, gone, sizes, gaps, is_empty=not found.source_rows)
        if any(earlier.newly_held for earlier in committed):
            deletions = replace(deletions, newly_held=0)
        stored = self._commit(merge, deletions)
        committed.append(deletions)

        # Against the rows as they were read: a live source has moved on, and a busy row would never match.
        staged = Staged(copy.source, [column.field for column in layout.columns])
        replace(self, source=replace(self.source, side=staged))._look_again(work.count(Sql("{sought}")), None, None)
        listed, live_rows = self._list_findings(), self.target.count(work, self.target.read(work))
        if Position.beside(work, copy.target).version != stored.version:
            raise WriteConflict(copy.target)
        left = replace(found, target_rows=live_rows, kinds=listed.kinds, by_column=listed.by_column)
        return Mending(left, deletions.held, merge.staging.misfits)

    def _commit(self, merge: Merge, deletions: Deletions) -> Position:
        work, copy, misfits = self.work, merge.layout.copy, merge.staging.misfits
        position = replace(merge.layout.position, misfit_columns=sorted(misfits))
        notices: list[Notice] = [*deletions.notices(copy), *misfit_notices(merge.staging)]
        also: list[Query | Insert] = []
        if merge.changes or deletions.going:
            position = replace(position, rows=None, checks=outdated(position.checks, position.checks))
            if merge.changes:
                # The copy may no longer have the rows that the last load read, and the source may go back to those.
                position = replace(position, unchanged_read=None)
            changed = Sql("(SELECT {record_key} AS record_key FROM {written})", {"written": merge.written_keys})
            if deletions.going:
                also.append(merge.deleting(deletions.going))
                both = {"changed": changed, "going": deletions.going}
                changed = Sql("({changed} UNION ALL (SELECT record_key FROM {going}))", both)
            inserts, of_the_mending = record_mended(work, copy.name, changed, deletions.confirmed)
            also += inserts
            notices += of_the_mending
        return merge.commit(position, [*also, *notice_inserts(work, copy.name, notices)])


def _noting_unconfirmed(found: Counts, copy: Copy, gone: int) -> Counts:
    note = (
        f"{copy.source.label} seems to lack {count_of(gone, 'row')}, but a replica that may have the data did not"
        " answer. No row was deleted from the copy. The next proof that reaches every replica decides."
    )
    coverage = found.coverage and found.coverage.model_copy(update={"notes": [*found.coverage.notes, note]})
    return replace(found, coverage=coverage)
