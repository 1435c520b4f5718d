"""An incident as one page, with no script and nothing to fetch."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.coverage import is_by_date_of_issue
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import largest_in_each_currency, tables_of, timeline
from consistencia_assets.invoices.incident.wording import Wording

_HOUR = timedelta(hours=1)
_TICKS = 5
_CLIENTS_IN_A_CURRENCY = 10


@dataclass(frozen=True)
class Plot:
    """Bars from a start to an end. Places and sizes are shares of the whole."""

    bars: list[dict[str, object]]
    ticks: list[tuple[float, str]]
    most: int


def as_page(story: Story, words: Wording) -> str:
    changes, tables = list(story.backlog.items()), tables_of(story, words)
    ends = [*(at for at, _ in changes[1:]), max(story.as_of, changes[-1][0] + _HOUR)] if changes else []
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
        largest_clients=largest_in_each_currency(tables["money_by_client"], _CLIENTS_IN_A_CURRENCY),
        incomplete=[one.layer.name for one in sentences.expected_checks(story) if not one.is_complete],
        has_invoices=any(is_by_date_of_issue(one.layer) for one in story.coverage),
        losses=_plot([(at, at + _HOUR, size) for at, size in story.by_hour.items()], words),
        backlog=_plot([(at, end, size) for (at, size), end in zip(changes, ends, strict=True) if size], words),
    )


def _plot(bars: list[tuple[datetime, datetime, int]], words: Wording) -> Plot | None:
    if not bars:
        return None
    margin = max((bars[-1][1] - bars[0][0]) / 20, 2 * _HOUR)
    start = (bars[0][0] - margin).replace(minute=0, second=0, microsecond=0)
    step = -((start - bars[-1][1] - margin) // (_TICKS - 1) // _HOUR) * _HOUR
    span, most = step * (_TICKS - 1), max(size for *_, size in bars)
    return Plot(
        [
            {
                "x": (at - start) / span,
                "width": (end - at) / span,
                "height": size / most,
                "label": f"{words.cell(at)}: {size:,}",
            }
            for at, end, size in bars
        ],
        [(n / (_TICKS - 1), words.short_time(start + n * step)) for n in range(_TICKS)],
        most,
    )
