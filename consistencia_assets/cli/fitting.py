"""Lays out text and tables in WIDTH columns, and drops no character, because an id that is cut short is a wrong one."""

import re
from collections.abc import Collection, Iterator, Sequence

from rich.cells import cell_len, chop_cells

WIDTH = 100
_BETWEEN_COLUMNS = 3
# Sentences in a table's last column are hard to read in less room than this.
_NARROWEST_LAST_COLUMN = 40
# A command in backticks, or a date with its time, is kept on one line so that it can be copied.
_PHRASE = r"\S*`[^`]{1,90}`\S*|\d{4}-\d\d-\d\d \d\d:\d\d\S*"
_WORD_AND_SPACES_BEFORE = re.compile(rf"( *)({_PHRASE}|\S+)")


def wrapped(text: str, indent: int = 0, start: str = "") -> list[str]:
    """The text broken at spaces. Its first line begins with `start`, and each further line with `indent` spaces."""
    lines = [start]
    for spaces, word in _WORD_AND_SPACES_BEFORE.findall(text):
        if cell_len(lines[-1] + spaces + word) <= WIDTH:
            lines[-1] += spaces + word
        else:
            # A long word gives up its indentation. It is spread over several lines only if no line could hold it.
            lines += [" " * min(indent, WIDTH - cell_len(part)) + part for part in chop_cells(word, WIDTH)]
    return [line.rstrip() for line in lines if line.strip()] or [""]


def fitted_table(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int]) -> list[str]:
    """The lines of a table. The columns at the positions in `numeric` are aligned to the right.

    A cell that is wider than its column is still whole: the rest of its row goes on in the next line, as in `df`.
    """
    widths = _column_widths([headings, *rows], numeric)
    rule = "─" * min(WIDTH, _table_width(widths))
    body = [line for row in rows for line in _lines_of_row(row, widths, numeric)]
    return [*_lines_of_row(headings, widths, numeric), rule, *body]


def _column_widths(rows: Sequence[Sequence[str]], numeric: Collection[int]) -> list[int]:
    """Widths with which the table fits, if there are any. The first of the rows has the headings."""
    sizes = [[cell_len(cell) for cell in column] for column in zip(*rows, strict=True)]
    widths, last = [max(column) for column in sizes], len(sizes) - 1
    needed_by_last = widths[last] if last in numeric else min(widths[last], _NARROWEST_LAST_COLUMN)
    while _table_width([*widths[:last], needed_by_last]) > WIDTH:
        shrinkable = [at for at in range(last) if at not in numeric and widths[at] > sizes[at][0]]
        if not shrinkable:
            break
        widest = max(shrinkable, key=lambda at: widths[at])
        widths[widest] = max(size for size in sizes[widest] if size < widths[widest])
    return widths


def _table_width(widths: Sequence[int]) -> int:
    return sum(widths) + _BETWEEN_COLUMNS * (len(widths) - 1)


def _lines_of_row(cells: Sequence[str], widths: Sequence[int], numeric: Collection[int]) -> Iterator[str]:
    line, position = "", 0
    for at, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        indent = position + width - cell_len(cell) if at in numeric else position
        position += width + _BETWEEN_COLUMNS
        if not cell:
            continue
        # Two spaces are the least that tell two cells from two words.
        if line and cell_len(line) + 2 > indent:
            yield line
            line = ""
        *full, line = wrapped(cell, indent, start=line + " " * (indent - cell_len(line)))
        yield from full
    yield line
