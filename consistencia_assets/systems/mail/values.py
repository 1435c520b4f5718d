"""The types that a column can be declared as, and which cells fit each. The cells have been respelt already."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal, Inexact, InvalidOperation
from typing import Literal

import pyarrow as pa

from consistencia_assets.systems.files.spelling import PLAIN
from consistencia_assets.systems.side import Kind

ColumnType = Literal["text", "integer", "decimal", "float", "date", "timestamp", "time", "boolean"]

_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
# The warehouse's NUMERIC, into which nothing is rounded.
_NUMERIC, _NINE_PLACES = Context(prec=38, traps=[Inexact, InvalidOperation]), Decimal("1e-9")
_SHORTEST_DECIMAL = re.compile(r"(?!-0$)-?(?:0|[1-9]\d{0,28})(?:\.\d{0,8}[1-9])?")
_NO_FINER_THAN_MICROSECONDS = r"(?!.*\.\d{6}0*[1-9])"
_MOMENT = rf"{_NO_FINER_THAN_MICROSECONDS}(?:{PLAIN['date']}|{PLAIN['timestamp']})"


@dataclass(frozen=True)
class ValueType:
    # What cells are respelt as.
    spelt_as: Kind
    # Completes "it is not".
    description: str
    arrow: pa.DataType
    pattern: str
    # Gives None, or raises, where the pattern is not enough.
    parse: Callable[[str], object]

    def read(self, cells: pa.Array) -> pa.Array:
        """NULL where a cell does not fit."""
        if self.spelt_as == "text":
            return cells
        encoded, fits = cells.dictionary_encode(), re.compile(self.pattern, re.ASCII).fullmatch
        values = [self._value(cell) if fits(cell) else None for cell in encoded.dictionary.to_pylist()]
        return pa.array(values, self.arrow).take(encoded.indices)

    def _value(self, cell: str) -> object:
        try:
            return self.parse(cell)
        except (ValueError, ArithmeticError):
            return None


def _integer(cell: str) -> int | None:
    number = Decimal(cell)
    return int(number) if -(2**63) <= number < 2**63 and number == int(number) else None


def _decimal(cell: str) -> str:
    if _SHORTEST_DECIMAL.fullmatch(cell):  # Most cells are, and arithmetic is slow.
        return cell
    return f"{_NUMERIC.plus(_NUMERIC.quantize(Decimal(cell), _NINE_PLACES)).normalize(_NUMERIC):f}"


def _float(cell: str) -> float | None:
    return number if math.isfinite(number := float(cell)) else None


def _date(cell: str) -> str | None:
    moment = datetime.fromisoformat(cell)
    return date.isoformat(moment) if moment.time() == time() else None


def _timestamp(cell: str) -> datetime:
    moment = datetime.fromisoformat(cell)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


TYPES: dict[ColumnType, ValueType] = {
    "text": ValueType("text", "text", pa.string(), "", str),
    "integer": ValueType("decimal", "a whole number of up to 64 bits", pa.int64(), _NUMBER, _integer),
    "decimal": ValueType("decimal", "a number of up to 29 digits and 9 decimals", pa.string(), _NUMBER, _decimal),
    "float": ValueType("decimal", "a number", pa.float64(), _NUMBER, _float),
    "date": ValueType("date", "a date with no time of day", pa.string(), _MOMENT, _date),
    "timestamp": ValueType(
        "timestamp", "a timestamp to the microsecond", pa.timestamp("us", "UTC"), _MOMENT, _timestamp
    ),
    "time": ValueType(
        "time",
        "a time of day to the microsecond",
        pa.string(),
        _NO_FINER_THAN_MICROSECONDS + PLAIN["time"],
        lambda cell: time.fromisoformat(cell).isoformat(),
    ),
    "boolean": ValueType("boolean", "true or false", pa.bool_(), PLAIN["boolean"], lambda cell: cell == "true"),
}
