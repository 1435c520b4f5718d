"""Reads a workbook of Excel 97 to 2003, an .xls, with xlrd."""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from xlrd.compdoc import CompDoc, CompDocError

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, require_size, translating_errors
from consistencia_assets.systems.files.rows import BrokenCell, Row
from consistencia_assets.systems.files.workbook import NO_STORED_VALUE, Workbook, cell_text

# xlrd holds the whole workbook in memory.
_MOST_BYTES = 5 * 10**8
# xlrd raises any of these for a record that is cut off or malformed.
_DAMAGE = (xlrd.XLRDError, CompDocError, struct.error, AssertionError, LookupError, ValueError, OverflowError)
# The name of the stream in which an .xlsx with a password keeps its content.
_ENCRYPTED_XLSX = "EncryptedPackage".encode("utf-16-le")
# The types of the records that show whether a formula has a value, by their names in the format's specification.
_BOF, _EOF, _BOUND_SHEET, _RECALC_ID, _FORMULA = 0x809, 0x0A, 0x85, 0x1C1, 0x06
# A formula's flag that asks the spreadsheet to calculate it on opening the workbook.
_CALCULATE_ON_LOAD = 0x02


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
            # Only the format of Excel 97 and later has the records for this.
            is_recent = self._book.biff_version >= 80
            self._without_value = set(_formulas_without_value(content, self.titles) if is_recent else ())
        self.visible_titles = [sheet.name for sheet in self._book.sheets() if not sheet.visibility]

    def rows(self, title: str, place: str) -> Iterator[Row]:
        with translating_errors(place, *_DAMAGE):
            for row, cells in enumerate(self._book.sheet_by_name(title).get_rows()):
                yield Row(row + 1, [self._text(cell, title, row, column) for column, cell in enumerate(cells)])

    def _unchecked_rows(self, title: str) -> Iterator[Row]:
        return self.rows(title, self._name)

    def _text(self, cell: Any, title: str, row: int, column: int) -> str:
        """The cell at that position, counted from 0, as text."""
        if (title, row, column) in self._without_value:
            # xlrd does not give the formula's text.
            broken = BrokenCell("=")
            broken.problem = f"the cell {xlrd.cellname(row, column)} {NO_STORED_VALUE}"
            return broken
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


def _formulas_without_value(content: bytes, titles: list[str]) -> Iterator[tuple[str, int, int]]:
    """The sheet, row and column of each formula whose stored value is only a placeholder.

    Every formula has some value in this format. Programs that cannot calculate store the empty text, or store 0 and ask
    for a calculation. Unlike a spreadsheet, they write no RecalcId, which names the program that has calculated.
    """
    document = CompDoc(content, logfile=io.StringIO())
    stream = document.get_named_stream("Workbook") or document.get_named_stream("Book")
    of_workbook = list(_records(stream, 0))
    if any(kind == _RECALC_ID for kind, _ in of_workbook):
        return
    # The sixth byte is 0 for a sheet that has cells, and xlrd lists only those.
    starts = [struct.unpack_from("<I", data)[0] for kind, data in of_workbook if kind == _BOUND_SHEET and not data[5]]
    for title, start in zip(titles, starts, strict=True):
        for data in (data for kind, data in _records(stream, start) if kind == _FORMULA):
            row, column, _, value, flags = struct.unpack_from("<HHH8sH", data)
            is_empty_text = value[0] == 3 and value.endswith(b"\xff\xff")
            if is_empty_text or (value == bytes(8) and flags & _CALCULATE_ON_LOAD):
                yield title, row, column


def _records(stream: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """The type and the content of each record from the BOF at that offset to its EOF. A chart has such a pair too."""
    depth = 0
    while True:
        kind, size = struct.unpack_from("<HH", stream, offset)
        depth += (kind == _BOF) - (kind == _EOF)
        if not depth:
            return
        yield kind, stream[offset + 4 : offset + 4 + size]
        offset += 4 + size
