"""Pages through one Hydra collection, and proves that it got all of it."""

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
# A listing that disagrees with its total is made again, since invoices come and go during a sweep.
LISTING_TRIES = 3

_EMPTY_PAGES_FOLLOWED = 3

Member = dict[str, Any]


class Unknown(RequestFailed):
    """Syntage has no such collection."""


class Inconsistent(RequestFailed):
    """The pages do not add up to the collection. Another listing may."""


class Collection:
    def __init__(self, api: SyntageApi, url: httpx.URL, *, of_invoices: bool = True, count: bool = True) -> None:
        # From the first page, if the API gives one.
        self.total: int | None = None
        self.count_failed = False
        self.finished = False
        self.pages = 0
        self._api = api
        self._url = url
        self._of_invoices = of_invoices
        self._count = count
        self._visited = {url}
        self._pages_seen: set[int] = set()
        self._full_page = PAGE_SIZE
        self._empty_pages = 0
        # Hashes, for size. Two that collide make a listing look short, never whole.
        self._ids = array("q")

    def next_page(self) -> list[Member]:
        self.reply = reply = self._request()
        if reply.body is None:
            raise reply.failure("HTTP 404", Inconsistent if self.pages else Unknown)
        members, total = reply.body.get("hydra:member"), reply.body.get("hydra:totalItems")
        if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
            raise reply.failure("The reply is not a collection")
        if not self.pages and isinstance(total, int):
            self.total = total
        self.pages += 1
        ids = [hash(str(member.get("id") or member)) for member in members]
        # Under ever new links, a cursor that is stuck would be followed for ever.
        if ids and hash(tuple(ids)) in self._pages_seen:
            raise reply.failure("The cursor repeats", Inconsistent)
        self._pages_seen.add(hash(tuple(ids)))
        self._ids.extend(ids)
        self._advance(reply, len(members))
        return members

    def fingerprint(self) -> bytes:
        """The same for two listings of the same ids, in any order."""
        ids = self._distinct_ids()
        return hashlib.sha256(ids.buffers()[1][: 8 * len(ids)]).digest()

    def _request(self) -> Reply:
        if not self._of_invoices:
            return self._api.get(self._url, None if self.pages else WITH_TOTAL, telling=False)
        get = partial(self._api.get, self._url, {"X-Pagination-Style": "cursor"})
        if self._count and not self.pages:
            try:
                return get(count=True)
            except CountFailed:
                self.count_failed = True
        return get()

    def _advance(self, reply: Reply, size: int) -> None:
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
        if repeats and size and self.total is None:
            raise reply.failure("The cursor repeats", Inconsistent)
        if self.total is not None and (listed := self._distinct()) != self.total:
            raise reply.failure(f"Listed {listed:,} of a total of {self.total:,}", Inconsistent)
        self.finished = True

    def _listed_at_least(self, count: int) -> bool:
        return len(self._ids) >= count and self._distinct() >= count

    def _distinct(self) -> int:
        return len(self._distinct_ids())

    def _distinct_ids(self) -> pa.Array:
        # By sorting: for millions, a hash table would take many times their size.
        ids = pa.Array.from_buffers(pa.int64(), len(self._ids), [None, pa.py_buffer(self._ids.tobytes())])
        return pc.run_end_encode(ids.sort()).values
