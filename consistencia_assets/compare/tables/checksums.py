"""Spares the first pass most rows of two large tables, by comparing checksums of buckets of keys first.

Summing by bucket takes a tenth of the time of grouping by key. Only the rows of buckets that differ are then grouped.

A *bucket* is the keys whose hashes leave the same remainder. A *log of events* is a side of which only each key's
latest row is compared, in the order of its `latest_by` columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.compare.tables.side_rows import SideRows
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, fragment, sql, sql_file

# The size from which a side counts as large, and the average size of a bucket.
CHECKSUMS_FROM_ROWS, ROWS_PER_BUCKET = 500_000, 200


@dataclass(frozen=True)
class Checksums:
    # A condition on the key's columns that every suspect meets. The rows that do not meet it match.
    may_differ: Fragment
    # How many rows each side has in all.
    source_rows: int
    target_rows: int


def compare_checksums(
    source: SideRows, source_rows: Query, target: SideRows, target_rows: Query, loaded_sizes: Sequence[int]
) -> Checksums | None:
    """Finds which keys may differ. None means that checksums would gain nothing, so every key must be grouped.

    Checksums take one more read of both sides. So they are not used on BigQuery, which is the warehouse if
    `gcp_project_id` is set, and would bill that read. Nor are they used for a log of events, which each read must sort.
    `loaded_sizes` has the number of rows of each side that was loaded into a work table.
    """
    if any(size < CHECKSUMS_FROM_ROWS for size in loaded_sizes):
        return None
    work, plan = source.work, source.plan
    if source.roles.latest_by or target.roles.latest_by or source.systems.settings.gcp_project_id:
        return None
    if (source_size := work.count(source_rows)) < CHECKSUMS_FROM_ROWS:
        return None
    if (target_size := work.count(target_rows)) < CHECKSUMS_FROM_ROWS:
        return None

    buckets = Fragment(str(source_size // ROWS_PER_BUCKET + 1))
    template = "MOD(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({{ key.columns }}))), {{ buckets }})"
    bucket = fragment(template, key=plan.key, buckets=buckets)
    # A key that both sides have twice leaves the checksums equal, so the source's repeated keys must be found apart.
    # That is slow, and is skipped if there are none: if the source's system keeps an integer column of the key unique,
    # or else if a count of the distinct keys, which takes half the time, shows it.
    is_unique = any(rule.source.is_unique and rule.has_integer_keys for rule in plan.keys)
    distinct_keys = sql("SELECT DISTINCT {{ key.columns }} FROM {{ rows }}", key=plan.key, rows=source_rows)
    query = sql_file(
        "compare/tables/differing_buckets.sql",
        key=plan.key,
        bucket=bucket,
        source=source.signed(source_rows),
        target=target.signed(target_rows),
        source_repeats_a_key=not is_unique and work.count(distinct_keys) != source_size,
    )
    differing = work.build("differing_buckets", query)
    if not differing.row_count:
        return Checksums(Fragment("FALSE"), source_size, target_size)
    may_differ = fragment("{{ bucket }} IN (SELECT bucket FROM {{ differing }})", bucket=bucket, differing=differing)
    return Checksums(may_differ, source_size, target_size)
