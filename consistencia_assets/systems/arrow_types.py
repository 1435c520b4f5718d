"""Arrow's types: the kind that each is compared as, and the form in which a side gives its values."""

import json
import math
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from consistencia_assets.systems.side import Field, Kind

# The digits of a second in each of Arrow's units of time.
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EXTENSIONS: dict[str, Kind] = {"arrow.uuid": "uuid", "arrow.json": "json"}


def field_of(name: str, stored: pa.DataType) -> Field:
    """Describes a column by its Arrow type. A dictionary or an unknown extension counts as the type within it."""
    stored = stored.value_type if types.is_dictionary(stored) else stored
    stored = stored.storage_type if _is_unknown_extension(stored) else stored
    is_timestamp = types.is_timestamp(stored)
    digits = (stored.precision, stored.scale) if types.is_decimal(stored) and stored.scale >= 0 else None
    return Field(
        name,
        _kind(stored),
        str(stored),
        _DIGITS[stored.unit] if is_timestamp else 6,
        precision_and_scale=(20, 0) if types.is_uint64(stored) else digits,
        is_float32=types.is_float32(stored) or types.is_float16(stored),
        lacks_zone=is_timestamp and not stored.tz,
    )


def _is_unknown_extension(stored: pa.DataType) -> bool:
    """Whether it is an extension type that we do not know, such as a period of pandas.

    It is read as the type that stores it.
    """
    return isinstance(stored, pa.BaseExtensionType) and stored.extension_name not in _EXTENSIONS


def _kind(stored: pa.DataType) -> Kind:
    """The kind of an Arrow type. Numbers that INT64 or FLOAT64 would not give back exactly are decimals."""
    if isinstance(stored, pa.BaseExtensionType):
        return _EXTENSIONS.get(stored.extension_name, "other")
    tests: dict[Kind, tuple[Any, ...]] = {
        "text": (types.is_string, types.is_large_string, types.is_string_view, types.is_null),
        "decimal": (types.is_decimal, types.is_uint64, types.is_float32, types.is_float16),
        "integer": (types.is_integer,),
        "float": (types.is_float64,),
        "boolean": (types.is_boolean,),
        "timestamp": (types.is_timestamp,),
        "date": (types.is_date,),
        "time": (types.is_time,),
        "interval": (types.is_duration,),
        "bytes": (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary),
        "json": (types.is_nested,),
    }
    return next((kind for kind, some in tests.items() if any(test(stored) for test in some)), "other")


def as_read(values: pa.Array, field: Field) -> pa.Array:
    """Converts a column's values so that a plain cast to the field's `sql_type` gives what is compared."""
    if types.is_null(values.type):
        return values
    values = values.dictionary_decode() if types.is_dictionary(values.type) else values
    values = values.storage if _is_unknown_extension(values.type) else values
    match field.kind:
        case "interval":
            counts, digits = values.cast(pa.int64()).to_pylist(), _DIGITS[values.type.unit]
            return pa.array([None if count is None else duration_text(count, digits) for count in counts], pa.string())
        case "timestamp" if field.digits > 6:
            # A TIMESTAMP keeps only six digits, so this is read as text. The view drops the zone, which leaves UTC.
            return values.cast(pa.timestamp("ns", values.type.tz)).view(pa.timestamp("ns")).cast(pa.string())
        case "decimal":
            return without_exponents(values.cast(pa.string()))
        case "json" if not types.is_nested(values.type):
            # Arrow's JSON extension, which is stored as text already.
            return values.storage
        case "json":
            stored = values.type
            return pa.array([None if item is None else _json(item, stored) for item in values.to_pylist()], pa.string())
        case "uuid" | "bytes":
            return pa.array([None if value is None else _as_text(value) for value in values.to_pylist()], pa.string())
    return values


def duration_text(count: int, digits: int) -> str:
    """A duration as HH:MM:SS and a fraction. `count` is in units of which 10**digits make a second."""
    seconds, fraction = divmod(abs(count), 10**digits)
    clock = f"{'-' if count < 0 else ''}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{digits}}".rstrip("0") if fraction else clock


def without_exponents(numbers: pa.Array) -> pa.Array:
    """The numbers in plain digits. Arrow writes very large and very small ones with an exponent."""
    has_exponent = pc.match_substring(numbers, "e", ignore_case=True).fill_null(False)
    if not has_exponent.true_count:
        return numbers
    # An absurd exponent stays, since its zeros would use up the memory.
    has_exponent = pc.match_substring_regex(numbers, r"[eE][+-]?\d{1,3}$").fill_null(False)
    plain = [f"{Decimal(number):f}" for number in numbers.filter(has_exponent).to_pylist()]
    return pc.replace_with_mask(numbers, has_exponent, pa.array(plain, pa.string()))


def _json(value: Any, stored: pa.DataType) -> str:
    """A nested value as JSON, written by its Arrow type.

    The json module alone would write a decimal as a string, and a float32 with digits that it does not have.
    """
    if value is None:
        return "null"
    if types.is_struct(stored):
        members = [(member.name, _json(value[member.name], member.type)) for member in stored]
    elif types.is_map(stored):
        members = [(_as_text(key), _json(item, stored.item_type)) for key, item in value]
    elif types.is_nested(stored):
        return f"[{','.join(_json(item, stored.value_type) for item in value)}]"
    elif _kind(stored) == "decimal" and math.isfinite(value):
        return str(pa.scalar(value, stored).cast(pa.string()))
    else:
        return str(value) if _kind(stored) == "json" else _dumps(value)
    return "{" + ",".join(f"{_dumps(name)}:{text}" for name, text in members) + "}"


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def _as_text(value: object) -> str:
    """Bytes in hexadecimal, and anything else as its usual text."""
    return value.hex() if isinstance(value, bytes) else str(value)
