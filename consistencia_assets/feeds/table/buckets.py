"""Spreads a copy's rows over partitions by their keys, so that BigQuery bills a small load for a small part.

A DELETE is billed for every partition that it may touch, and clustering does not lessen that.
"""

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.warehouse_table import KEY_BUCKET
from consistencia_assets.warehouse.interface import Ranges

# One statement may change no more partitions than this.
BUCKETS = 4000
_CONSECUTIVE_KEYS = 8192
_FEWEST_PARTITIONS = 40
# Many small partitions slow every query, and a table's partitions cannot be changed later. This leaves room to grow.
_FIRST_BYTES_PER_PARTITION = 250_000


def bucket_of(layout: Layout, alias: str) -> str:
    """SQL, from the key's columns c0, c1 and so on in the copy's types. Stored rows rest on it: never change it."""
    if _is_by_number(layout):
        return f"MOD(ABS(DIV({alias}.c0, {_CONSECUTIVE_KEYS})), {BUCKETS})"
    by_name = sorted(enumerate(layout.columns[: len(layout.keys)]), key=lambda one: one[1].name.lower())
    texts = [f"TO_HEX({alias}.c{n})" if one.type == "BYTES" else f"CAST({alias}.c{n} AS STRING)" for n, one in by_name]
    hashed = f"FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(CONCAT({', '.join(texts)}, ''))))"
    return f"CAST(ABS(MOD({hashed}, {BUCKETS})) AS INT64)"


def partitions_for(layout: Layout, first_bytes: int) -> Ranges:
    """Whole numbers that follow on from each other fill one partition after another, so they can have them all."""
    wanted = BUCKETS if _is_by_number(layout) else max(_FEWEST_PARTITIONS, first_bytes // _FIRST_BYTES_PER_PARTITION)
    return Ranges(KEY_BUCKET.name, BUCKETS, max(1, BUCKETS // wanted))


def in_buckets(buckets: str) -> str:
    """A condition on `stored`, from numbers with commas between them. BigQuery prunes only by constants."""
    return f"stored.{KEY_BUCKET.name} IN ({', '.join(str(int(bucket)) for bucket in buckets.split(','))})"


def require_buckets_of_this_key(work: WorkArea, layout: Layout) -> None:
    """For a copy whose position was dropped. Under another key, a load would find no row and write each again."""
    key = ", ".join(f"stored.{{column{n}}} AS c{n}" for n in range(len(layout.keys)))
    rows = f"(SELECT {key}, stored.{KEY_BUCKET.name} AS bucket FROM {{target}} AS stored)"
    misplaced = f"(SELECT 1 AS one FROM {rows} AS keyed WHERE bucket IS DISTINCT FROM {bucket_of(layout, 'keyed')})"
    if layout.on(work).count(Sql(misplaced)):
        target = layout.copy.target
        anew = layout.copy.how_to_redo(str(target))
        raise Refused(f"{target} is partitioned by another key, so `key` has changed. Change it back. Or: {anew}.")


def _is_by_number(layout: Layout) -> bool:
    return len(layout.keys) == 1 and layout.columns[0].type == "INT64"
