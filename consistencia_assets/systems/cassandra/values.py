"""Decodes CQL values from the bytes of version 4 of Cassandra's native protocol."""

import json
import math
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64, "counter": 64}
TEXTS = ("text", "varchar", "ascii")
# The width in bytes of each element, for a vector of such numbers. A vector has no length before each element.
VECTOR_WIDTHS = {"float": 4, "double": 8, "int": 4, "bigint": 8}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A decimal whose scale is larger than this is written with an exponent. In plain digits, a value of a few bytes could
# have two billion zeros.
_MOST_ZEROS = 1000


@dataclass(frozen=True)
class CqlType:
    """A column's type, as far as decoding needs it."""

    # The type's name in CQL, or `udt` for any user-defined type.
    name: str
    # The types of the elements of a collection, a tuple, a vector of numbers or a user-defined type.
    parts: tuple["CqlType", ...] = ()
    # The names of the fields of a user-defined type.
    field_names: tuple[str, ...] = ()


def decode(cql_type: CqlType, values: Sequence[bytes | None], arrow_type: pa.DataType) -> pa.Array:
    """Decodes a column's values into an array of the Arrow type.

    A day outside the years 1 to 9999 raises OverflowError.
    """
    if cql_type.name in TEXTS:
        return pa.array(values, pa.binary()).cast(arrow_type)
    if cql_type.name == "float":
        return _shortest_decimals(values)
    read = partial(_json, cql_type) if cql_type.parts else _decoder_for(cql_type.name)
    return pa.array([None if _is_null(cql_type, value) else read(value) for value in values], arrow_type)


def _is_null(cql_type: CqlType, value: bytes | None) -> bool:
    """Whether a value is NULL.

    Old clients could write zero bytes for a number or a time, which the drivers take for NULL.
    """
    return not value and (value is None or cql_type.name not in (*TEXTS, "blob"))


def _integer(value: bytes) -> int:
    return int.from_bytes(value, signed=True)


def _decimal_text(unscaled: bytes, scale: int = 0) -> str:
    """The number `unscaled / 10**scale` as text, with all its digits."""
    sign, digits, _ = Decimal(_integer(unscaled)).as_tuple()
    return format(Decimal((sign, digits, -scale)), "f" if abs(scale) <= _MOST_ZEROS else "e")


def _shortest_decimals(values: Sequence[bytes | None]) -> pa.Array:
    """Floats of 32 bits as their shortest decimals. Widened to a FLOAT64, they would gain digits."""
    return pa.array([struct.unpack(">f", value)[0] if value else None for value in values], pa.float32()).cast("string")


def _time(value: bytes) -> str:
    """Nanoseconds as HH:MM:SS, with a fraction if there is one."""
    seconds, nanoseconds = divmod(_integer(value), 10**9)
    fraction = f".{nanoseconds:09}".rstrip("0") if nanoseconds else ""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def _uuid(value: bytes) -> str:
    digits = value.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def _duration(value: bytes) -> str:
    """A duration as text. Its months, days and nanoseconds are integers of varying length, which the driver unpacks."""
    from cassandra.marshal import vints_unpack

    months, days, nanoseconds = vints_unpack(value)
    clock = _time(abs(nanoseconds).to_bytes(9))
    return f"{months} months {days} days {'-' if nanoseconds < 0 else ''}{clock}"


_SCALARS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(TEXTS, bytes.decode),
    **dict.fromkeys(INTEGER_BITS, _integer),
    "varint": _decimal_text,
    # A decimal is its scale in four bytes, and then its digits as an integer.
    "decimal": lambda value: _decimal_text(value[4:], _integer(value[:4])),
    "float": lambda value: _shortest_decimals([value])[0].as_py(),
    "double": lambda value: struct.unpack(">d", value)[0],
    "boolean": lambda value: value != b"\0",
    "timestamp": lambda value: _EPOCH + timedelta(milliseconds=_integer(value)),
    # A date is an unsigned number of days, in which 2**31 is 1970-01-01.
    "date": lambda value: str(date(1970, 1, 1) + timedelta(days=int.from_bytes(value) - 2**31)),
    "time": _time,
    "duration": _duration,
    "uuid": _uuid,
    "timeuuid": _uuid,
    "inet": lambda value: socket.inet_ntop(socket.AF_INET if len(value) == 4 else socket.AF_INET6, value),
    "blob": bytes.hex,
}


def _decoder_for(name: str) -> Callable[[Any], Any]:
    """The function that decodes a scalar type.

    An unknown type becomes its bytes in hexadecimal, which can still be compared.
    """
    return _SCALARS.get(name, bytes.hex)


def _json(cql_type: CqlType, value: Any) -> str:
    """A value of any type as JSON. It is put together as text, so that a number keeps all its digits."""
    if _is_null(cql_type, value):
        return "null"
    if not cql_type.parts:
        return _scalar_json(cql_type.name, _decoder_for(cql_type.name)(value))
    if cql_type.name in ("tuple", "udt"):
        # A value lacks the fields that were added to its type after it was written.
        given = _elements(value, 0)
        items = [_json(part, next(given, None)) for part in cql_type.parts]
    elif cql_type.name == "vector":
        width = VECTOR_WIDTHS[cql_type.parts[0].name]
        items = [_json(cql_type.parts[0], value[n : n + width]) for n in range(0, len(value), width)]
    else:
        # A list, a set or a map starts with its size in four bytes. A map's keys and values alternate, as do its types.
        parts = cql_type.parts
        items = [_json(parts[n % len(parts)], element) for n, element in enumerate(_elements(value, 4))]
    if cql_type.name == "udt":
        pairs = zip(map(_json_literal, cql_type.field_names), items, strict=True)
    elif cql_type.name == "map":
        # A key in JSON must be a string, so any other key is put in quotes.
        pairs = zip(
            (key if key.startswith('"') else _json_literal(key) for key in items[::2]), items[1::2], strict=True
        )
    else:
        return f"[{','.join(items)}]"
    return "{" + ",".join(f"{name}:{item}" for name, item in pairs) + "}"


def _scalar_json(name: str, value: Any) -> str:
    """A decoded scalar of the named type as JSON. JSON has no NaN or infinity, so those become strings."""
    if name in ("float", "double") and not math.isfinite(float(value)):
        return _json_literal(json.dumps(float(value)))
    if name in ("varint", "decimal", "float"):
        return str(value)
    if name == "timestamp":
        return _json_literal(value.isoformat(timespec="milliseconds").replace("+00:00", "Z"))
    return _json_literal(value)


def _json_literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _elements(value: bytes, start: int) -> Iterator[bytes | None]:
    """The elements of a collection or a tuple, from the byte `start` on.

    Each follows its length, which is negative for NULL.
    """
    while start < len(value):
        size, start = _integer(value[start : start + 4]), start + 4
        yield value[start : start + size] if size >= 0 else None
        start += max(size, 0)
