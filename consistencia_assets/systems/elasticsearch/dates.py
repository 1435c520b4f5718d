"""Parses the dates in documents, in any format that has only one meaning, and writes dates in an index's own format."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.times import EPOCH, epoch_millis
from consistencia_assets.core.window import Window
from consistencia_assets.systems.elasticsearch.cluster import Json

# An epoch number counts seconds, or fractions of them, since 1970. For a time within these years, the size of the
# number tells its unit, since the ranges of the units do not overlap.
EPOCH_YEARS = Window(datetime(1990, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))
# How many of each unit make a second.
_UNITS = (1, 10**3, 10**6, 10**9)
_NUMBER = r"^-?\d+(\.\d+)?([eE]\+?\d+)?$"
# The groups are the date's separator, the character before the time, the seconds, their fraction and the zone.
_ISO = re.compile(r"\d{4}([-/])\d\d\1\d\d(?:([T ])\d\d:\d\d(:\d\d)?(?:\.(\d+))?( ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?)?")
# A date, or a date and a time that stops at the minute.
_WITHOUT_SECONDS = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}(?:[T ]\d\d?:\d\d(?!:).*)?")
_TIMESTAMP = pa.timestamp("us", "UTC")

# Formats a time as the JSON value to put in a document.
Writer = Callable[[datetime], object]


class UnreadableDate(ValueError):
    """A text is not a date in any format that we accept. The exception's argument is that text."""


def from_date_field(millis: pa.Array) -> pa.Array:
    """Converts the values of a `date` field, fetched as `epoch_millis`, to timestamps.

    A field that was given seconds takes them for milliseconds in January 1970. This reads them as the seconds that were
    meant.
    """
    numbers = millis.cast(pa.float64())  # A date_nanos field has decimals.
    return _timestamps(pc.coalesce(_epoch_micros(numbers), pc.multiply(numbers, 1000)))


def from_text(texts: pa.Array) -> pa.Array:
    """Parses epoch numbers in any unit, and ISO 8601, where a time without a zone is in UTC.

    A text with no digit other than 0, such as 0000-00-00, becomes NULL. Any other text raises UnreadableDate.
    """
    texts = pc.utf8_trim_whitespace(texts)
    from_numbers = _epoch_micros(pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64()))
    others = pc.if_else(pc.and_(pc.is_null(from_numbers), pc.match_substring_regex(texts, "[1-9]")), texts, None)
    from_iso = pa.array([text and epoch_millis(_from_iso(text)) * 1000.0 for text in others.to_pylist()], pa.float64())
    return _timestamps(pc.coalesce(from_numbers, from_iso))


def keeps_seconds(date_format: str, examples: Sequence[str]) -> bool:
    """Whether a field holds times to the second, judged by its `format`, which may be empty, and some of its values."""
    coarse = list(map(_WITHOUT_SECONDS.fullmatch, examples))
    # The format must allow seconds, as the default one does. Even then, whatever writes the documents may be
    # leaving them out, as it does if no example has any.
    return bool(re.search("^$|ss|second|time|epoch|iso8601", date_format)) and not (coarse and all(coarse))


def writer_for(mapping: Json, example: object = None) -> Writer | None:
    """A function that formats a time for a field, or None if we cannot write the field's format.

    It imitates `example`, which is a value that the field holds. Without one, it follows the field's mapping.
    """
    formats = [writer for name in mapping.get("format", "").split("||") if (writer := _format_writer(name))]
    if example is not None:
        same_shape = [writer for writer in formats if _shape(writer(_ANY_TIME)) == _shape(example)]
        if writer := (same_shape[0] if same_shape else _writer_like(example)):
            return writer
        # The example cannot be imitated, and the mapping does not say what else the field's readers would accept.
        if not formats and not mapping.get("type", "").startswith("date"):
            return None
    if "format" in mapping:
        return formats[0] if formats else None
    if mapping.get("type") == "integer":  # An integer is too small for milliseconds.
        return partial(_write_epoch, 1, int)
    return (
        partial(_write_epoch, 1000, int) if mapping.get("type") in ("long", "unsigned_long", "double") else _write_iso
    )


def _epoch_micros(numbers: pa.Array) -> pa.Array:
    """Converts epoch numbers to microseconds. A number becomes NULL if no unit puts it within EPOCH_YEARS."""
    lower, end = EPOCH_YEARS.lower.timestamp(), EPOCH_YEARS.end.timestamp()
    fits = [pc.and_(pc.greater_equal(numbers, lower * unit), pc.less(numbers, end * unit)) for unit in _UNITS]
    return pc.multiply(numbers, pc.case_when(pc.make_struct(*fits), *(10**6 / unit for unit in _UNITS)))


def _timestamps(micros: pa.Array) -> pa.Array:
    """Cuts microseconds to the millisecond, as an index keeps them.

    They are rounded first, since a float that is just under a whole millisecond would be cut to the one before.
    """
    millis = pc.floor(pc.divide(pc.round(micros), 1000))
    return pc.multiply(millis.cast(pa.int64(), safe=False), 1000).cast(_TIMESTAMP)


def _from_iso(text: str) -> datetime:
    """Parses an ISO 8601 time, which is in UTC if it has no zone. It raises UnreadableDate for any other text."""
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$| (?=[+-])", "", text.replace("/", "-")))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise UnreadableDate(text)


# An arbitrary time, which is formatted in order to see what a format looks like.
_ANY_TIME = datetime(2026, 11, 12, 13, 14, 15, tzinfo=UTC)
# The Java date pattern behind each of the built-in formats of Elasticsearch that we can write.
_NAMED_PATTERNS = {
    "date": "yyyy-MM-dd",
    "year_month_day": "yyyy-MM-dd",
    "date_time": "yyyy-MM-dd'T'HH:mm:ss.SSSX",
    "date_time_no_millis": "yyyy-MM-dd'T'HH:mm:ssX",
    "date_hour_minute": "yyyy-MM-dd'T'HH:mm",
    "date_hour_minute_second": "yyyy-MM-dd'T'HH:mm:ss",
    "date_hour_minute_second_millis": "yyyy-MM-dd'T'HH:mm:ss.SSS",
    "date_hour_minute_second_fraction": "yyyy-MM-dd'T'HH:mm:ss.SSS",
    "basic_date": "yyyyMMdd",
    "basic_date_time": "yyyyMMdd'T'HHmmss.SSSX",
    "basic_date_time_no_millis": "yyyyMMdd'T'HHmmssX",
}
# The letters of a Java date pattern, as strftime writes them for a time in UTC. `[` and `]` mark an optional part.
_LETTERS = {
    **{"yyyy": "%Y", "uuuu": "%Y", "yy": "%y", "MM": "%m", "M": "%-m", "MMM": "%b", "dd": "%d", "d": "%-d"},
    **{"EEE": "%a", "HH": "%H", "H": "%-H", "hh": "%I", "h": "%-I", "a": "%p", "mm": "%M", "ss": "%S", "[": ""},
    **{"X": "Z", "XX": "Z", "XXX": "Z", "Z": "+0000", "ZZ": "+0000", "ZZZ": "+0000", "ZZZZZ": "Z", "]": ""},
    **{"x": "+00", "xx": "+0000", "xxx": "+00:00", "z": "UTC"},
}


def _format_writer(name: str) -> Writer | None:
    """The writer for one of the alternatives in a mapping's `format`, or None if we cannot write it."""
    name = name.strip().removeprefix("strict_")
    if name in ("epoch_millis", "epoch_second"):
        return partial(_write_epoch, 1000 if name == "epoch_millis" else 1, int)
    if name in ("date_optional_time", "date_optional_time_nanos", "iso8601"):
        return _write_iso
    return _pattern_writer(_NAMED_PATTERNS.get(name, name)) if name else None


def _pattern_writer(pattern: str, offset: timedelta = timedelta()) -> Writer | None:
    """The writer for a Java date pattern, at an offset from UTC.

    It is None if the pattern has a letter that is not in `_LETTERS`, other than S, which is a digit of a fraction.
    """
    # A token is a text in quotes, a run of one letter, or any other character.
    tokens = [found[0] for found in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", pattern)]
    if any(token.isalpha() and token not in _LETTERS and token[0] != "S" for token in tokens):
        return None

    def format_token(token: str, moment: datetime) -> str:
        if token[0] == "S":
            return f"{moment.microsecond:06}000"[: len(token)]
        return moment.strftime(_LETTERS[token]) if token in _LETTERS else token.strip("'")

    return lambda moment: "".join(format_token(token, moment.astimezone(UTC) + offset) for token in tokens)


def _writer_like(example: object) -> Writer | None:
    """The writer that imitates an epoch number or an ISO text. It is None for any other example."""
    text = str(example).strip()
    if re.match(_NUMBER, text):
        lower, end = EPOCH_YEARS.lower.timestamp(), EPOCH_YEARS.end.timestamp()
        unit = next((unit for unit in _UNITS if lower <= float(text) / unit < end), None)
        return partial(_write_epoch, unit, type(example)) if unit else None
    if not (iso := _ISO.fullmatch(text)):
        return None
    dash, before_time, seconds, fraction, zone = iso.groups()
    pattern = f"yyyy{dash}MM{dash}dd"
    if before_time:
        pattern += f"'{before_time}'HH:mm{':ss' if seconds else ''}{'.' + 'S' * len(fraction) if fraction else ''}"
    return _pattern_writer(f"{pattern}'{zone or ''}'", _from_iso(text).utcoffset() or timedelta())


def _write_epoch(unit: int, kind: type, moment: datetime) -> object:
    """The time since 1970 in units of which `unit` make a second, as an int, a float or a str."""
    scaled = (moment - EPOCH) // timedelta(microseconds=1) * unit
    return scaled / 10**6 if kind is float else kind(scaled // 10**6)


def _write_iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _shape(value: object) -> str:
    """The value with each digit as 9 and each letter as a, so that two times in the same format have the same shape."""
    return re.sub(r"\d", "9", re.sub(r"[A-Za-z]", "a", repr(value)))
