"""Proves by sequence numbers that the documents which an earlier run listed are still all that a shard has.

Each write gives a document a new `_seq_no`, so within one history of a shard, a number identifies one version of one
document. Two things are left to prove: that the history is the same (`same_up_to`), and that the same numbers are still
*live*, which means that their documents have been neither rewritten nor deleted (`unproved_parts`).

The second proof is made for each *part*, a range of consecutive numbers, and takes each number to occur once. But a
shard that was shrunk from several shards starts with all their numbers, so a number may repeat. The caller must count a
part in which it has seen a number twice as unproved.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import MOST_HITS, Json, exact_total, incomplete
from consistencia_assets.systems.elasticsearch.paging import PointInTime
from consistencia_assets.systems.elasticsearch.queries import all_of, any_of

SEQ_NO = "_seq_no"
# A shard is proved, or listed again, in *parts* of this many consecutive sequence numbers. The warehouse gives a part's
# numbers as a bitmap in four integers of 60 bits.
PART = 240
# The most ranges in one query. A query may have at most 1,024 clauses.
_MOST_RANGES = 500
_LAST_FIRST: Json = {"sort": [{SEQ_NO: "desc"}], "seq_no_primary_term": True}
# How many of a shard's newest writes a Mark holds. They are counted by their order and not by their numbers, because a
# document that is rewritten over and over leaves most of the latest numbers unused.
_NEWEST = 16


@dataclass(frozen=True)
class Mark:
    """A sample of a shard's writes, by which a later run recognizes that the shard has the same history.

    It has the newest writes. In case those are replaced, it also has the last write that is at least 1, 2, 4, 8…
    numbers older than the newest.
    """

    # Each write is its sequence number, and a digest of its primary term and its document's `_id`. The primary term
    # rises whenever another copy of the shard takes over its writes.
    writes: frozenset[tuple[int, str]]


def why_not_numbered(index: Index) -> str | None:
    """The reason why the index's definition rules out a proof by sequence numbers, or None if it does not."""
    settings = index.settings
    if not {"uuid", "number_of_shards"} <= settings.keys() or settings.get("disable_sequence_numbers") == "true":
        return "it has no sequence numbers"
    if any("search_routing" in index.aliases.get(name, {}) for name in index.read_by):
        return "its alias routes searches"
    if index.mappings.keys() & {"runtime", "derived"}:
        return "it has runtime fields, which can change without a write"
    if _has_updatable_doc_values(index.mappings):
        return "it has updatable doc values, which can change without a new sequence number"
    return None


def _has_updatable_doc_values(mapping: Json) -> bool:
    """Whether this mapping, any field within it or any of its multi-fields has doc values that are updatable."""
    doc_values = mapping.get("doc_values")
    if isinstance(doc_values, dict) and doc_values.get("updatable") in (True, "true"):
        return True
    within = (*mapping.get("properties", {}).values(), *mapping.get("fields", {}).values())
    return any(map(_has_updatable_doc_values, within))


def read_mark(shard: PointInTime) -> Mark | None:
    """The shard's present Mark, or None if the shard has no documents."""
    reply = shard.count(None, size=min(_NEWEST, shard.index.page_size), **_LAST_FIRST)
    if not exact_total(reply):
        return None
    last, _ = max(newest := _writes_in(shard, reply))
    # The ranges go back from the newest number and double in length. The last write of each joins the mark.
    ends = [last + 1, *(last + 1 - 2**power for power in range(last.bit_length())), 0]
    ranges = [{"from": lower, "to": end} for end, lower in pairwise(ends)]
    top = {"top_hits": {"size": 1, "_source": False, **_LAST_FIRST}}
    reply = shard.count(None, aggs={"ranges": {"range": {"field": SEQ_NO, "ranges": ranges}, "aggs": {"last": top}}})
    buckets = reply.get("aggregations", {}).get("ranges", {}).get("buckets", [])
    earlier = [_writes_in(shard, bucket["last"]) for bucket in buckets if bucket["doc_count"]]
    return Mark(frozenset(newest.union(*earlier)))


def same_up_to(shard: PointInTime, mark: Mark) -> int | None:
    """The highest sequence number up to which the shard still has the history that the mark was taken from.

    It is None if none of the mark's writes is left, or if one of their numbers now belongs to another write.

    Numbers can be reused. A replica that takes over reuses those that it never received, under a higher primary term. A
    restored copy of the disks may repeat the term too. Both reuse every number from some point on, so a write that is
    still there vouches for all the writes before it.
    """
    size = shard.index.page_size
    numbers = sorted({number for number, _ in mark.writes})[-size:]
    reply = shard.count({"terms": {SEQ_NO: numbers}}, size=size, **_LAST_FIRST)
    live = _writes_in(shard, reply) if exact_total(reply) else set()
    same = {number for number, _ in live & mark.writes}
    return max(same, default=None) if same == {number for number, _ in live} else None


def written_since(number: int) -> Json:
    """A query for the documents that were written after the write with this sequence number."""
    return {"range": {SEQ_NO: {"gt": number}}}


def unproved_parts(shard: PointInTime, query: Json | None, held: Mapping[int, int]) -> list[int]:
    """The parts of the shard in which the query does not match exactly the sequence numbers that the caller holds.

    `held` has a bitmap for each part, in which bit n means the number `part * PART + n`.

    A count or a sum can come out right with the wrong documents: a write may become visible after a later one, just as
    another document is deleted. So where the count agrees, the numbers themselves are searched for too.
    """
    live = _count_by_part(shard, query)
    same_count = {part: bits for part, bits in held.items() if bits.bit_count() == live[part]}
    # Search for the numbers that are held, or for the others if those are fewer. All of the former must be found, and
    # none of the latter.
    asked = {part: min(bits, bits ^ (2**PART - 1), key=int.bit_count) for part, bits in sorted(same_count.items())}
    numbers = (part * PART + place for part, bits in asked.items() for place in _set_bits(bits))
    found: Counter[int] = Counter()
    while some := list(islice(numbers, shard.index.page_size)):
        found.update(_count_by_part(shard, all_of(query, {"terms": {SEQ_NO: some}})))
    # `bits & asked[part]` is the held numbers if those were searched for, and is 0 if the others were.
    proved = {part for part, bits in same_count.items() if found[part] == (bits & asked[part]).bit_count()}
    return sorted({*live, *held} - proved)


def in_parts(parts: Iterable[int]) -> Iterator[Json]:
    """Queries that together match each document of these parts exactly once. `parts` must be in ascending order."""
    ranges: list[Json] = []
    for part in parts:
        if ranges and ranges[-1]["lt"] == part * PART:
            ranges[-1]["lt"] += PART
        else:
            ranges.append({"gte": part * PART, "lt": (part + 1) * PART})
    for first in range(0, len(ranges), _MOST_RANGES):
        yield any_of(*({"range": {SEQ_NO: bounds}} for bounds in ranges[first : first + _MOST_RANGES]))


def _count_by_part(shard: PointInTime, query: Json | None) -> Counter[int]:
    """How many documents the query matches in each part of the shard."""
    counts: Counter[int] = Counter()
    page: Json = {"size": MOST_HITS, "sources": [{"first": {"histogram": {"field": SEQ_NO, "interval": PART}}}]}
    while True:
        reply = shard.count(query, aggs={"parts": {"composite": page}})
        buckets = reply.get("aggregations", {}).get("parts", {}).get("buckets", [])
        counts.update({int(bucket["key"]["first"]) // PART: bucket["doc_count"] for bucket in buckets})
        if counts.total() == exact_total(reply):
            return counts
        if len(buckets) < page["size"] or counts.total() > exact_total(reply):
            raise incomplete(f"{shard.index.name} counted {counts.total():,} of {exact_total(reply):,} documents")
        page = {**page, "after": buckets[-1]["key"]}


def _writes_in(shard: PointInTime, reply: Json) -> set[tuple[int, str]]:
    """The writes that made the hits of a reply, in the form that a Mark holds."""
    hits = reply["hits"]["hits"]
    if not hits or any(hit.get(SEQ_NO, -1) < 0 or hit.get("_primary_term", 0) < 1 for hit in hits):
        raise incomplete(f"{shard.index.name} gave no sequence number")
    return {(hit[SEQ_NO], _digest(hit["_primary_term"], hit["_id"])) for hit in hits}


def _digest(primary_term: int, document_id: str) -> str:
    """A short digest that identifies a write together with its sequence number, without revealing the document's id."""
    return hashlib.blake2b(f"{primary_term}/{document_id}".encode(), digest_size=8).hexdigest()


def _set_bits(bits: int) -> Iterator[int]:
    """The position of each bit that is 1, from the highest down."""
    while bits:
        yield (place := bits.bit_length() - 1)
        bits ^= 1 << place
