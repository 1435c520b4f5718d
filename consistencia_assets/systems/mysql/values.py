"""Parses the text in which MySQL sends every value.

A *zero date* is 0000-00-00, which MySQL stores for a date that is not known. No other system has it, and loaders write
NULL for it, so it is read as NULL here, and counted.
"""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import BAD_VALUE, SystemFault
from consistencia_assets.systems.arrow_types import without_exponents
from consistencia_assets.systems.mysql.types import MySqlColumn
from consistencia_assets.systems.side import time_or_marker

_TIMESTAMP = pa.timestamp("us")


class Parsed(NamedTuple):
    """A column's values, ready for a cast to its field's `sql_type`, and how many zero dates became NULL."""

    values: pa.Array
    zero_dates: int = 0


def parse_values(sent: pa.Array, column: MySqlColumn, label: str, *, is_copied: bool) -> Parsed:
    """Parses the bytes that the server sent for one column. `is_copied` says that a feed is reading it."""
    if column.kind == "bytes":
        return Parsed(pa.array([None if value is None else value.hex() for value in sent.to_pylist()], pa.string()))
    try:
        texts = sent.cast(pa.string())
    except pa.ArrowInvalid:
        raise _bad_value(label, column, "has text that is not valid Unicode") from None
    if column.data_type == "float":
        # The shortest decimal of the float of 32 bits, which the server has sent widened to 64.
        return Parsed(without_exponents(texts.cast(pa.float64()).cast(pa.float32(), safe=False).cast(pa.string())))
    if column.kind not in ("date", "timestamp"):
        return Parsed(texts)

    zero_dates = 0
    if pc.starts_with(texts, "0000").true_count:
        is_zero = pc.match_substring_regex(texts, r"^0000-00-00( 00:00:00(\.0*)?)?$")
        texts, zero_dates = pc.if_else(is_zero, None, texts), is_zero.true_count
    # An impossible date, such as 2026-02-31, stays as its text, and so equals no real date.
    if column.kind == "date":
        return Parsed(texts, zero_dates)
    return Parsed(_parse_times(texts, column, label, is_copied=is_copied), zero_dates)


def _parse_times(texts: pa.Array, column: MySqlColumn, label: str, *, is_copied: bool) -> pa.Array:
    """The times in UTC. A lenient sql_mode lets impossible ones in, such as 2026-00-00 10:00:00, or one in the year 0.

    A feed gets a marker for each of those, which makes its row a gap. A comparison has no way to show one, and raises.
    """
    try:
        if not pc.starts_with(texts, "0000").true_count:
            return texts.cast(_TIMESTAMP)
    except pa.ArrowInvalid:
        pass
    if not is_copied:
        raise _bad_value(label, column, "has a time whose day does not exist, such as 2026-00-00 or 2026-02-31")
    return pa.array([text and time_or_marker(text) for text in texts.to_pylist()], _TIMESTAMP)


def _bad_value(label: str, column: MySqlColumn, problem: str) -> SystemFault:
    message = f"In {label}, {column.name} {problem}. Correct it, or ignore the column."
    return SystemFault("mysql", message, remedy=BAD_VALUE)
