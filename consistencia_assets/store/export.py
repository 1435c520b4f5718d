"""Writes rows for a spreadsheet, where text stays text."""

import codecs
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import printable

_SHEET_ROWS, _CELL_LETTERS = 1_048_576, 32_767


def require_exportable(path: Path, *other_suffixes: str) -> None:
    if path.suffix.lower() not in (suffixes := (".csv", ".xlsx", *other_suffixes)):
        raise Refused(f"--out takes a file that ends in {' or '.join(suffixes)}, not {path.name}.")
    if not path.parent.is_dir():
        raise Refused(f"The folder {path.parent} does not exist.")


def export(
    path: Path,
    sheet: str,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    more: Mapping[str, Sequence[Row]] | None = None,
) -> None:
    """A workbook also gets `more` sheets."""
    require_exportable(path)
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(draft, sheet, schema, map(_times_as_text, batches), more or {})
        else:
            _write_csv(draft, schema, map(_times_as_text, batches))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """The file is written whole, or stays as it was."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _times_as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    def spelt(column: pa.Array) -> pa.Array:
        if not pa.types.is_timestamp(column.type):
            return column
        return pc.strftime(column.cast(pa.timestamp("s"), safe=False), "%Y-%m-%dT%H:%M:%SZ")

    return pa.record_batch(list(map(spelt, batch.columns)), batch.schema.names)


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    def inert(column: pa.Array) -> pa.Array:
        """A spreadsheet would run what starts like a formula. A negative number does not."""
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return column
        escaped = pc.replace_substring_regex(column, r"^([=+@\t\r-])", r"'\1")
        return pc.if_else(pc.match_substring_regex(column, r"^-\d+(\.\d+)?$"), column, escaped)

    with path.open("wb") as file:
        # Excel takes a file for UTF-8, and so shows Ñ, only if it starts with the byte order mark.
        file.write(codecs.BOM_UTF8 + ",".join(schema.names).encode() + b"\n")
        for batch in batches:
            rows = pa.record_batch(list(map(inert, batch.columns)), batch.schema.names)
            csv.write_csv(rows, file, csv.WriteOptions(include_header=False))


def _write_xlsx(
    path: Path, title: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], more: Mapping[str, Sequence[Row]]
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    held, rows = [], 0
    for batch in batches:  # Counted first, since writing a million rows takes minutes.
        held.append(batch)
        if (rows := rows + batch.num_rows) >= _SHEET_ROWS:
            raise Refused(f"Over {_SHEET_ROWS - 1:,} rows do not fit in a sheet. Export to .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        if len(value := printable(value)) > _CELL_LETTERS:
            raise Refused(f"A value of over {_CELL_LETTERS:,} characters does not fit in a cell. Export to .csv.")
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    sheet.append(schema.names)
    for batch in held:
        for row in batch.to_pylist():
            sheet.append(list(map(cell, row.values())))
    for name, others in more.items():
        sheet = book.create_sheet(name)
        for values in (*(list(row) for row in others[:1]), *(row.values() for row in others)):
            sheet.append(list(map(cell, values)))
    book.save(path)
