"""Builds a document from a row of the log, and says where two documents differ."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import orjson
import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.elasticsearch.cluster import Json
from consistencia_assets.systems.elasticsearch.dates import from_text, writer_for

_NUMBERS = ("double", "float", "half_float", "scaled_float", "long", "integer", "short", "byte")


def source_from(record: dict[str, Any], properties: Json) -> Json:
    """The record's mapped fields, named as the mapping names them: a warehouse's names have no case."""
    values = {name.lower(): value for name, value in record.items()}
    return {
        name: _value(values[name.lower()], mapping, name)
        for name, mapping in properties.items()
        if name.lower() in values and mapping.get("type") != "alias"
    }


def differences(built: Json, stored: Json, properties: Json, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each field that the index would read differently, with both values. NULL and absent are alike."""
    for name in sorted(built.keys() | stored.keys()):
        ours, theirs, mapping = built.get(name), stored.get(name), properties.get(name, {})
        if isinstance(ours, dict) and isinstance(theirs, dict):
            yield from differences(ours, theirs, mapping.get("properties", {}), f"{path}{name}.")
        elif _meaning(ours, mapping) != _meaning(theirs, mapping):
            yield path + name, ours, theirs


def _value(value: object, mapping: Json, name: str) -> object:
    match value:
        case list():
            return [_value(item, mapping, name) for item in value]
        case dict():
            return source_from(value, mapping.get("properties") or {inner: {} for inner in value})
        case str() if "properties" in mapping:  # A JSON column comes as text.
            with suppress(orjson.JSONDecodeError):
                if isinstance(parsed := orjson.loads(value), dict | list):
                    return _value(parsed, mapping, name)
        case Decimal():
            # Digit for digit: a float would round an amount.
            digits = f"{value:f}"
            return orjson.Fragment(digits.rstrip("0").removesuffix(".") if "." in digits else digits)
        case datetime():
            return _time(value if value.tzinfo else value.replace(tzinfo=UTC), mapping, name)
        case date() if mapping.get("example") or "format" in mapping:
            return _time(datetime.combine(value, time(), UTC), mapping, name)
        case date():
            return value.isoformat()
        case bytes():
            return b64encode(value).decode()
    return value


def _time(moment: datetime, mapping: Json, name: str) -> object:
    if write := writer_for(mapping, mapping.get("example")):
        return write(moment)
    asked = f"in the format {mapping['format']!r}" if "format" in mapping else f"like {mapping['example']!r}"
    raise Refused(
        f"The index has {name} {foreign(asked, 'in a format')}, which reindex cannot write. Use reprocess instead."
    )


def _meaning(value: Any, mapping: Json) -> object:
    if isinstance(value, list):
        return [_meaning(item, mapping) for item in value] or None
    if isinstance(value, dict):
        inner = mapping.get("properties", {})
        meanings = {name: _meaning(item, inner.get(name, {})) for name, item in value.items()}
        return {name: meaning for name, meaning in meanings.items() if meaning is not None} or None
    with suppress(ValueError, TypeError):
        # Text too, where it starts as a date does.
        if value and (mapping.get("type", "").startswith("date") or re.match(r"\d{4}-\d\d-\d\d", str(value))):
            return from_text(pa.array([str(value)]))[0].value or value
        if mapping.get("type") in _NUMBERS:
            return float(value)
    return value
