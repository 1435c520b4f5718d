"""Tells whether a file's name says which day the file is about, as `merma 2026-07-01.csv` does."""

import re
from collections.abc import Collection, Iterator
from datetime import date

# Three numbers with separators, as in 1.7.26. The lookahead lets matches overlap, as they do in "12 1-7-26".
_THREE_NUMBERS = re.compile(r"(?<!\d)(?=(\d{1,4})[-/._ ](\d{1,2})[-/._ ](\d{1,4})(?!\d))")
# A date with no separators, as in 20260701.
_RUN_OF_DIGITS = re.compile(r"\d{6,}")


def names_a_day(name: str, days: Collection[date]) -> bool:
    """Whether the file's name has one of the `days`, which are the dates in its rows.

    Other digits do not count as a date, since they may be a shop's number or a form's version.
    """
    triples = {tuple(map(int, numbers)) for numbers in _THREE_NUMBERS.findall(name)}
    runs = set(_RUN_OF_DIGITS.findall(name))
    if not (triples or runs):
        return False
    for day in days:
        for numbers in _ways_to_write(day):
            if numbers in triples or "".join(f"{number:02}" for number in numbers) in runs:
                return True
    return False


def _ways_to_write(day: date) -> Iterator[tuple[int, int, int]]:
    for year in (day.year, day.year % 100):
        yield year, day.month, day.day
        yield day.day, day.month, year
        yield day.month, day.day, year
