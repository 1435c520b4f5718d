"""What a CSV and a sheet have in common: rows of text, with a header somewhere near the top.

`expected` is given only for a mail's attachment. It has the columns that the mail feed declares.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, require_width
from consistencia_assets.systems.side import Kind

# The header must be among this many of the first rows that have content.
_ROWS_SAMPLED = 50
CELLS_IN_A_BLOCK = 200_000
CHARACTERS_IN_A_BLOCK = 16_000_000
# A cell that looks like a number, a date or a time, and so is unlikely to be a column's name.
_VALUE = re.compile(r"[-+$(]?\d[\d\s.,:/TZ+)-]*")


class NumberCell(str):
    """A number with a fraction that a sheet stores as a number.

    Its point is a decimal point, whatever the text cells use.
    """


class BrokenCell(str):
    """A sheet's cell that holds an error, or a formula with no value. It does harm only in a column that is read."""

    problem: str


class CellError(NamedTuple):
    """Why a column cannot be read, and the line that shows it."""

    line: int
    problem: str


class Row(NamedTuple):
    """One row of cells, and the line of the file on which it starts, counted from 1."""

    line: int
    cells: Sequence[str]
    # Why the row cannot be read and how to correct it, or None if it can be read.
    problem: str | None = None
    # For a header that was found by its expected names, the text of the cells above it.
    title: Sequence[str] = ()

    @property
    def filled(self) -> int:
        """How many cells are not blank."""
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def width(self) -> int:
        """The number of cells up to the last one that is not blank."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)


@dataclass(frozen=True)
class Block:
    """Some rows, by column. An empty cell is NULL, and no row is wholly empty."""

    # The line on which each row starts in the file, counted from 1.
    lines: Sequence[int]
    columns: Sequence[pa.Array]
    # For the position of each column that has a NumberCell, a mask of those cells.
    sheet_fractions: Mapping[int, pa.Array] = field(default_factory=dict)
    # For each column's position, the kind whose standard format (`parsing.PLAIN`) all its cells already have, or None.
    formatted_as: Mapping[int, Kind | None] = field(default_factory=dict)
    # The rows that have a `problem`, such as too many cells. They are not in `lines` or `columns`. Only a mail's
    # attachment has any, because in any other file such a row raises.
    malformed_rows: Sequence[Row] = ()
    # For the position of each column that has a BrokenCell, the error of the first.
    errors: Mapping[int, CellError] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """A table whose header has been found, and whose rows can be read once."""

    # For messages: the file's name, and the sheet's if there are several.
    place: str
    header: Row
    # How many rows above the header have any content, such as a title.
    rows_above_header: int
    blocks: Iterator[Block]
    # Whether the format suggests a decimal point. Where decimals have a comma, cells are not separated by commas.
    implies_decimal_point: bool
    # How many digits of a second the format keeps at least.
    time_digits: int
    # How many sheets of its workbook are not read.
    other_sheets: int = 0


def find_header(rows: Iterator[Row], expected: Expected | None = None) -> tuple[Row | None, int, Iterator[Row]]:
    """Returns the header, the number of rows with content above it, and the rows below it.

    The header is the first row that is not a title or, with `expected`, the first that lacks the fewest of the expected
    names. It is None if no row has content.
    """
    if expected:
        # The rows so far, each with the number of expected names that it lacks.
        lacking: list[tuple[int, Row]] = []
        for row in islice((row for row in rows if row.width), _ROWS_SAMPLED):
            if not (names := expected.missing_from(row.cells)):
                title = [cell for _, above in lacking for cell in above.cells if cell]
                return row._replace(title=title), len(lacking), rows
            lacking.append((len(names), row))
        # No row has every expected name. The nearest is returned so that `require_header` can say which it lacks.
        return min(lacking)[1] if lacking else None, 0, rows
    sample = list(islice((row for row in rows if row.width), _ROWS_SAMPLED))
    for n, row in enumerate(sample):
        if not _is_title(row, sample[n + 1 :]):
            return row, n, chain(sample[n + 1 :], rows)
    return None, 0, rows


def require_header(place: str, header: Row | None, expected: Expected | None) -> Row:
    """Returns the header, or raises if there is none, if it is too wide, or if it lacks an expected column."""
    if header is None:
        raise Unreadable(place, "it is empty. Even a table with no rows needs a header that names its columns.")
    require_width(place, header.width)
    if expected and (lacking := expected.missing_from(header.cells)):
        raise Unreadable(place, f"it has no column {', '.join(lacking)}. Correct its header, or `columns`.")
    return header


def in_blocks(place: str, header: Row, rows: Iterable[Row], expected: Expected | None) -> Iterator[Block]:
    """Groups the rows into blocks, without the empty ones. Each row must be as wide as the header, or have a `problem`.

    A row with a problem, or with too many cells, raises. With `expected`, it goes to `Block.malformed_rows` instead.
    """
    held: list[Row] = []
    width, characters = header.width, 0
    for row in rows:
        if not (text := "".join(row.cells)).strip():
            continue
        if len(row.cells) > width and row.width > width:
            row = row._replace(problem=too_many_cells(row, header))
        if row.problem and not expected:
            raise Unreadable(place, row.problem, line=row.line)
        held.append(row)
        characters += len(text)
        if len(held) * width >= CELLS_IN_A_BLOCK or characters >= CHARACTERS_IN_A_BLOCK:
            yield _as_block(held, width)
            held, characters = [], 0
    if held:
        yield _as_block(held, width)


def too_many_cells(row: Row, header: Row) -> str:
    """The problem of a row that is wider than the header."""
    return (
        f"it has {row.width} cells, and the header on line {header.line} names {header.width}."
        " Name every column, and in a CSV put quotes around a value that has the separator in it."
    )


def _as_block(rows: Sequence[Row], width: int) -> Block:
    """Turns the first `width` cells of the rows into columns."""
    malformed_rows, rows = [row for row in rows if row.problem], [row for row in rows if not row.problem]
    columns = list(islice(zip(*(row.cells for row in rows), strict=False), width)) or [()] * width
    sheet_fractions, errors = {}, {}
    for n, cells in enumerate(columns):
        types = set(map(type, cells))
        if NumberCell in types:
            sheet_fractions[n] = pa.array([type(cell) is NumberCell for cell in cells])
        if BrokenCell in types:
            pairs = zip(rows, cells, strict=True)
            errors[n] = next(CellError(row.line, cell.problem) for row, cell in pairs if isinstance(cell, BrokenCell))
    texts = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
    return Block([row.line for row in rows], texts, sheet_fractions, malformed_rows=malformed_rows, errors=errors)


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row is above the header: a title, a note such as `Store:, North`, or groups of columns.

    `below` has the next rows. A row is *fuller* than another if more of its cells are filled.
    """
    fuller = [n for n, other in enumerate(below) if other.filled > row.filled]
    if not fuller:
        return False
    if row.filled == 1:
        # A lone cell in the first column is a title. Further right, it is one only above a possible header.
        return row.width == 1 or _are_names(below[fuller[0]])
    header, table = below[fuller[0]], below[fuller[0] + 1 :]
    # An export that gained a column may have been appended to an earlier one, whose rows must not pass for a title.
    if fuller[0] and {cell for cell in row.cells if cell.strip()} <= set(header.cells):
        return False
    # A single fuller row may only be one with too many cells. Below a real header, most rows are fuller than the title.
    is_confirmed = len(fuller) - 1 > len(table) / 2 or row.cells[0].strip().endswith(":")
    # A data frame's index has no name, so its header is one cell short of every row.
    has_index = not row.cells[0].strip() and row.filled == row.width - 1 == header.width - 1
    return is_confirmed and _are_names(header) and not has_index


def _are_names(row: Row) -> bool:
    """Whether the row could be a header, because none of its cells looks like a number, a date or a time."""
    return not any(_VALUE.fullmatch(cell.strip()) for cell in row.cells)
