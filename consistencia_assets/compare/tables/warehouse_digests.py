"""Works out the digests of `systems/digests.py` for rows that are in the warehouse.

The rows have the columns of side_rows.sql: the key as it was read in w0, w1 and so on, and the values in v0, v1 and so
on.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from consistencia_assets.compare.values import instant, plain_number, plain_time, with_leading_zero
from consistencia_assets.systems.digests import HASH_DIGITS, NULL_MARK, DigestSql
from consistencia_assets.systems.side import Buckets, Digesting, Field
from consistencia_assets.warehouse.interface import Column, Query, Schema
from consistencia_assets.warehouse.sql import fragment, sql
from consistencia_assets.warehouse.work import WorkArea

_BUCKETS = Schema("unequal_buckets", (Column("bucket", "INT64"),))


def digests(work: WorkArea, rows: Query, digesting: Digesting) -> Iterator[pa.RecordBatch]:
    """The columns of `DigestSql.select_list`, with a row for each bucket."""
    template = _GoogleDigestSql.of(digesting).select_list()
    sums = fragment(template, salt=digesting.salt, bucket_count=digesting.bucket_count)
    query = sql("SELECT {{ sums }} FROM {{ rows }} GROUP BY 1", sums=sums, rows=rows)
    return work.batches(work.build("digests", query))


def split(work: WorkArea, rows: Query, buckets: Buckets) -> tuple[Query, Query, int]:
    """The rows that are in these buckets, the rows that are not, and the number of the first, which are stored."""
    if not buckets.numbers:
        return sql("SELECT * FROM {{ rows }} LIMIT 0", rows=rows), rows, 0
    numbers = work.load(_BUCKETS, [pa.record_batch([buckets.numbers], schema=_BUCKETS.arrow)])
    bucket = fragment(_GoogleDigestSql.of(buckets.digesting).bucket, bucket_count=buckets.digesting.bucket_count)
    is_inside = fragment("{{ bucket }} IN (SELECT bucket FROM {{ numbers }})", bucket=bucket, numbers=numbers)
    inside = sql("SELECT * FROM {{ rows }} WHERE {{ is_inside }}", rows=rows, is_inside=is_inside)
    outside = sql("SELECT * FROM {{ rows }} WHERE NOT ({{ is_inside }})", rows=rows, is_inside=is_inside)
    stored = work.build("rows_of_unequal_buckets", inside)
    return sql("SELECT * FROM {{ stored }}", stored=stored), outside, stored.row_count


class _GoogleDigestSql(DigestSql):
    """Writes templates. The salt and the number of buckets are their inputs, so that a translation can be reused."""

    @classmethod
    def of(cls, digesting: Digesting) -> "_GoogleDigestSql":
        key_size = sum(column.is_key for column in digesting.columns)
        values = [f"v{n}" for n in range(len(digesting.columns) - key_size)]
        return cls(digesting, [*(f"w{n}" for n in range(key_size)), *values])

    @property
    def salt(self) -> str:
        return "{{ salt }}"

    @property
    def bucket_count(self) -> str:
        return "{{ bucket_count }}"

    def irregular_conditions(self) -> list[str]:
        """A feed's copy may store a number or a date as a STRING, in which someone can write anything."""
        return [
            f"STRPOS({value}, '{NULL_MARK}') > 0 OR STRPOS({value}, '|') > 0"
            for column, value in self.columns
            if column.field.sql_type == "STRING" and not column.may_be_any_text
        ]

    def text(self, value: str) -> str:
        return f"CAST({value} AS STRING)"

    def integer(self, value: str) -> str:
        return f"CAST({value} AS INT64)"

    def quotient(self, dividend: str, divisor: int) -> str:
        return f"DIV({dividend}, {divisor})"

    def hash(self, text: str) -> str:
        return f"CAST('0x' || LEFT(TO_HEX(SHA256({text})), {HASH_DIGITS}) AS INT64)"

    def byte_length(self, text: str) -> str:
        return f"BYTE_LENGTH({text})"

    def microseconds(self, field: Field, value: str) -> str:
        return f"UNIX_MICROS({instant(field, value)})"

    def without_trailing_zeros(self, field: Field, value: str) -> str:
        return plain_time(value) if field.kind == "time" else plain_number(with_leading_zero(value))

    def separated(self, parts: Sequence[str]) -> str:
        return f"ARRAY_TO_STRING([{', '.join(parts)}], '|')"
