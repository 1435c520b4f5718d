"""Lays out the filled cells of a sheet as rows, or as blocks of columns."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.files.rows import (
    CELLS_IN_A_BLOCK,
    Block,
    BrokenCell,
    CellError,
    NumberCell,
    Row,
    too_many_cells,
)


@dataclass(frozen=True)
class SparseRows:
    """The cells of some whole rows that are not empty, from left to right and then downward."""

    # The columns are `line`, counted from 1, `column`, counted from 0, `text`, and `is_fraction` for a NumberCell.
    cells: pa.RecordBatch
    # The cells that hold an error or a formula with no value, by line and column, in the same order.
    broken: Mapping[tuple[int, int], BrokenCell]

    def rows(self) -> Iterator[Row]:
        """Each row up to its last cell."""
        row_line, texts = 0, list[str]()
        for line, column, text, is_fraction in zip(*self.cells.to_pydict().values(), strict=True):
            if line != row_line and texts:
                yield Row(row_line, texts)
                texts = []
            row_line = line
            texts += [""] * (column - len(texts))
            texts.append(NumberCell(text) if is_fraction else self.broken.get((line, column), text))
        if texts:
            yield Row(row_line, texts)

    def blocks(self, place: str, header: Row) -> Iterator[Block]:
        """The rows below the header, without the blank ones. It raises for a row that is wider than the header."""
        width, cells = header.width, self.cells.filter(pc.greater(self.cells["line"], header.line))
        is_filled, is_beside = pc.invert(pc.utf8_is_space(cells["text"])), pc.greater_equal(cells["column"], width)
        if len(wide := cells["line"].filter(pc.and_(is_filled, is_beside))):
            row = next(row for row in self.rows() if row.line == wide[0].as_py())
            raise Unreadable(place, too_many_cells(row, header), line=row.line)
        lines, cells = cells["line"].filter(is_filled).unique(), cells.filter(pc.invert(is_beside))
        errors: dict[int, CellError] = {}
        for (line, column), cell in self.broken.items():
            if line > header.line:
                errors.setdefault(column, CellError(line, cell.problem))
        # Each block has a cost for each column, so the rows stay together unless most of their cells are empty.
        step = max(CELLS_IN_A_BLOCK, 2 * cells.num_rows) // width
        for start in range(0, len(lines), step):
            yield _as_block(cells, lines[start : start + step], width, errors)


def first_of_line(cells: pa.RecordBatch, line: int) -> int:
    """The position of the first cell that is on that line or below it."""
    return bisect_left(cells["line"], line, key=lambda found: found.as_py())


def _as_block(cells: pa.RecordBatch, lines: pa.Array, width: int, errors: Mapping[int, CellError]) -> Block:
    """The cells on those lines, by column."""
    cells = cells[first_of_line(cells, lines[0].as_py()) : first_of_line(cells, lines[-1].as_py() + 1)]
    # The block's places are numbered down each column in turn. `found` has the position of each place's cell, or NULL.
    height, places = len(lines), pc.add(pc.multiply(cells["column"], len(lines)), pc.index_in(cells["line"], lines))
    found = pc.index_in(pa.arange(0, width * height), places)
    by_column = [found[n * height : (n + 1) * height] for n in range(width)]
    with_fractions = cells["column"].filter(cells["is_fraction"]).unique().to_pylist()
    fractions = {n: cells["is_fraction"].take(by_column[n]).fill_null(False) for n in with_fractions}
    return Block(lines.to_pylist(), list(map(cells["text"].take, by_column)), fractions, errors=errors)
