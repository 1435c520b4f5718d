"""Parses and formats times for people, who are in Mexico City. Every time that is stored or compared is in UTC."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import ClassVar
from zoneinfo import ZoneInfo

from dateutil import parser

from consistencia_assets.core.errors import BadRequest

MEXICO_CITY = ZoneInfo("America/Mexico_City")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A row of ours that is dated further in the future than this was written under a wrong clock.
CLOCK_TOLERANCE = timedelta(minutes=5)

_SPANISH_MONTHS = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"


class _EnglishAndSpanish(parser.parserinfo):
    """Teaches dateutil the Spanish months, so that it reads "27 de julio de 2026" too."""

    JUMP: ClassVar[list[str]] = [*parser.parserinfo.JUMP, "de", "del"]  # type: ignore[misc]
    MONTHS: ClassVar[list[tuple[str, ...]]] = [  # type: ignore[misc,assignment]
        (*english, spanish, spanish[:3])
        for english, spanish in zip(parser.parserinfo.MONTHS, _SPANISH_MONTHS.split(), strict=True)
    ]


def parse_time(typed: str) -> datetime:
    """The instant that a person typed, in UTC and to the millisecond. A time without a zone is Mexico City's."""
    moment = _parse(typed).astimezone(UTC)
    return to_millisecond(moment)


def parse_end(typed: str) -> datetime:
    """Like `parse_time`, but a date without a time means the last millisecond of that day."""
    last = _parse(typed, time(23, 59, 59, 999_000))
    # If the hour is the same with either default time, the text has a time of its own.
    return parse_time(typed) if last.hour == _parse(typed).hour else last.astimezone(UTC)


def parse_date(typed: str) -> date:
    return _parse(typed).date()


def _parse(typed: str, time_left_out: time = time.min) -> datetime:
    """The one time that the text can mean, or else BadRequest. A date alone gets the time `time_left_out`."""
    # dateutil reads "UTC-6" the POSIX way, as six hours east, but people mean west. It reads a bare "-6" as they do.
    text = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", "", typed.strip().upper())
    day_orders = [False] if re.match(r"\d{4}", text) else [False, True]
    # The text is parsed with two default dates and, unless the year comes first, in both orders of day and month. If
    # the results differ, the text leaves out part of the date or is ambiguous.
    defaults = [datetime.combine(day, time_left_out, MEXICO_CITY) for day in (date(2004, 1, 1), date(2008, 3, 3))]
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


def _zone(name: str | None, offset: int | None) -> tzinfo | int:
    """Tells dateutil a time's zone: the offset in seconds if one was typed, and otherwise Mexico City."""
    if offset is not None:
        return offset
    if name:
        raise ValueError("A zone's abbreviation means different things in different countries.")
    return MEXICO_CITY


def to_millisecond(moment: datetime) -> datetime:
    """Drops the microseconds. Elasticsearch keeps milliseconds, so a finer bound would cut two sides differently."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def epoch_millis(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def local_date(moment: datetime) -> date:
    """The date in Mexico City at that moment."""
    return moment.astimezone(MEXICO_CITY).date()


def show(moment: datetime) -> str:
    """The moment as people read it, such as "2026-07-27 14:30 Mexico City"."""
    return f"{moment.astimezone(MEXICO_CITY):%Y-%m-%d %H:%M} Mexico City"
