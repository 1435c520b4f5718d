"""Reads some fields of every document that a query matches: completely, or it raises."""

import gc
from abc import ABC, abstractmethod
from collections import defaultdict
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
    MOST_HITS,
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

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

_KEEP_ALIVE = "5m"
# That of a single shard waits for the other shards, and for the warehouse.
_KEEP_SHARD_ALIVE = "30m"


@dataclass(frozen=True)
class Reader:
    """The search parameters that fetch some columns, and what makes a batch of the hits."""

    request: Json
    batch: Callable[[list[Json]], pa.RecordBatch]


@dataclass(frozen=True)
class Selection:
    """Gives batches with `_index`, `_id` and a column for each field. `_id` is there at least where a key is blank."""

    index: Index
    # None: every document.
    query: Json | None
    keys: tuple[Field, ...] = ()
    values: tuple[Field, ...] = ()
    # In place of the fields, for batches of another shape.
    reader: Reader | None = None
    # A keyword's doc values leave out a text that is too long, so only `_source` can show that a value is NULL.
    confirms_nulls: bool = False
    # For further columns, the number or date field whose least value each holds. As sort keys they cost the least.
    numbers: tuple[tuple[str, str], ...] = ()


Page = tuple[Selection, pa.RecordBatch]


def read_all(
    cluster: Cluster, selections: Sequence[Selection], progress: Progress = ignore_progress
) -> Generator[Page, None, None]:
    """Every document selected, from one snapshot of each index, or an error after the last page."""
    with ExitStack() as stack:
        # One for each index: over several, some servers repeat the sort key and so skip documents.
        snapshots = [_open(cluster, selection, stack) for selection in selections]
        for snapshot, batch in stack.enter_context(closing(read_snapshots(snapshots, progress))):
            yield snapshot.selection, batch


def read_snapshots(
    snapshots: Sequence["Snapshot"], progress: Progress = ignore_progress
) -> Generator[tuple["Snapshot", pa.RecordBatch], None, None]:
    """Likewise, of snapshots that are open."""
    # Smallest first, so that none waits, and expires, while a large one is read.
    snapshots = sorted(snapshots, key=lambda snapshot: snapshot.total)
    total = sum(snapshot.total for snapshot in snapshots)
    steps = [step for snapshot in snapshots for step in snapshot.first_steps(total)]
    with without_cycle_collection(), closing(run_on_threads(steps, CONNECTIONS)) as pages:
        for snapshot, batch in pages:
            snapshot.read += batch.num_rows
            progress("Listing the index", sum(one.read for one in snapshots), total)
            if snapshot.read > snapshot.total:
                raise snapshot.miscounted()
            yield snapshot, batch
        for snapshot in snapshots:
            if snapshot.read != snapshot.total:
                raise snapshot.miscounted()


def read_in_one_search(cluster: Cluster, selections: Sequence[Selection]) -> pa.RecordBatch | None:
    """The live documents of selections that differ only in their index, or None if they are more than a page."""
    indices = [selection.index for selection in selections]
    size = min(index.page_size for index in indices)
    request = {**scope(indices, selections[0].query), "size": size, "sort": ["_doc"], "track_total_hits": True}
    reply, batch = _fetch(partial(cluster.search, **request), selections[0])
    if batch.num_rows == exact_total(reply):
        return batch
    if batch.num_rows < size:
        raise incomplete(f"a look-up gave {batch.num_rows:,} of {exact_total(reply):,} documents")
    return None


def distinct_values(cluster: Cluster, index: Index, field: str) -> list[str] | None:
    """Every value among a keyword's doc values, or None if they are more than a page."""
    aggs = {"values": {"terms": {"field": field, "size": MOST_HITS}}}
    # With no hit and no total to gather, a server may call its search terminated early.
    reply = cluster.search(**scope([index]), aggs=aggs, size=1, source=False, track_total_hits=True)
    found = reply["aggregations"]["values"]
    return None if found["sum_other_doc_count"] else [bucket["key"] for bucket in found["buckets"]]


def scope(indices: Sequence[Index], query: Json | None = None) -> Json:
    """The `index` and `query` of a search of these indices alone, though an alias may stand for more."""
    query = query or {"match_all": {}}
    if not all(index.is_read_directly for index in indices):
        query = {"bool": {"filter": [{"terms": {"_index": [index.name for index in indices]}}, query]}}
    return {"index": sorted({name for index in indices for name in index.read_by}), "query": query}


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """A page is 60,000 containers and no cycle. Searching them for one takes most of a listing's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Snapshot(ABC):
    """A selection's documents at one moment."""

    total: int

    def __init__(self, cluster: Cluster, selection: Selection) -> None:
        self.cluster, self.selection = cluster, selection
        self.size = selection.index.page_size
        self.read = 0

    @abstractmethod
    def first_steps(self, of_all: int) -> list["Step[tuple[Snapshot, pa.RecordBatch]]"]:
        """A request for each connection that it will use, given the size of all the snapshots being read."""

    def miscounted(self) -> SystemFault:
        return incomplete(f"{self.selection.index.name} gave {self.read:,} of {self.total:,} documents")


class PointInTime:
    """An index, or one shard of it, as it is now. It lasts until the stack closes."""

    def __init__(self, cluster: Cluster, index: Index, stack: ExitStack, shard: int | None = None) -> None:
        self.cluster, self.index = cluster, index
        where = {"index": scope([index])["index"]}
        if shard is None:
            # A point in time opened on a red index may cover, and count, only the shards that were up.
            self.shards = cluster.search(**where, size=0, track_total_hits=False)["_shards"]["total"]
            self._life = _KEEP_ALIVE
        else:
            self.shards, self._life = 1, _KEEP_SHARD_ALIVE
            where["preference"] = f"_shards:{shard}"
        self.id = cluster.call(lambda es: es.open_point_in_time(**where, keep_alive=self._life))["id"]
        stack.callback(_release, cluster, lambda es: es.close_point_in_time(id=self.id))

    def search(self, query: Json | None, by_id: str | None = None, **request: Any) -> Json:
        pit = {"id": by_id or self.id, "keep_alive": self._life}
        reply = self.cluster.search(pit=pit, query=scope([self.index], query)["query"], **request)
        self.id = reply.get("pit_id", pit["id"])  # Any reply may change it.
        return reply

    def count(self, query: Json | None, **request: Any) -> Json:
        """A reply with the exact total, from the shards that were asked for."""
        # With no hit to gather, a server may call its search terminated early, or miscount a sorted index.
        reply = self.search(query, **{"size": 1, "source": False, **request}, track_total_hits=True)
        if (answered := reply["_shards"]["total"]) < self.shards:
            raise incomplete(f"only {answered:d} of the {self.shards:d} shards of {self.index.name} answered")
        if answered > self.shards:
            raise incomplete(f"{answered:d} shards answered for {self.shards:d} of {self.index.name}")
        return reply


class Pages(Snapshot):
    """From a point in time, which may serve several."""

    def __init__(self, pit: PointInTime, selection: Selection) -> None:
        super().__init__(pit.cluster, selection)
        self.pit = pit
        self.total = exact_total(pit.count(selection.query))

    def first_steps(self, of_all: int) -> list[Step[tuple[Snapshot, pa.RecordBatch]]]:
        if self.total <= self.size:
            return [partial(self._page, self.pit.id, {})]
        # A shard is split only to use connections that would be idle: that is cheap, but not free.
        slices = min(CONNECTIONS, max(self.pit.shards, ceil(CONNECTIONS * self.total / of_all)))
        positions = [{"slice": {"id": number, "max": slices}} for number in range(slices)] if slices > 1 else [{}]
        return [partial(self._page, self.pit.id, position) for position in positions]

    def _page(self, pit: str, position: Json) -> StepResult[tuple[Snapshot, pa.RecordBatch]]:
        def search(**fields: object) -> Json:
            nonlocal pit
            # By `_shard_doc` alone, Elasticsearch passes over every match for each page.
            order = ["_doc", *(field for _, field in self.selection.numbers), "_shard_doc"]
            request = {"size": self.size, "sort": order, "track_total_hits": False, **position, **fields}
            reply = self.pit.search(self.selection.query, pit, **request)
            pit = reply.get("pit_id", pit)
            return reply

        reply, batch = _fetch(search, self.selection)
        if batch.num_rows < self.size:
            return StepResult((self, batch))
        last = reply["hits"]["hits"][-1]["sort"]
        following = {**position, "search_after": last if self.selection.reader else last.as_py()}
        return StepResult((self, batch), [partial(self._page, pit, following)])


class _Scroll(Snapshot):
    """Slower: it has no slices, and a page cannot be fetched twice, so each comes with `_id` and `_source`.

    A retry may skip a page, which the count then shows.
    """

    def __init__(self, cluster: Cluster, selection: Selection, stack: ExitStack) -> None:
        super().__init__(cluster, selection)
        fields = _request(selection, from_source=True)
        self._parse = fields.get("parse")
        where = scope([selection.index], selection.query)
        self._first = cluster.search(
            **where, **fields, scroll=_KEEP_ALIVE, size=self.size, sort=["_doc"], track_total_hits=True
        )
        self.id = self._first["_scroll_id"]
        stack.callback(_release, cluster, lambda es: es.clear_scroll(scroll_id=self.id))
        self.total = exact_total(self._first)

    def first_steps(self, of_all: int) -> list[Step[tuple[Snapshot, pa.RecordBatch]]]:
        return [partial(self._page, self._first)]

    def _page(self, first: Json | None = None) -> StepResult[tuple[Snapshot, pa.RecordBatch]]:
        reply = first or self.cluster.scroll(self._parse, scroll_id=self.id, scroll=_KEEP_ALIVE)
        self.id = reply.get("_scroll_id", self.id)
        batch = _batch(reply, self.selection, from_source=True)
        return StepResult((self, batch), [self._page] if batch.num_rows == self.size else [])


def _open(cluster: Cluster, selection: Selection, stack: ExitStack) -> Snapshot:
    try:
        return Pages(PointInTime(cluster, selection.index, stack), selection)
    except Forbidden:
        # Searching a point in time takes a privilege on the indices themselves. A scroll takes one on the alias.
        if selection.index.is_read_directly:
            raise
        return _Scroll(cluster, selection, stack)


def _release(cluster: Cluster, request: Callable[["Elasticsearch"], object]) -> None:
    with suppress(SystemFault):  # It expires by itself, and the read stands or falls without this.
        cluster.call_once(request)


def _fetch(search: Callable[..., Json], selection: Selection) -> tuple[Json, pa.RecordBatch]:
    """`_id` and `_source` are slow to fetch, so a page has them only if doc values do not give all its keys."""
    quick = _request(selection, from_source=False)
    keys = _request(replace(selection, values=()), from_source=False)
    if not keys["source"] and "fields" not in keys:
        reply = search(**quick, **({} if quick["source"] or "fields" in quick else {"stored_fields": "_none_"}))
        batch = _batch(reply, selection, from_source=False)
        texts = [one for one in selection.values if one.is_value and not isinstance(one, TimeField)]
        has_nulls = selection.confirms_nulls and any(batch[one.name].null_count for one in texts)
        if not (has_nulls or any(_has_blanks(batch[key.name]) for key in selection.keys)):
            return reply, batch
    reply = search(**_request(selection, from_source=True))
    return reply, _batch(reply, selection, from_source=True)


def _asked(selection: Selection, *, from_source: bool) -> Iterator[tuple[Field, str, Any]]:
    for field in (*selection.keys, *selection.values):
        if field.doc_values or field.in_source:
            yield field, *(quick := field.ask(from_source=False))
            # Both, since `_source` lacks a value that the mapping copies in or holds constant.
            if from_source and (slow := field.ask(from_source=True)) != quick:
                yield field, *slow


def _request(selection: Selection, *, from_source: bool) -> Json:
    if selection.reader:
        return selection.reader.request
    parameters = defaultdict(list)
    for _, parameter, entry in _asked(selection, from_source=from_source):
        parameters[parameter].append(entry)
    listed = [entry["field"] for way, entries in parameters.items() if way != "source" for entry in entries]
    return {"source": False, **parameters, "parse": partial(with_hits_as_columns, fields=listed)}


def _batch(reply: Json, selection: Selection, *, from_source: bool) -> pa.RecordBatch:
    if selection.reader:
        return selection.reader.batch(reply["hits"]["hits"])
    hits, asked = reply["hits"]["hits"], list(_asked(selection, from_source=from_source))
    index_name, document_id, source, sort, fields = hits.flatten()
    lists = dict(zip(fields.type.names, fields.flatten(), strict=True))
    sources = [orjson.loads(one or "{}") for one in source.to_pylist()] if "source" in (one[1] for one in asked) else []
    texts: dict[str, pa.Array] = {}
    for field, way, entry in asked:
        if way == "source":
            value = every_source_value if field.is_value else source_value
            read = pa.array([value(one, entry) for one in sources], pa.string())
        else:
            read = (every_value if field.is_value else only_value)(lists[entry["field"]])
        texts[field.name] = pc.coalesce(texts[field.name], read) if field.name in texts else read
    nothing = pa.nulls(len(hits), pa.string())
    where = ", ".join(pc.unique(index_name).to_pylist())
    columns = {f.name: f.decode(texts.get(f.name, nothing), where) for f in (*selection.keys, *selection.values)}
    columns |= {name: pc.list_element(sort, place) for place, (name, _) in enumerate(selection.numbers, 1)}
    return pa.record_batch({"_index": index_name, "_id": document_id, **columns})


def _has_blanks(keys: pa.Array) -> bool:
    return bool(keys.null_count or pc.any(pc.equal(pc.utf8_trim(keys, BLANKS), "")).as_py())
