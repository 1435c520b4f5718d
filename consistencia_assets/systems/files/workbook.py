"""Reads one sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import IO, Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape

from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, reading, require_size
from consistencia_assets.systems.files.rows import (
    FaultyCell,
    Grid,
    NumberCell,
    Row,
    find_header,
    in_blocks,
    require_header,
)

_MOST_ROWS = 1_048_576
_MOST_BYTES = 4 * 10**9
# Of each part that is not a sheet, such as the shared strings. Those are held in memory.
_MOST_BYTES_HELD = 5 * 10**8
# openpyxl has no error of its own for a part that is lacking or malformed.
_DAMAGE = (KeyError, IndexError, ValueError, TypeError, OSError, NotImplementedError, RuntimeError)


def read_workbook(file: IO[bytes], name: str, sheet: str | None, expected: Expected | None) -> Grid:
    with reading(name, *_DAMAGE):
        book = _Workbook(file, name, expected)
        title = book.named(sheet) if sheet else book.only_table()
    place = name if len(book.titles) == 1 else name + foreign(f"#{title}", f"#{sheet}" if sheet else "")
    header, above, rows = find_header(book.rows(title, place), expected)
    header = require_header(place, header, expected)
    width = header.width
    padded = (Row(row.line, [*row.cells, *[""] * (width - len(row.cells))]) for row in rows)
    checked = _in_expected_columns(padded, header, expected) if expected else padded
    blocks, others = in_blocks(place, header, checked, expected), len(book.titles) - 1
    return Grid(place, header, above, blocks, implies_decimal_point=False, time_digits=3, other_sheets=others)


def _in_expected_columns(rows: Iterator[Row], header: Row, expected: Expected) -> Iterator[Row]:
    """A sheet's cells cannot slip into the next column, so a note beside the table does no harm."""
    width, positions = header.width, [found[0] for found in expected.positions(header.cells).values()]
    for row in rows:
        faulty = (cell.problem for n in positions if isinstance(cell := row.cells[n], FaultyCell))
        problem = next(faulty, None)
        yield Row(row.line, [str(cell) if type(cell) is FaultyCell else cell for cell in row.cells[:width]], problem)


def _is_nearly(header: Row, lacking: int, expected: int) -> bool:
    """Whether the header has most of the expected names, or has half of them and enough cells for the rest."""
    return 2 * lacking < expected or (2 * lacking == expected and header.filled >= expected)


def _several(titles: list[str]) -> str:
    return foreign(f"the sheets {', '.join(titles)}", "several sheets")


class _Workbook:
    def __init__(self, file: IO[bytes], name: str, expected: Expected | None) -> None:
        self._file, self._name, self._expected = file, name, expected
        with ZipFile(file) as archive:
            parts = {part.filename: part.file_size for part in archive.infolist()}
            if "xl/workbook.xml" not in parts:
                raise Unreadable(name, "it is a zip archive, and no xlsx workbook. Unpack it, or save it as .xlsx.")
            held = max(size for part, size in parts.items() if not part.startswith("xl/worksheets/"))
            most = expected.most_bytes_unpacked if expected else _MOST_BYTES
            require_size(name, sum(parts.values()), packed=file.seek(0, 2), most=most)
            require_size(name, held, packed=file.seek(0, 2), most=_MOST_BYTES_HELD)
            # Set by programs that write formulas and cannot calculate them. Some store 0 for each.
            self._is_uncalculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
        self._with_formulas = self._load(data_only=False)
        self.titles: list[str] = [sheet.title for sheet in self._with_formulas.worksheets]

    def named(self, sheet: str) -> str:
        for title in sorted(self.titles, key=sheet.__ne__):
            if title.strip().casefold() == sheet.strip().casefold():
                return title
        others = foreign(f" It has {', '.join(self.titles)}.", "")
        raise Unreadable(self._name, f"it has no sheet {sheet}.{others}")

    def only_table(self) -> str:
        """A sheet that is hidden, empty or a column of notes does not count beside a table."""
        shown = [title for title in self.titles if self._with_formulas[title].sheet_state == "visible"] or self.titles
        if len(shown) == 1:
            return shown[0]
        headers = {title: find_header(self._outline(title), self._expected)[0] for title in shown}
        if expected := self._expected:
            lacking = {title: expected.lacking(header.cells if header else ()) for title, header in headers.items()}
            if len(fitting := [title for title in shown if not lacking[title]]) > 1:
                problem = f"{_several(fitting)} each have the columns. Name one with `sheet`."
                raise Unreadable(self._name, problem)
            for title, header in headers.items() if fitting else ():
                if header and lacking[title] and _is_nearly(header, len(lacking[title]), len(expected.columns)):
                    raise Unreadable(
                        self._name,
                        f"{foreign(f'the sheet {title}', 'a second sheet')} has most of the columns, but no column"
                        f" {', '.join(lacking[title])}, so its rows would be lost. Send it as a file of its own with"
                        " its header corrected, or name the one sheet to read with `sheet`.",
                    )
            return min(shown, key=lambda title: len(lacking[title]))
        filled = {title: header.filled for title, header in headers.items() if header}
        fitting = [title for title, count in filled.items() if count > 1] or list(filled) or shown
        if len(fitting) > 1 and filled:
            raise Unreadable(
                self._name,
                f"{_several(fitting)} each have a table. Name one with `sheet`, or in a command as"
                f" '{self._name}#{foreign(fitting[0], 'SHEET')}'.",
            )
        return fitting[0]

    def rows(self, title: str, place: str) -> Iterator[Row]:
        stored = self._stored_rows(title)
        with reading(place, *_DAMAGE):
            for line, cells in _numbered(self._with_formulas[title]):
                values = cells
                if any(cell.data_type == "f" for cell in cells):
                    values = next(row for number, row in stored if number == line)
                texts = list(map(_text, values))
                for n, (cell, value) in enumerate(zip(cells, values, strict=True)):
                    if cell.data_type in "fe" and (problem := self._problem(value)):
                        texts[n] = faulty = FaultyCell(cell.value)
                        faulty.problem = f"the cell {cell.coordinate} {problem}"
                yield Row(line, texts)

    def _problem(self, cell: Any) -> str | None:
        if cell.data_type == "e":
            what = "an error" if self._expected else foreign(f"the error {cell.value}", "an error")
            return f"has {what}. Correct it, or clear it."
        # A formula that gives '' has no value either, but keeps the type of a text.
        if (cell.value is None and cell.data_type == "n") or (cell.value == 0 and self._is_uncalculated):
            return "has a formula with no stored value. Open the workbook in a spreadsheet, and save it."
        return None

    def _outline(self, title: str) -> Iterator[Row]:
        """Its rows with no check, since an error in a sheet that is not read does no harm."""
        return (Row(line, list(map(_text, cells))) for line, cells in _numbered(self._with_formulas[title]))

    def _stored_rows(self, title: str) -> Iterator[tuple[int, Any]]:
        """openpyxl gives formulas or their values, so a sheet that has formulas is read twice."""
        yield from _numbered(self._with_values[title])

    @cached_property
    def _with_values(self) -> Any:
        return self._load(data_only=True)

    def _load(self, *, data_only: bool) -> Any:
        # It warns of each feature that it would lose in saving.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        return load_workbook(self._file, read_only=True, data_only=data_only, keep_links=False)


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs state too small a size, and openpyxl would stop there.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > _MOST_ROWS:
            raise ValueError(f"a sheet has at most {_MOST_ROWS:,} rows")
        yield line, cells


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            # Some programs escape a character as the two halves of its UTF-16.
            return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16") if "_x" in value else value
        case bool():
            return str(value).lower()
        case int() | float():
            return _number(value, cell.number_format)
        case datetime() if value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
            return value.date().isoformat()
        case datetime() | time():
            return re.sub(r"(\.\d{3})000$", r"\1", str(value))
        case timedelta():
            return _duration(value)
    return str(value)


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(abs(value).total_seconds(), 60)
    return f"{'-' * (value.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")


def _number(value: float, number_format: str) -> str:
    if not (isinstance(value, int) or value.is_integer()):
        return NumberCell(repr(value))
    digits = f"{Decimal(repr(value)).to_integral_value():f}"
    # The format 000 is how a sheet keeps a code's leading zeros.
    return digits if number_format.strip("0") else digits.zfill(len(number_format))
