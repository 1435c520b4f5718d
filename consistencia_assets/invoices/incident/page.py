"""An incident as one page, with no script and nothing to fetch."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from consistencia_assets.core.text import printable
from consistencia_assets.core.times import MEXICO_CITY, show
from consistencia_assets.invoices.incident.story import Story

_HOUR = timedelta(hours=1)
_TICKS = 5
_FAULTS = {"faltante": "missing", "diferente": "wrong value", "excedente": "surplus", "duplicado": "duplicated"}


@dataclass(frozen=True)
class Plot:
    """Bars from a start to an end. Places and sizes are shares of the whole."""

    bars: list[dict[str, object]]
    ticks: list[tuple[float, str]]
    most: int


def as_page(story: Story) -> str:
    hours = [(datetime.fromisoformat(row["hour"]), row["gaps"]) for row in story.by_hour]
    changes = [(datetime.fromisoformat(row["time"]), row["open"]) for row in story.backlog]
    now = story.told_at.astimezone(MEXICO_CITY).replace(tzinfo=None)
    ends = [*(at for at, _ in changes[1:]), max(now, changes[-1][0] + _HOUR)] if changes else []
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = _cell
    return environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).render(
        story=story,
        told_at=show(story.told_at),
        by_layer=[
            {
                "fault" if name == "tipo" else name: value
                for name, value in (row | {"tipo": _FAULTS[row["tipo"]]}).items()
            }
            for row in story.by_layer
        ],
        by_client=[{"RFC": row.pop("rfc").upper(), **row} for row in map(dict, story.by_client)],
        losses=_plot([(at, at + _HOUR, size) for at, size in hours]),
        backlog=_plot([(at, end, size) for (at, size), end in zip(changes, ends, strict=True) if size]),
    )


def _plot(bars: list[tuple[datetime, datetime, int]]) -> Plot | None:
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
                "label": f"{at:%F %R}: {size:,}",
            }
            for at, end, size in bars
        ],
        [(n / (_TICKS - 1), f"{start + n * step:%a %d %b %R}") for n in range(_TICKS)],
        most,
    )


def _cell(value: object) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int | Decimal) else printable(str(value))
