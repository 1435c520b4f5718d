"""Parses numbers, dates, times and booleans as people write them, into one standard format for each kind.

A *convention* is a choice that changes what a cell means: the decimal mark in 1.234, or the order in 01/02/2026.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.side import Kind

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
Convention = DecimalMark | DateOrder
# The cells in the standard format as each convention parses them, with NULL where it cannot. Booleans and times have
# only one convention, which is None.
Interpretations = Mapping[Convention | None, pa.Array]

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?"
# The standard format of each kind. Cells that match need no reformatting, except those that MAY_BE_THOUSANDS.
PLAIN: dict[Kind, str] = {
    "decimal": r"-?\d+(?:\.\d+)?",
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": rf"\d{{4}}-\d\d-\d\d[ T]{_CLOCK}(?:Z|[+-]\d\d(?::\d\d)?)?",
    "boolean": "true|false",
    "time": _CLOCK,
}
# A number such as 1.234, whose point may separate thousands.
MAY_BE_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
# How a code starts, which only looks like a number: a postcode has a leading zero, and a telephone number a plus.
CODE = r"(?:-?0\d|\+)"
CURRENCY_SIGNS = "$€£¥"

# The words for each boolean, in English and Spanish.
_WORDS = {"true": "true verdadero cierto yes sí si", "false": "false falso no"}
# These count as booleans only when they are compared with booleans. By itself, a column of F may be anything. v and s
# are short for verdadero and sí.
_SIGNS = {"true": "t v y s 1 1.0", "false": "f n 0 0.0"}
# The names of each month, in English and Spanish.
_MONTHS = (
    "january enero|february febrero|march marzo|april abril|may mayo|june junio|july julio|august agosto"
    "|september septiembre setiembre sept|october octubre|november noviembre|december diciembre"
)
_MONTH_NUMBERS = {
    form: number
    for number, names in enumerate(_MONTHS.split("|"), 1)
    for name in names.split()
    for form in (name, name[:3])
}
# The plain space, and the two no-break spaces that programs put inside numbers and times.
_SPACES = " \u00a0\u202f"
# A currency sign before the number or after it, or a percent sign. A minus or a bracket may stand outside either.
# The four groups together are the cell without its currency or percent sign.
_WITH_UNIT = rf"^(?:([-+(]?)[{CURRENCY_SIGNS}][{_SPACES}]*(.*)|(.*?)[{_SPACES}]*[%{CURRENCY_SIGNS}]([-)]?))$"
# `half` is AM or PM.
_TIME = rf"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?P<fraction>[.,]\d+)?[{_SPACES}]?(?P<half>[ap]\.?[{_SPACES}]?m\.?)?"
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)?"
_MOMENT = rf"(?i)^(?P<day>[^:]*?\d)(?:(?:T|,? +){_TIME}{_ZONE})?$"


def interpret(cells: pa.Array, kind: Kind) -> Interpretations:
    """The cells as each convention parses them as `kind`. They must have no spaces around them."""
    match kind:
        case "decimal":
            return _parse_numbers(cells)
        case "date" | "timestamp":
            return _parse_timestamps(cells)
        case "time":
            return {None: _parse_times(pc.extract_regex(cells, f"(?i)^{_TIME}$"))}
    return {None: _parse_booleans(cells, _WORDS, _SIGNS)}


def common_kind(cells: pa.Array) -> Kind:
    """The kind that all the cells parse as, or else text. The cells must have no NULL, and no spaces around them."""
    if not _parse_booleans(cells, _WORDS).null_count:
        return "boolean"
    kinds: tuple[Kind, ...] = ("decimal", "time", "date")
    for kind in kinds:
        # The first few cells are tried first, because they rule the kind out for most columns.
        if not any(pc.coalesce(*interpret(some, kind).values()).null_count for some in (cells[:20], cells)):
            return "timestamp" if kind == "date" and pc.match_substring(cells, ":").true_count else kind
    return "text"


def compact_dates(cells: pa.Array) -> pa.Array:
    """Rewrites 20260727 as 2026-07-27. Such a number counts as a date only when it is compared with dates."""
    return pc.replace_substring_regex(cells, r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")


def _parse_booleans(cells: pa.Array, *vocabularies: Mapping[str, str]) -> pa.Array:
    """Each cell as `true` or `false`, or NULL if it is in none of the vocabularies."""
    meanings = {word: meaning for known in vocabularies for meaning, words in known.items() for word in words.split()}
    return pc.take(list(meanings.values()), pc.index_in(pc.utf8_lower(cells), pa.array(list(meanings))))


def _parse_numbers(cells: pa.Array) -> Interpretations:
    """Parses numbers with either decimal mark.

    It drops currency signs, reads (5) and 5- as -5, and reads 5% as 0.05.
    """
    is_percentage = None
    if pc.match_substring_regex(cells, rf"[−(+%{CURRENCY_SIGNS}]|-$").true_count:  # noqa: RUF001
        is_percentage = pc.match_substring(cells, "%").fill_null(False)
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        cells = pc.replace_substring_regex(cells, _WITH_UNIT, r"\1\2\3\4")
        cells = pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*)-)$", r"-\1\2")
        cells = pc.replace_substring_regex(cells, r"^\+", "")
    ways: Interpretations = {"point": _parse_with_mark(cells, ".", ","), "comma": _parse_with_mark(cells, ",", ".")}
    if is_percentage is None or not is_percentage.true_count:
        return ways
    return {
        way: pc.replace_with_mask(numbers, is_percentage, map_distinct(numbers.filter(is_percentage), _hundredth))
        for way, numbers in ways.items()
    }


def _hundredth(number: str) -> str | None:
    """The number divided by 100, or None if it is not in plain digits.

    It moves the exponent, since a division would round.
    """
    return f"{Decimal(f'{number}e-2'):f}" if re.fullmatch(r"[-\d.]+", number) else None


def _parse_with_mark(cells: pa.Array, mark: str, other: str) -> pa.Array:
    """Parses numbers whose decimal mark is `mark`. Thousands may be separated by `other`, an apostrophe or a space."""
    groupings = f"{other}'{_SPACES}"
    integer_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groupings}]\d{{3}})+)"
    pattern = rf"(?i)^-?(?:(?:{integer_part}(?:[{mark}]\d+)?|[{mark}]\d+)(?:e[+-]?\d{{1,3}})?|inf(?:inity)?|nan)$"
    numbers = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    # Arrow's third buffer has the bytes of all the cells. A replacement is skipped unless they have that separator.
    data = bytes(numbers.buffers()[2] or b"")
    for grouping in groupings:
        numbers = pc.replace_substring(numbers, grouping, "") if grouping.encode() in data else numbers
    return numbers if mark == "." else pc.replace_substring(numbers, mark, ".")


def _parse_timestamps(cells: pa.Array) -> Interpretations:
    """Parses dates, with or without a time and a zone, in both orders of day and month."""
    parts = pc.extract_regex(cells, _MOMENT)
    has_time = pc.not_equal(pc.struct_field(parts, "clock"), "")
    zones = map_distinct(pc.struct_field(parts, "zone"), _parse_zone)
    times = pc.if_else(has_time, pc.binary_join_element_wise(" ", _parse_times(parts), zones, ""), "")
    orders: tuple[DateOrder, ...] = ("day-first", "month-first")
    days = {order: map_distinct(pc.struct_field(parts, "day"), partial(_parse_day, order)) for order in orders}
    return {order: pc.binary_join_element_wise(day, times, "") for order, day in days.items()}


def _parse_times(parts: pa.Array) -> pa.Array:
    """The times of day as HH:MM:SS and a fraction, given the groups that `_TIME` has extracted."""
    clock, fraction, half = (pc.struct_field(parts, name) for name in ("clock", "fraction", "half"))
    seconds = map_distinct(pc.binary_join_element_wise(clock, half, " "), _parse_clock)
    return pc.binary_join_element_wise(seconds, pc.replace_substring(fraction, ",", "."), "")


def map_distinct(cells: pa.Array, convert: Callable[[str], str | None]) -> pa.Array:
    """Applies `convert` to each cell, but calls it only once for each distinct text. NULL stays NULL."""
    encoded = cells.dictionary_encode()
    return pa.array(list(map(convert, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)


def _parse_day(order: DateOrder, text: str) -> str | None:
    """The date as YYYY-MM-DD, or None if the text is no date. `order` decides a text such as 01/02/2026."""
    # Spanish writes `27 de julio del 2026`.
    text = re.sub(r" del? ", " ", text.lower())
    if found := re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", text):
        year, _, month, day = found.groups()
    # 1.2.10 is a version, so a short year needs slashes.
    elif found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d)", text):
        day, month, year = found.group(1, 3, 4) if order == "day-first" else found.group(3, 1, 4)
    elif found := re.fullmatch(r"(\d\d?)[-/. ]+([a-z]+)[-/., ]+(\d{4}|\d\d)", text):
        day, month, year = found.groups()
    elif found := re.fullmatch(r"([a-z]+)\.? (\d\d?),? (\d{4})", text):
        month, day, year = found.groups()
    else:
        return None
    # A short year is read as Excel reads it.
    century = 0
    if len(year) == 2:
        century = 2000 if year < "30" else 1900
    with suppress(ValueError):
        return date(century + int(year), int(_MONTH_NUMBERS.get(month, month)), int(day)).isoformat()
    return None


def _parse_clock(text: str) -> str | None:
    """Turns a text such as `2:30 pm` into 14:30:00. It is None if that is no time of day."""
    clock, _, half = text.partition(" ")
    if not clock:
        return None
    # The added :0 gives the seconds of a time that has none.
    hour, minute, second, *_ = map(int, f"{clock}:0".split(":"))
    if hour > (12 if half else 23) or max(minute, second) > 59:
        return None
    if half:
        hour = hour % 12 + (12 if half[0] in "pP" else 0)
    return f"{hour:02}:{minute:02}:{second:02}"


def _parse_zone(text: str) -> str:
    """The offset as +HH:MM. It is empty for UTC and for no zone, which mean the same here."""
    offset = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}" if offset else ""
