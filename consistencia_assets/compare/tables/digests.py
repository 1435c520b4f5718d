"""Spares a database the sending of rows that match, by comparing a count and a digest for each bucket of keys first.

PostgreSQL and MySQL work out their own digests, and the warehouse works out those of any other side. Only the buckets
whose digests differ are then read and compared key by key, so the result is that of a whole read.
`systems/digests.py` says what a bucket and a digest are. `checksums.py` later does the like within DuckDB, for the rows
that were read. Its buckets and its hash are its own, and are much cheaper, since no other system must match them.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import pyarrow as pa

from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.tables import warehouse_digests
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.compare.tables.side_rows import SideRows, TableRead
from consistencia_assets.compare.values import Rule
from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.systems.digests import KEYS_PER_BUCKET
from consistencia_assets.systems.side import Buckets, DigestedColumn, Digesting, Field, Kind
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import sql

# A smaller table is read in about the time that the further queries would take.
MIN_ROWS = 50_000
# The numbers of the buckets that differ must fit in one statement, which MySQL may limit to 4 MB.
_MOST_BUCKETS = 400_000
# Besides two columns of one kind, these are the pairs in which equal values are written alike.
_KINDS_WRITTEN_ALIKE: list[set[Kind]] = [{"integer", "decimal"}, {"text", "integer"}, {"text", "uuid"}]
# These pairs are so for values, but not for keys, where two texts may be one key.
_VALUES_WRITTEN_ALIKE: list[set[Kind]] = [
    {"integer", "boolean"},
    {"text", "date"},
    {"text", "json"},
]
_KINDS_OF_KEYS: tuple[Kind, ...] = ("integer", "decimal", "text", "uuid", "bytes", "date", "timestamp", "boolean")
_KINDS_WITH_FEW_CHARACTERS: set[Kind] = {"integer", "decimal", "float", "boolean", "timestamp", "date", "time"}

# The number of rows and the digest of each bucket that has any row, by the bucket's number.
_Digests = dict[int, tuple[int, int | None]]


@dataclass(frozen=True)
class Reads:
    """The rows of both sides that the first pass must compare."""

    source: TableRead
    target: TableRead
    # How many rows each side has in buckets whose digests agree. Those rows match, and are in neither read.
    matched_rows: int = 0
    # The matched rows themselves, if a side has them in the warehouse.
    matched: Query | None = None


def read_what_may_differ(source: SideRows, target: SideRows) -> Reads:
    """Reads both sides: in full, or without the buckets that agree if finding those saves time."""
    sides = (source, target)
    if not _would_digests_save_time(sides):
        return Reads(source.read(), target.read())
    # A side that cannot sum its own rows is read first, so that the warehouse can.
    in_warehouse = {side.name: side.read() for side in sides if not side.side.summing_database}
    rows, reads = _count_rows(sides, in_warehouse), None
    if rows and rows >= MIN_ROWS:
        try:
            with ExitStack() as stack:
                held = [_at_one_moment(side, stack) for side in sides]
                reads = _read_unequal_buckets(held, _digesting(sides, rows), in_warehouse)
        except SystemFault as fault:
            # Digests ask more of a server than a read does, such as memory to sort, or two connections at once.
            source.systems.announce(f"The digests failed, so both sides are read whole. {describe(fault)}")
    return reads or Reads(in_warehouse.get("source") or source.read(), in_warehouse.get("target") or target.read())


def _at_one_moment(side: SideRows, stack: ExitStack) -> SideRows:
    """A database with one snapshot until the stack closes. Any other side stays as it is."""
    database = side.side.summing_database
    return replace(side, side=stack.enter_context(database.at_one_moment(side.systems))) if database else side


def _read_unequal_buckets(
    sides: Sequence[SideRows], digesting: Mapping[SideName, Digesting], in_warehouse: Mapping[SideName, TableRead]
) -> Reads | None:
    """Compares the sides' digests, and reads the buckets in which they differ. None means that all of them do."""
    ours, theirs = sums = _sum_both(sides, digesting, in_warehouse)
    agreeing = {bucket for bucket, one in ours.items() if one[1] is not None and theirs.get(bucket) == one}
    if not agreeing:
        return None
    differing = sorted((ours.keys() | theirs.keys()) - agreeing)
    matched_rows, reads, matched = sum(ours[bucket][0] for bucket in agreeing), [], None
    for side, own in zip(sides, sums, strict=True):
        buckets = Buckets(digesting[side.name], differing)
        if not (whole := in_warehouse.get(side.name)):
            reads.append(side.read(buckets))
            continue
        rest, matched, rest_rows = warehouse_digests.split(side.work, whole.rows, buckets)
        if matched_rows + rest_rows != sum(rows for rows, _ in own.values()):
            # The warehouse's table was written to meanwhile, so the two counts would add up to a size that it never
            # had.
            stored = side.work.build("rows_at_one_moment", whole.rows)
            fixed = replace(whole, rows=sql("SELECT * FROM {{ stored }}", stored=stored))
            return _read_unequal_buckets(sides, digesting, {side.name: fixed})
        reads.append(TableRead(whole.given, rest))
    return Reads(reads[0], reads[1], matched_rows, matched)


def _would_digests_save_time(sides: Sequence[SideRows]) -> bool:
    """Whether digests can be used, and a database's rows would take longer to fetch than to hash."""
    systems = sides[0].systems
    databases = [(database, side.selection) for side in sides if (database := side.side.summing_database)]
    if not (databases and _can_digest(sides[0].plan) and all(one.can_digest(wanted) for one, wanted in databases)):
        return False
    servers = [database.server(systems) for database, _ in databases]
    # With BigQuery, each row that is read must also be uploaded, however near the database is.
    is_reading_slow = systems.warehouse.is_remote or any(server.is_behind_a_slow_link for server in servers)
    return is_reading_slow and all(server.has_digest_functions for server in servers)


def _count_rows(sides: Sequence[SideRows], in_warehouse: Mapping[SideName, TableRead]) -> int:
    """The size of one side. DuckDB counts at once, and a database counts sooner than BigQuery starts a job."""
    systems, work = sides[0].systems, sides[0].work
    if in_warehouse and not systems.warehouse.is_remote:
        [read] = in_warehouse.values()
        return work.count(read.rows)
    return next(one.count_rows(systems, side.selection) for side in sides if (one := side.side.summing_database))


def _can_digest(plan: Plan) -> bool:
    """Whether equal rows have the same text on both sides. A log of events must be read to find its latest rows."""

    def is_written_alike(rule: Rule, pairs: Sequence[set[Kind]]) -> bool:
        # A file's cell is compared by what it looks like, and a time finer than a microsecond is read as text.
        if any(field.is_cell or field.digits > 6 for field in (rule.source, rule.target)):
            return False
        return rule.source.kind == rule.target.kind or {rule.source.kind, rule.target.kind} in pairs

    return (
        not (plan.source.latest_by or plan.target.latest_by)
        and all(is_written_alike(rule, _KINDS_WRITTEN_ALIKE + _VALUES_WRITTEN_ALIKE) for rule in plan.values)
        and all(is_written_alike(rule, _KINDS_WRITTEN_ALIKE) for rule in plan.keys)
        and all(rule.kind in _KINDS_OF_KEYS and rule.source.digits == rule.target.digits for rule in plan.keys)
    )


def _digesting(sides: Sequence[SideRows], rows: int) -> dict[SideName, Digesting]:
    """How each side writes and sums its rows, of which there are about that many."""
    plan, salt = sides[0].plan, secrets.token_hex(4)
    # A count that ends in 1 has no factor 2 or 5, so keys that go up by 1,000 or by 1,024 still fill every bucket.
    bucket_count = min(rows // KEYS_PER_BUCKET, _MOST_BUCKETS) // 10 * 10 + 11

    def column(side: SideRows, rule: Rule, *, is_key: bool) -> DigestedColumn:
        may_be_any_text = not {rule.source.kind, rule.target.kind} <= _KINDS_WITH_FEW_CHARACTERS
        return DigestedColumn(side.field(rule), rule.kind, is_key, rule.has_integer_keys, may_be_any_text)

    databases = [side for side in sides if side.side.summing_database]
    is_unique = any(_keeps_keys_apart(side.field(rule), rule) for side in databases for rule in plan.keys)
    # The warehouse finds repeated keys much faster than a database does.
    looking = next((side for side in sides if not side.side.summing_database), sides[0])
    return {
        side.name: Digesting(
            (
                *(column(side, rule, is_key=True) for rule in plan.keys),
                *(column(side, rule, is_key=False) for rule in plan.values),
            ),
            bucket_count,
            salt,
            looks_for_repeated_keys=side is looking and not is_unique,
        )
        for side in sides
    }


def _keeps_keys_apart(field: Field, rule: Rule) -> bool:
    """Whether the column's system lets no two rows have values that the rule takes for the same key."""
    is_exact = field.kind in ("integer", "decimal", "uuid", "bytes") or field.kind == rule.kind == "text"
    return field.is_unique and is_exact


def _sum_both(
    sides: Sequence[SideRows], digesting: Mapping[SideName, Digesting], in_warehouse: Mapping[SideName, TableRead]
) -> list[_Digests]:
    """Each side's digests. Both are worked out at the same time."""
    streams: dict[SideName, Iterator[pa.RecordBatch]] = {}
    with ExitStack() as stack:
        for side in sides:
            if database := side.side.summing_database:
                side.systems.progress(f"Summing {side.side.label}", 0, None)
                stream = database.digests(side.systems, side.selection, digesting[side.name])
                streams[side.name] = stack.enter_context(closing(stream))
                # This sends the query, and does not wait for its result.
                next(stream)
        for side in sides:
            if side.name in in_warehouse:
                rows = in_warehouse[side.name].rows
                streams[side.name] = warehouse_digests.digests(side.work, rows, digesting[side.name])
        return [_by_bucket(streams[side.name]) for side in sides]


def _by_bucket(batches: Iterable[pa.RecordBatch]) -> _Digests:
    digests: _Digests = {}
    for batch in batches:
        buckets, row_counts, sums = (column.to_pylist() for column in batch.columns)
        digests.update(zip(buckets, zip(row_counts, sums, strict=True), strict=True))
    return digests
