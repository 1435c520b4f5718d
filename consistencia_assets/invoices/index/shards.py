"""Lists a window shard by shard, with what a later run needs in order to list only what has changed."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import pyarrow as pa

from consistencia_assets.core.progress import Progress
from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import as_documents, documents_of, selection_of
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.systems.elasticsearch import sequence
from consistencia_assets.systems.elasticsearch.cluster import CONNECTIONS, Cluster, Json
from consistencia_assets.systems.elasticsearch.dates import from_date_field
from consistencia_assets.systems.elasticsearch.fields import any_of
from consistencia_assets.systems.elasticsearch.paging import Pages, PointInTime, Selection, Snapshot, read_snapshots
from consistencia_assets.systems.elasticsearch.sequence import SEQ_NO, Mark, all_of
from consistencia_assets.warehouse.interface import Column, Schema

T = TypeVar("T")
R = TypeVar("R")

# Raise it with any change to how a document becomes a row, so that no row of the old kind is used.
_FORMAT = 1

NUMBERING = (
    Column("shard_id", "INT64", "Stands for one history of one shard, read in one way."),
    Column("seq_no", "INT64", "The document's `_seq_no`."),
    Column("issued_micros", "INT64", "Its `issuedat`, in microseconds since 1970."),
)


@dataclass(frozen=True)
class ListedShard:
    id: int
    # None: it had no document.
    mark: Mark | None


@dataclass(frozen=True)
class ListedIndex:
    """What an index was when it was listed."""

    identity: str
    # A digest of all that decides how a document becomes a row.
    read_as: str
    shards: tuple[ListedShard, ...]


@dataclass(frozen=True)
class Shard:
    """Open at one point in time."""

    of: InvoiceIndex
    pit: PointInTime
    listed: ListedShard
    # The number up to which the rows that an earlier run has kept still stand for the same writes. None: none do.
    since: int | None

    def changes(self, window: Window, kept_window: Window) -> Json | None:
        """What the kept rows cannot have: later writes, and what the window has moved over."""
        if self.since is None:
            return self.of.issued.within(window)
        entering = {"bool": {"must_not": [self.of.issued.within(kept_window)]}}
        return all_of(self.of.issued.within(window), any_of(sequence.written_since(self.since), entering))


@dataclass
class OpenShards:
    shards: list[Shard] = field(default_factory=list)
    indices: dict[str, ListedIndex] = field(default_factory=dict)
    # For each index of which nothing kept is of use, why.
    reasons: dict[str, str] = field(default_factory=dict)
    # For each shard whose kept rows are of no use though its index's are, that index.
    unrenewed: list[str] = field(default_factory=list)


def numbered_documents(layout: Layout, name: str) -> Schema:
    return Schema(name, (*documents_of(layout, name).columns, *NUMBERING))


def why_not_kept(one: InvoiceIndex, layout: Layout) -> str | None:
    if not (one.issued.searched and one.issued.doc_values):
        return "its issuedat is not a date that the server can filter and sort by"
    if any(len(layout.names[name]) > 1 for name in one.index.read_by):
        return "it is read through an alias of several indices"
    return sequence.why_not_numbered(one.index)


def open_shards(
    cluster: Cluster, layout: Layout, names: Iterable[str], kept: Mapping[str, ListedIndex], stack: ExitStack
) -> OpenShards:
    """Every shard of those indices, each with the mark from which it can be renewed, if there is one."""
    opened = OpenShards()

    def open_one(one: InvoiceIndex, earlier: Sequence[ListedShard], number: int) -> Shard:
        pit = PointInTime(cluster, one.index, stack, number)
        mark = sequence.read_mark(pit)
        if mark and earlier and (kept_mark := earlier[number].mark):
            if (since := sequence.same_up_to(pit, kept_mark)) is not None:
                return Shard(one, pit, ListedShard(earlier[number].id, mark), since)
            opened.unrenewed.append(one.index.name)
        return Shard(one, pit, ListedShard(secrets.randbits(63), mark), None)

    steps, known = [], {}
    for name in names:
        one, before = layout.mapped[name], kept.get(name)
        known[name] = identity, read_as = one.index.identity, _read_as(one, layout)
        if before and before.identity != identity:
            opened.reasons[name] = "it has been restored, or created again"
        elif before and before.read_as != read_as:
            opened.reasons[name] = "its mapping, or what is read from it, has changed"
        elif kept and not before:
            opened.reasons[name] = "no listing of it is kept"
        earlier = before.shards if before and name not in opened.reasons else ()
        steps += [partial(open_one, one, earlier, n) for n in range(int(one.index.settings["number_of_shards"]))]
    opened.shards = for_each(steps, lambda step: step())
    for name, (identity, read_as) in known.items():
        listed = tuple(shard.listed for shard in opened.shards if shard.of.index.name == name)
        opened.indices[name] = ListedIndex(identity, read_as, listed)
    return opened


def list_shards(
    layout: Layout, queries: Sequence[tuple[Shard, Json | None]], progress: Progress
) -> Iterator[pa.RecordBatch]:
    """Every document that each query matches in its shard, with NUMBERING, or an error after the last batch."""
    schema = numbered_documents(layout, "").arrow
    snapshots = for_each(queries, lambda asked: Pages(asked[0].pit, _numbered(asked[0].of, asked[1])))
    ids: dict[Snapshot, int] = {one: shard.listed.id for one, (shard, _) in zip(snapshots, queries, strict=True)}
    with closing(read_snapshots([one for one in snapshots if one.total], progress)) as pages:
        for snapshot, page in pages:
            shard_id = pa.repeat(pa.scalar(ids[snapshot], pa.int64()), page.num_rows)
            issued = from_date_field(page["_issued"].cast(pa.float64(), safe=False)).cast(pa.int64())
            yield pa.record_batch([*as_documents(page, layout).columns, shard_id, page[SEQ_NO], issued], schema)


def for_each(items: Sequence[T], request: Callable[[T], R]) -> list[R]:
    """In their order, though made side by side."""

    def step(place: int) -> StepResult[tuple[int, R]]:
        return StepResult((place, request(items[place])))

    results = dict(run_on_threads((partial(step, place) for place in range(len(items))), CONNECTIONS))
    return [results[place] for place in range(len(items))]


def _numbered(one: InvoiceIndex, query: Json | None) -> Selection:
    return replace(selection_of(one, query), numbers=((SEQ_NO, SEQ_NO), ("_issued", one.issued.path)))


def _read_as(one: InvoiceIndex, layout: Layout) -> str:
    selection = selection_of(one)
    fields = repr((selection.keys, selection.values, layout.value_columns))
    filters = [one.index.aliases.get(name, {}).get("filter") for name in one.index.read_by]
    text = json.dumps([_FORMAT, one.index.mappings, fields, filters], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
