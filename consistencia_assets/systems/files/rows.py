"""What a CSV and a sheet have in common: rows of text, with a header somewhere near the top."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, require_width
from consistencia_assets.systems.side import Kind

_ROWS_SAMPLED = 50
_CELLS_IN_A_BLOCK = 200_000
_LETTERS_IN_A_BLOCK = 16_000_000
_VALUE = re.compile(r"[-+$(]?\d[\d\s.,:/TZ+)-]*")


class NumberCell(str):
    """A sheet's own number. Its point is a decimal point, however the text around it writes numbers."""


class FaultyCell(str):
    """A sheet's error, or a formula with no value. It does harm only in a column that is read."""

    problem: str


class Fault(NamedTuple):
    """Why a column cannot be read."""

    line: int
    problem: str


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    # Why it cannot be read, and the fix.
    problem: str | None = None
    # Of a header that was found by its expected names: the text of the cells above it.
    title: Sequence[str] = ()

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def width(self) -> int:
        """Up to the last cell that is not empty."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)


@dataclass(frozen=True)
class Block:
    """Some rows, by column. An empty cell is NULL, and no row is wholly empty."""

    # Where each row starts in the file, from 1.
    lines: Sequence[int]
    columns: Sequence[pa.Array]
    # By column, which cells are a NumberCell.
    numbers: Mapping[int, pa.Array] = field(default_factory=dict)
    # By column, the kind that all its cells spell just as it is compared.
    plain: Mapping[int, Kind | None] = field(default_factory=dict)
    # The rows that have a problem. They are in no column.
    set_aside: Sequence[Row] = ()
    # By column, that of its first FaultyCell.
    faults: Mapping[int, Fault] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """A table that is being read."""

    # The file, and the sheet if there are several.
    place: str
    header: Row
    # Those that have any content, such as a title.
    rows_above_header: int
    blocks: Iterator[Block]
    # Whether its format speaks for a decimal point. Where decimals have a comma, cells are not separated by one.
    implies_decimal_point: bool
    # Of a second, that its format keeps at least.
    time_digits: int
    # How many sheets of its workbook are not read.
    other_sheets: int = 0


def find_header(rows: Iterator[Row], expected: Expected | None = None) -> tuple[Row | None, int, Iterator[Row]]:
    """The header, how many rows with content are above it, and the rows under it.

    With `expected`, it is the first row that lacks the fewest names.
    """
    if expected:
        lacking: list[tuple[int, Row]] = []
        for row in islice((row for row in rows if row.width), _ROWS_SAMPLED):
            if not (names := expected.lacking(row.cells)):
                title = [cell for _, above in lacking for cell in above.cells if cell]
                return row._replace(title=title), len(lacking), rows
            lacking.append((len(names), row))
        return min(lacking)[1] if lacking else None, 0, rows
    sample = list(islice((row for row in rows if row.width), _ROWS_SAMPLED))
    for n, row in enumerate(sample):
        if not _is_title(row, sample[n + 1 :]):
            return row, n, chain(sample[n + 1 :], rows)
    return None, 0, rows


def require_header(place: str, header: Row | None, expected: Expected | None) -> Row:
    if header is None:
        raise Unreadable(place, "it is empty. Even a table with no rows needs a header that names its columns.")
    require_width(place, header.width)
    if expected and (lacking := expected.lacking(header.cells)):
        raise Unreadable(place, f"it has no column {', '.join(lacking)}. Correct its header, or `columns`.")
    return header


def in_blocks(place: str, header: Row, rows: Iterable[Row], expected: Expected | None) -> Iterator[Block]:
    """Each row has at least the header's width, or a problem."""
    held: list[Row] = []
    width, letters = header.width, 0
    for row in rows:
        if not (text := "".join(row.cells)).strip():
            continue
        if len(row.cells) > width and row.width > width:
            row = row._replace(
                problem=f"it has {row.width} cells, and the header on line {header.line} names {width}."
                " Name every column, and in a CSV put quotes around a value that has the separator in it."
            )
        if row.problem and not expected:
            raise Unreadable(place, row.problem, line=row.line)
        held.append(row)
        letters += len(text)
        if len(held) * width >= _CELLS_IN_A_BLOCK or letters >= _LETTERS_IN_A_BLOCK:
            yield _block(held, width)
            held, letters = [], 0
    if held:
        yield _block(held, width)


def _block(rows: Sequence[Row], width: int) -> Block:
    set_aside, rows = [row for row in rows if row.problem], [row for row in rows if not row.problem]
    columns = list(islice(zip(*(row.cells for row in rows), strict=False), width)) or [()] * width
    numbers, faults = {}, {}
    for n, cells in enumerate(columns):
        types = set(map(type, cells))
        if NumberCell in types:
            numbers[n] = pa.array([type(cell) is NumberCell for cell in cells])
        if FaultyCell in types:
            pairs = zip(rows, cells, strict=True)
            faults[n] = next(Fault(row.line, cell.problem) for row, cell in pairs if isinstance(cell, FaultyCell))
    texts = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
    return Block([row.line for row in rows], texts, numbers, set_aside=set_aside, faults=faults)


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """Whether it is a title, a note such as `Store:, North`, or a row of groups above the header."""
    fuller = [n for n, other in enumerate(below) if other.filled > row.filled]
    if not fuller:
        return False
    if row.filled == 1:
        return row.width == 1 or _are_names(below[fuller[0]])
    header, table = below[fuller[0]], below[fuller[0] + 1 :]
    # A row with too many cells stands alone. Under a header, most rows are as full as it is.
    is_borne_out = len(fuller) - 1 > len(table) / 2 or row.cells[0].strip().endswith(":")
    # A data frame's index has no name, so its header is one cell short of every row.
    has_index = not row.cells[0].strip() and row.filled == row.width - 1 == header.width - 1
    return is_borne_out and _are_names(header) and not has_index


def _are_names(row: Row) -> bool:
    return not any(_VALUE.fullmatch(cell.strip()) for cell in row.cells)
