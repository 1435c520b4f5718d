"""Reads an xlsx workbook, with openpyxl."""

import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any
from zipfile import ZipFile

from openpyxl import load_workbook

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, require_size, translating_errors
from consistencia_assets.systems.files.rows import BrokenCell, Row
from consistencia_assets.systems.files.workbook import Workbook, cell_text

# Excel's own limit on the rows of a sheet, and our limit on the size of a workbook once it is unpacked.
_MOST_ROWS = 1_048_576
_MOST_BYTES = 4 * 10**9
# The limit on each part of the archive that is not a sheet, such as the shared strings. Those are held in memory.
_MOST_BYTES_HELD = 5 * 10**8
# openpyxl has no error of its own for a part that is missing or malformed, and raises any of these.
_DAMAGE = (KeyError, IndexError, ValueError, TypeError, OSError, NotImplementedError, RuntimeError)


class XlsxWorkbook(Workbook):
    """It streams each sheet, and holds only the shared strings in memory."""

    def __init__(self, file: IO[bytes], name: str, expected: Expected | None) -> None:
        super().__init__(name, expected)
        self._file = file
        with translating_errors(name, *_DAMAGE), ZipFile(file) as archive:
            parts = {part.filename: part.file_size for part in archive.infolist()}
            if "xl/workbook.xml" not in parts:
                raise Unreadable(name, "it is a zip archive, and no xlsx workbook. Unpack it, or save it as .xlsx.")
            held = max(size for part, size in parts.items() if not part.startswith("xl/worksheets/"))
            most = expected.most_bytes_unpacked if expected else _MOST_BYTES
            require_size(name, sum(parts.values()), packed=file.seek(0, 2), most=most)
            require_size(name, held, packed=file.seek(0, 2), most=_MOST_BYTES_HELD)
            # Programs that write formulas and cannot calculate them set this flag. Some of them store 0 as each
            # formula's value.
            self._is_uncalculated = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
            self._with_formulas = self._load(data_only=False)
        sheets = self._with_formulas.worksheets
        self.titles = [sheet.title for sheet in sheets]
        self.visible_titles = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]

    def rows(self, title: str, place: str) -> Iterator[Row]:
        stored = self._stored_rows(title)
        with translating_errors(place, *_DAMAGE):
            for line, cells in _numbered_rows(self._with_formulas[title]):
                values = cells
                # openpyxl's data type is "f" for a formula, and "e" for an error.
                if any(cell.data_type == "f" for cell in cells):
                    values = next(row for number, row in stored if number == line)
                texts = list(map(_cell_text, values))
                for n, (cell, value) in enumerate(zip(cells, values, strict=True)):
                    if cell.data_type in "fe" and (problem := self._problem(value)):
                        texts[n] = broken = BrokenCell(cell.value)
                        broken.problem = f"the cell {cell.coordinate} {problem}"
                yield Row(line, texts)

    def _problem(self, cell: Any) -> str | None:
        """What is wrong with a cell that holds an error or a formula's value, and how to correct it.

        None if nothing is.
        """
        if cell.data_type == "e":
            return self._error_problem(cell.value)
        # "n" is the type of a number, and of a cell with no value. A formula that gives '' has no value either, but
        # keeps the type of a text.
        if (cell.value is None and cell.data_type == "n") or (cell.value == 0 and self._is_uncalculated):
            return "has a formula with no stored value. Open the workbook in a spreadsheet, and save it."
        return None

    def _unchecked_rows(self, title: str) -> Iterator[Row]:
        with translating_errors(self._name, *_DAMAGE):
            for line, cells in _numbered_rows(self._with_formulas[title]):
                yield Row(line, list(map(_cell_text, cells)))

    def _stored_rows(self, title: str) -> Iterator[tuple[int, Any]]:
        """The sheet's numbered rows with the values of their formulas.

        openpyxl gives either formulas or their values, so a sheet that has formulas is read twice.
        """
        yield from _numbered_rows(self._with_values[title])

    @cached_property
    def _with_values(self) -> Any:
        return self._load(data_only=True)

    def _load(self, *, data_only: bool) -> Any:
        """Opens the workbook for streaming. With `data_only`, a formula's cell has its stored value."""
        # openpyxl warns of each feature that it would lose in saving the workbook, which we never do.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        return load_workbook(self._file, read_only=True, data_only=data_only, keep_links=False)


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    """Each row of the sheet with its number, counted from 1."""
    # Some programs state too small a size, and openpyxl would stop there.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > _MOST_ROWS:
            raise ValueError(f"a sheet has at most {_MOST_ROWS:,} rows")
        yield line, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    # Looking up a cell's format is slow, and a text has no use for it.
    return cell_text(value, "" if value is None or isinstance(value, str) else cell.number_format)
