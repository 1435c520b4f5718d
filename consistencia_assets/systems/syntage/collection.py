"""Lists one of Syntage's collections, such as an RFC's invoices.

A page is JSON in the Hydra format: it has its members, perhaps the collection's total, and a link to the next page.
For invoices, that link holds a *cursor*, the server's own mark of how far the listing has come.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from consistencia_assets.systems.api.client import CountFailed, Reply
from consistencia_assets.systems.api.listing import Listing, Page
from consistencia_assets.systems.api.paging import link_from
from consistencia_assets.systems.syntage.api import SyntageApi

if TYPE_CHECKING:
    import httpx

PAGE_SIZE = 1000
# The header that asks for `hydra:totalItems`, for which the API must count the collection.
_WITH_TOTAL = {"X-Pagination-Enable-Partial": "0"}


class Collection(Listing):
    """One listing of a collection.

    `of_invoices` is False for the lists of Syntage's taxpayers, which are not paged by cursor. `count` asks for the
    total with the first page of invoices.
    """

    # Syntage links onward from its last page too, and from the empty ones after it.
    empty_pages_followed = 3
    may_skip_after_a_deletion = False

    def __init__(self, api: SyntageApi, url: httpx.URL, *, of_invoices: bool = True, count: bool = True) -> None:
        super().__init__(url, PAGE_SIZE)
        # The API could not count the collection, so the first page was fetched without a total.
        self.count_failed = False
        self._api = api
        self._of_invoices = of_invoices
        self._count = count

    def fetch(self, url: httpx.URL) -> Page:
        reply = self._request(url)
        if reply.body is None:
            raise self.absence(reply)
        members, total, view = map(reply.body.get, ("hydra:member", "hydra:totalItems", "hydra:view"))
        if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
            raise reply.failure("The reply is not a collection")
        return Page(
            reply,
            members,
            ids=[str(member.get("id") or member) for member in members],
            total=total if isinstance(total, int) and not self.pages else None,
            following=link_from(reply, view.get("hydra:next") if isinstance(view, dict) else None),
            may_link_past_the_end=True,
        )

    def _request(self, url: httpx.URL) -> Reply:
        """Requests a page. If the API cannot count the invoices, it asks for the first page again without a total."""
        if not self._of_invoices:
            return self._api.get(url, None if self.pages else _WITH_TOTAL, proves_health=False)
        get = partial(self._api.get, url, {"X-Pagination-Style": "cursor"})
        if self._count and not self.pages:
            try:
                return get(count_headers=_WITH_TOTAL)
            except CountFailed:
                self.count_failed = True
        return get()
