"""What is shown to people, as plain data. The command line prints it, and defs/ makes Dagster metadata of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# The label of the sentences with which an asset's page opens.
RESULT = "1. Result"


@dataclass(frozen=True)
class TitledTable:
    """Rows under a title. A table without rows is not shown, and neither is its title."""

    title: str
    rows: Sequence[dict[str, Any]]
    # How many of the rows are shown. None leaves that to the terminal or to Dagster, which each have a default.
    most: int | None = None
    # How many further rows there are, which were not fetched.
    more: int = 0


@dataclass(frozen=True)
class Line:
    """A line of text with a style, or an empty line."""

    text: str = ""
    # A style of the library Rich, such as "bold".
    style: str = ""


# One part of a text for the terminal. A string is a line without a style.
Block = str | Line | TitledTable


@dataclass(frozen=True)
class Overview:
    """What the page of an asset shows of a run. It must not hold any value from the user's data.

    The labels and titles that matter most start with a number, because some pages sort them.
    """

    # Sentences and numbers, by their labels. Dagster plots each number over time.
    facts: Mapping[str, str | float] = field(default_factory=dict)
    tables: Sequence[TitledTable] = ()
    # The bars of a chart, in order: each row has a day of issue in `dia`, and its missing invoices in `faltantes`.
    missing_by_day: Sequence[dict[str, Any]] = ()


def numbers(row: Mapping[str, Any]) -> dict[str, float]:
    """The columns of the row that hold a number. A boolean does not count as one."""
    return {name: value for name, value in row.items() if type(value) in (int, float)}
