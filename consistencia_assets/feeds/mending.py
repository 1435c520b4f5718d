"""Reloads by key what the engine found wrong, and has the engine look again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from consistencia_assets.compare.differences import Counts
from consistencia_assets.compare.engine import Engine
from consistencia_assets.connectors.warehouse.interface import WriteConflict
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.feeds.copy import Copy
from consistencia_assets.feeds.layout import Layout
from consistencia_assets.feeds.loading import require_deletions_accepted
from consistencia_assets.feeds.merging import Merge, retry_if_overtaken
from consistencia_assets.feeds.position import Position
from consistencia_assets.feeds.sides import Staged
from consistencia_assets.feeds.staging import keyless, keys_to_ask_for, stage
from consistencia_assets.store.work import Sql

GUARDED_FROM_ROWS = 100


@dataclass(frozen=True)
class MendingEngine(Engine):
    @retry_if_overtaken
    def mend(self, copy: Copy, found: Counts, earlier_sizes: Sequence[int]) -> Counts:
        """After `compare` has sought some keys. Fills `findings` again, with what is still wrong."""
        work = self.work
        layout = Layout.of(work, copy)
        if found.kinds["no_key"]:
            text = "SELECT CAST(SUM(source_rows) AS INT64) AS n FROM {suspects} WHERE NOT {has_key}"
            if rows := work.select("keyless", text)[0]["n"]:
                raise keyless(layout, rows)
        if any(column.is_new for column in layout.columns):
            changed = f"The columns of {copy.source.label} or {copy.target} changed during the run. Run it again."
            raise SystemFault(copy.source.system, changed, transient=True)
        keys = keys_to_ask_for(work, layout, "sought")
        merge = Merge(work, stage(work, layout, copy.source, keys=keys))
        gone = merge.find_gone()
        # By earlier sizes too, since rows that were loaded in their place must not make half look like less.
        for rows in (layout.live_rows, *earlier_sizes):
            if gone > rows / 2 and rows and (rows >= GUARDED_FROM_ROWS or not found.source_rows):
                require_deletions_accepted(copy, min(gone, rows), rows)
        writes = merge.commit(layout.position, marks_gone=bool(gone))

        # Against the rows as they were read: a live source has moved on, and a busy row would never match.
        staged = Staged(copy.source, [column.field for column in layout.columns])
        replace(self, source=replace(self.source, side=staged))._look_again(work.count(Sql("{sought}")), None, None)
        listed, live_rows = self._list_findings(), self.target.count(work, self.target.read(work))
        if (Position.beside(work, copy.target).version or 0) != (layout.position.version or 0) + writes:
            raise WriteConflict(copy.target)
        return replace(found, target_rows=live_rows, kinds=listed.kinds, by_column=listed.by_column)
