"""Lists the invoices, or the line items, of many RFCs at once. A failure for one RFC does not stop the others.

A collection is the list of records that the API gives, page by page, under one URL. A listing reads a collection once,
from its first page to its last, and has a serial number. A sweep is all the listings of all the RFCs.

Rows are streamed before their listing is proved complete, and a listing that fails is made again under a new number. So
only the rows of `Taxpayer.complete_listings` count.
"""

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
from consistencia_assets.invoices.syntage.values import RequestedValues
from consistencia_assets.systems.api.client import CONNECTIONS, RequestFailed
from consistencia_assets.systems.api.listing import Member, Proof, Unknown
from consistencia_assets.systems.api.times import parse_moment
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.systems.syntage.collection import PAGE_SIZE, Collection
from consistencia_assets.warehouse.interface import Column, Schema

if TYPE_CHECKING:
    import httpx

LISTED = Schema(
    "listed",
    (
        Column("listing", "INT64", "The listing that it came in. Only a listing that was proved complete counts."),
        Column("rfc", "STRING", "The client's tax id, in lower case."),
        Column("id", "STRING", "Syntage's id, as Syntage writes it."),
        Column("uuid", "STRING", "The invoice's tax id, as Syntage writes it."),
        Column("issuedat", "TIMESTAMP", "When the invoice was issued."),
        Column("createdat", "TIMESTAMP", "When Syntage created it."),
    ),
)

# A large RFC is listed in slices of time, of about this many invoices. Each slice wastes half a page on average, but a
# disagreement with the total makes only that slice start again.
_SLICE_SIZE = 20 * PAGE_SIZE
# The number of slices for an RFC that is too large for the API to count at once. A slice is easier to count.
_SLICES_WITHOUT_A_TOTAL = 16

# The result of one request: the rows to pass on, if any, and the requests that follow from it.
_PageResult = StepResult[pa.RecordBatch | None]


@dataclass
class Taxpayer:
    """An RFC to list. `Sweep.pages` fills in the fields from `known` on, which are final once it is exhausted."""

    rfc: str
    # The URL paths under which Syntage has the RFC's invoices.
    paths: Sequence[str]
    # If Syntage counts exactly this many invoices in the window, the window is not listed. None means always list it.
    expected: int | None = None
    # The invoices outside the window are listed too if Syntage wrote them since this time. ALL_TIME.lower lists all of
    # them, and None lists none.
    written_since: datetime | None = None

    # Syntage has answered for this RFC.
    known: bool = False
    # Syntage's count was the expected one, so the window was not listed.
    only_counted: bool = False
    # Why the RFC could not be listed completely.
    error: str | None = None
    # The serial numbers of the RFC's listings that were proved complete.
    complete_listings: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Slice:
    """What one listing covers: one collection of a taxpayer, within a span of time."""

    taxpayer: Taxpayer
    path: str
    # None lists line items, which cannot be filtered by date.
    window: Window | None
    # The field that `window` filters. Any other than `issuedAt` lists what was written outside the sweep's window.
    filtered_by: str = "issuedAt"
    proof: Proof = field(default_factory=Proof)


class Sweep:
    """Lists the invoices that were issued in a window or, if the window is None, all line items."""

    def __init__(
        self, api: SyntageApi, window: Window | None, asked: RequestedValues | None = None, settling: Window = ALL_TIME
    ) -> None:
        """`asked` names the values, such as the total, to read besides each invoice's keys and dates.

        `settling` is the settle time just before the run began. What Syntage created then may not be in the log yet.
        """
        self._api = api
        self._asked = asked or RequestedValues()
        self.schema = self._asked.added_to(LISTED)
        self._window = window
        self._settling = settling
        self._listings = itertools.count()
        # How many of the rows that `pages` has yielded came from the listings of recent writes.
        self.recent_write_rows = 0
        # Whether an invoice was seen whose `updatedAt` is absent, or earlier than its `createdAt`.
        self._creation_can_be_later = False

    def pages(self, taxpayers: Sequence[Taxpayer], progress: Progress = ignore_progress) -> Iterator[pa.RecordBatch]:
        """Streams every page, with the columns of `schema`, and records the outcome in each taxpayer."""

        def steps() -> Iterator[Step[pa.RecordBatch | None]]:
            for begun, taxpayer in enumerate(taxpayers):
                progress("Listing Syntage's RFCs", begun, len(taxpayers))
                yield partial(self._begin, taxpayer)

        yield from (page for page in run_on_threads(steps(), CONNECTIONS) if page is not None)
        yield from self._recent_writes(taxpayers, "updatedAt", progress)
        # Creating an invoice sets `updatedAt` too, so that listing has the new invoices as well. If the replies have
        # shown otherwise, they are listed by `createdAt`, except for an RFC whose whole history has just been listed.
        if self._creation_can_be_later:
            yield from self._recent_writes(
                [taxpayer for taxpayer in taxpayers if taxpayer.written_since != ALL_TIME.lower], "createdAt", progress
            )

    def total(self, taxpayer: Taxpayer) -> int | None:
        """How many invoices Syntage counts for the RFC in the window, or None without a count to trust."""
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

    def _recent_writes(
        self, taxpayers: Sequence[Taxpayer], filtered_by: str, progress: Progress
    ) -> Iterator[pa.RecordBatch]:
        """Streams the invoices written since each taxpayer's `written_since` that the window's listing lacks.

        The window is listed apart, by date of issue. One listing by `updatedAt` for both would have to reach back to
        the window's start, and so would have every old invoice that was touched since then.
        """
        # Without an end, a busy RFC's total would grow while it is listed. The next run lists what is written later.
        end = self._settling.end.replace(microsecond=0) + timedelta(seconds=1)

        def steps() -> Iterator[Step[pa.RecordBatch | None]]:
            for begun, taxpayer in enumerate(taxpayers):
                if (since := taxpayer.written_since) and taxpayer.known:
                    progress("Listing what Syntage has written recently", begun, len(taxpayers))
                    written = ALL_TIME if since == ALL_TIME.lower else Window(since, end)
                    yield from (
                        self._start_listing(_Slice(taxpayer, path, written, filtered_by)) for path in taxpayer.paths
                    )

        only_counted = pa.array([taxpayer.rfc for taxpayer in taxpayers if taxpayer.only_counted], pa.string())
        for page in run_on_threads(steps(), CONNECTIONS):
            if page is not None:
                changes = self._not_listed_yet(page, only_counted)
                self.recent_write_rows += changes.num_rows
                yield changes

    def _not_listed_yet(self, page: pa.RecordBatch, only_counted: pa.Array) -> pa.RecordBatch:
        """The invoices of the page that are outside the window, or inside it if their RFC is among `only_counted`.

        The window ends before the present, because the newest invoices may not be in the log yet. For the same reason,
        an invoice that is dated after the window is left out if Syntage created it within the settle time.
        """
        assert self._window
        issued, is_settling = page["issuedat"], pc.greater_equal(page["createdat"], self._settling.lower)
        is_later = pc.and_not(pc.greater_equal(issued, self._window.end), is_settling.fill_null(False))
        is_counted = pc.and_(pc.is_in(page["rfc"], only_counted), pc.less(issued, self._window.end))
        # An invoice with no date is kept, for the quarantine.
        return page.filter(pc.or_(pc.or_(pc.less(issued, self._window.lower), is_later), is_counted).fill_null(True))

    def _begin(self, taxpayer: Taxpayer) -> _PageResult:
        """A taxpayer's first step. It starts a listing of each collection, unless the count is the expected one."""
        if taxpayer.paths and taxpayer.expected is not None and self.total(taxpayer) == taxpayer.expected:
            taxpayer.known = taxpayer.only_counted = True
            return StepResult(None)
        return StepResult(None, [self._start_listing(_Slice(taxpayer, path, self._window)) for path in taxpayer.paths])

    def _start_listing(self, part: _Slice) -> Step[pa.RecordBatch | None]:
        """The step that fetches the first page of a new listing of the slice."""
        # A slice whose proof has earlier ids got no total before, so Syntage is not asked to count it again.
        collection = Collection(self._api, self._url(part, PAGE_SIZE), count=part.proof.earlier_ids is None)
        return partial(self._next_page, part, collection, next(self._listings))

    def _next_page(self, part: _Slice, collection: Collection, listing: int) -> _PageResult:
        """Fetches a page, and decides what follows: the next page, the end, a new try, or several smaller slices."""
        taxpayer = part.taxpayer
        if taxpayer.error:
            return StepResult(None)
        try:
            members = collection.next_page()
            page = self._batch(listing, taxpayer.rfc, members)
            if self._breaks_the_filter(part, members, page):
                raise collection.reply.failure(
                    f"The date filter was ignored: invoices came with another {part.filtered_by}"
                )
        except RequestFailed as failure:
            # The pages did not add up, as when the collection changed while it was being listed.
            if proof := part.proof.after_failure(failure):
                return StepResult(None, [self._start_listing(replace(part, proof=proof))])
            # A 404 shows that Syntage does not know the RFC only if it answers the first request for the RFC's only
            # collection. Any other failure is an error.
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
        # The first page may show that the slice is too large. That page is then dropped, and the slice is split.
        if collection.pages == 1 and part.window and len(slices := self._slices_of(part.window, collection, page)) > 1:
            return StepResult(
                None, [self._start_listing(_Slice(taxpayer, part.path, window, part.filtered_by)) for window in slices]
            )
        return StepResult(page, [partial(self._next_page, part, collection, listing)])

    def _breaks_the_filter(self, part: _Slice, members: list[Member], page: pa.RecordBatch) -> bool:
        """Whether the page has an invoice outside the slice. The API silently ignores a filter that it does not know.

        It also notes whether `updatedAt` can be trusted to show a creation.
        """
        if part.window is None:
            return False
        updated = pa.array([parse_moment(member.get("updatedAt")) for member in members], page["createdat"].type)
        # The times are compared to the second, since Syntage writes some of them without a fraction.
        is_earlier = pc.less(updated, pc.floor_temporal(page["createdat"], unit="second"))
        self._creation_can_be_later |= bool(updated.null_count or pc.any(is_earlier).as_py())
        times = {"issuedAt": page["issuedat"], "createdAt": page["createdat"], "updatedAt": updated}
        return _has_time_outside(part.window, times[part.filtered_by])

    def _finish(self, part: _Slice, collection: Collection, listing: int, page: pa.RecordBatch) -> _PageResult:
        """Ends a listing at its last page, or starts another if it cannot be proved complete yet."""
        if part.proof.is_met_by(collection):
            part.taxpayer.complete_listings.append(listing)
            return StepResult(page)
        try:
            proof = part.proof.after_unproved(collection)
        except RequestFailed as failure:
            part.taxpayer.error = full_text(failure)
            return StepResult(None)
        return StepResult(None, [self._start_listing(replace(part, proof=proof))])

    def _slices_of(self, window: Window, collection: Collection, first_page: pa.RecordBatch) -> list[Window]:
        """The spans in which to list the window, judged by its first page. One span means that it is not split."""
        if window == ALL_TIME:  # Equal spans of all time would be empty, except for one.
            return [window]
        if collection.total is not None and collection.total > 2 * _SLICE_SIZE:
            return _split(window, collection.total / _SLICE_SIZE)
        # Syntage may fail to count a window because it is too large. Only the sweep's whole window is split for that
        # reason: if a slice of it cannot be counted either, size may not be the cause.
        if collection.count_failed and window == self._window and first_page.num_rows == PAGE_SIZE:
            return _split(window, _SLICES_WITHOUT_A_TOTAL)
        return [window]

    def _url(self, part: _Slice, page_size: int) -> httpx.URL:
        """The URL of the slice's first page."""
        if part.window is None:
            fields = {"properties[]": ["id", "createdAt"], "properties[invoice][]": ["uuid", "issuedAt"]}
            return self._api.url(f"{part.path}/invoices/line-items", {**fields, "itemsPerPage": page_size})
        # `[after]` includes its bound. So does `[before]`, which is why the end uses `[strictly_before]`.
        bounds = {
            f"{part.filtered_by}[after]": _iso(part.window.lower),
            f"{part.filtered_by}[strictly_before]": _iso(part.window.end),
        }
        query = {
            **({} if part.window == ALL_TIME else bounds),
            **self._asked.properties("id", "uuid", "issuedAt", "createdAt", "updatedAt"),
            "itemsPerPage": page_size,
        }
        return self._api.url(f"{part.path}/invoices", query)

    def _batch(self, listing: int, rfc: str, members: list[Member]) -> pa.RecordBatch:
        """The members of a page, with the columns of `schema`."""
        values = Schema("", self._asked.columns).batch(list(map(self._asked.read_from, members)))
        return pa.record_batch(
            [*_key_columns(listing, rfc, members).columns, *values.columns], schema=self.schema.arrow
        )


def _split(window: Window, parts: float) -> list[Window]:
    """Splits the window into about `parts` equal spans, each a whole number of seconds."""
    span = timedelta(seconds=math.ceil((window.end - window.lower).total_seconds() / parts))
    starts = [window.lower + number * span for number in range(math.ceil((window.end - window.lower) / span))]
    return [Window(start, min(start + span, window.end)) for start in starts]


def _has_time_outside(window: Window | None, times: pa.Array) -> bool:
    """Whether any of the times is outside the window."""
    earliest, latest = pc.min_max(times).as_py().values()
    return bool(window and window != ALL_TIME and earliest and not (earliest in window and latest in window))


def _key_columns(listing: int, rfc: str, members: list[Member]) -> pa.RecordBatch:
    """The members of a page, with the columns of LISTED."""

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
    """A time in UTC as Syntage's date filters take it, such as 2026-07-27T14:30:00.000Z."""
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
