"""Parses and formats times for people, in the project's `timezone`. Every time that is stored or compared is in UTC.

A `timezone` is a name such as Europe/Madrid. `Project`, `Settings` and `Run` each have the project's.
"""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import ClassVar
from zoneinfo import ZoneInfo

from dateutil import parser

from consistencia_assets.core.errors import BadRequest

DEFAULT_TIMEZONE = "America/Mexico_City"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A row of ours that is dated further in the future than this was written under a wrong clock.
CLOCK_TOLERANCE = timedelta(minutes=5)

# A zone whose name starts with one of these ends with a city, as America/Argentina/Buenos_Aires does.
_REGIONS = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
_SPANISH_MONTHS = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"


class _EnglishAndSpanish(parser.parserinfo):
    """Teaches dateutil the Spanish months, so that it reads "27 de julio de 2026" too."""

    JUMP: ClassVar[list[str]] = [*parser.parserinfo.JUMP, "de", "del"]  # type: ignore[misc]
    MONTHS: ClassVar[list[tuple[str, ...]]] = [  # type: ignore[misc,assignment]
        (*english, spanish, spanish[:3])
        for english, spanish in zip(parser.parserinfo.MONTHS, _SPANISH_MONTHS.split(), strict=True)
    ]


def parse_time(typed: str, timezone: str) -> datetime:
    """The instant that a person typed, in UTC and to the millisecond. A time without a zone is in `timezone`."""
    moment = parse_as_typed(typed)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
        # A date alone means the start of that day, even where the clocks change at midnight.
        if moment.utcoffset() != moment.replace(fold=1).utcoffset() and _has_time_of_day(typed):
            raise BadRequest(
                f"The clocks change in {zone_label(timezone)} then, so {typed!r} comes twice or never."
                f" Add its offset from UTC, as in {moment:%Y-%m-%dT%H:%M%z}."
            )
    return to_millisecond(moment.astimezone(UTC))


def parse_end(typed: str, timezone: str) -> datetime:
    """Like `parse_time`, but a date without a time means the last millisecond of that day."""
    if _has_time_of_day(typed):
        return parse_time(typed, timezone)
    return end_of_day(parse_date(typed), timezone) - timedelta(milliseconds=1)


def parse_date(typed: str) -> date:
    return parse_as_typed(typed).date()


def _has_time_of_day(typed: str) -> bool:
    # If the hour is the same with either default time, the text has a time of its own.
    return parse_as_typed(typed, time(23)).hour == parse_as_typed(typed).hour


def parse_as_typed(typed: str, time_left_out: time = time.min) -> datetime:
    """The one time that the text can mean, or else BadRequest. It has a zone only if one was typed.

    A date alone gets the time `time_left_out`.
    """
    # dateutil reads "UTC-6" the POSIX way, as six hours east, but people mean west. It reads a bare "-6" as they do.
    text = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", "", typed.strip().upper())
    day_orders = [False] if re.match(r"\d{4}", text) else [False, True]
    # The text is parsed with two default dates and, unless the year comes first, in both orders of day and month. If
    # the results differ, the text leaves out part of the date or is ambiguous.
    defaults = [datetime.combine(day, time_left_out) for day in (date(2004, 1, 1), date(2008, 3, 3))]
    try:
        candidates = {
            parser.parse(text, _EnglishAndSpanish(), dayfirst=day_first, default=default, tzinfos=_zone)
            for day_first in day_orders
            for default in defaults
        }
    except (ValueError, OverflowError):
        candidates = set()
    if not candidates or any(not 1970 < moment.year < 3000 for moment in candidates):
        raise BadRequest(f"{typed!r} is not a date or a time. Write it as 2026-07-27 or 2026-07-27T14:30.")
    if len(candidates) > 1:
        raise BadRequest(f"{typed!r} can be read as more than one date. Write it as YYYY-MM-DD.")
    return candidates.pop()


def _zone(name: str | None, offset: int | None) -> int | None:
    """Tells dateutil a time's zone: the offset in seconds if one was typed, and otherwise none."""
    if name and offset is None:
        raise ValueError("A zone's abbreviation means different things in different countries.")
    return offset


def to_millisecond(moment: datetime) -> datetime:
    """Drops the microseconds. Elasticsearch keeps milliseconds, so a finer bound would cut two sides differently."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def epoch_millis(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def local_time(moment: datetime, timezone: str) -> datetime:
    return moment.astimezone(ZoneInfo(timezone))


def local_date(moment: datetime, timezone: str) -> date:
    return local_time(moment, timezone).date()


def start_of_day(day: date, timezone: str) -> datetime:
    """The first instant of that local date, in UTC."""
    return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC)


def end_of_day(day: date, timezone: str) -> datetime:
    """The midnight at which that local date ends, in UTC."""
    return start_of_day(day + timedelta(days=1), timezone)


def zone_label(timezone: str) -> str:
    """What people call the zone: its city, such as "Buenos Aires", or else its whole name, such as "US/Eastern"."""
    parts = timezone.split("/")
    return parts[-1].replace("_", " ") if parts[0] in _REGIONS else timezone


def show(moment: datetime, timezone: str) -> str:
    """The moment as people read it, such as "2026-07-27 14:30 Buenos Aires"."""
    return f"{local_time(moment, timezone):%Y-%m-%d %H:%M} {zone_label(timezone)}"
