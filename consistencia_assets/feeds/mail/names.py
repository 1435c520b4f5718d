"""Whether a file's name says which day the file is about."""

import re
from collections.abc import Collection
from datetime import date

_SEPARATED = re.compile(r"(?<!\d)(?=(\d{1,4})[-/._ ](\d{1,2})[-/._ ](\d{1,4})(?!\d))")
_RUN_OF_DIGITS = re.compile(r"\d{6,}")


def names_a_day(name: str, days: Collection[date]) -> bool:
    """Digits in a name may be a shop's number or a form's version, so they count only if they spell one of the days."""
    spelt = {tuple(map(int, numbers)) for numbers in _SEPARATED.findall(name)}
    runs = set(_RUN_OF_DIGITS.findall(name))
    if not (spelt or runs):
        return False
    return any(
        numbers in spelt or "".join(f"{number:02}" for number in numbers) in runs
        for day in days
        for year in (day.year, day.year % 100)
        for numbers in ((year, day.month, day.day), (day.day, day.month, year), (day.month, day.day, year))
    )
