"""The report in HTML: one page that loads nothing else, or a part of a notebook's page."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from consistencia_assets.compare.reports.marked_rows import MarkedRows
from consistencia_assets.compare.reports.result import Heading, Result, worst_first


def as_html(
    heading: Heading, results: Sequence[Result], rows: Mapping[str, Sequence[MarkedRows]], *, is_a_page: bool = True
) -> str:
    """`rows` has the marked rows of each result, by its name."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["count"] = "{:,}".format
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(
        heading=heading,
        verdict=heading.verdict(results),
        is_equal=all(result.is_equal for result in results),
        results=worst_first(results),
        rows=rows,
        is_a_page=is_a_page,
    )
