"""Parses the text of a JSON value, a PostgreSQL array or an interval, so that two texts of one value compare equal.

Each function raises ValueError for text that is no such value.
"""

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

# One token of a PostgreSQL array: a quoted element, whose content is group 1, a bare element, or a brace.
_ARRAY_PART = re.compile(r'"((?:[^"\\]|\\.)*)"|[^{},"]+|[{}]', re.DOTALL)
_CLOCK = r"(?:(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>\d\d?):(?P<seconds>\d\d?(?:\.\d+)?))"
# PostgreSQL writes an interval as `1 year 2 mons 3 days 04:05:06`. DuckDB does too, but with the word `months`. Every
# part is optional, so (?=.) keeps an empty text from matching.
_IN_WORDS = re.compile(
    r"(?=.)(?:(?P<years>[+-]?\d+) years? ?)?(?:(?P<months>[+-]?\d+) mon(?:th)?s? ?)?(?:(?P<days>[+-]?\d+) days?,? ?)?"
    rf"{_CLOCK}?"
)
# BigQuery writes the same interval as 1-2 3 4:5:6, with one sign for the years and the months.
_IN_FIGURES = re.compile(rf"(?P<minus>-?)(?P<years>\d+)-(?P<months>\d+) (?P<days>-?\d+) {_CLOCK}")


def json_meaning(text: str) -> Any:
    """The parsed value. It is equal for texts that differ only in spacing, in key order or in the format of numbers."""
    return json.loads(text, parse_int=_number, parse_float=_number, parse_constant=_number, object_pairs_hook=_object)


def is_array_literal_of(literal: str, elements: Any, *, of_times: bool) -> bool:
    """Whether a PostgreSQL array such as `{a,"b c",NULL}` has these elements, which come from `json_meaning`.

    With `of_times`, two texts are also equal if they name the same point in time.
    """

    def as_json(part: re.Match[str]) -> str:
        if part[1] is not None:
            return json.dumps(re.sub(r"(?s)\\(.)", r"\1", part[1]))
        return {"{": "[", "}": "]", "NULL": "null"}.get(part[0]) or json.dumps(part[0])

    # The literal has no types, so each text is read as the type of the element that it is compared with.
    def matches(written: Any, element: Any) -> bool:
        if isinstance(written, list):
            return isinstance(element, list) and len(written) == len(element) and all(map(matches, written, element))
        if written is None or element is None:
            return written is element
        if isinstance(element, bool):
            return written in (("t", "true") if element else ("f", "false"))
        if isinstance(element, str):
            return written == element or (of_times and _instant(written) == _instant(element))
        return bool(json_meaning(written) == element)

    return matches(json.loads(_ARRAY_PART.sub(as_json, literal)), elements)


def interval_meaning(text: str) -> tuple[int, Decimal]:
    """The interval's months and seconds. A day is 24 hours, as it is when a database compares intervals."""
    if not (found := _IN_WORDS.fullmatch(text) or _IN_FIGURES.fullmatch(text)):
        raise ValueError(text)
    parts = found.groupdict("0")
    months = int(parts["years"]) * 12 + int(parts["months"])
    clock = int(parts["hours"]) * 3600 + int(parts["minutes"]) * 60 + Decimal(parts["seconds"])
    seconds = int(parts["days"]) * 86_400 + (-clock if parts["sign"] == "-" else clock)
    return -months if parts.get("minus") else months, seconds


def _number(text: str) -> tuple[str, object]:
    """An exact number, with a tag that keeps 1 from equalling true. NaN stays text, so that it equals itself."""
    return "number", text if "N" in text else Decimal(text)


def _object(members: list[tuple[str, Any]]) -> object:
    """A JSON object as a dict. If a name is repeated it is a sorted list, since a dict would keep only one value."""
    by_name = dict(members)
    return by_name if len(by_name) == len(members) else ("members", sorted(members, key=lambda member: member[0]))


def _instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)
