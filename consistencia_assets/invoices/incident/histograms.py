"""Draws on the terminal when the lost invoices were written, and when they were issued."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, datetime

from consistencia_assets.core.display import Block, TitledTable
from consistencia_assets.invoices.incident.wording import Wording

# A histogram that opens a screen has at most this many lines, and one in detail this many.
_MOST_LINES = 8
_MOST_BARS = 92
# A day with less than this share of the gaps of the worst day is only counted, below the histogram.
_SMALLEST_DAY = 0.005
# In characters.
_LONGEST_BAR = 40
# The mark for an hour with no gap, and then those for ever more.
_HEIGHTS = "·▁▂▃▄▅▆▇█"


def bars(title: str, sizes: Mapping[str, int], words: Wording) -> Iterator[Block]:
    """A bar for each label, in the order of the labels. Beyond _MOST_BARS, the smallest bars are left out."""
    largest = max(sizes.values(), default=1)
    kept = sorted(sizes, key=lambda label: -sizes[label])[:_MOST_BARS]
    start, gaps = words.label("from"), words.label("gaps")
    rows = [
        {start: label, gaps: sizes[label], "": "#" * math.ceil(_LONGEST_BAR * sizes[label] / largest)}
        for label in sorted(kept)
    ]
    yield TitledTable(title, rows, _MOST_BARS)
    if len(sizes) > _MOST_BARS:
        yield words.say("smaller bars", count=len(sizes) - _MOST_BARS)


def by_hour(title: str, sizes: Mapping[datetime, int], words: Wording, *, in_detail: bool = False) -> Iterator[Block]:
    """A histogram of the number of gaps in each hour, given by the hour's start.

    A few hours get a bar each. So that a weekend takes four lines and not sixty, more hours are drawn side by side,
    with a line for each day.
    """
    # When the clocks go back, two hours have one name, and count together.
    local: Counter[datetime] = Counter()
    for start, size in sizes.items():
        local[start.astimezone(words.zone).replace(tzinfo=None, fold=0)] += size
    if in_detail or len(local) <= _MOST_LINES:
        yield from bars(title, {f"{hour:%Y-%m-%d %H:%M}": size for hour, size in local.items()}, words)
    else:
        yield from _day_by_day(title, local, words)


def _day_by_day(title: str, sizes: Counter[datetime], words: Wording) -> Iterator[Block]:
    """A line for each of the days with most gaps, with two marks for each of its hours."""
    days: dict[date, list[int]] = {}
    for hour, size in sizes.items():
        days.setdefault(hour.date(), [0] * 24)[hour.hour] += size
    ranked = sorted(days, key=lambda day: (sum(days[day]), day), reverse=True)
    fewest = _SMALLEST_DAY * sum(days[ranked[0]])
    shown = sorted(day for day in ranked[:_MOST_LINES] if sum(days[day]) >= fewest)
    others = [day for day in ranked if day not in shown]
    largest = max(max(days[day]) for day in shown)
    weekdays, hours = words.say("weekdays").split(), "".join(f"{hour:02}:00 " for hour in range(0, 24, 3)).strip()
    rows = [
        {
            words.label("day"): f"{weekdays[day.weekday()]} {day}",
            words.label("gaps"): sum(days[day]),
            hours: "".join(2 * _HEIGHTS[math.ceil((len(_HEIGHTS) - 1) * size / largest)] for size in days[day]),
        }
        for day in shown
    ]
    yield TitledTable(title, rows, len(rows))
    legend = [words.say("tallest bar", count=largest)]
    if others:
        legend.append(words.say("other days", count=len(others), gaps=sum(sum(days[day]) for day in others)))
    yield " ".join(legend)
