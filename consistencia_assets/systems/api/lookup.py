"""Asks a declared API for single rows by their keys, for the second look.

A *control* is a row that the listing has just given. Looking it up shows whether the route works: a wrong path or a
proxy also answers 404, and a route that gives fewer columns than the listing would make every row look changed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.placeholders import filled, placeholders_in
from consistencia_assets.systems.api import paging
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.api.listing import Member
from consistencia_assets.systems.api.reading import Reader
from consistencia_assets.systems.exact_json import plain_text
from consistencia_assets.systems.side import Selected, Selection
from consistencia_assets.systems.untyped_rows import StoredBlock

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

    def find(
        self, keys: Sequence[PathKey], first_page: Callable[[], list[Member]]
    ) -> tuple[list[StoredBlock], set[PathKey]]:
        """Stores the rows that have these keys. Returns their blocks, and the keys for which the API has no row."""
        blocks, held, absent, never_given = [], [], set(), {one.field.name for one in self.selection.columns}
        rows_of, progress = self.reader.rows, self.reader.progress
        for done, (key, rows) in enumerate(self.reader.in_parallel(partial(self._ask, key) for key in keys)):
            progress(f"Looking up in {rows_of.label}", done, len(keys))
            if not rows:
                absent.add(key)
            never_given.difference_update(*rows)
            held += rows
            if len(held) >= _ROWS_IN_A_BLOCK:
                blocks.append(rows_of.store_objects(held))
                held = []
        if keys and (absent or never_given):
            self.require_control(first_page(), is_needed=bool(absent))
        return [*blocks, rows_of.store_objects(held)], absent

    def key_of(self, row: Mapping[str, object]) -> PathKey:
        """The row's key as the engine would ask for it, with a uuid in lower case."""
        texts = ((plain_text(paging.column_of(row, one.field.name)), one.compared_as) for one in self.columns)
        return tuple(text.lower() if kind == "uuid" else text for text, kind in texts)

    def _ask(self, key: PathKey) -> tuple[PathKey, list[Member]]:
        """The key, and the rows that the API gives for it."""
        client, values = self.reader.client, iter(key)
        reply = client.get(client.url(filled(self.route.path, lambda _: paging.segment(next(values)))))
        if reply.body is None:
            return key, []
        found = paging.follow(reply.body, self.route.row)
        rows = [found] if isinstance(found, dict) else paging.rows_of(reply, self.route.row, "look_up_row")
        # An API may take A for a. Any other row means that it ignores the key, or that the row is elsewhere in the
        # reply.
        if any([part.casefold() for part in self.key_of(row)] != [part.casefold() for part in key] for row in rows):
            raise reply.failure(
                f"`look_up` gives something else than the row that was asked for. If the row is inside the reply, say"
                f" where with `look_up_row`{paging.members_of(reply)}"
            )
        return key, rows

    def require_control(self, listed: Sequence[Member], *, is_needed: bool) -> None:
        """Raises unless a row of the listing can be looked up, with all the values that it has there.

        `is_needed` says that some key had no row, which is evidence only while another row answers.
        """
        system, selected = self.reader.client.system, [one.field.name for one in self.selection.columns]
        with_key = [
            row for row in listed if all(paging.column_of(row, one.field.name) is not None for one in self.columns)
        ]
        # The fullest rows show the most columns. A second is tried, in case the first has just been deleted.
        for control in sorted(with_key, key=lambda row: sum(row.get(name) is None for name in selected))[:2]:
            if rows := self._ask(self.key_of(control))[1]:
                if lacking := [name for name in selected if control.get(name) is not None and name not in rows[0]]:
                    name = foreign(lacking[0], "a column")
                    raise RequestFailed(system, f"`look_up` gives a row without {name}. Ignore it, or drop `look_up`")
                return
        if is_needed:
            raise RequestFailed(system, "`look_up` finds no row, not even one that the listing has. Check its path")
