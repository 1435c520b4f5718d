"""A feed's cursor: the column by which a load tells which rows are new.

A cursor only saves reading. It misses late commits and updates that do not move it, and the proof finds those.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.side import Field, Since
from consistencia_assets.warehouse.sql import Fragment, fragment

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Cursor:
    """The cursor's column, and the conversion of its values to and from positions.

    In this module, a *position* is a value of the cursor as an integer: a number rounded down, or a time in
    microseconds since 1970. The feed stores the highest that it has loaded, as `Position.reached`.
    """

    field: Field

    @property
    def is_usable(self) -> bool:
        return self.field.kind in ("integer", "decimal", "timestamp", "date")

    def position_of(self, value: str, read_at: datetime) -> Fragment:
        """SQL for the position of `value`, an expression as the source is read, where a decimal or a date is text.

        A time before 1970 or after `read_at` has the position NULL. If a future time moved the cursor, no row would be
        loaded until that time.
        """
        if self.field.kind == "integer":
            return Fragment(value)
        if self.field.kind == "decimal":
            return Fragment(f"SAFE_CAST(FLOOR(SAFE_CAST({value} AS FLOAT64)) AS INT64)")
        micros = Fragment(f"UNIX_MICROS(SAFE_CAST({value} AS TIMESTAMP))")
        template = "IF({{ micros }} BETWEEN 0 AND UNIX_MICROS({{ read_at }}), {{ micros }}, NULL)"
        return fragment(template, micros=micros, read_at=read_at)

    def since(self, position: int) -> Since:
        """Asks for the rows at the position or after it. A row exactly at the position may be new or changed too."""
        if self.field.kind in ("timestamp", "date"):
            return Since(self.field, _EPOCH + timedelta(microseconds=position))
        return Since(self.field, position)


def drop_older_rows(rows: pa.RecordBatch, cursor_values: pa.Array, since: Since) -> pa.RecordBatch:
    """The rows whose cursor is NULL or at least `since.start`. Not every source can apply that filter itself."""
    start: object = since.start
    if since.cursor.kind == "decimal":
        cursor_values, start = cursor_values.cast(pa.float64()), float(str(start))
    elif pa.types.is_string(cursor_values.type):
        # A date is read as text, which sorts in the order of the dates.
        start = str(start)[: len("2026-07-27")]
    is_older = pc.less(cursor_values, start).fill_null(False)
    return rows.filter(pc.invert(is_older))
