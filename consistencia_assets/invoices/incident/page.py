"""Lays out the report of an incident as one HTML page, which has no script and fetches nothing.

A `Story` has the facts of the incident, and a `Wording` the report's language and time zone. The story's `coverage`
says how much of the period each layer checked, and its `backlog` how many gaps were open from each time on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import largest_in_each_currency, tables_of, timeline
from consistencia_assets.invoices.incident.wording import Wording

_HOUR = timedelta(hours=1)
_TICKS = 5
_MOST_CLIENTS_IN_A_CURRENCY = 10


class _Span(NamedTuple):
    """A number of gaps that holds from one time to another."""

    start: datetime
    end: datetime
    gaps: int


@dataclass(frozen=True)
class Bar:
    """One bar of a chart. Its left edge `x`, its width and its height are fractions of the chart's size."""

    x: float
    width: float
    height: float
    # It is shown when the pointer is over the bar.
    label: str


@dataclass(frozen=True)
class Plot:
    """A bar chart over time, ready for page.html to draw."""

    bars: list[Bar]
    # The marks on the axis of time: where each is, as a fraction of the width, and its text.
    ticks: list[tuple[float, str]]
    # The number that the tallest bar represents.
    most: int


def as_page(story: Story, words: Wording) -> str:
    """The text of the page, from the template page.html."""
    tables = tables_of(story, words)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": words.cell, "label": words.label}
    return environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).render(
        language=words.language,
        say=words.say,
        period=sentences.period(story, words),
        what_happened=sentences.what_happened(story, words),
        counts=story.counts,
        tables=tables,
        timeline=timeline(story, words),
        largest_clients=largest_in_each_currency(tables["money_by_client"], _MOST_CLIENTS_IN_A_CURRENCY),
        incomplete=[coverage.layer.name for coverage in sentences.expected_checks(story) if not coverage.is_complete],
        gap_note="gap note" if story.invoice_layers else "gap note without invoices",
        has_invoices=any(coverage.is_by_date_of_issue for coverage in story.coverage),
        losses=_plot([_Span(hour, hour + _HOUR, gaps) for hour, gaps in story.by_hour.items()], words),
        backlog=_plot(_backlog_spans(story), words),
    )


def _backlog_spans(story: Story) -> list[_Span]:
    """The times during which gaps were open. The last lasts to the end of the period, and at least an hour."""
    starts = list(story.backlog)
    if not starts:
        return []
    ends = [*starts[1:], max(story.as_of, starts[-1] + _HOUR)]
    spans = [_Span(start, end, story.backlog[start]) for start, end in zip(starts, ends, strict=True)]
    return [span for span in spans if span.gaps]


def _plot(spans: Sequence[_Span], words: Wording) -> Plot | None:
    """A chart with a bar for each span, or None if there are no spans. They must be in order of time."""
    if not spans:
        return None
    # The axis has a margin on both sides, and its ticks fall on whole hours.
    margin = max((spans[-1].end - spans[0].start) / 20, 2 * _HOUR)
    left = (spans[0].start - margin).replace(minute=0, second=0, microsecond=0)
    between_ticks = math.ceil((spans[-1].end + margin - left) / (_TICKS - 1) / _HOUR) * _HOUR
    width, most = between_ticks * (_TICKS - 1), max(span.gaps for span in spans)
    bars = [
        Bar((start - left) / width, (end - start) / width, gaps / most, f"{words.cell(start)}: {gaps:,}")
        for start, end, gaps in spans
    ]
    ticks = [(n / (_TICKS - 1), words.short_time(left + n * between_ticks)) for n in range(_TICKS)]
    return Plot(bars, ticks, most)
