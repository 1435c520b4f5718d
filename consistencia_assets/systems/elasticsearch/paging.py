"""Reads some fields of every document that a query matches. A read either is complete or raises.

Each index is read from a *snapshot*, which here is the server's frozen view of it: a point in time, or a scroll. The
snapshot's documents are counted first, and the pages must add up to that count.

A field is fetched from *doc values*, the server's copy of it by column, or from `_source`, the document's stored JSON.
"""

import gc
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.threads import Step, StepResult, run_on_threads
from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import (
    CONNECTIONS,
    Cluster,
    Forbidden,
    Json,
    exact_total,
    incomplete,
)
from consistencia_assets.systems.elasticsearch.fields import (
    Field,
    TimeField,
    every_source_value,
    every_value,
    only_value,
    source_value,
)
from consistencia_assets.systems.elasticsearch.hits import with_hits_as_columns
from consistencia_assets.systems.elasticsearch.queries import search_in

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

# How long the server keeps a snapshot open between two requests.
_KEEP_ALIVE = "5m"
# The snapshot of a single shard lives longer, because it waits for the other shards and for the warehouse.
_KEEP_SHARD_ALIVE = "30m"


@dataclass(frozen=True)
class CustomReader:
    """A caller's own way to read: the search parameters to send, and a function from hits to a batch."""

    request: Json
    batch: Callable[[list[Json]], pa.RecordBatch]


@dataclass(frozen=True)
class DocumentSelection:
    """Which documents of one index to read, and which of their fields.

    They arrive in batches with the columns `_index` and `_id`, and a column for each field. `_id` is slow to fetch, so
    it is sure to be filled only where a key is blank.
    """

    index: Index
    # None selects every document.
    query: Json | None
    # The fields that identify a document, and the other fields to read. `Field.is_value` marks those among the latter
    # that are compared with the other side.
    keys: tuple[Field, ...] = ()
    values: tuple[Field, ...] = ()
    # If this is given, it replaces `keys` and `values`, and decides the shape of the batches.
    reader: CustomReader | None = None
    # Whether to confirm in `_source` that a value is NULL. The doc values of a keyword leave out a text that is too
    # long.
    confirms_nulls: bool = False
    # Further columns of integers, each as its name and the path of a number or date field, such as `_seq_no`. The
    # column holds the field's least value in the document. These are fetched as sort keys, which costs the least.
    numbers: tuple[tuple[str, str], ...] = ()


# One page of documents, with the selection that it belongs to.
Page = tuple[DocumentSelection, pa.RecordBatch]


def read_all(
    cluster: Cluster, selections: Sequence[DocumentSelection], progress: Progress = ignore_progress
) -> Generator[Page, None, None]:
    """Streams every selected document from one snapshot of each index. A miscount raises after the last page."""
    with ExitStack() as stack:
        # Each index gets its own snapshot. Across several, some servers repeat the sort key and so skip documents.
        snapshots = [_open_snapshot(cluster, selection, stack) for selection in selections]
        for snapshot, batch in stack.enter_context(closing(read_snapshots(snapshots, progress))):
            yield snapshot.selection, batch


def read_snapshots(
    snapshots: Sequence["Snapshot"], progress: Progress = ignore_progress
) -> Generator[tuple["Snapshot", pa.RecordBatch], None, None]:
    """Streams the pages of open snapshots on several connections, and raises unless each adds up to its total."""
    # The smallest go first, so that none of them expires while it waits for a large one.
    snapshots = sorted(snapshots, key=lambda snapshot: snapshot.total)
    total = sum(snapshot.total for snapshot in snapshots)
    steps = [step for snapshot in snapshots for step in snapshot.first_steps(total)]
    received: Counter[Snapshot] = Counter()
    with without_cycle_collection(), closing(run_on_threads(steps, CONNECTIONS)) as pages:
        for snapshot, batch in pages:
            received[snapshot] += batch.num_rows
            progress("Listing the index", received.total(), total)
            if received[snapshot] > snapshot.total:
                raise snapshot.miscount_error(received[snapshot])
            yield snapshot, batch
        for snapshot in snapshots:
            if received[snapshot] != snapshot.total:
                raise snapshot.miscount_error(received[snapshot])


def read_in_one_search(cluster: Cluster, selections: Sequence[DocumentSelection]) -> pa.RecordBatch | None:
    """Reads selections that differ only in their index with one search, and no snapshot.

    It returns None if the documents do not fit in one page.
    """
    indices = [selection.index for selection in selections]
    size = min(index.page_size for index in indices)
    request = {**search_in(indices, selections[0].query), "size": size, "sort": ["_doc"], "track_total_hits": True}
    reply, batch = _fetch(partial(cluster.search, **request), selections[0])
    if batch.num_rows == exact_total(reply):
        return batch
    if batch.num_rows < size:
        raise incomplete(f"a look-up gave {batch.num_rows:,} of {exact_total(reply):,} documents")
    return None


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Pauses the garbage collector's search for cycles while the block runs.

    A parsed page is 60,000 containers with no cycle among them, and searching them takes most of a listing's time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Snapshot(ABC):
    """The documents of a selection as they were at one moment."""

    # How many documents the server counted. Exactly this many must arrive.
    total: int

    def __init__(self, cluster: Cluster, selection: DocumentSelection) -> None:
        self.cluster, self.selection = cluster, selection
        self.size = selection.index.page_size

    @abstractmethod
    def first_steps(self, total_of_all: int) -> list["Step[tuple[Snapshot, pa.RecordBatch]]"]:
        """A step for each connection that this snapshot will use. A step fetches a page, and schedules the next.

        `total_of_all` is the number of documents in all the snapshots that are being read together.
        """

    def miscount_error(self, received: int) -> SystemFault:
        return incomplete(f"{self.selection.index.name} gave {received:,} of {self.total:,} documents")


class PointInTime:
    """The server's frozen view of an index, or of one of its shards. It is released when `stack` closes."""

    def __init__(self, cluster: Cluster, index: Index, stack: ExitStack, shard: int | None = None) -> None:
        self.cluster, self.index = cluster, index
        where = {"index": search_in([index])["index"]}
        if shard is None:
            # Ask how many shards there should be. A point in time that is opened while some are down may cover, and
            # count, only the others.
            self.shards = cluster.search(**where, size=0, track_total_hits=False)["_shards"]["total"]
            self._life = _KEEP_ALIVE
        else:
            self.shards, self._life = 1, _KEEP_SHARD_ALIVE
            where["preference"] = f"_shards:{shard}"
        self.id = cluster.call(lambda es: es.open_point_in_time(**where, keep_alive=self._life))["id"]
        stack.callback(_release, cluster, lambda es: es.close_point_in_time(id=self.id))

    def search(self, query: Json | None, by_id: str | None = None, **request: Any) -> Json:
        """Searches this view.

        The server may give the view a new id with any reply. When several threads page at once, each passes as `by_id`
        the id from its own previous reply.
        """
        pit = {"id": by_id or self.id, "keep_alive": self._life}
        reply = self.cluster.search(pit=pit, query=search_in([self.index], query)["query"], **request)
        self.id = reply.get("pit_id", pit["id"])
        return reply

    def count(self, query: Json | None, **request: Any) -> Json:
        """Searches with an exact total, and raises unless exactly the expected number of shards answered."""
        # A server that has no hit to gather may report that its search terminated early, or miscount a sorted index. So
        # one hit is asked for.
        reply = self.search(query, **{"size": 1, "source": False, **request}, track_total_hits=True)
        if (answered := reply["_shards"]["total"]) < self.shards:
            raise incomplete(f"only {answered:d} of the {self.shards:d} shards of {self.index.name} answered")
        if answered > self.shards:
            raise incomplete(f"{answered:d} shards answered for {self.shards:d} of {self.index.name}")
        return reply


class PagedSnapshot(Snapshot):
    """A snapshot that is paged from a point in time. Several snapshots may share one point in time."""

    def __init__(self, pit: PointInTime, selection: DocumentSelection) -> None:
        super().__init__(pit.cluster, selection)
        self.pit = pit
        self.total = exact_total(pit.count(selection.query))

    def first_steps(self, total_of_all: int) -> list[Step[tuple[Snapshot, pa.RecordBatch]]]:
        """A step for each slice, which is a share of the documents that the server pages separately."""
        if self.total <= self.size:
            return [partial(self._page, self.pit.id, {})]
        # A shard is split into slices only to use connections that would be idle. Slicing is cheap, but not free.
        slices = min(CONNECTIONS, max(self.pit.shards, ceil(CONNECTIONS * self.total / total_of_all)))
        positions = [{"slice": {"id": number, "max": slices}} for number in range(slices)] if slices > 1 else [{}]
        return [partial(self._page, self.pit.id, position) for position in positions]

    def _page(self, pit: str, position: Json) -> StepResult[tuple[Snapshot, pa.RecordBatch]]:
        """Fetches one page, and schedules the next if it was full. `position` holds the slice and `search_after`."""

        def search(**fields: object) -> Json:
            nonlocal pit
            # `_doc` comes first, because when it sorts by `_shard_doc` alone, Elasticsearch visits every match for each
            # page.
            order = ["_doc", *(field for _, field in self.selection.numbers), "_shard_doc"]
            request = {"size": self.size, "sort": order, "track_total_hits": False, **position, **fields}
            reply = self.pit.search(self.selection.query, pit, **request)
            pit = reply.get("pit_id", pit)
            return reply

        reply, batch = _fetch(search, self.selection)
        if batch.num_rows < self.size:
            return StepResult((self, batch))
        last = reply["hits"]["hits"][-1]["sort"]
        # A custom reader's reply is plain JSON. Any other reply has its hits in Arrow.
        following = {**position, "search_after": last if self.selection.reader else last.as_py()}
        return StepResult((self, batch), [partial(self._page, pit, following)])


class _Scroll(Snapshot):
    """A snapshot that is paged with a scroll, for a role that may not use a point in time.

    It is slower, and has no slices. A page cannot be fetched a second time if its doc values turn out not to be enough,
    so each page comes with `_id` and `_source`. A retry may skip a page, which the count then shows.
    """

    def __init__(self, cluster: Cluster, selection: DocumentSelection, stack: ExitStack) -> None:
        super().__init__(cluster, selection)
        fields = _fetch_parameters(selection, from_source=True)
        self._parse = fields.get("parse")
        where = search_in([selection.index], selection.query)
        self._first = cluster.search(
            **where, **fields, scroll=_KEEP_ALIVE, size=self.size, sort=["_doc"], track_total_hits=True
        )
        self.id = self._first["_scroll_id"]
        stack.callback(_release, cluster, lambda es: es.clear_scroll(scroll_id=self.id))
        self.total = exact_total(self._first)

    def first_steps(self, total_of_all: int) -> list[Step[tuple[Snapshot, pa.RecordBatch]]]:
        return [partial(self._page, self._first)]

    def _page(self, first: Json | None = None) -> StepResult[tuple[Snapshot, pa.RecordBatch]]:
        """Fetches the next page, or takes the `first`, which came with the scroll.

        It schedules another if the page was full.
        """
        reply = first or self.cluster.scroll(self._parse, scroll_id=self.id, scroll=_KEEP_ALIVE)
        self.id = reply.get("_scroll_id", self.id)
        batch = _batch_of(reply, self.selection, from_source=True)
        return StepResult((self, batch), [self._page] if batch.num_rows == self.size else [])


def _open_snapshot(cluster: Cluster, selection: DocumentSelection, stack: ExitStack) -> Snapshot:
    """Opens a point in time or, if the role may not, a scroll. The snapshot is released when `stack` closes."""
    try:
        return PagedSnapshot(PointInTime(cluster, selection.index, stack), selection)
    except Forbidden:
        # Searching a point in time takes a privilege on the indices themselves. A scroll takes one on the alias.
        if selection.index.is_read_directly:
            raise
        return _Scroll(cluster, selection, stack)


def _release(cluster: Cluster, request: Callable[["Elasticsearch"], object]) -> None:
    """Makes the request that frees a snapshot on the server."""
    with suppress(SystemFault):  # The snapshot expires anyway, and the read is complete without this.
        cluster.call_once(request)


def _fetch(search: Callable[..., Json], selection: DocumentSelection) -> tuple[Json, pa.RecordBatch]:
    """Fetches one page with `search`, and returns the reply and its documents.

    `_id` and `_source` are slow to fetch, so it first tries doc values. It fetches the page again with `_source` if a
    key comes back blank, or if a NULL needs to be confirmed.
    """
    quick = _fetch_parameters(selection, from_source=False)
    keys = _fetch_parameters(replace(selection, values=()), from_source=False)
    # The quick way is tried only if every key has doc values. Where the other fields have them too, `_none_` keeps the
    # server from opening the stored documents at all.
    if not keys["source"] and "fields" not in keys:
        reply = search(**quick, **({} if quick["source"] or "fields" in quick else {"stored_fields": "_none_"}))
        batch = _batch_of(reply, selection, from_source=False)
        # Doc values leave out a text that is too long, but never a time, so only the NULLs of texts are in doubt.
        texts = [
            value_field
            for value_field in selection.values
            if value_field.is_value and not isinstance(value_field, TimeField)
        ]
        has_nulls = selection.confirms_nulls and any(batch[value_field.name].null_count for value_field in texts)
        if not (has_nulls or any(_has_blanks(batch[key.name]) for key in selection.keys)):
            return reply, batch
    reply = search(**_fetch_parameters(selection, from_source=True))
    return reply, _batch_of(reply, selection, from_source=True)


def _fetched_fields(selection: DocumentSelection, *, from_source: bool) -> Iterator[tuple[Field, str, Any]]:
    """Each way in which a field is fetched: the field, the search parameter, and the entry in that parameter.

    With `from_source`, a field that has doc values is fetched from `_source` too.
    """
    for field in (*selection.keys, *selection.values):
        if field.doc_values or field.in_source:
            yield field, *(quick := field.fetch_parameter(from_source=False))
            # Doc values are fetched as well, because `_source` lacks a value that the mapping copies in or holds
            # constant.
            if from_source and (slow := field.fetch_parameter(from_source=True)) != quick:
                yield field, *slow


def _fetch_parameters(selection: DocumentSelection, *, from_source: bool) -> Json:
    """The arguments of `Cluster.search` that fetch and parse the selection's fields."""
    if selection.reader:
        return selection.reader.request
    parameters = defaultdict(list)
    for _, parameter, entry in _fetched_fields(selection, from_source=from_source):
        parameters[parameter].append(entry)
    listed = [entry["field"] for way, entries in parameters.items() if way != "source" for entry in entries]
    return {"source": False, **parameters, "parse": partial(with_hits_as_columns, fields=listed)}


def _batch_of(reply: Json, selection: DocumentSelection, *, from_source: bool) -> pa.RecordBatch:
    """The documents of a reply as a batch. `from_source` must be what `_fetch_parameters` was given."""
    if selection.reader:
        return selection.reader.batch(reply["hits"]["hits"])
    hits, fetched = reply["hits"]["hits"], list(_fetched_fields(selection, from_source=from_source))
    index_name, document_id, source, sort, fields = hits.flatten()
    doc_values = dict(zip(fields.type.names, fields.flatten(), strict=True))
    sources = []
    if any(parameter == "source" for _, parameter, _ in fetched):
        sources = [orjson.loads(text or "{}") for text in source.to_pylist()]
    texts: dict[str, pa.Array] = {}
    for field, parameter, entry in fetched:
        if parameter == "source":
            value_in = every_source_value if field.is_value else source_value
            read = pa.array([value_in(document, entry) for document in sources], pa.string())
        else:
            read = (every_value if field.is_value else only_value)(doc_values[entry["field"]])
        # A field that was fetched in both ways takes its doc value where it has one.
        texts[field.name] = pc.coalesce(texts[field.name], read) if field.name in texts else read
    nulls = pa.nulls(len(hits), pa.string())
    index_names = ", ".join(pc.unique(index_name).to_pylist())
    columns = {
        field.name: field.decode(texts.get(field.name, nulls), index_names)
        for field in (*selection.keys, *selection.values)
    }
    # The first sort key is `_doc`, and the `numbers` follow it.
    columns |= {name: pc.list_element(sort, place) for place, (name, _) in enumerate(selection.numbers, 1)}
    return pa.record_batch({"_index": index_name, "_id": document_id, **columns})


def _has_blanks(keys: pa.Array) -> bool:
    return bool(keys.null_count or pc.any(pc.equal(pc.utf8_trim(keys, BLANKS), "")).as_py())
