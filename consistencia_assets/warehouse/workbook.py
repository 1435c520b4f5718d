"""Writes an Excel workbook in which text stays text and times are dates that can be sorted and filtered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import escape_controls

# Excel's own limits: the rows of a sheet, with its headings, and the characters of a cell.
_SHEET_ROWS, _CELL_LETTERS = 1_048_576, 32_767
# A column is as wide as the longest of its first values, in letters. Longer text wraps.
_MEASURED_ROWS, _WIDEST = 1_000, 90
# The room that the filter's button takes in a heading, in letters.
_FILTER_BUTTON = 4


@dataclass(frozen=True)
class Sheet:
    """The contents of one sheet. Each row has a value for each heading."""

    name: str
    headings: Sequence[str]
    rows: Iterable[Sequence[object]]

    @classmethod
    def of_batches(cls, name: str, headings: Sequence[str], batches: Iterable[pa.RecordBatch]) -> "Sheet":
        """Raises if the rows do not fit. They are counted first, since writing a million of them takes minutes."""
        held, size = [], 0
        for batch in batches:
            held.append(batch)
            if (size := size + batch.num_rows) >= _SHEET_ROWS:
                raise Refused(f"Over {_SHEET_ROWS - 1:,} rows do not fit in a sheet. Export to .csv.")
        rows = (row for batch in held for row in zip(*(column.to_pylist() for column in batch.columns), strict=True))
        return cls(name, headings, rows)


def write_workbook(path: Path, sheets: Sequence[Sheet], zone: tzinfo = UTC, opens_at: int = 0) -> None:
    """Writes the sheets, and makes the workbook open at the one whose position is `opens_at`.

    Excel's dates have no time zone, so every time is converted to `zone`.
    """
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for sheet in sheets:
        _fill(book.create_sheet(sheet.name), sheet, zone)
    book.active = opens_at
    book.save(path)


def _fill(worksheet: Any, sheet: Sheet, zone: tzinfo) -> None:
    """Writes the sheet's headings and rows to an openpyxl worksheet, with fitting column widths and a filter."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    date_format = 'yyyy-mm-dd hh:mm:ss "UTC"' if zone is UTC else "yyyy-mm-dd hh:mm:ss"

    def styled(value: object, **style: object) -> Any:
        """A cell with those style attributes. Text is marked as text, whatever it looks like."""
        made = WriteOnlyCell(worksheet, value)
        if isinstance(value, str):
            made.data_type = "s"
        for name, setting in style.items():
            setattr(made, name, setting)
        return made

    def cell(value: object) -> object:
        """What to give openpyxl for the value: a styled cell where one is needed, and otherwise the value itself."""
        match value:
            case str():
                if len(text := escape_controls(value)) > _CELL_LETTERS:
                    raise Refused(
                        f"A value of over {_CELL_LETTERS:,} characters does not fit in a cell. Export to .csv."
                    )
                if len(text) > _WIDEST:
                    return styled(text, alignment=Alignment(wrap_text=True, vertical="top"))
                # openpyxl would take text that starts with = for a formula, and text such as #N/A for an error.
                return styled(text) if text.startswith(("=", "#")) else text
            case datetime():
                return styled(value.astimezone(zone).replace(tzinfo=None, microsecond=0), number_format=date_format)
            case Decimal():
                return styled(value, number_format="#,##0.00")
            case int() if value >= 1000:
                return styled(value, number_format="#,##0")
        return value

    rows = iter(sheet.rows)
    first = list(islice(rows, _MEASURED_ROWS))
    for position, heading in enumerate(sheet.headings):
        longest = max([len(heading) + _FILTER_BUTTON, *(_letters(row[position], date_format) for row in first)])
        worksheet.column_dimensions[get_column_letter(position + 1)].width = min(longest, _WIDEST) + 2
    worksheet.freeze_panes = "A2"
    worksheet.append([styled(escape_controls(heading), font=Font(bold=True)) for heading in sheet.headings])
    last_row = 1
    for row in chain(first, rows):
        worksheet.append(list(map(cell, row)))
        last_row += 1
    worksheet.auto_filter.ref = f"A1:{get_column_letter(len(sheet.headings))}{last_row}"


def _letters(value: object, date_format: str) -> int:
    """About how many letters wide the value is when Excel shows it."""
    if isinstance(value, datetime):
        return len(date_format)
    return len(f"{value:,}" if isinstance(value, int | Decimal) else str(value or ""))
