"""The column by which a feed tells what is new. It only saves reading: the proof finds whatever it misses."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.side import Field, Since

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(frozen=True)
class Cursor:
    """Its position is an integer: the number itself, or a time's microseconds."""

    field: Field

    @property
    def is_usable(self) -> bool:
        return self.field.kind in ("integer", "decimal", "timestamp", "date")

    def position_of(self, read: str) -> str:
        """SQL. A time after `@read_at` has none, since it would hold back every row until then."""
        if self.field.kind == "integer":
            return read
        if self.field.kind == "decimal":
            return f"SAFE_CAST(FLOOR(SAFE_CAST({read} AS FLOAT64)) AS INT64)"
        micros = f"UNIX_MICROS(SAFE_CAST({read} AS TIMESTAMP))"
        return f"IF({micros} BETWEEN 0 AND UNIX_MICROS(@read_at), {micros}, NULL)"

    def since(self, position: int) -> Since:
        """The position is included, since a row that ties with the last may have come or changed."""
        is_time = self.field.kind in ("timestamp", "date")
        return Since(self.field, _EPOCH + position * _MICROSECOND if is_time else position)


def without_older(rows: pa.RecordBatch, values: pa.Array, since: Since) -> pa.RecordBatch:
    """For a source that cannot leave them out itself."""
    start: object = since.start
    if since.cursor.kind == "decimal":
        values, start = values.cast(pa.float64()), float(str(start))
    elif pa.types.is_string(values.type):
        start = str(start)[: len("2026-07-27")]
    return rows.filter(pc.invert(pc.less(values, start).fill_null(False)))
