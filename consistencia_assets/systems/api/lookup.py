"""Asks a declared API for single rows by their keys, for the second look.

A lookup may confirm what a listing says, and never overrules it. A wrong path also answers 404, and the route for one
row may ignore the listing's filter, give fewer columns, or answer from a cache. A *control* is a row that the listing
has just given, which `doctor` looks up to see whether the route works.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.placeholders import filled, placeholders_in
from consistencia_assets.systems.api import paging
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.api.listing import Member
from consistencia_assets.systems.api.reading import Reader
from consistencia_assets.systems.exact_json import plain_text
from consistencia_assets.systems.side import Selected, Selection
from consistencia_assets.systems.untyped_rows import StoredBlock, UntypedRows

# The values of the key's columns that the path has, in the order of its placeholders.
PathKey = tuple[str, ...]
_ROWS_IN_A_BLOCK = 1000


@dataclass(frozen=True)
class LookUpRoute:
    """The path that gives one row, such as /reports/{id}, and the path into its reply if the row is not all of it."""

    path: str
    row: str | None = None

    def key_positions(self, selection: Selection) -> list[int] | None:
        """For each placeholder, the position of its column in the key. None if the key cannot be asked for as it is.

        A time is not asked for, since as a key it has been rewritten, and cut to the precision of both sides.
        """
        key = {one.field.name.casefold(): n for n, one in enumerate(selection.columns[: selection.key_size])}
        positions = [key.get(name.casefold(), -1) for name in placeholders_in(self.path)]
        kinds = ("text", "integer", "decimal", "uuid")
        return positions if all(n >= 0 and selection.columns[n].compared_as in kinds for n in positions) else None


@dataclass(frozen=True)
class Lookups:
    """The lookups of one selection. `columns` are those of the key that the route's path has."""

    reader: Reader
    route: LookUpRoute
    selection: Selection
    columns: Sequence[Selected]

    def find(self, keys: Sequence[PathKey]) -> tuple[list[StoredBlock], bool]:
        """Stores the rows that have these keys.

        Returns their blocks, and whether every key gave a row that names every selected column.
        """
        blocks, held, are_whole = [], [], True
        rows_of, selected = self.reader.rows, {one.field.name for one in self.selection.columns}
        for done, rows in enumerate(self.reader.in_parallel(partial(self._ask, key) for key in keys)):
            self.reader.progress(f"Looking up in {rows_of.label}", done, len(keys))
            are_whole = are_whole and bool(rows) and all(selected <= row.keys() for row in rows)
            held += rows
            if len(held) >= _ROWS_IN_A_BLOCK:
                blocks.append(rows_of.store_objects(held))
                held = []
        return [*blocks, rows_of.store_objects(held)], are_whole

    def values_in(self, rows: UntypedRows, keys: Sequence[PathKey]) -> list[str]:
        """The selected values of each row that has one of the keys, as texts by which two reads are compared."""
        first, wanted = self.selection.columns.index(self.columns[0]), set(keys)
        first_parts = pc.utf8_lower(pa.array([key[0] for key in keys], pa.string()))
        names, found = [one.field.name for one in self.selection.columns], []
        for batch in rows.batches(self.selection):
            # Arrow drops nearly all the rows, so that Python sees few.
            may_have = pc.is_in(pc.utf8_lower(batch.column(first).cast(pa.string())), first_parts)
            for row in zip(*(column.to_pylist() for column in batch.filter(may_have).columns), strict=True):
                if self.key_of(dict(zip(names, row, strict=True))) in wanted:
                    found.append(repr(row))
        return sorted(found)

    def key_of(self, row: Mapping[str, object]) -> PathKey:
        """The row's key as the engine would ask for it, with a uuid in lower case."""
        texts = ((plain_text(paging.column_of(row, one.field.name)), one.compared_as) for one in self.columns)
        return tuple(text.lower() if kind == "uuid" else text for text, kind in texts)

    def _ask(self, key: PathKey) -> list[Member]:
        """The rows that the API gives for the key."""
        client, values = self.reader.client, iter(key)
        reply = client.get(client.url(filled(self.route.path, lambda _: paging.segment(next(values)))))
        if reply.body is None:
            return []
        found = paging.follow(reply.body, self.route.row)
        rows = [found] if isinstance(found, dict) else paging.rows_of(reply, self.route.row, "look_up_row")
        # An API may take A for a. Any other row means that it ignores the key, or that the row is elsewhere in the
        # reply.
        if any([part.casefold() for part in self.key_of(row)] != [part.casefold() for part in key] for row in rows):
            raise reply.failure(
                f"`look_up` gives something else than the row that was asked for. If the row is inside the reply, say"
                f" where with `look_up_row`{paging.members_of(reply)}"
            )
        return rows

    def require_control(self, listed: Sequence[Member]) -> None:
        """For `doctor`: raises unless a row of the listing can be looked up, with all the values that it has there."""
        system, selected = self.reader.client.system, [one.field.name for one in self.selection.columns]
        with_key = [
            row for row in listed if all(paging.column_of(row, one.field.name) is not None for one in self.columns)
        ]
        # The fullest rows show the most columns. A second is tried, in case the first has just been deleted.
        for control in sorted(with_key, key=lambda row: sum(row.get(name) is None for name in selected))[:2]:
            if rows := self._ask(self.key_of(control)):
                if lacking := [name for name in selected if control.get(name) is not None and name not in rows[0]]:
                    name = foreign(lacking[0], "a column")
                    raise RequestFailed(system, f"`look_up` gives a row without {name}. Ignore it, or drop `look_up`")
                return
        if with_key:
            raise RequestFailed(system, "`look_up` finds no row, not even one that the listing has. Check its path")
