"""Builds the fields of a document from a row of the log, and finds the fields in which two documents differ.

`properties` is the part of an index's mapping that describes each field by name, and `mapping` is one field's entry in
it. An entry may also have an `example`: a value that the pipeline has written to that field.
"""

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

_NUMBER_TYPES = ("double", "float", "half_float", "scaled_float", "long", "integer", "short", "byte")


def source_from(record: dict[str, Any], properties: Json) -> Json:
    """The `_source` of a document: those of the record's columns that the index maps, ready to be written as JSON.

    Each field is named as the mapping names it, because case matters in the index and does not in a warehouse.
    """
    values = {name.lower(): value for name, value in record.items()}
    return {
        name: _to_json(values[name.lower()], mapping, name)
        for name, mapping in properties.items()
        if name.lower() in values and mapping.get("type") != "alias"
    }


def differences(built: Json, stored: Json, properties: Json, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yields the dotted name, the built value and the stored value of each field that the index would read differently.

    A null field equals an absent one. `path` is the prefix of the names, when this compares a nested object.
    """
    for name in sorted(built.keys() | stored.keys()):
        ours, theirs, mapping = built.get(name), stored.get(name), properties.get(name, {})
        if isinstance(ours, dict) and isinstance(theirs, dict):
            yield from differences(ours, theirs, mapping.get("properties", {}), f"{path}{name}.")
        elif _as_indexed(ours, mapping) != _as_indexed(theirs, mapping):
            yield path + name, ours, theirs


def _to_json(value: object, mapping: Json, name: str) -> object:
    """A value from the warehouse, in the form in which it is written to the field `name`."""
    match value:
        case list():
            return [_to_json(item, mapping, name) for item in value]
        case dict():
            # An object whose fields are not mapped one by one is written with all of them.
            return source_from(value, mapping.get("properties") or {inner: {} for inner in value})
        case str() if "properties" in mapping:
            # The index expects an object, and the warehouse returns a JSON column as text.
            with suppress(orjson.JSONDecodeError):
                if isinstance(parsed := orjson.loads(value), dict | list):
                    return _to_json(parsed, mapping, name)
        case Decimal():
            # The digits go into the JSON as they are, less trailing zeros, because a float would round an amount.
            digits = f"{value:f}"
            return orjson.Fragment(digits.rstrip("0").removesuffix(".") if "." in digits else digits)
        case datetime():
            return _format_time(value if value.tzinfo else value.replace(tzinfo=UTC), mapping, name)
        case date() if mapping.get("example") or "format" in mapping:
            # The field shows which format it expects, so the date is written in that format, as its midnight.
            return _format_time(datetime.combine(value, time(), UTC), mapping, name)
        case date():
            return value.isoformat()
        case bytes():
            return b64encode(value).decode()
    return value


def _format_time(moment: datetime, mapping: Json, name: str) -> object:
    """The time as text or a number, in the format of the field's mapping or example. Raises for an unknown format."""
    if write := writer_for(mapping, mapping.get("example")):
        return write(moment)
    wanted = f"in the format {mapping['format']!r}" if "format" in mapping else f"like {mapping['example']!r}"
    raise Refused(
        f"The index has {name} {foreign(wanted, 'in a format')}, which reindex cannot write. Use reprocess instead."
    )


def _as_indexed(value: Any, mapping: Json) -> object:
    """What a JSON value means to the index, so that two forms of one time or number are equal. None means no value."""
    if isinstance(value, list):
        return [_as_indexed(item, mapping) for item in value] or None
    if isinstance(value, dict):
        inner = mapping.get("properties", {})
        fields = {name: _as_indexed(item, inner.get(name, {})) for name, item in value.items()}
        return {name: indexed for name, indexed in fields.items() if indexed is not None} or None
    with suppress(ValueError, TypeError):
        # A text that starts like a date is compared as a time too, even if its field is not mapped as one.
        if value and (mapping.get("type", "").startswith("date") or re.match(r"\d{4}-\d\d-\d\d", str(value))):
            return from_text(pa.array([str(value)]))[0].value or value
        if mapping.get("type") in _NUMBER_TYPES:
            return float(value)
    return value
