"""The base of every section of consistencia.yaml, and the values that several sections take.

Each `checked_…` function returns its value in a standard form, or raises a ValueError. A message puts that error's
text after the name of the YAML key, so the text has no subject.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DURATION = r"^\s*(\d{1,6})\s*([smhdSMHD])[A-Za-z]*\s*$"


def checked_cron(text: str) -> str:
    """Returns a cron schedule that we and Dagster read in the same way, and that fires at least once."""
    with suppress(CronSimError, ValueError):
        _, _, day, _, weekday = text.upper().split()
        # Dagster accepts neither LW nor 5L. With a step in the day or the weekday while the other is set, it also
        # fires on other days than cron does.
        is_mixed = "*" not in (day, weekday) and "*" in day + weekday
        if not (is_mixed or "W" in day or "L" in weekday) and next(CronSim(text, datetime.now(UTC)), None):
            return " ".join(text.split())
    raise ValueError(
        'should be a cron schedule of five fields, such as "0 5 * * *". It cannot have W, or L in the weekday, or a'
        " step such as */2 in the day or the weekday while the other of those is set"
    )


def checked_zone(name: str) -> str:
    """Returns the exact name of a time zone that was written in any letter case."""
    if known := {zone.lower(): zone for zone in available_timezones()}.get(name.strip().lower()):
        return known
    raise ValueError("should be a time zone such as Europe/Madrid or UTC")


def checked_duration(text: str) -> str:
    """Returns a duration such as `10 minutes` in its short form, `10m`."""
    found = re.match(_DURATION, text)
    if not found or not re.fullmatch(
        r"s(ec(ond)?s?)?|m(in(ute)?s?)?|h((ou)?rs?)?|d(ays?)?", text.strip("0123456789 ").lower()
    ):
        raise ValueError("should be a duration such as 90s, 10m, 2h or 1d")
    return f"{found[1]}{found[2].lower()}"


def checked_connection(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("should be the name of a setting that holds the URL, such as SHOP_URL")
    return name


def checked_place(place: str | None) -> str | None:
    """Refuses a URL as the name of a table, an index or a file. The name is shown, and a URL may have a password."""
    if place is not None and (not place.strip() or "://" in place):
        raise ValueError("should be a name, and no URL. A database's URL goes in a setting, named by `connection`")
    return place


def as_timedelta(duration: str) -> timedelta:
    """Converts a duration in the form that `checked_duration` returns."""
    return timedelta(**{_UNITS[duration[-1]]: int(duration[:-1])})


class Unquoted(str):
    """A YAML scalar that looks like a boolean or a number, and has no quotes.

    Only a repair's message tells it from text.
    """

    __slots__ = ()


# The type of a YAML key that takes one name or a list of names.
Names = str | list[str]


def as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class Section(BaseModel):
    """The base of every section. It refuses an unknown key, and its errors quote no value, which might be a secret."""

    # Numbers are taken as text, because a column may be called 2024.
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
