"""Reads the keys of documents: all those of a window, or those with given ids."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.connectors.index.cluster import CONNECTIONS, MOST_HITS, Cluster, Json, exact_total, incomplete
from consistencia_assets.connectors.index.layout import ISSUED, RFC, UPDATED, UUID, Layout
from consistencia_assets.connectors.side_by_side import Done, Step, side_by_side
from consistencia_assets.connectors.warehouse.interface import Column, Schema
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.keys import BLANKS, normalise
from consistencia_assets.core.progress import Progress, unwatched
from consistencia_assets.core.times import epoch_millis
from consistencia_assets.core.window import Window

DOCUMENTS = Schema(
    "documents",
    (
        Column("index_name", "STRING", "The index that holds the document."),
        Column("uuid", "STRING", "Trimmed and in lower case. NULL unless the document has exactly one."),
        Column("rfc", "STRING", "Likewise."),
        Column("updatedat", "TIMESTAMP", "When Syntage last changed the invoice, as the document has it."),
        Column("document_id", "STRING", "`_id`, given at least where the uuid or the RFC is NULL."),
    ),
)

_KEEP_ALIVE = "5m"
_IDS_PER_LOOK = 4_000
# Doc values are cheaper than _source, and spare us its spellings of dates.
_KEYS_ONLY: Json = {
    "source": False,
    "docvalue_fields": [{"field": UUID}, {"field": RFC}, {"field": UPDATED, "format": "epoch_millis"}],
}
_FIELDS = pa.struct([(field, pa.list_(pa.string())) for field in (UUID, RFC, UPDATED)])
_HIT = pa.struct([("_index", pa.string()), ("_id", pa.string()), ("fields", _FIELDS)])


@dataclass(frozen=True)
class _Listing:
    """The window's documents in one index, at one point in time."""

    index: str
    query: Json
    point_in_time: str
    total: int
    shards: int


def list_window(
    cluster: Cluster, layout: Layout, window: Window, rfcs: Sequence[str] = (), progress: Progress = unwatched
) -> Iterator[pa.RecordBatch]:
    """Every document issued in the window, as DOCUMENTS, or an error after the last batch.

    With `rfcs`, at least those RFCs' documents, and perhaps others.
    """
    query = _window_query(window, rfcs)
    with _without_cycle_collection(), ExitStack() as stack:
        # One for each index: over several, some servers repeat the sort key and so skip documents.
        listings = [stack.enter_context(_open(cluster, index, query)) for index in layout.indices]
        # Smallest first, so that none waits, and expires, while a large one is read.
        listings.sort(key=lambda listing: listing.total)
        read = dict.fromkeys(layout.indices, 0)
        total = sum(listing.total for listing in listings)
        steps = [step for listing in listings for step in _slices(cluster, listing)]
        for index, batch in stack.enter_context(closing(side_by_side(steps, CONNECTIONS))):
            read[index] += batch.num_rows
            progress("Listing the index", sum(read.values()), total)
            if sum(read.values()) > total:
                break
            yield batch
        for listing in listings:
            if read[listing.index] != listing.total:
                raise incomplete(f"{listing.index} gave {read[listing.index]:,} of {listing.total:,} documents")


def find(cluster: Cluster, layout: Layout, spellings: Iterable[str]) -> Iterator[pa.RecordBatch]:
    """The live documents with these ids, as spelt or in either case, at any date and under any routing."""

    def look(ids: list[str]) -> Done[pa.RecordBatch]:
        return Done(_batch(search_ids(cluster, layout, ids, stored_fields="_none_", **_KEYS_ONLY)))

    with _without_cycle_collection():
        yield from side_by_side((partial(look, ids) for ids in id_batches(spellings)), CONNECTIONS)


def id_batches(spellings: Iterable[str]) -> Iterator[list[str]]:
    """The ids to ask for, since `_id` is case-sensitive."""
    ids: set[str] = set()
    for spelt in spellings:
        ids.update((spelt, spelt.strip(BLANKS), normalise(spelt), normalise(spelt).upper()))
        if len(ids) >= _IDS_PER_LOOK:
            yield list(ids)
            ids.clear()
    if ids:
        yield list(ids)


def search_ids(cluster: Cluster, layout: Layout, ids: list[str], **fields: object) -> list[Json]:
    """Every hit for the ids. A search, not a get: a get without the right routing misses."""
    reply = cluster.search(
        index=layout.indices,
        query={"ids": {"values": ids}},
        size=MOST_HITS,
        sort=["_doc"],
        track_total_hits=True,
        **fields,
    )
    hits: list[Json] = reply["hits"]["hits"]
    if len(hits) == exact_total(reply):
        return hits
    if len(hits) < MOST_HITS or len(ids) == 1:
        raise incomplete(f"a look by id gave {len(hits):,} of {exact_total(reply):,} documents")
    halves = ids[: len(ids) // 2], ids[len(ids) // 2 :]
    return [hit for half in halves for hit in search_ids(cluster, layout, half, **fields)]


def rfc_query(rfcs: Sequence[str]) -> Json:
    """Matches the RFCs in any case and with anything around them."""

    def either_case(letter: str) -> str:
        if letter.isalnum():
            return f"[{letter}{letter.upper()}]"
        return f"\\{letter}"

    patterns = [f".*{''.join(map(either_case, rfc))}.*" for rfc in rfcs]
    return {"bool": {"should": [{"regexp": {RFC: pattern}} for pattern in patterns]}}


def _window_query(window: Window, rfcs: Sequence[str]) -> Json:
    bounds = {"gte": epoch_millis(window.lower), "lt": epoch_millis(window.end), "format": "epoch_millis"}
    issued = {"range": {ISSUED: bounds}}
    # A server takes only so many clauses, and with that many RFCs a filter saves little.
    return {"bool": {"filter": [issued, rfc_query(rfcs)]}} if 0 < len(rfcs) <= 100 else issued


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """A page is 60,000 containers and no cycle. Searching them for one takes most of a listing's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _open(cluster: Cluster, index: str, query: Json) -> Iterator[_Listing]:
    # A point in time opened on a red index may cover, and count, only the shards that were up.
    shards = cluster.search(index=index, size=0, track_total_hits=False)["_shards"]["total"]
    point_in_time = cluster.call(lambda es: es.open_point_in_time(index=index, keep_alive=_KEEP_ALIVE))["id"]
    try:
        count = cluster.search(pit={"id": point_in_time}, query=query, size=0, track_total_hits=True)
        if count["_shards"]["total"] != shards:
            raise incomplete(f"only {count['_shards']['total']} of the {shards} shards of {index} answered")
        yield _Listing(index, query, point_in_time, exact_total(count), shards)
    finally:
        with suppress(SystemFault):  # It expires by itself, and the read stands or falls without this.
            cluster.call_once(lambda es: es.close_point_in_time(id=point_in_time))


def _slices(cluster: Cluster, listing: _Listing) -> list[Step[tuple[str, pa.RecordBatch]]]:
    # Whole shards only: slicing within one can cost a pass over all its ids for every page.
    slices = min(listing.shards, CONNECTIONS) if listing.total > MOST_HITS else 1
    pit = {"id": listing.point_in_time, "keep_alive": _KEEP_ALIVE}
    positions = [{"slice": {"id": number, "max": slices}} for number in range(slices)] if slices > 1 else [{}]
    return [partial(_page, cluster, listing, {"pit": pit, **position}) for position in positions]


def _page(cluster: Cluster, listing: _Listing, position: Json) -> Done[tuple[str, pa.RecordBatch]]:
    request = {
        "query": listing.query,
        "size": MOST_HITS,
        "sort": [{"_shard_doc": "asc"}],
        "track_total_hits": False,
        **_KEYS_ONLY,
        **position,
    }
    reply = cluster.search(stored_fields="_none_", **request)
    hits = reply["hits"]["hits"]
    batch = _batch(hits)
    if batch["uuid"].null_count or batch["rfc"].null_count:
        # Only `_id` can name a document without keys. It is slow to fetch, so only this page does.
        batch = _batch(cluster.search(**request)["hits"]["hits"])
    if len(hits) < MOST_HITS:
        return Done((listing.index, batch))
    pit = {**position["pit"], "id": reply.get("pit_id", position["pit"]["id"])}
    following = {**position, "pit": pit, "search_after": hits[-1]["sort"]}
    return Done((listing.index, batch), [partial(_page, cluster, listing, following)])


def _batch(hits: list[Json]) -> pa.RecordBatch:
    index_name, document_id, fields = pa.array(hits, _HIT).flatten()
    uuid, rfc, updated = map(_only_value, fields.flatten())
    # By way of a float, since a date_nanos field has decimals.
    millis = pc.floor(updated.cast(pa.float64())).cast(pa.int64())
    updatedat = millis.cast(pa.timestamp("ms", "UTC")).cast(pa.timestamp("us", "UTC"))
    return pa.record_batch([index_name, _key(uuid), _key(rfc), updatedat, document_id], DOCUMENTS.arrow)


def _only_value(lists: pa.ListArray) -> pa.Array:
    single = pc.equal(pc.list_value_length(lists), 1)
    return lists.values.take(pc.if_else(single, lists.offsets[:-1], None))


def _key(spelt: pa.Array) -> pa.Array:
    key = pc.utf8_lower(pc.utf8_trim(spelt, BLANKS))
    return pc.if_else(pc.equal(key, ""), None, key)
