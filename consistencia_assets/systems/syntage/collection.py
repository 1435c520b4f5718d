"""Pages through one of Syntage's collections, such as an RFC's invoices, and checks that no member was missed.

A page is JSON in the Hydra format: it has its members, perhaps the collection's total, and a link to the next page.
For invoices, that link holds a *cursor*, the server's own mark of how far the listing has come.
"""

from __future__ import annotations

import hashlib
from array import array
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.syntage.api import WITH_TOTAL, CountFailed, Reply, RequestFailed, SyntageApi

if TYPE_CHECKING:
    import httpx

PAGE_SIZE = 1000
# A listing that disagrees with its total is made again, since invoices come and go while it is paged.
LISTING_TRIES = 3

# A listing ends after this many empty pages in a row, even if the last of them links to another.
_EMPTY_PAGES_FOLLOWED = 3

# One element of a collection, such as an invoice, as parsed JSON.
Member = dict[str, Any]


class Unknown(RequestFailed):
    """Syntage has no such collection."""


class Inconsistent(RequestFailed):
    """The pages do not add up to the collection. Another listing of it may succeed."""


class Collection:
    """One listing of a collection. Call `next_page` until `finished` is true.

    `of_invoices` is False for the lists of Syntage's taxpayers, which are not paged by cursor. `count` asks for the
    total with the first page of invoices.
    """

    def __init__(self, api: SyntageApi, url: httpx.URL, *, of_invoices: bool = True, count: bool = True) -> None:
        # The number of members that the first page stated, if it stated one.
        self.total: int | None = None
        # The API could not count the collection, so the first page was fetched without a total.
        self.count_failed = False
        self.finished = False
        self.pages = 0
        self._api = api
        self._url = url
        self._of_invoices = of_invoices
        self._count = count
        # The URL of each page so far, and a hash of each page's ids. Both show when the pages go round in a circle.
        self._visited = {url}
        self._pages_seen: set[int] = set()
        # The size of the latest page that had members. The API may give fewer than PAGE_SIZE.
        self._full_page = PAGE_SIZE
        self._empty_pages = 0
        # The ids are kept as hashes, to save memory. Two ids with one hash can make a complete listing look short, but
        # never a short one look complete.
        self._ids = array("q")

    def next_page(self) -> list[Member]:
        """Fetches the next page and returns its members. `reply` is then that page's reply."""
        self.reply = reply = self._request()
        if reply.body is None:
            # After the first page, a 404 means that the collection or its cursor has gone during the listing.
            raise reply.failure("HTTP 404", Inconsistent if self.pages else Unknown)
        members, total = reply.body.get("hydra:member"), reply.body.get("hydra:totalItems")
        if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
            raise reply.failure("The reply is not a collection")
        if not self.pages and isinstance(total, int):
            self.total = total
        self.pages += 1
        ids = [hash(str(member.get("id") or member)) for member in members]
        # A stuck cursor may come under a new link each time, and would then be followed for ever.
        if ids and hash(tuple(ids)) in self._pages_seen:
            raise reply.failure("The cursor repeats", Inconsistent)
        self._pages_seen.add(hash(tuple(ids)))
        self._ids.extend(ids)
        self._advance(reply, len(members))
        return members

    def fingerprint(self) -> bytes:
        """A digest that is the same for two listings of the same ids, in any order."""
        ids = self._distinct_ids()
        # Arrow's second buffer has the values, of 8 bytes each, and may be longer than they are.
        return hashlib.sha256(ids.buffers()[1][: 8 * len(ids)]).digest()

    def _request(self) -> Reply:
        """Requests the current page.

        If the API cannot count the invoices, it asks for the first page again without a total.
        """
        if not self._of_invoices:
            return self._api.get(self._url, None if self.pages else WITH_TOTAL, proves_health=False)
        get = partial(self._api.get, self._url, {"X-Pagination-Style": "cursor"})
        if self._count and not self.pages:
            try:
                return get(count=True)
            except CountFailed:
                self.count_failed = True
        return get()

    def _advance(self, reply: Reply, size: int) -> None:
        """Moves to the next link after a page of `size` members, or else checks the total and sets `finished`."""
        import httpx

        view = (reply.body or {}).get("hydra:view")
        link = view.get("hydra:next") if isinstance(view, dict) else None
        self._empty_pages = 0 if size else self._empty_pages + 1
        # The API links onward from its last page too. A short page that completes the total is the last.
        complete = size < self._full_page and self.total is not None and self._listed_at_least(self.total)
        self._full_page = size or self._full_page
        try:
            following = self._url.join(link) if link else None
        except (httpx.InvalidURL, TypeError):
            raise reply.failure("The next link is not a URL") from None
        repeats = following in self._visited
        if following and not complete and not repeats and self._empty_pages < _EMPTY_PAGES_FOLLOWED:
            self._visited.add(following)
            self._url = following
            return
        # This page has members and links back to an earlier one. With no total, nothing shows that it is the last.
        if repeats and size and self.total is None:
            raise reply.failure("The cursor repeats", Inconsistent)
        if self.total is not None and (listed := self._count_distinct()) != self.total:
            raise reply.failure(f"Listed {listed:,} of a total of {self.total:,}", Inconsistent)
        self.finished = True

    def _listed_at_least(self, count: int) -> bool:
        """Whether that many distinct ids have arrived. The cheap count with repeats is tried first."""
        return len(self._ids) >= count and self._count_distinct() >= count

    def _count_distinct(self) -> int:
        return len(self._distinct_ids())

    def _distinct_ids(self) -> pa.Array:
        """The hashes of the ids so far, sorted and without repeats."""
        # Sorting finds them, because a hash table of millions of ids would take many times their size.
        ids = pa.Array.from_buffers(pa.int64(), len(self._ids), [None, pa.py_buffer(self._ids.tobytes())])
        return pc.run_end_encode(ids.sort()).values
