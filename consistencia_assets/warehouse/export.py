"""Writes rows to the .csv or .xlsx file that `--out` names, so that a spreadsheet runs no text as a formula."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.workbook import Sheet, write_workbook


def require_exportable(path: Path, *other_suffixes: str) -> None:
    """Raises unless the file is in an existing folder, and ends in .csv, .xlsx or one of `other_suffixes`."""
    if path.suffix.lower() not in (suffixes := (".csv", ".xlsx", *other_suffixes)):
        raise Refused(f"--out takes a file that ends in {' or '.join(suffixes)}, not {path.name}.")
    if not path.parent.is_dir():
        raise Refused(f"The folder {path.parent} does not exist.")


def export(path: Path, sheet: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Writes the batches to the file, with times in UTC. `sheet` is the name of a workbook's one sheet."""
    require_exportable(path)
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            write_workbook(draft, [Sheet.of_batches(sheet, schema.names, batches)])
        else:
            _write_csv(draft, schema, map(_times_as_text, batches))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which replaces `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _times_as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with each time as ISO 8601 text, to the second."""

    def formatted(column: pa.Array) -> pa.Array:
        if not pa.types.is_timestamp(column.type):
            return column
        return pc.strftime(column.cast(pa.timestamp("s"), safe=False), "%Y-%m-%dT%H:%M:%SZ")

    return pa.record_batch(list(map(formatted, batch.columns)), batch.schema.names)


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    def without_formulas(column: pa.Array) -> pa.Array:
        """Puts an apostrophe before text that starts like a formula, unless that text is a negative number."""
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return column
        escaped = pc.replace_substring_regex(column, r"^([=+@\t\r-])", r"'\1")
        return pc.if_else(pc.match_substring_regex(column, r"^-\d+(\.\d+)?$"), column, escaped)

    with path.open("wb") as file:
        # Excel takes a file for UTF-8, and so shows Ñ, only if it starts with the byte order mark.
        file.write(codecs.BOM_UTF8 + ",".join(schema.names).encode() + b"\n")
        for batch in batches:
            rows = pa.record_batch(list(map(without_formulas, batch.columns)), batch.schema.names)
            csv.write_csv(rows, file, csv.WriteOptions(include_header=False))
