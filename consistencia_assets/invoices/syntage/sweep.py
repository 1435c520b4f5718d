"""Lists the invoices, or the line items, of many RFCs side by side. One RFC's trouble stays its own."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import full_text
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.threads import Step, StepResult, run_on_threads
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.invoices.syntage.values import Asked
from consistencia_assets.systems.syntage.api import CONNECTIONS, RequestFailed, SyntageApi
from consistencia_assets.systems.syntage.collection import (
    LISTING_TRIES,
    PAGE_SIZE,
    Collection,
    Inconsistent,
    Member,
    Unknown,
)
from consistencia_assets.systems.syntage.times import parse_moment
from consistencia_assets.warehouse.interface import Column, Schema

if TYPE_CHECKING:
    import httpx

LISTED = Schema(
    "listed",
    (
        Column("listing", "INT64", "The pass that listed it. Only a pass that was proved whole counts."),
        Column("rfc", "STRING", "The client's tax id, in lower case."),
        Column("id", "STRING", "Syntage's id, as it spells it."),
        Column("uuid", "STRING", "The invoice's tax id, as Syntage spells it."),
        Column("issuedat", "TIMESTAMP", "When the invoice was issued."),
        Column("createdat", "TIMESTAMP", "When Syntage created it."),
    ),
)

# Each slice wastes half a page on average, and a disagreement makes only that slice start again.
_SLICE_SIZE = 20 * PAGE_SIZE
# For an RFC that is too large for the API to count at once. The count of a slice is that much lighter.
_SLICES_WITHOUT_A_TOTAL = 16

_Page = StepResult[pa.RecordBatch | None]


@dataclass
class Taxpayer:
    """An RFC to list, and then what came of it."""

    rfc: str
    # Its collections.
    paths: Sequence[str]
    # If Syntage's total is this, it is not listed.
    expected: int | None = None
    # Its invoices outside the window are listed too if Syntage wrote them since then. ALL_TIME.lower: all of them.
    written_since: datetime | None = None

    known: bool = False
    only_counted: bool = False
    error: str | None = None
    whole_listings: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Slice:
    taxpayer: Taxpayer
    path: str
    # None: line items, which have no date filter.
    window: Window | None
    # The time that `window` filters. Any other than `issuedAt` lists what was written outside the sweep's window.
    by: str = "issuedAt"
    tries: int = LISTING_TRIES
    # Of the listing before, if that had no total to prove it whole.
    fingerprint: bytes | None = None


class Sweep:
    def __init__(
        self, api: SyntageApi, window: Window | None, asked: Asked | None = None, settling: Window = ALL_TIME
    ) -> None:
        """`settling` ends when the run began. What Syntage created within it may still be on its way to the log."""
        self._api = api
        self._asked = asked or Asked()
        self.schema = self._asked.added_to(LISTED)
        self._window = window
        self._settling = settling
        self._listings = itertools.count()
        # How many of the rows that `pages` gave are not of the window's own listings.
        self.listed_as_changes = 0
        # Whether an invoice was seen whose `updatedAt` is absent, or earlier than its `createdAt`.
        self._creation_can_be_later = False

    def pages(self, taxpayers: Sequence[Taxpayer], progress: Progress = ignore_progress) -> Iterator[pa.RecordBatch]:
        """Every page, as `schema`. Each taxpayer then says which of its listings are whole."""

        def steps() -> Iterator[Step[pa.RecordBatch | None]]:
            for begun, taxpayer in enumerate(taxpayers):
                progress("Listing Syntage's RFCs", begun, len(taxpayers))
                yield partial(self._begin, taxpayer)

        yield from (page for page in run_on_threads(steps(), CONNECTIONS) if page is not None)
        yield from self._changes(taxpayers, "updatedAt", progress)
        # Creating an invoice sets `updatedAt` too, so one listing finds both, unless the replies show otherwise.
        if self._creation_can_be_later:
            yield from self._changes(
                [one for one in taxpayers if one.written_since != ALL_TIME.lower], "createdAt", progress
            )

    def total(self, taxpayer: Taxpayer) -> int | None:
        """What Syntage counts for the RFC, or None if it will not say."""
        total = 0
        for path in taxpayer.paths:
            part = _Slice(taxpayer, path, self._window)
            collection = Collection(self._api, self._url(part, 1))
            try:
                members = collection.next_page()
                sample = self._batch(0, taxpayer.rfc, members)
            except RequestFailed:
                return None
            if self._breaks_the_filter(part, members, sample) or collection.total is None:
                return None
            total += collection.total
        return total

    def _changes(self, taxpayers: Sequence[Taxpayer], by: str, progress: Progress) -> Iterator[pa.RecordBatch]:
        """A listing by `updatedAt` cannot replace the window's: it would have every old invoice touched in 90 days."""
        # With no end, a busy RFC's total would grow while it is listed. The next run has what is written later.
        end = self._settling.end.replace(microsecond=0) + timedelta(seconds=1)

        def steps() -> Iterator[Step[pa.RecordBatch | None]]:
            for begun, taxpayer in enumerate(taxpayers):
                if (since := taxpayer.written_since) and taxpayer.known:
                    progress("Listing what Syntage has written recently", begun, len(taxpayers))
                    written = ALL_TIME if since == ALL_TIME.lower else Window(since, end)
                    yield from (self._listing(_Slice(taxpayer, path, written, by)) for path in taxpayer.paths)

        only_counted = pa.array([one.rfc for one in taxpayers if one.only_counted], pa.string())
        for page in run_on_threads(steps(), CONNECTIONS):
            if page is not None:
                changes = self._not_listed_yet(page, only_counted)
                self.listed_as_changes += changes.num_rows
                yield changes

    def _not_listed_yet(self, page: pa.RecordBatch, only_counted: pa.Array) -> pa.RecordBatch:
        """The invoices outside the window, and also those inside it if their RFC's window was only counted.

        An invoice that is dated after the window waits for its creation to settle, as the window's own end does.
        """
        assert self._window
        issued, is_settling = page["issuedat"], pc.greater_equal(page["createdat"], self._settling.lower)
        is_later = pc.and_not(pc.greater_equal(issued, self._window.end), is_settling.fill_null(False))
        is_counted = pc.and_(pc.is_in(page["rfc"], only_counted), pc.less(issued, self._window.end))
        # One with no date is kept, for the quarantine.
        return page.filter(pc.or_(pc.or_(pc.less(issued, self._window.lower), is_later), is_counted).fill_null(True))

    def _begin(self, taxpayer: Taxpayer) -> _Page:
        if taxpayer.paths and taxpayer.expected is not None and self.total(taxpayer) == taxpayer.expected:
            taxpayer.known = taxpayer.only_counted = True
            return StepResult(None)
        return StepResult(None, [self._listing(_Slice(taxpayer, path, self._window)) for path in taxpayer.paths])

    def _listing(self, part: _Slice) -> Step[pa.RecordBatch | None]:
        collection = Collection(self._api, self._url(part, PAGE_SIZE), count=part.fingerprint is None)
        return partial(self._page, part, collection, next(self._listings))

    def _page(self, part: _Slice, collection: Collection, listing: int) -> _Page:
        taxpayer = part.taxpayer
        if taxpayer.error:
            return StepResult(None)
        try:
            members = collection.next_page()
            page = self._batch(listing, taxpayer.rfc, members)
            if self._breaks_the_filter(part, members, page):
                raise collection.reply.failure(f"The date filter was ignored: invoices came with another {part.by}")
        except RequestFailed as failure:
            if isinstance(failure, Inconsistent) and part.tries > 1:
                return StepResult(None, [self._listing(replace(part, tries=part.tries - 1))])
            # Only the first request for an RFC's only collection can show that Syntage does not know it.
            if (
                not isinstance(failure, Unknown)
                or part != _Slice(taxpayer, part.path, self._window)
                or taxpayer.paths[1:]
            ):
                taxpayer.error = full_text(failure)
            return StepResult(None)

        taxpayer.known = True
        if collection.finished:
            return self._finish(part, collection, listing, page)
        if collection.pages == 1 and part.window and len(slices := self._slices(part.window, collection, page)) > 1:
            return StepResult(None, [self._listing(_Slice(taxpayer, part.path, window, part.by)) for window in slices])
        return StepResult(page, [partial(self._page, part, collection, listing)])

    def _breaks_the_filter(self, part: _Slice, members: list[Member], page: pa.RecordBatch) -> bool:
        """Also notes whether `updatedAt` can be trusted to show a creation."""
        if part.window is None:
            return False
        updated = pa.array([parse_moment(member.get("updatedAt")) for member in members], page["createdat"].type)
        # To the second, since Syntage spells some times without a fraction.
        is_earlier = pc.less(updated, pc.floor_temporal(page["createdat"], unit="second"))
        self._creation_can_be_later |= bool(updated.null_count or pc.any(is_earlier).as_py())
        times = {"issuedAt": page["issuedat"], "createdAt": page["createdat"], "updatedAt": updated}
        return _outside(part.window, times[part.by])

    def _finish(self, part: _Slice, collection: Collection, listing: int, page: pa.RecordBatch) -> _Page:
        """A listing is whole if it met its total or, without one, has the same ids as the listing before it."""
        if collection.total is not None or collection.fingerprint() == part.fingerprint:
            part.taxpayer.whole_listings.append(listing)
            return StepResult(page)
        tries = part.tries - (part.fingerprint is not None)
        if not tries:
            part.taxpayer.error = full_text(collection.reply.failure("There is no total, and no two listings agree"))
            return StepResult(None)
        return StepResult(None, [self._listing(replace(part, tries=tries, fingerprint=collection.fingerprint()))])

    def _slices(self, window: Window, collection: Collection, first_page: pa.RecordBatch) -> list[Window]:
        if window == ALL_TIME:  # Equal spans of it would all be empty but one.
            return [window]
        if collection.total is not None and collection.total > 2 * _SLICE_SIZE:
            return _cut(window, collection.total / _SLICE_SIZE)
        # Only once: if a slice cannot be counted either, size may not be the cause.
        if collection.count_failed and window == self._window and first_page.num_rows == PAGE_SIZE:
            return _cut(window, _SLICES_WITHOUT_A_TOTAL)
        return [window]

    def _url(self, part: _Slice, page_size: int) -> httpx.URL:
        if part.window is None:
            fields = {"properties[]": ["id", "createdAt"], "properties[invoice][]": ["uuid", "issuedAt"]}
            return self._api.url(f"{part.path}/invoices/line-items", {**fields, "itemsPerPage": page_size})
        # `[after]` includes its bound, and so does `[before]`.
        bounds = {f"{part.by}[after]": _iso(part.window.lower), f"{part.by}[strictly_before]": _iso(part.window.end)}
        query = {
            **({} if part.window == ALL_TIME else bounds),
            **self._asked.properties("id", "uuid", "issuedAt", "createdAt", "updatedAt"),
            "itemsPerPage": page_size,
        }
        return self._api.url(f"{part.path}/invoices", query)

    def _batch(self, listing: int, rfc: str, members: list[Member]) -> pa.RecordBatch:
        values = Schema("", self._asked.columns).batch(list(map(self._asked.of, members)))
        return pa.record_batch([*_keys(listing, rfc, members).columns, *values.columns], schema=self.schema.arrow)


def _cut(window: Window, parts: float) -> list[Window]:
    """About that many equal spans, of whole seconds."""
    span = timedelta(seconds=math.ceil((window.end - window.lower).total_seconds() / parts))
    starts = [window.lower + number * span for number in range(math.ceil((window.end - window.lower) / span))]
    return [Window(start, min(start + span, window.end)) for start in starts]


def _outside(window: Window | None, times: pa.Array) -> bool:
    """The API ignores, in silence, a filter that it does not know."""
    earliest, latest = pc.min_max(times).as_py().values()
    return bool(window and window != ALL_TIME and earliest and not (earliest in window and latest in window))


def _keys(listing: int, rfc: str, members: list[Member]) -> pa.RecordBatch:
    def text(value: object) -> str | None:
        return None if value is None else str(value)

    # A line item has its invoice inside it.
    invoices = [member["invoice"] if isinstance(member.get("invoice"), dict) else member for member in members]
    columns = [
        [listing] * len(members),
        [rfc] * len(members),
        [text(member.get("id")) for member in members],
        [text(invoice.get("uuid")) for invoice in invoices],
        [parse_moment(invoice.get("issuedAt")) for invoice in invoices],
        [parse_moment(member.get("createdAt")) for member in members],
    ]
    return pa.record_batch(columns, schema=LISTED.arrow)


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
