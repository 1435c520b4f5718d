"""Spreads the rows of a copy over partitions by their keys, so that BigQuery bills a small load for a small part of it.

BigQuery bills a DELETE for every partition that it may touch, and clustering does not lessen that. So each key is given
a *bucket*, a number that is stored in the column `_key_bucket`, and each partition holds a range of buckets.
"""

from collections.abc import Iterable

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.table.declaration import how_to_rebuild
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.systems.warehouse_table import KEY_BUCKET
from consistencia_assets.warehouse.interface import Identifier, Ranges
from consistencia_assets.warehouse.sql import Fragment, fragment, join_with, sql_file
from consistencia_assets.warehouse.work import WorkArea

# BigQuery lets one statement change no more partitions than this.
BUCKETS = 4000
# This many consecutive integer keys share a bucket, so the rows of a load of new ids fall in few buckets.
_CONSECUTIVE_KEYS = 8192
_FEWEST_PARTITIONS = 40
# Many small partitions slow every query, and a table's partitions cannot be changed later. Starting with partitions of
# this size leaves the table room to grow.
_FIRST_BYTES_PER_PARTITION = 250_000


def bucket_of(layout: Layout, alias: str) -> Fragment:
    """SQL for the bucket of a row of the relation `alias`, whose key is c0, c1 and so on in the copy's types.

    Never change this formula: a load would no longer find the rows that are already stored.
    """
    if _has_one_integer_key(layout):
        return Fragment(f"MOD(ABS(DIV({alias}.c0, {_CONSECUTIVE_KEYS})), {BUCKETS})")
    texts = []
    # The columns go in the order of their names, so that the order in which `key` lists them does not matter.
    for n, column in sorted(enumerate(layout.key_columns), key=lambda numbered: numbered[1].name.lower()):
        texts.append(f"TO_HEX({alias}.c{n})" if column.type == "BYTES" else f"CAST({alias}.c{n} AS STRING)")
    # The JSON of a STRUCT is the only input for which FARM_FINGERPRINT is translated for DuckDB.
    hashed = f"FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(CONCAT({', '.join(texts)}, ''))))"
    return Fragment(f"CAST(ABS(MOD({hashed}, {BUCKETS})) AS INT64)")


def partitions_for(layout: Layout, first_bytes: int) -> Ranges:
    """The partitions of a new copy whose first load has that size, as equal ranges of buckets."""
    if _has_one_integer_key(layout):
        # Consecutive integers fill one partition after another. So a small table uses only a few of the partitions,
        # however many are declared.
        partitions = BUCKETS
    else:
        partitions = max(_FEWEST_PARTITIONS, first_bytes // _FIRST_BYTES_PER_PARTITION)
    return Ranges(KEY_BUCKET.name, BUCKETS, max(1, BUCKETS // partitions))


def is_in_buckets(buckets: Iterable[int]) -> Fragment:
    """The condition that the copy's row `stored` is in one of the buckets.

    The numbers are written into the query, because BigQuery skips partitions only by constants.
    """
    return Fragment(f"stored.{KEY_BUCKET.name} IN ({', '.join(map(str, buckets))})")


def require_buckets_of_this_key(work: WorkArea, layout: Layout) -> None:
    """Refuses a copy whose buckets were worked out from another key than the declared one.

    This is for a copy whose position was dropped, and with it the record of its key. Under another key, a load would
    search the wrong buckets, find no stored row, and write every row a second time.
    """
    key = [
        fragment("stored.{{ name }} AS {{ alias }}", name=Identifier(column.name), alias=Fragment(f"c{n}"))
        for n, column in enumerate(layout.key_columns)
    ]
    target, right_bucket = layout.copy.target, bucket_of(layout, "keyed")
    misplaced = sql_file(
        "feeds/table/misplaced_rows.sql", target=target, key=join_with(", ", key), right_bucket=right_bucket
    )
    if work.count(misplaced):
        remedy = how_to_rebuild(str(target))
        raise Refused(f"{target} is partitioned by another key, so `key` has changed. Change it back. Or: {remedy}.")


def _has_one_integer_key(layout: Layout) -> bool:
    return len(layout.keys) == 1 and layout.columns[0].type == "INT64"
