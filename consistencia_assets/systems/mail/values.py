"""The types that a mail feed's column can be declared as, and which cells fit each.

The cells have already been reformatted by `files.reformatting`, so a number has a decimal point and a date is in ISO
format. That module knows a column only by its `Kind`, which is a coarser type: every number is a "decimal" there.
`PLAIN` has a regular expression for the reformatted cells of each kind.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal, Inexact, InvalidOperation
from typing import Literal

import pyarrow as pa

from consistencia_assets.systems.files.parsing import PLAIN
from consistencia_assets.systems.side import Kind

ColumnType = Literal["text", "integer", "decimal", "float", "date", "timestamp", "time", "boolean"]

_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
# The digits of the warehouse's NUMERIC. A number that would have to be rounded to fit raises.
_NUMERIC, _NINE_PLACES = Context(prec=38, traps=[Inexact, InvalidOperation]), Decimal("1e-9")
# A decimal that fits NUMERIC, and has no needless zeros.
_SHORTEST_DECIMAL = re.compile(r"(?!-0$)-?(?:0|[1-9]\d{0,28})(?:\.\d{0,8}[1-9])?")
_NO_FINER_THAN_MICROSECONDS = r"(?!.*\.\d{6}0*[1-9])"
_MOMENT = rf"{_NO_FINER_THAN_MICROSECONDS}(?:{PLAIN['date']}|{PLAIN['timestamp']})"


@dataclass(frozen=True)
class ValueType:
    """How the cells of one declared type are checked and converted."""

    # The kind as which the cells are reformatted first.
    cell_kind: Kind
    # Completes the sentence "The cell is not …" in an error.
    description: str
    arrow: pa.DataType
    # A cell fits only if all of it matches this.
    pattern: str
    # Converts a cell that matches. It returns None, or raises, if the cell still does not fit.
    parse: Callable[[str], object]

    def read(self, cells: pa.Array) -> pa.Array:
        """The cells as an array of the type `arrow`, with NULL where a cell does not fit."""
        if self.cell_kind == "text":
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
    """The number, or None if it has a fraction or does not fit in 64 bits."""
    number = Decimal(cell)
    return int(number) if -(2**63) <= number < 2**63 and number == int(number) else None


def _decimal(cell: str) -> str:
    """The number in its shortest form. It raises if NUMERIC cannot hold it exactly."""
    if _SHORTEST_DECIMAL.fullmatch(cell):  # Most cells are in that form already, and arithmetic is slow.
        return cell
    # `quantize` raises if a digit would be lost, `plus` turns -0 into 0, and `normalize` drops the trailing zeros.
    return f"{_NUMERIC.plus(_NUMERIC.quantize(Decimal(cell), _NINE_PLACES)).normalize(_NUMERIC):f}"


def _float(cell: str) -> float | None:
    """The number, or None if it is too large for a float."""
    return number if math.isfinite(number := float(cell)) else None


def _date(cell: str) -> str | None:
    """The date, or None if the cell also has a time of day other than midnight."""
    moment = datetime.fromisoformat(cell)
    return date.isoformat(moment) if moment.time() == time() else None


def _timestamp(cell: str) -> datetime:
    """The instant in UTC. A time without a zone is taken to be in UTC."""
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
