"""Opens indices shard by shard, and finds from which write on each shard must be listed again.

A run stores a `ListedIndex` beside the documents that it has listed. The next run passes that to `open_shards`, and
then needs to list only what `Shard.changes` matches. `sequence.py` has the proof that this misses nothing.

The *kept rows* are the rows of the kept listing, one for each document. A `Mark` is a sample of a shard's writes, by
which the next run recognizes that the shard still has the same history.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.core.window import Window
from consistencia_assets.systems.elasticsearch import sequence
from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import CONNECTIONS, Cluster, Json
from consistencia_assets.systems.elasticsearch.fields import TimeField
from consistencia_assets.systems.elasticsearch.paging import PointInTime
from consistencia_assets.systems.elasticsearch.queries import all_of, any_of, none_of
from consistencia_assets.systems.elasticsearch.sequence import Mark

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class IndexToList:
    """An index, and how the caller lists it."""

    index: Index
    # The field that puts a document in a window. The server must be able to filter by it.
    dated_by: TimeField
    # A digest of everything that decides how a document becomes a row. Kept rows with another digest are of no use.
    read_as: str


@dataclass(frozen=True)
class ListedShard:
    """What a run remembers of a shard that it has listed."""

    # A random number that the shard's kept rows carry. The shard gets a new one whenever it is listed afresh.
    id: int
    # None means that the shard had no document.
    mark: Mark | None


@dataclass(frozen=True)
class ListedIndex:
    """What a run remembers of an index that it has listed: its `Index.identity`, `IndexToList.read_as` and shards."""

    identity: str
    read_as: str
    shards: tuple[ListedShard, ...]


@dataclass(frozen=True)
class Shard:
    """A shard that is open at one point in time."""

    # The server's frozen view of the shard, through which it is searched.
    pit: PointInTime
    dated_by: TimeField
    # What to remember of the shard for the next run.
    listed: ListedShard
    # The kept rows up to this sequence number still represent the same writes. None means that no kept row is of use.
    since: int | None
    # The shard has kept rows, but its history no longer matches their Mark.
    has_lost_its_mark: bool = False

    def within(self, window: Window) -> Json | None:
        """A query for the shard's documents in the window."""
        return self.dated_by.within(window)

    def changes(self, window: Window, kept_window: Window) -> Json | None:
        """A query for what the kept rows lack: later writes, and the documents that are new to the window.

        `kept_window` is the window of the run that stored the kept rows.
        """
        if self.since is None:
            return self.within(window)
        new_to_the_window = none_of(self.within(kept_window))
        return all_of(self.within(window), any_of(sequence.written_since(self.since), new_to_the_window))


@dataclass(frozen=True)
class OpenShards:
    """Every shard of some indices, ready to be listed."""

    shards: Sequence[Shard]
    # What to remember of each index for the next run.
    indices: dict[str, ListedIndex]
    # For each index none of whose kept rows is of use, the reason as a clause.
    reasons: dict[str, str]

    @property
    def unrenewed(self) -> list[str]:
        """The name of the index, once for each shard that must be listed afresh although its index is unchanged."""
        return [shard.pit.index.name for shard in self.shards if shard.has_lost_its_mark]


def open_shards(
    cluster: Cluster, wanted: Sequence[IndexToList], kept: Mapping[str, ListedIndex], stack: ExitStack
) -> OpenShards:
    """Opens every shard of the indices until `stack` closes. `kept` is what the previous run remembered, by index."""
    reasons: dict[str, str] = {}
    openings: list[Callable[[], Shard]] = []
    for index_to_list in wanted:
        before = kept.get(index_to_list.index.name)
        # If nothing at all is kept, as in a first run, no index needs a reason of its own.
        if kept and (reason := _why_useless(before, index_to_list)):
            reasons[index_to_list.index.name], before = reason, None
        for number in range(int(index_to_list.index.settings["number_of_shards"])):
            earlier = before.shards[number] if before else None
            openings.append(partial(_open_shard, cluster, index_to_list, number, earlier, stack))
    shards = for_each(openings, lambda opening: opening())
    indices = {}
    for index_to_list in wanted:
        listed = tuple(shard.listed for shard in shards if shard.pit.index.name == index_to_list.index.name)
        indices[index_to_list.index.name] = ListedIndex(index_to_list.index.identity, index_to_list.read_as, listed)
    return OpenShards(shards, indices, reasons)


def for_each(items: Sequence[T], request: Callable[[T], R]) -> list[R]:
    """Makes the request for each item, on all the cluster's connections at once. The results keep the items' order."""

    def step(place: int) -> StepResult[tuple[int, R]]:
        return StepResult((place, request(items[place])))

    results = dict(run_on_threads((partial(step, place) for place in range(len(items))), CONNECTIONS))
    return [results[place] for place in range(len(items))]


def _why_useless(before: ListedIndex | None, now: IndexToList) -> str | None:
    """Why the kept rows of an index cannot be used, or None if they may be."""
    if before is None:
        return "no listing of it is kept"
    if before.identity != now.index.identity:
        return "it has been restored, or created again"
    if before.read_as != now.read_as:
        return "its mapping, or what is read from it, has changed"
    return None


def _open_shard(
    cluster: Cluster, wanted: IndexToList, number: int, earlier: ListedShard | None, stack: ExitStack
) -> Shard:
    """Opens one shard. It keeps its `earlier` id if it still has the same history, and otherwise gets a new one."""
    pit = PointInTime(cluster, wanted.index, stack, number)
    mark = sequence.read_mark(pit)
    # 63 bits fit in the warehouse's INT64.
    afresh = ListedShard(secrets.randbits(63), mark)
    # No kept row is of use if the shard is empty now, has no kept listing, or was empty when it was last listed.
    if not (mark and earlier and earlier.mark):
        return Shard(pit, wanted.dated_by, afresh, since=None)
    if (since := sequence.same_up_to(pit, earlier.mark)) is None:
        return Shard(pit, wanted.dated_by, afresh, since=None, has_lost_its_mark=True)
    return Shard(pit, wanted.dated_by, ListedShard(earlier.id, mark), since)
