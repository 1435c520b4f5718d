"""What the two formats of Excel have in common: which sheet to read, and the text of a cell.

`expected` is given only for a mail's attachment. It has the columns that the mail feed declares, and its size limits.
A `Grid` is a table whose header has been found, and whose other rows are read once. A cell is *broken* if it holds an
error, or a formula with no stored value.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal

from openpyxl.styles.numbers import is_datetime

from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.files.rows import (
    Block,
    BrokenCell,
    Grid,
    NumberCell,
    Row,
    find_header,
    in_blocks,
    require_header,
)

NO_STORED_VALUE = "has a formula with no stored value. Open the workbook in a spreadsheet, and save it."


def _in_expected_columns(rows: Iterator[Row], header: Row, expected: Expected) -> Iterator[Row]:
    """Cuts the rows to the header's width, and gives a `problem` to each that has a broken cell in an expected column.

    Unlike a CSV's, a sheet's cells cannot slip into the next column, so a note beside the table does no harm.
    """
    width, positions = header.width, [found[0] for found in expected.positions(header.cells).values()]
    for row in rows:
        broken = (cell.problem for n in positions if isinstance(cell := row.cells[n], BrokenCell))
        problem = next(broken, None)
        yield Row(row.line, [str(cell) if type(cell) is BrokenCell else cell for cell in row.cells[:width]], problem)


def _nearly_matches(header: Row, lacking_names: int, expected_names: int) -> bool:
    """Whether the header has most of the expected names, or has half of them and enough cells for the rest.

    Both numbers are counts: of the names that are expected, and of those among them that the header lacks.
    """
    return 2 * lacking_names < expected_names or (
        2 * lacking_names == expected_names and header.filled >= expected_names
    )


def _name_sheets(titles: list[str]) -> str:
    """Names the sheets for a message. Their titles are marked as foreign text, because they may hold data."""
    return foreign(f"the sheets {', '.join(titles)}", "several sheets")


class Workbook(ABC):
    """An open workbook whose size has been checked. A subclass reads one format."""

    # The titles of all its sheets, and of those that are not hidden.
    titles: list[str]
    visible_titles: list[str]

    def __init__(self, name: str, expected: Expected | None) -> None:
        """`name` names the file in messages."""
        self._name, self._expected = name, expected

    @abstractmethod
    def rows(self, title: str, place: str) -> Iterator[Row]:
        """Streams the sheet's rows as text, with each formula's stored value. `place` names the sheet in errors."""

    @abstractmethod
    def _unchecked_rows(self, title: str) -> Iterator[Row]:
        """The sheet's rows as they are, for finding its header. An error in a sheet that is not read does no harm."""

    def read(self, sheet: str | None) -> Grid:
        """Finds the header of the sheet, and returns a Grid that reads the rest on demand.

        Without `sheet`, it reads the only sheet that has a table.
        """
        name, expected = self._name, self._expected
        title = self.title_of(sheet) if sheet else self.only_table()
        place = name if len(self.titles) == 1 else name + foreign(f"#{title}", f"#{sheet}" if sheet else "")
        header, above, rows = find_header(self.rows(title, place), expected)
        header = require_header(place, header, expected)
        blocks, others = self._blocks(title, place, header, rows), len(self.titles) - 1
        # A sheet keeps its times to the millisecond.
        return Grid(place, header, above, blocks, implies_decimal_point=False, time_digits=3, other_sheets=others)

    def _blocks(self, title: str, place: str, header: Row, rows: Iterator[Row]) -> Iterator[Block]:
        """The table of the sheet, given the `rows` below its header."""
        width, expected = header.width, self._expected
        padded = (Row(row.line, [*row.cells, *[""] * (width - len(row.cells))]) for row in rows)
        checked = _in_expected_columns(padded, header, expected) if expected else padded
        return in_blocks(place, header, checked, expected)

    def _error_problem(self, error: str) -> str:
        """What is wrong with a cell that holds an error such as #N/A, and how to correct it."""
        what = "an error" if self._expected else foreign(f"the error {error}", "an error")
        return f"has {what}. Correct it, or clear it."

    def title_of(self, sheet: str) -> str:
        """The exact title of the sheet that the user named, in any letter case. An exact match is preferred."""
        for title in sorted(self.titles, key=sheet.__ne__):
            if title.strip().casefold() == sheet.strip().casefold():
                return title
        others = foreign(f" It has {', '.join(self.titles)}.", "")
        raise Unreadable(self._name, f"it has no sheet {sheet}.{others}")

    def only_table(self) -> str:
        """The title of the only sheet that has a table.

        A hidden or empty sheet, or a column of notes, does not count.
        """
        shown = self.visible_titles or self.titles
        if len(shown) == 1:
            return shown[0]
        headers = {title: find_header(self._unchecked_rows(title), self._expected)[0] for title in shown}
        if self._expected:
            return self._sheet_with_columns(headers, self._expected)
        # For each sheet that is not empty, the number of names in its header. With only one, it is a column of notes.
        filled = {title: header.filled for title, header in headers.items() if header}
        fitting = [title for title, count in filled.items() if count > 1] or list(filled) or shown
        if len(fitting) > 1 and filled:
            raise Unreadable(
                self._name,
                f"{_name_sheets(fitting)} each have a table. Name one with `sheet`, or in a command as"
                f" '{self._name}#{foreign(fitting[0], 'SHEET')}'.",
            )
        return fitting[0]

    def _sheet_with_columns(self, headers: dict[str, Row | None], expected: Expected) -> str:
        """The title of the sheet that lacks the fewest expected columns, given each sheet's header.

        It raises if a second sheet has all of the columns or nearly all, because that sheet's rows would be lost.
        """
        lacking = {title: expected.missing_from(header.cells if header else ()) for title, header in headers.items()}
        if len(fitting := [title for title in headers if not lacking[title]]) > 1:
            raise Unreadable(self._name, f"{_name_sheets(fitting)} each have the columns. Name one with `sheet`.")
        for title, header in headers.items():
            if (
                fitting
                and header
                and lacking[title]
                and _nearly_matches(header, len(lacking[title]), len(expected.columns))
            ):
                raise Unreadable(
                    self._name,
                    f"{foreign(f'the sheet {title}', 'a second sheet')} has most of the columns, but no column"
                    f" {', '.join(lacking[title])}, so its rows would be lost. Send it as a file of its own with"
                    " its header corrected, or name the one sheet to read with `sheet`.",
                )
        return min(headers, key=lambda title: len(lacking[title]))


def cell_text(value: object, number_format: str) -> str:
    """A cell's number, boolean, date or time as text, in the standard format of its type."""
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return _number_text(value, number_format)
        case datetime() if value.time() == time() and is_datetime(number_format.lower()) == "date":
            return value.date().isoformat()
        case datetime() | time():
            return re.sub(r"(\.\d{3})000$", r"\1", str(value))
        case timedelta():
            return _duration_text(value)
    return str(value)


def _duration_text(value: timedelta) -> str:
    minutes, seconds = divmod(abs(value).total_seconds(), 60)
    sign = "-" if value.days < 0 else ""
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")


def _number_text(value: float, number_format: str) -> str:
    """A number as text. One with a fraction is a NumberCell, whose point is never taken for a thousands separator."""
    if not (isinstance(value, int) or value.is_integer()):
        return NumberCell(repr(value))
    digits = f"{Decimal(repr(value)).to_integral_value():f}"
    # The format 000 is how a sheet keeps a code's leading zeros.
    return digits if number_format.strip("0") else digits.zfill(len(number_format))
