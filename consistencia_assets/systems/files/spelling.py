"""How people write numbers, dates, times and booleans, and the one way in which each is compared."""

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
# The cells as each convention reads them, and NULL where it cannot. Booleans and times have one, None.
Readings = Mapping[Convention | None, pa.Array]

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?"
# Cells that need no respelling. A plain decimal may still be a thousand: see MAY_BE_THOUSANDS.
PLAIN: dict[Kind, str] = {
    "decimal": r"-?\d+(?:\.\d+)?",
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": rf"\d{{4}}-\d\d-\d\d[ T]{_CLOCK}(?:Z|[+-]\d\d(?::\d\d)?)?",
    "boolean": "true|false",
    "time": _CLOCK,
}
MAY_BE_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
CURRENCY_SIGNS = "$€£¥"

_WORDS = {"true": "true verdadero cierto yes sí si", "false": "false falso no"}
# These are booleans only against booleans: alone, a column of F may be anything.
_SIGNS = {"true": "t v y s 1 1.0", "false": "f n 0 0.0"}
_MONTHS = (
    "january enero|february febrero|march marzo|april abril|may mayo|june junio|july julio|august agosto"
    "|september septiembre setiembre sept|october octubre|november noviembre|december diciembre"
)
_MONTH_NAMED = {
    spelt: number
    for number, names in enumerate(_MONTHS.split("|"), 1)
    for name in names.split()
    for spelt in (name, name[:3])
}
_SPACES = " \u00a0\u202f"
# A currency sign before the number or after it, or a percent sign. A minus or a bracket may stand outside either.
_WITH_UNIT = rf"^(?:([-+(]?)[{CURRENCY_SIGNS}][{_SPACES}]*(.*)|(.*?)[{_SPACES}]*[%{CURRENCY_SIGNS}]([-)]?))$"
_TIME = rf"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?P<fraction>[.,]\d+)?[{_SPACES}]?(?P<half>[ap]\.?[{_SPACES}]?m\.?)?"
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)?"
_MOMENT = rf"(?i)^(?P<day>[^:]*?\d)(?:(?:T|,? +){_TIME}{_ZONE})?$"


def readings(cells: pa.Array, kind: Kind) -> Readings:
    """`cells` have no spaces around them."""
    match kind:
        case "decimal":
            return _numbers(cells)
        case "date" | "timestamp":
            return _moments(cells)
        case "time":
            return {None: _times(pc.extract_regex(cells, f"(?i)^{_TIME}$"))}
    return {None: _booleans(cells, _WORDS, _SIGNS)}


def kind_spelt(cells: pa.Array) -> Kind:
    """What all of them spell. `cells` have no NULL, and no spaces around them."""
    if not _booleans(cells, _WORDS).null_count:
        return "boolean"
    kinds: tuple[Kind, ...] = ("decimal", "time", "date")
    for kind in kinds:
        # The first few settle it for most columns.
        if not any(pc.coalesce(*readings(some, kind).values()).null_count for some in (cells[:20], cells)):
            return "timestamp" if kind == "date" and pc.match_substring(cells, ":").true_count else kind
    return "text"


def compact_dates(cells: pa.Array) -> pa.Array:
    """20260727 is a date only against a date."""
    return pc.replace_substring_regex(cells, r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")


def _booleans(cells: pa.Array, *vocabularies: Mapping[str, str]) -> pa.Array:
    meanings = {word: meaning for known in vocabularies for meaning, words in known.items() for word in words.split()}
    return pc.take(list(meanings.values()), pc.index_in(pc.utf8_lower(cells), pa.array(list(meanings))))


def _numbers(cells: pa.Array) -> Readings:
    is_percentage = None
    if pc.match_substring_regex(cells, rf"[−(+%{CURRENCY_SIGNS}]|-$").true_count:  # noqa: RUF001
        is_percentage = pc.match_substring(cells, "%").fill_null(False)
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        cells = pc.replace_substring_regex(cells, _WITH_UNIT, r"\1\2\3\4")
        cells = pc.replace_substring_regex(cells, r"^(?:\((.*)\)|(.*)-)$", r"-\1\2")
        cells = pc.replace_substring_regex(cells, r"^\+", "")
    ways: Readings = {"point": _with_mark(cells, ".", ","), "comma": _with_mark(cells, ",", ".")}
    if is_percentage is None or not is_percentage.true_count:
        return ways
    return {
        way: pc.replace_with_mask(numbers, is_percentage, _each_distinct(numbers.filter(is_percentage), _hundredth))
        for way, numbers in ways.items()
    }


def _hundredth(number: str) -> str | None:
    """By its exponent, since a division would round a long number."""
    return f"{Decimal(f'{number}e-2'):f}" if re.fullmatch(r"[-\d.]+", number) else None


def _with_mark(cells: pa.Array, mark: str, other: str) -> pa.Array:
    groupings = f"{other}'{_SPACES}"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groupings}]\d{{3}})+)"
    pattern = rf"(?i)^-?(?:(?:{whole}(?:[{mark}]\d+)?|[{mark}]\d+)(?:e[+-]?\d{{1,3}})?|inf(?:inity)?|nan)$"
    numbers = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    data = bytes(numbers.buffers()[2] or b"")
    for grouping in groupings:
        numbers = pc.replace_substring(numbers, grouping, "") if grouping.encode() in data else numbers
    return numbers if mark == "." else pc.replace_substring(numbers, mark, ".")


def _moments(cells: pa.Array) -> Readings:
    parts = pc.extract_regex(cells, _MOMENT)
    has_time = pc.not_equal(pc.struct_field(parts, "clock"), "")
    zones = _each_distinct(pc.struct_field(parts, "zone"), _zone)
    times = pc.if_else(has_time, pc.binary_join_element_wise(" ", _times(parts), zones, ""), "")
    orders: tuple[DateOrder, ...] = ("day-first", "month-first")
    days = {order: _each_distinct(pc.struct_field(parts, "day"), partial(_day, order)) for order in orders}
    return {order: pc.binary_join_element_wise(day, times, "") for order, day in days.items()}


def _times(parts: pa.Array) -> pa.Array:
    clock, fraction, half = (pc.struct_field(parts, name) for name in ("clock", "fraction", "half"))
    seconds = _each_distinct(pc.binary_join_element_wise(clock, half, " "), _clock)
    return pc.binary_join_element_wise(seconds, pc.replace_substring(fraction, ",", "."), "")


def _each_distinct(cells: pa.Array, respell: Callable[[str], str | None]) -> pa.Array:
    encoded = cells.dictionary_encode()
    return pa.array(list(map(respell, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)


def _day(order: DateOrder, text: str) -> str | None:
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
    century = 0 if len(year) == 4 else 2000 if year < "30" else 1900
    with suppress(ValueError):
        return date(century + int(year), int(_MONTH_NAMED.get(month, month)), int(day)).isoformat()
    return None


def _clock(text: str) -> str | None:
    clock, _, half = text.partition(" ")
    if not clock:
        return None
    hour, minute, second, *_ = map(int, f"{clock}:0".split(":"))
    if hour > (12 if half else 23) or max(minute, second) > 59:
        return None
    return f"{hour % 12 + 12 * (half[0] in 'pP') if half else hour:02}:{minute:02}:{second:02}"


def _zone(text: str) -> str:
    offset = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    return f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}" if offset else ""
