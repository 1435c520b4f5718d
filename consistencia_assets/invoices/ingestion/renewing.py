"""Brings the kept listing of the index up to date, and proves the result against the cluster.

Each write to a shard has a sequence number. The listing is right if each shard has, in the window, exactly the numbers
that the listing has. That is proved for each part, a range of PART numbers, and a part that fails is listed again.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.index.shards import list_shards, numbered_documents
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch.queries import all_of
from consistencia_assets.systems.elasticsearch.sequence import PART, in_parts, unproved_parts
from consistencia_assets.systems.elasticsearch.shards import Shard, for_each
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# presumed_numbers.sql gives each part's bitmap in this many columns.
_WORDS = 4


@dataclass(frozen=True)
class Renewal:
    """The index's snapshot, and what it took to prove it."""

    snapshot: WorkTable
    # How many parts failed their proof, and how many documents were found by listing those again.
    failed_parts: int
    relisted_documents: int
    # Whether two documents have the same sequence number, as they do in an index that was shrunk to fewer shards.
    has_repeated_numbers: bool


def renew(
    systems: Systems, work: WorkArea, layout: Layout, window: Window, shards: Sequence[Shard], documents: Query
) -> Renewal:
    """Proves `documents` against the shards, and builds the index's snapshot.

    `documents` has the documents of the kept listing, and those written since. Those that it marks `is_presumed` are
    presumed to be in the index's window now. The snapshot has these, except in the parts that fail, which are listed
    again.
    """
    # A row for each shard and part: how many presumed `documents` it has, and their sequence numbers as a bitmap.
    numbers = work.rows(sql_file("invoices/ingestion/presumed_numbers.sql", documents=documents, part_size=PART))
    parts_by_shard: dict[int | None, dict[int, Row]] = defaultdict(dict)
    for row in numbers:
        parts_by_shard[row["shard_id"]][row["part"]] = row
    unproved = for_each(shards, lambda shard: _prove(shard, window, parts_by_shard.get(shard.listed.id, {})))
    failed = [(shard, parts) for shard, parts in zip(shards, unproved, strict=True) if parts]
    failed_parts = {(shard.listed.id, part) for shard, parts in failed for part in parts}
    proved_documents = sum(row["documents"] for row in numbers if (row["shard_id"], row["part"]) not in failed_parts)

    query = sql("SELECT * EXCEPT (is_presumed) FROM {{ rows }} WHERE is_presumed", rows=documents).named("presumed")
    relisted_documents = 0
    if failed:
        relisted = _relist(systems, work, layout, window, failed)
        # Each failed part also has a marker row, which is no document.
        relisted_documents = relisted.row_count - len(failed_parts)
        query = sql_file(
            "invoices/ingestion/with_relisted_parts.sql", presumed=query, relisted=relisted, part_size=PART
        )
    snapshot = work.build(INDEX_SNAPSHOT.name, query)
    # The kept table was read twice, for the proof and for the snapshot, and both reads must have seen the same rows.
    if snapshot.row_count != proved_documents + relisted_documents:
        work.drop(INDEX_SNAPSHOT.name)
        raise SystemFault("warehouse", "Another run has replaced it meanwhile.", transient=True)
    return Renewal(snapshot, len(failed_parts), relisted_documents, any(row["repeats"] for row in numbers))


def _prove(shard: Shard, window: Window, parts: Mapping[int, Row]) -> list[int]:
    """Returns the parts of the shard that fail their proof. `parts` has each part's row, with its bitmap.

    `shard.pit` is the point in time at which this run reads the shard.
    """
    # A bitmap cannot show that a number is there twice, so a part with a repeated number always fails.
    bitmaps = {part: _bitmap(row) for part, row in parts.items() if not row["repeats"]}
    return sorted({*unproved_parts(shard.pit, shard.within(window), bitmaps), *(parts.keys() - bitmaps)})


def _relist(
    systems: Systems, work: WorkArea, layout: Layout, window: Window, failed: Sequence[tuple[Shard, list[int]]]
) -> WorkTable:
    """Lists these parts of each shard again.

    The table also has a marker row for each part, with the part's number as its `seq_no`, so that a part that is empty
    now is replaced too.
    """
    schema = numbered_documents(layout, "index_parts")
    markers = [{"shard_id": shard.listed.id, "seq_no": part} for shard, parts in failed for part in parts]
    queries = [(shard, all_of(shard.within(window), query)) for shard, parts in failed for query in in_parts(parts)]
    return work.load(schema, chain([schema.batch(markers)], list_shards(layout, queries, systems.progress)))


def _bitmap(row: Row) -> int:
    """Joins a part's words of 60 bits into one bitmap, in which bit n stands for the part's nth sequence number."""
    return sum(int(row[f"word{word}"]) << (word * PART // _WORDS) for word in range(_WORDS))
