"""Decides whether a delimited file puts quotes around cells, or has quotes only as part of its text.

Mexico's tax office, and many programs that write TSV, never quote. Read as CSV, their `"EL PATO" SA` would be an error,
and a cell that starts with a quote would swallow the rows below it.
"""

import io
import re
from collections.abc import Iterable

from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.files.patterns import matches
from consistencia_assets.systems.files.rows import Row

# Ordinary text often has these characters, so a file that is separated by one of them is expected to quote.
_NEED_QUOTING = ",;"
# A cell that is correctly enclosed in quotes, and a cell that opens a quote without closing it.
_WRAPPED = re.compile(r'"(?:[^"]|"")*+"')
_UNCLOSED = re.compile(r'"(?:[^"]|"")*+')


def well_quoted_pattern(separator: str, *, across_lines: bool = True) -> str:
    """A pattern for rows in which each cell that starts with a quote also ends with one.

    `across_lines` allows a line break within the quotes.
    """
    ends = rf"\x{ord(separator):02x}\r\n"
    inside = '[^"]' if across_lines else r'[^"\r\n]'
    cell = rf'(?:"(?:{inside}|"")*"|[^"{ends}][^{ends}]*|)'
    return rf"^{cell}(?:[{ends}]{cell})*$"


def has_quoting(name: str, separator: str, header: Row, chunks: Iterable[str]) -> bool:
    """Whether the file's quotes enclose cells. It raises if the evidence points both ways.

    It splits each line at every separator, and weighs the cells that are wrapped in quotes against the *strays*, which
    start with a quote and are not wrapped. `header` was split in the same way. `chunks` have the lines below it, and
    each ends where a line does.
    """
    if any(cell.startswith('"') for cell in header.cells):
        return True
    line, wrapped, strays = header.line, 0, 0
    # The line of the first stray, and the line of a quote that is still open. 0 means that there is none.
    first_stray = opened = 0
    is_any_unclosed = False
    for chunk in chunks:
        # Count the cells that start with a quote. A chunk in which all of those are wrapped needs no closer look.
        quoted = sum(chunk.count(f'{before}"') for before in (separator, "\r", "\n")) + chunk.startswith('"')
        if not opened and (not quoted or _is_well_quoted(chunk, separator)):
            if quoted and separator in _NEED_QUOTING:
                return True
            line, wrapped = line + (chunk.count("\n") or chunk.count("\r")), wrapped + quoted
            continue
        for text in io.StringIO(chunk, newline=""):
            line += 1
            row = Row(line, text.rstrip("\r\n").split(separator))
            starting = [cell for cell in row.cells if cell.startswith('"')]
            # `row.width` counts the cells up to the last that is not blank, so it is 0 for a blank line.
            if not (row.width and (starting or opened)):
                continue
            # A line that does not fit the header must be part of a quoted cell. In a narrow table, such a part may fit
            # by chance, so there a quote that closes an open one is evidence enough.
            is_narrow = header.width == 1 or (header.width == 2 and separator in _NEED_QUOTING and line == opened + 1)
            if not row.width <= header.width <= len(row.cells) or (opened and is_narrow and '"' in text):
                return True
            opened = 0 if '"' in text else opened
            for cell in starting:
                if _WRAPPED.fullmatch(cell):
                    if separator in _NEED_QUOTING:
                        return True
                    wrapped += 1
                    continue
                strays, first_stray = strays + 1, first_stray or line
                if _UNCLOSED.fullmatch(cell):
                    opened, is_any_unclosed = line, True
    # A stray is a mistake, and not text, in a file that clearly quotes: one with over twice as many wrapped cells as
    # strays, and with more than one wrapped cell for every two lines.
    is_mostly_wrapped = wrapped > max(2 * strays, (line - header.line) / 2)
    if strays and (is_mostly_wrapped or (is_any_unclosed and separator in _NEED_QUOTING)):
        raise Unreadable(
            name,
            "a quote is not closed where its cell ends, and each line looks like a row. Close it, and write a quote"
            ' within a cell as "". If the cell does span lines, put quotes around a name in the header.',
            line=first_stray,
        )
    return not strays


def _is_well_quoted(chunk: str, separator: str) -> bool:
    """Whether each cell that starts with a quote ends with one on the same line."""
    # The pattern is matched against bytes, in which only an ASCII separator is a single one.
    return separator.isascii() and matches(
        chunk.encode(errors="replace"), well_quoted_pattern(separator, across_lines=False)
    )
