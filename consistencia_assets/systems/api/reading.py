"""Lists every row of a declared API, and keeps the rows of the listings that were proved complete."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import httpx
import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.placeholders import filled
from consistencia_assets.core.progress import Progress
from consistencia_assets.core.threads import Step, StepResult, run_on_threads
from consistencia_assets.systems.api import paging
from consistencia_assets.systems.api.client import CONNECTIONS, Reply, RequestFailed
from consistencia_assets.systems.api.declaration import Endpoint
from consistencia_assets.systems.api.declared_client import DeclaredClient
from consistencia_assets.systems.api.listing import Inconsistent, Listing, Member, Page, Proof, count_shared
from consistencia_assets.systems.exact_json import plain_text
from consistencia_assets.systems.untyped_rows import StoredBlock, UntypedRows

T = TypeVar("T")
# A filter that few rows meet can give many empty pages in a row. So many are a loop of links that never repeat.
_MOST_EMPTY_PAGES = 100


class DeclaredListing(Listing):
    """One listing of an endpoint. `inherited` has the columns that each row takes from a parent's."""

    def __init__(self, client: DeclaredClient, endpoint: Endpoint, inherited: Mapping[str, Any] | None = None) -> None:
        super().__init__(client.url(endpoint.path))
        self._client, self._endpoint, self._inherited = client, endpoint, inherited
        # Whether the latest page had fewer rows than the one before it.
        self._was_short = False
        # The ids of the latest page, if the next one is asked to start with its last row again.
        self._overlapped: list[str] = []

    def fetch(self, url: httpx.URL) -> Page:
        endpoint, reply = self._endpoint, self._client.get(url)
        is_blind = paging.is_paged_blindly(endpoint)
        if reply.body is None:
            # Some APIs answer a page past the end with a 404, and so does a proxy in an outage. Only the total, or a
            # page that was not full, tells which it is.
            if self.pages and is_blind and (self.total is not None or self._was_short):
                return Page(reply, [], [], None, None, may_link_past_the_end=True)
            raise self.absence(reply)
        rows = paging.rows_of(reply, endpoint.rows, "rows")
        paging.require_no_errors(reply)
        total = paging.total_of(reply, endpoint)
        self._was_short = len(rows) < self._full_page
        new_rows = self._past_the_overlap(reply, rows) if endpoint.offset_parameter else rows
        following = paging.next_page_of(reply, url, endpoint, rows) if new_rows or not is_blind else None
        rows = new_rows
        if following and not rows and self._empty_pages >= _MOST_EMPTY_PAGES:
            raise reply.failure(f"Over {_MOST_EMPTY_PAGES:,} pages in a row are empty, and each links to another")
        if following:
            is_numbered = endpoint.page_parameter or endpoint.offset_parameter or paging.has_a_position(following)
            self.goes_by_position |= bool(is_numbered and not self._overlapped and not self._has_all(total, rows))
        # A second listing would stop at the same page, and what passes for the total of a single page may be that
        # page's own count. So neither would show that the paging was misread.
        is_unproved = total is None or (not self.pages and total == len(rows))
        if not following and is_unproved:
            only_rows = None if self.pages else len(rows)
            if sign := next(paging.signs_of_more(reply, only_rows, links_count=not is_blind), None):
                where = foreign(f" in {sign}", "")
                raise reply.failure(f"The reply seems to announce another page{where}, and the declaration finds none")
        if self._inherited:
            rows = [{**row, **self._inherited} for row in rows]
        following = following and self._client.with_own_query(following)
        if not (following or self.pages) and total is not None and total > len(rows) and not is_blind:
            path = f"next: {endpoint.next}" if endpoint.next else f"cursor: {endpoint.cursor}"
            cause = f"`{path}` finds nothing" if endpoint.next or endpoint.cursor else "no way of paging is declared"
            raise reply.failure(f"Listed {len(rows):,} of a total of {total:,}, and {cause}", Inconsistent)
        return Page(reply, rows, list(map(self._id_of, rows)), total, following, may_link_past_the_end=is_blind)

    def _has_all(self, total: int | None, rows: list[Member]) -> bool:
        """Whether this is the first page and has every row, so that none can move between two pages."""
        return not self.pages and len(rows) == total

    def require_no_page_zero(self) -> None:
        """Raises if this finished listing started at page 1, and a page 0 has other rows.

        Without a total, nothing else would show that. An API that counts from 1 refuses page 0, or gives page 1 for it.
        """
        url, name = self._client.url(self._endpoint.path), self._endpoint.page_parameter
        if not name or int(url.params[name]) != 1:
            return
        try:
            reply = self._client.get(url.copy_set_param(name, 0))
            rows = paging.rows_of(reply, self._endpoint.rows, "rows")
        except RequestFailed:
            return
        ids = pa.array({hash(self._id_of({**row, **(self._inherited or {})})) for row in rows}, pa.int64())
        if rows and not count_shared(ids, self.distinct_ids()):
            raise reply.failure(f"It counts its pages from 0, so the first was skipped. Write {name}=0 in `path`")

    def _past_the_overlap(self, reply: Reply, rows: list[Member]) -> list[Member]:
        """The page without the row that it shares with the previous one. It raises if the two do not overlap.

        Deleting a row that has been read moves an unread one to a page that has been read. If another row is added
        meanwhile, the total does not show that.
        """
        previous, ids = self._overlapped, list(map(self._id_of, rows))
        self._overlapped = ids if len(ids) > 1 else []
        if previous and not (ids and ids[0] in previous):
            raise reply.failure("Its rows moved between two pages", Inconsistent)
        return rows[1:] if previous and ids[0] == previous[-1] else rows

    def _id_of(self, row: Member) -> str:
        """A row that lacks its id is told from the others by all its values."""
        parts = [paging.column_of(row, name) for name in self._endpoint.id]
        return repr(parts if parts and None not in parts else row)


@dataclass(frozen=True)
class Listed:
    """The rows of one or more complete listings."""

    blocks: Sequence[StoredBlock]
    # How many requests it would take to list them again.
    requests: int
    # How many rows came a second time, and were dropped.
    repeated: int
    # Whether some listing had no total, and was proved by another.
    lacked_a_total: bool

    @classmethod
    def joined(cls, parts: Sequence["Listed"]) -> "Listed":
        return cls(
            [block for part in parts for block in part.blocks],
            sum(part.requests for part in parts),
            sum(part.repeated for part in parts),
            any(part.lacked_a_total for part in parts),
        )


@dataclass(frozen=True)
class Reader:
    """Lists endpoints within the client's session, and stores their rows in the spool of `rows`."""

    client: DeclaredClient
    rows: UntypedRows
    progress: Progress

    def list_completely(self, endpoint: Endpoint, inherited: Mapping[str, Any] | None = None) -> Listed:
        """Lists the endpoint until a listing is proved complete. It raises RequestFailed if none is."""
        proof, earlier_size = Proof(), None
        while True:
            listing = DeclaredListing(self.client, endpoint, inherited)
            try:
                blocks, contents = self._read(listing, shows_progress=inherited is None)
            except RequestFailed as failure:
                if not (another := proof.after_failure(failure)):
                    raise
                proof = another
                continue
            if proof.is_met_by(listing):
                break
            proof, earlier_size = proof.after_unproved(listing), len(contents)
        if has_no_total := listing.total is None:
            listing.require_no_page_zero()
        # A row that both listings gave twice is there twice, and was not repeated by the paging.
        is_by_paging = listing.repeats_an_id and not (has_no_total and len(contents) == earlier_size)
        blocks, repeated = _without_repeats(blocks, contents) if is_by_paging else (blocks, 0)
        requests = listing.pages * (2 if has_no_total or listing.goes_by_position else 1)
        return Listed(blocks, requests, repeated, has_no_total)

    def list_for_each(self, parents: Endpoint, endpoint: Endpoint, columns: Mapping[str, str]) -> Listed:
        """Lists the endpoint once for each row of `parents`. `columns` is as for `child_of`."""
        parents_listed, children = self.list_completely(parents), []
        stored = self.rows.with_blocks(parents_listed.blocks)
        # Two parents may lead to one collection, which must not be listed twice.
        pairs = (child_of(endpoint, columns, parent) for parent in stored.objects())
        wanted = {(child, repr(inherited)): (child, inherited) for child, inherited in pairs}.values()
        for listed in self.in_parallel(partial(self.list_completely, *pair) for pair in wanted):
            children.append(listed)
            self.progress(f"Listing {self.rows.label}", len(children), len(wanted))
        return Listed.joined([replace(parents_listed, blocks=(), repeated=0), *children])

    def in_parallel(self, calls: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Yields the result of each call as it ends. After a failure, the calls under way make no further request."""

        def step(call: Callable[[], T]) -> Step[T]:
            def run() -> StepResult[T]:
                try:
                    return StepResult(call())
                except RequestFailed as failure:
                    raise self.client.stop(describe(failure), transient=failure.transient) from None

            return run

        with closing(run_on_threads(map(step, calls), CONNECTIONS)) as results:
            yield from results

    def _read(self, listing: Listing, *, shows_progress: bool) -> tuple[list[StoredBlock], Sequence[int]]:
        """Reads the listing to its end. Returns a block for each page, and a hash of each row's content."""
        blocks, contents = [], array("q")
        while not listing.finished:
            if members := listing.next_page():
                blocks.append(self.rows.store_objects(members))
                contents.extend(map(hash, map(repr, members)))
            if shows_progress:
                self.progress(f"Listing {self.rows.label}", len(contents), listing.total)
        return blocks, contents


def child_of(endpoint: Endpoint, columns: Mapping[str, str], parent: Member) -> tuple[Endpoint, dict[str, Any]]:
    """The endpoint for one parent's row, and the values that its rows inherit.

    `columns` has the name of each inherited column, with the parent's name for it.
    """

    def value_of(name: str) -> Any:
        if (value := paging.column_of(parent, name)) is None or value == "":
            raise RequestFailed("api", f"A row of `for_each` has no {name}")
        return value

    path = filled(endpoint.path, lambda name: paging.segment(plain_text(value_of(name))))
    return replace(endpoint, path=path), {own: value_of(name) for own, name in columns.items()}


def _without_repeats(blocks: Sequence[StoredBlock], contents: Sequence[int]) -> tuple[list[StoredBlock], int]:
    """The blocks with only the first of the rows that have one content, and the number of rows that were dropped.

    Rows that share an id and differ are all kept, so that the comparison sees them.
    """
    hashes = pa.array(contents, pa.int64())
    # A row's rank among equal rows is the lowest of their ranks only if it comes first.
    is_first = pc.equal(pc.rank(hashes, tiebreaker="first"), pc.rank(hashes, tiebreaker="min"))
    starts = accumulate((block.size for block in blocks), initial=0)
    kept = [
        replace(block, mask=is_first.slice(start, block.size)) for block, start in zip(blocks, starts, strict=False)
    ]
    return kept, is_first.false_count
