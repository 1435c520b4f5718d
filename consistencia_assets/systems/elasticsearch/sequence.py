"""Proves by sequence numbers that documents which were listed earlier are still all that a shard has.

Each write gives a document a new `_seq_no`, so within one history of a shard a number stands for one content.
Two things are left to prove: that the history is the same, and that the same numbers are live.
A shard that was shrunk from several starts with their numbers, so the caller must not hold a number that it has twice.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise

from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import MOST_HITS, Json, exact_total, incomplete
from consistencia_assets.systems.elasticsearch.fields import any_of
from consistencia_assets.systems.elasticsearch.paging import PointInTime

SEQ_NO = "_seq_no"
# A shard is proved, or listed again, in parts of so many consecutive numbers.
PART = 240
# A query may have 1,024 clauses.
_MOST_RANGES = 500
_LAST_FIRST: Json = {"sort": [{SEQ_NO: "desc"}], "seq_no_primary_term": True}
# A document that is written over and over leaves the latest numbers empty, so some writes are noted by their place.
_NEWEST = 16


@dataclass(frozen=True)
class Mark:
    """A shard's newest writes, and the last ones at least 1, 2, 4, 8... numbers back, in case those are replaced.

    Of each, its number and a digest of its primary term and `_id`.
    """

    writes: frozenset[tuple[int, str]]


def why_not_numbered(index: Index) -> str | None:
    """Why its shards cannot be read by their numbers, as far as its definition shows."""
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
    """Of the field itself, of the fields within it, and of its multi-fields."""
    doc_values = mapping.get("doc_values")
    if isinstance(doc_values, dict) and doc_values.get("updatable") in (True, "true"):
        return True
    within = (*mapping.get("properties", {}).values(), *mapping.get("fields", {}).values())
    return any(map(_has_updatable_doc_values, within))


def read_mark(shard: PointInTime) -> Mark | None:
    reply = shard.count(None, size=min(_NEWEST, shard.index.page_size), **_LAST_FIRST)
    if not exact_total(reply):
        return None
    last, _ = max(newest := _writes(shard, reply))
    ends = [last + 1, *(last + 1 - 2**power for power in range(last.bit_length())), 0]
    ranges = [{"from": lower, "to": end} for end, lower in pairwise(ends)]
    top = {"top_hits": {"size": 1, "_source": False, **_LAST_FIRST}}
    reply = shard.count(None, aggs={"ranges": {"range": {"field": SEQ_NO, "ranges": ranges}, "aggs": {"last": top}}})
    buckets = reply.get("aggregations", {}).get("ranges", {}).get("buckets", [])
    earlier = [_writes(shard, bucket["last"]) for bucket in buckets if bucket["doc_count"]]
    return Mark(frozenset(newest.union(*earlier)))


def same_up_to(shard: PointInTime, mark: Mark) -> int | None:
    """The highest number up to which the numbers still stand for the same writes, if the mark shows one.

    A replica that takes over reuses the numbers that it never got, under a higher term. A copy of the disks that is put
    back may repeat the term too. Either reuses every number from some point on, so a write that is still there speaks
    for those before it.
    """
    size = shard.index.page_size
    numbers = sorted({number for number, _ in mark.writes})[-size:]
    reply = shard.count({"terms": {SEQ_NO: numbers}}, size=size, **_LAST_FIRST)
    live = _writes(shard, reply) if exact_total(reply) else set()
    same = {number for number, _ in live & mark.writes}
    return max(same, default=None) if same == {number for number, _ in live} else None


def written_since(number: int) -> Json:
    return {"range": {SEQ_NO: {"gt": number}}}


def unproved_parts(shard: PointInTime, query: Json | None, held: Mapping[int, int]) -> list[int]:
    """The parts in which the query does not match exactly the numbers held. `held` has a bitmap for each part.

    A count, or a sum, can come out right with the wrong documents: a write may become visible after a later one,
    just as another document goes. So the numbers themselves are asked for too: those held, or else the others.
    """
    live = _count_by_part(shard, query)
    alike = {part: bits for part, bits in held.items() if bits.bit_count() == live[part]}
    asked = {part: min(bits, bits ^ (2**PART - 1), key=int.bit_count) for part, bits in sorted(alike.items())}
    numbers = (part * PART + place for part, bits in asked.items() for place in _places(bits))
    found: Counter[int] = Counter()
    while some := list(islice(numbers, shard.index.page_size)):
        found.update(_count_by_part(shard, all_of(query, {"terms": {SEQ_NO: some}})))
    proved = {part for part, bits in alike.items() if found[part] == (bits & asked[part]).bit_count()}
    return sorted({*live, *held} - proved)


def in_parts(parts: Iterable[int]) -> Iterator[Json]:
    """Queries that together match each document of these parts once. The parts are in order."""
    ranges: list[Json] = []
    for part in parts:
        if ranges and ranges[-1]["lt"] == part * PART:
            ranges[-1]["lt"] += PART
        else:
            ranges.append({"gte": part * PART, "lt": (part + 1) * PART})
    for first in range(0, len(ranges), _MOST_RANGES):
        yield any_of(*({"range": {SEQ_NO: one}} for one in ranges[first : first + _MOST_RANGES]))


def all_of(*queries: Json | None) -> Json:
    return {"bool": {"filter": [query for query in queries if query]}}


def _count_by_part(shard: PointInTime, query: Json | None) -> Counter[int]:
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


def _writes(shard: PointInTime, reply: Json) -> set[tuple[int, str]]:
    hits = reply["hits"]["hits"]
    if not hits or any(hit.get(SEQ_NO, -1) < 0 or hit.get("_primary_term", 0) < 1 for hit in hits):
        raise incomplete(f"{shard.index.name} gave no sequence number")
    return {(hit[SEQ_NO], _digest(hit["_primary_term"], hit["_id"])) for hit in hits}


def _digest(primary_term: int, document_id: str) -> str:
    return hashlib.blake2b(f"{primary_term}/{document_id}".encode(), digest_size=8).hexdigest()


def _places(bits: int) -> Iterator[int]:
    while bits:
        yield (place := bits.bit_length() - 1)
        bits ^= 1 << place
