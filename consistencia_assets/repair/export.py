"""Writes a table for a spreadsheet, where text stays text."""

from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import printable

_SHEET_ROWS = 1_048_576


def require_exportable(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise Refused(f"--out takes a file that ends in .csv or .xlsx, not {path.name}.")
    if not path.parent.is_dir():
        raise Refused(f"The folder {path.parent} does not exist.")


def export(table: pd.DataFrame, path: Path) -> None:
    require_exportable(path)
    table = table.copy()
    texts = list(table.select_dtypes("string"))
    for name in table.select_dtypes("datetimetz"):
        table[name] = table[name].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    if path.suffix.lower() == ".xlsx":
        _write_xlsx(table, path)
        return
    for name in texts:
        # A spreadsheet would run what starts like a formula.
        table[name] = table[name].str.replace(r"^([=+@\t\r-])", r"'\1", regex=True)
    # Excel takes a file for UTF-8, and so shows Ñ, only if it starts with the byte order mark.
    table.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    if len(table) >= _SHEET_ROWS:
        raise Refused(f"{len(table):,} rows do not fit in a sheet. Export to .csv, or name fewer RFCs.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("faltantes")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"
        return text

    sheet.append(list(table.columns))
    for row in table.itertuples(index=False):
        sheet.append(list(map(cell, row)))
    book.save(path)
