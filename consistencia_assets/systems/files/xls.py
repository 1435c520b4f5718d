"""Reads a workbook of Excel 97 to 2003, an .xls, with xlrd."""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from xlrd.compdoc import CompDocError

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, require_size, translating_errors
from consistencia_assets.systems.files.rows import BrokenCell, Row
from consistencia_assets.systems.files.workbook import Workbook, cell_text

# xlrd holds the whole workbook in memory.
_MOST_BYTES = 5 * 10**8
# xlrd raises any of these for a record that is cut off or malformed.
_DAMAGE = (xlrd.XLRDError, CompDocError, struct.error, AssertionError, LookupError, ValueError, OverflowError)
# The name of the stream in which an .xlsx with a password keeps its content.
_ENCRYPTED_XLSX = "EncryptedPackage".encode("utf-16-le")


class XlsWorkbook(Workbook):
    """The format stores each formula's value, and xlrd gives only that."""

    def __init__(self, file: IO[bytes], name: str, expected: Expected | None) -> None:
        super().__init__(name, expected)
        require_size(name, file.seek(0, 2), most=expected.most_bytes_unpacked if expected else _MOST_BYTES)
        file.seek(0)
        content = file.read()
        with translating_errors(name, *_DAMAGE):
            try:
                # xlrd would print its warnings on standard output.
                self._book = xlrd.open_workbook(
                    file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
                )
            except xlrd.XLRDError as error:
                if "encrypted" in str(error) or _ENCRYPTED_XLSX in content:
                    raise Unreadable(name, "it has a password. Save it with none.") from None
                raise
        self.titles = self._book.sheet_names()
        self.visible_titles = [sheet.name for sheet in self._book.sheets() if not sheet.visibility]

    def rows(self, title: str, place: str) -> Iterator[Row]:
        with translating_errors(place, *_DAMAGE):
            for row, cells in enumerate(self._book.sheet_by_name(title).get_rows()):
                yield Row(row + 1, [self._text(cell, row, column) for column, cell in enumerate(cells)])

    def _unchecked_rows(self, title: str) -> Iterator[Row]:
        return self.rows(title, self._name)

    def _text(self, cell: Any, row: int, column: int) -> str:
        """The cell at that position, counted from 0, as text."""
        if cell.ctype == xlrd.XL_CELL_ERROR:
            broken = BrokenCell(xlrd.error_text_from_code[cell.value])
            broken.problem = f"the cell {xlrd.cellname(row, column)} {self._error_problem(broken)}"
            return broken
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return cell_text(bool(cell.value), "")
        if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return str(cell.value)
        value = cell.value
        number_format = self._book.format_map[self._book.xf_list[cell.xf_index].format_key].format_str or "General"
        if cell.ctype == xlrd.XL_CELL_DATE:
            epoch = MAC_EPOCH if self._book.datemode else WINDOWS_EPOCH
            value = from_excel(value, epoch, timedelta=is_timedelta_format(number_format))
        return cell_text(value, number_format)
