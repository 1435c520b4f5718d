"""Pages through one collection of an API, and proves that no member was missed.

A *listing* reads a collection once, from its first page to its last. It counts only if it has as many distinct members
as the API's total says or, where there is no total, the same members as the listing before it. Where pages go by
position, the total is not enough, and the listing must also have every member of the one before it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from array import array
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.api.client import Reply, RequestFailed

if TYPE_CHECKING:
    import httpx

# A listing that cannot be proved is made again, since members come and go while it is paged.
LISTING_TRIES = 3
MOST_PAGES = 100_000

# One element of a collection, such as an invoice, as parsed JSON.
Member = dict[str, Any]


class Unknown(RequestFailed):
    """The API has no such collection."""


class Inconsistent(RequestFailed):
    """The pages do not add up to the collection. Another listing of it may succeed."""


@dataclass(frozen=True)
class Page:
    """What one reply says of the collection."""

    reply: Reply
    members: list[Member]
    # A text for each member, which tells it from the others.
    ids: list[str]
    # The number of members in the whole collection, if the reply states it.
    total: int | None
    # The URL of the next page, or None if this is the last.
    following: httpx.URL | None
    # Whether the last page, too, may have a `following`.
    may_link_past_the_end: bool


class Listing(ABC):
    """One listing of a collection. Call `next_page` until `finished` is true."""

    # The listing ends after this many empty pages in a row, even if the last of them links to another. None never ends
    # it so.
    empty_pages_followed: int | None = None
    # False for an API that is known to page by a cursor, which keeps its place when a member is deleted.
    may_skip_after_a_deletion = True

    def __init__(self, url: httpx.URL, page_size: int = 0) -> None:
        """`page_size` is the number of members in a full page, if that is known."""
        # The number of members that the first page stated, if it stated one.
        self.total: int | None = None
        self.finished = False
        # Whether its pages go by number or by offset, without an overlap that would show a skipped member.
        self.goes_by_position = False
        self.pages = 0
        self._url = url
        # A hash of each page's URL and of each page's ids. Both show when the pages go round in a circle.
        self._visited = {hash(url)}
        self._pages_seen: set[int] = set()
        # The size of the latest page that had members. The API may give fewer than were asked for.
        self._full_page = page_size
        self._empty_pages = 0
        self._latest_total = 0
        # The ids are kept as hashes, to save memory. Two ids with one hash can make a complete listing look short, but
        # never a short one look complete.
        self._ids = array("q")

    @abstractmethod
    def fetch(self, url: httpx.URL) -> Page:
        """Requests the page, which is the first if `pages` is 0."""

    def absence(self, reply: Reply) -> RequestFailed:
        """The error for a 404. After the first page, the collection or its cursor has gone during the listing."""
        return reply.failure(f"HTTP {reply.response.status_code:d}", Inconsistent if self.pages else Unknown)

    def next_page(self) -> list[Member]:
        """Fetches the next page and returns its members. `reply` is then that page's reply."""
        page = self.fetch(self._url)
        self.reply = page.reply
        if not self.pages:
            self.total = page.total
        self.pages += 1
        if self.may_skip_after_a_deletion and page.total is not None:
            # Where pages go by position, deleting a member that has been read moves an unread one to a page that has
            # been read. The listing may then agree with a total, and still not be complete.
            if page.total < self._latest_total:
                raise page.reply.failure("Its total fell while it was listed", Inconsistent)
            self._latest_total = page.total
        ids = list(map(hash, page.ids))
        # A stuck cursor may come under a new link each time, and would then be followed for ever. Some APIs answer a
        # page past the end with the last one again.
        if ids and hash(tuple(ids)) in self._pages_seen:
            if not (page.may_link_past_the_end and self._count_distinct() == self.total):
                raise page.reply.failure("The cursor repeats, so that one page came twice", Inconsistent)
            self.finished = True
            return []
        self._pages_seen.add(hash(tuple(ids)))
        self._ids.extend(ids)
        self._advance(page)
        return page.members

    @property
    def repeats_an_id(self) -> bool:
        return self._count_distinct() < len(self._ids)

    def _advance(self, page: Page) -> None:
        """Moves to the page that follows, or else checks the total and sets `finished`."""
        size, following = len(page.members), page.following
        self._empty_pages = 0 if size else self._empty_pages + 1
        # A short page that completes the total is the last.
        is_last = page.may_link_past_the_end and size < self._full_page and self._has_reached_the_total()
        self._full_page = size or self._full_page
        repeats = following is not None and hash(following) in self._visited
        if following and not (is_last or repeats or self._empty_pages == self.empty_pages_followed):
            if self.pages >= MOST_PAGES:
                raise page.reply.failure(f"It has over the limit of {MOST_PAGES:,} pages. Ask for larger pages")
            self._visited.add(hash(following))
            self._url = following
            return
        # This page has members and links back to an earlier one. With no total, nothing shows that it is the last.
        if repeats and size and self.total is None:
            raise page.reply.failure("The cursor repeats", Inconsistent)
        # A collection that has grown at its end has the last page's total, and one that has grown at its start the
        # first's.
        if self.total is not None and (listed := self._count_distinct()) not in (self.total, page.total):
            raise page.reply.failure(f"Listed {listed:,} of a total of {self.total:,}", Inconsistent)
        self.finished = True

    def _has_reached_the_total(self) -> bool:
        """Whether as many distinct ids have arrived as the total says. The cheap count with repeats is tried first."""
        return self.total is not None and len(self._ids) >= self.total and self._count_distinct() >= self.total

    def _count_distinct(self) -> int:
        return len(self.distinct_ids())

    def distinct_ids(self) -> pa.Array:
        """The hashes of the ids so far, sorted and without repeats."""
        return _distinct(pa.Array.from_buffers(pa.int64(), len(self._ids), [None, pa.py_buffer(self._ids.tobytes())]))


def _distinct(ids: pa.Array) -> pa.Array:
    # Sorting finds them, because a hash table of millions of ids would take many times their size.
    return pc.run_end_encode(ids.sort()).values


def count_shared(first: pa.Array, second: pa.Array) -> int:
    """How many ids both have. Each is what `Listing.distinct_ids` gives."""
    return len(first) + len(second) - len(_distinct(pa.concat_arrays([first, second])))


@dataclass(frozen=True)
class Proof:
    """How far the listings of one collection have come towards proving one of them complete."""

    # How many more listings may be made, counting the one under way.
    tries: int = LISTING_TRIES
    # The distinct ids of the previous listing, if that one reached its end and could not be proved by itself.
    earlier_ids: pa.Array | None = None

    def is_met_by(self, finished: Listing) -> bool:
        """Whether a listing that has reached its end is complete. One that had a total has been checked against it."""
        if finished.total is not None and not finished.goes_by_position:
            return True
        if self.earlier_ids is None:
            return False
        if finished.total is None:
            return bool(finished.distinct_ids().equals(self.earlier_ids))
        # A page skips a member only when one that has been read is deleted, and an addition then hides that from the
        # total. If every member of the earlier listing is still there, neither listing has skipped an older member.
        return count_shared(finished.distinct_ids(), self.earlier_ids) == len(self.earlier_ids)

    def after_failure(self, failure: RequestFailed) -> Proof | None:
        """The proof with which to list again, or None if that is no use."""
        return Proof(self.tries - 1, self.earlier_ids) if isinstance(failure, Inconsistent) and self.tries > 1 else None

    def after_unproved(self, finished: Listing) -> Proof:
        """The proof with which to list again, after a listing that did not meet this one.

        It raises if no try is left.
        """
        # The first listing had nothing to agree with, so it does not use up a try.
        tries = self.tries if self.earlier_ids is None else self.tries - 1
        if not tries:
            cause = "There is no total" if finished.total is None else "Its pages go by position"
            raise finished.reply.failure(f"{cause}, and no two listings agree")
        return Proof(tries, finished.distinct_ids())
