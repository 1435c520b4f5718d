"""A paged JSON API, as one side of a comparison or as the source of a feed.

An API declares no columns, so a run lists every row in order to learn them, and keeps those rows for its first pass.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import ceil, inf
from typing import Self

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.placeholders import placeholders_in
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.api import paging
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.api.declaration import Endpoint, Login
from consistencia_assets.systems.api.declared_client import DeclaredClient
from consistencia_assets.systems.api.listing import Member
from consistencia_assets.systems.api.lookup import LookUpRoute, Lookups, PathKey
from consistencia_assets.systems.api.reading import DeclaredListing, Listed, Reader, child_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, LeftOut, Selected, Selection, StreamedSide
from consistencia_assets.systems.spool import Spool
from consistencia_assets.systems.untyped_rows import UntypedRows, untyped_field
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea

# How many parents are tried in search of a first page that has a row.
_PARENTS_SAMPLED = 20


@dataclass
class _Kept:
    """The rows that a run has read of the API: all of them, or only a first page."""

    rows: UntypedRows
    # None if they are only a first page.
    listed: Listed | None
    # How many requests a complete listing takes. It is infinite if that is not known.
    requests: float
    # Whether they have been given out, so that whoever asks again must get newer ones.
    are_used: bool = False
    # For a first page, what it shows to be probably a mistake in the declaration.
    doubts: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ApiSide(StreamedSide):
    """Each object of a listing is a row, and each of its members is a column."""

    login: Login
    endpoint: Endpoint
    # With `parents`, the endpoint is listed once for each of their rows. `inherited` has each column that its rows
    # then gain, with the parent's name for it.
    parents: Endpoint | None = None
    inherited: tuple[tuple[str, str], ...] = ()
    look_up_route: LookUpRoute | None = None
    # `for_a_few_rows` sets these. If `known_columns` is not None, the columns are those and the first page's.
    known_columns: tuple[str, ...] | None = None
    is_a_trial: bool = False

    system = "api"
    icon = "api"
    label_separator = "[:/]"

    @property
    def label(self) -> str:
        return f"{self.connection_name}:{self.endpoint.path.partition('?')[0]}"

    @property
    def connection_name(self) -> str:
        return self.login.connection.upper()

    @property
    def setting_names(self) -> Sequence[str]:
        return self.login.setting_names

    def primary_key(self, systems: Systems) -> Sequence[str]:
        return self.endpoint.id

    def for_a_few_rows(self, known_columns: Sequence[str], *, is_a_trial: bool = False) -> Self:
        # Without a route for single rows, a lookup lists every row anyway.
        if not (self.look_up_route or is_a_trial):
            return self
        return replace(self, known_columns=tuple(known_columns), is_a_trial=is_a_trial)

    def fields(self, systems: Systems) -> Sequence[Field]:
        fields = self._kept(systems).rows.fields
        if self.known_columns is None or not fields:
            return fields
        # Other pages may have fractions where the first has integers.
        sampled = [replace(one, kind="decimal") if one.kind == "integer" else one for one in fields]
        by_name = {name.casefold(): untyped_field(name, (), ()) for name in self.known_columns}
        present = {one.name.casefold() for one in sampled}
        return [*sampled, *(one for name, one in by_name.items() if name not in present)]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        """The rows from which `fields` learnt the columns. They are not listed again, however often this is called."""
        self._kept(systems).are_used = False
        return super().read(systems, work, name, selection)

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams the rows of a complete listing or, if that takes fewer requests, of a lookup of each of the keys."""
        kept = self._kept(systems)
        rows = None if keys is None else self._look_up(systems, kept, selection, keys)
        if rows is None:
            if not self.is_a_trial and (kept.are_used or not kept.listed):
                kept = systems.kept_by_sides[self._key] = self._list(systems)
            rows, kept.are_used = kept.rows, True
        yield from rows.batches(selection)

    def left_out(self, systems: Systems) -> LeftOut:
        kept: _Kept | None = systems.kept_by_sides.get(self._key)
        if not (kept and (listed := kept.listed)):
            return LeftOut()
        notes = (
            [f"{self.label} gave no total, so it was listed until two listings agreed."]
            if listed.lacked_a_total
            else []
        )
        if listed.lacked_a_total and (self.endpoint.total or self.endpoint.total_header):
            notes.append("The total that is declared for it was not in its replies.")
        return LeftOut({"repeated": listed.repeated} if listed.repeated else {}, notes=tuple(notes))

    def describe_trial(self, systems: Systems) -> Iterator[str]:
        """Names each declared path that finds nothing in the first page, and tries `look_up` on one of its rows."""
        kept = self._kept(systems)
        yield from (f"In the first page of {self.label}, {doubt}" for doubt in kept.doubts)
        if route := self.look_up_route:
            with self._reading(systems, "looked up", wait=False) as reader:
                _lookups_by_path(reader, route, kept.rows.fields).require_control(list(kept.rows.objects()))

    @property
    def _key(self) -> Self:
        """The key under which its rows are kept. Sides that differ only in which columns they were told of share it."""
        return replace(self, known_columns=() if self.known_columns else self.known_columns)

    def _kept(self, systems: Systems) -> _Kept:
        """What this run has read of the API. The first call reads it."""
        if self._key not in systems.kept_by_sides:
            systems.kept_by_sides[self._key] = (self._list if self.known_columns is None else self._sample)(systems)
        kept: _Kept = systems.kept_by_sides[self._key]
        return kept

    def _list(self, systems: Systems) -> _Kept:
        with self._reading(systems, "listed completely") as reader:
            if self.parents:
                listed = reader.list_for_each(self.parents, self.endpoint, dict(self.inherited))
            else:
                listed = reader.list_completely(self.endpoint)
        return _Kept(reader.rows.with_blocks(listed.blocks), listed, listed.requests)

    def _sample(self, systems: Systems) -> _Kept:
        with self._reading(systems, "read", wait=False) as reader:
            listing, rows = self._first_page(reader.client)
        requests = ceil(listing.total / len(rows)) if listing.total and rows and not self.parents else inf
        sampled = reader.rows.with_blocks([reader.rows.store_objects(rows)])
        return _Kept(sampled, None, requests, doubts=list(_doubts(listing, self.endpoint, rows)))

    def _first_page(self, client: DeclaredClient) -> tuple[DeclaredListing, list[Member]]:
        """A listing that has read its first page, and that page's rows.

        With parents, it is the first that has a row.
        """
        listing = DeclaredListing(client, self.parents or self.endpoint)
        rows = listing.next_page()
        for parent in rows[:_PARENTS_SAMPLED] if self.parents else ():
            listing = DeclaredListing(client, *child_of(self.endpoint, dict(self.inherited), parent))
            if rows := listing.next_page():
                break
        return listing, rows

    def _look_up(self, systems: Systems, kept: _Kept, selection: Selection, keys: pa.Table) -> UntypedRows | None:
        """The rows that a lookup of each key gives, or None if the API has to be listed instead."""
        if not (route := self.look_up_route) or (positions := route.key_positions(selection)) is None:
            return None
        wanted: list[PathKey] = list(dict.fromkeys(zip(*(keys.column(n).to_pylist() for n in positions), strict=True)))
        # An empty segment would make the path that of the listing, and a server may follow dots even if they are
        # escaped.
        if len(wanted) > kept.requests + 1 or any(part in ("", ".", "..") for key in wanted for part in key):
            return None
        with self._reading(systems, "looked up") as reader:
            lookups = Lookups(reader, route, selection, [selection.columns[n] for n in positions])
            blocks, are_whole = lookups.find(wanted)
        found = reader.rows.with_blocks(blocks)
        if not kept.listed:
            # Only a listing shows that a row has gone, or that a member which a row lacks is NULL.
            return found if are_whole else None
        return found if lookups.values_in(found, wanted) == lookups.values_in(kept.rows, wanted) else None

    @contextmanager
    def _reading(self, systems: Systems, what: str, *, wait: bool = True) -> Iterator[Reader]:
        """A reader with an open session. An error in the block says that the API could not be `what`."""
        client = DeclaredClient(systems.settings, self.system, self.login)
        try:
            with client.session(wait=wait):
                yield Reader(client, UntypedRows(self.system, self.label, Spool()), systems.progress)
        except SystemFault as failure:
            message = f"{self.label} could not be {what}: {describe(failure).rstrip('.')}."
            error = SystemFault(self.system, message, transient=failure.transient, remedy=failure.remedy)
            error.connection = self.connection_name
            raise error from None


def _lookups_by_path(reader: Reader, route: LookUpRoute, fields: Sequence[Field]) -> Lookups:
    """Lookups by the columns that the route's path names, whatever a comparison's key is."""
    by_name = {one.name.casefold(): one for one in fields}
    if lacking := [name for name in placeholders_in(route.path) if name.casefold() not in by_name]:
        raise RequestFailed(reader.client.system, f"`look_up` has {{{lacking[0]}}}, which is no column of its rows")
    key = tuple(Selected(by_name[name.casefold()], "text") for name in placeholders_in(route.path))
    return Lookups(reader, route, Selection(key, len(key)), key)


def _doubts(listing: DeclaredListing, endpoint: Endpoint, rows: Sequence[Member]) -> Iterator[str]:
    """Yields the end of a sentence for each declared path that finds nothing in the listing's first page."""
    if not rows:
        yield "there is no row."
    if (endpoint.total or endpoint.total_header) and listing.total is None:
        declared = f"total: {endpoint.total}" if endpoint.total else f"total_header: {endpoint.total_header}"
        yield f"`{declared}` finds nothing, so each run will list it twice."
    for option, path in (("next", endpoint.next), ("cursor", endpoint.cursor)):
        if path and listing.total is None and paging.follow(listing.reply.body, path) is paging.NOTHING:
            yield f"`{option}: {path}` finds nothing, so {count_of(len(rows), 'row')} would be all that it has."
