"""Parses and writes JSON so that every number keeps all its digits."""

import json
from typing import Any

import pyarrow as pa


class NumberText(str):
    """A number that is not an integer, exactly as the JSON wrote it."""

    __slots__ = ()


_DECODER = json.JSONDecoder(parse_float=NumberText, parse_constant=NumberText)


def parse_json(text: str | bytes) -> Any:
    """The value, with a NumberText in place of each float. It raises ValueError unless the text is JSON."""
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode(json.detect_encoding(text)))
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def json_text(value: Any) -> str:
    """The JSON for a value that `parse_json` could have given."""
    if isinstance(value, NumberText):
        return str(value)
    if isinstance(value, dict):
        return "{" + ", ".join([f"{json_text(name)}: {json_text(member)}" for name, member in value.items()]) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(json_text, value))}]"
    return json.dumps(value, ensure_ascii=False)


def plain_text(value: Any) -> str:
    """A text as it is, without quotes, and any other value as JSON."""
    return str(value) if isinstance(value, str) else json_text(value)


def plain_texts(json_texts: pa.Array) -> pa.Array:
    """The `plain_text` of each JSON value."""
    return pa.array([text and plain_text(parse_json(text)) for text in json_texts.to_pylist()], pa.string())
