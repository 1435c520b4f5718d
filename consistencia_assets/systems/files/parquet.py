"""Reads a Parquet file. Unlike those of a CSV, its columns have declared types."""

import struct
from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.arrow_types import as_read, duration_text, field_of
from consistencia_assets.systems.files.formats import Unreadable, require_size, require_width, translating_errors
from consistencia_assets.systems.side import Field, Selection
from consistencia_assets.warehouse.interface import BATCH_ROWS

_BYTES_IN_A_BATCH = 32_000_000


def parquet_fields(file: IO[bytes], name: str) -> Sequence[Field]:
    """The file's columns. `name` names the file in messages."""
    with translating_errors(name, OSError):
        parquet = _open(file, name)
        # A name that is repeated is listed once, and is refused only if it is read.
        fields = {field.name: field_of(field.name, field.type) for field in parquet.schema_arrow}
        return list(
            (fields | {column: Field(column, "interval", "INTERVAL") for column in _intervals(parquet)}).values()
        )


def parquet_batches(file: IO[bytes], name: str, selection: Selection) -> Iterator[pa.RecordBatch]:
    """Streams the selected columns, in batches that are sized by the file's average row."""
    fields, schema = [column.field for column in selection.columns], selection.schema.arrow
    with translating_errors(name, OSError):
        parquet = _open(file, name)
        rows = _BYTES_IN_A_BATCH * parquet.metadata.num_rows // max(1, _unpacked_bytes(parquet))
        names = list(dict.fromkeys(field.name for field in fields))
        if twice := [column for column in names if len(parquet.schema_arrow.get_all_field_indices(column)) > 1]:
            raise Unreadable(name, f"two columns are named {foreign(twice[0], 'alike')}. Rename one.")
        intervals = _intervals(parquet)
        for batch in parquet.iter_batches(min(max(1, rows), BATCH_ROWS), columns=names):
            columns = [
                _interval_texts(batch[field.name]) if field.name in intervals else as_read(batch[field.name], field)
                for field in fields
            ]
            cast = [column.cast(to.type) for column, to in zip(columns, schema, strict=True)]
            yield pa.RecordBatch.from_arrays(cast, schema=schema)


def _intervals(parquet: pq.ParquetFile) -> set[str]:
    """The names of the columns of Parquet's type INTERVAL, which DuckDB writes. Arrow takes these for plain bytes."""
    return {
        column.name for column in parquet.schema if column.converted_type == "INTERVAL" and column.path == column.name
    }


def _interval_texts(values: pa.Array) -> pa.Array:
    """The intervals as PostgreSQL writes them. Each is stored as its months, its days and its milliseconds."""

    def text(stored: bytes) -> str:
        months, days, milliseconds = struct.unpack("<III", stored)
        return f"{months} mons {days} days {duration_text(milliseconds, 3)}"

    return pa.array([None if stored is None else text(stored) for stored in values.to_pylist()], pa.string())


def _open(file: IO[bytes], name: str) -> pq.ParquetFile:
    """Opens the file for streaming. It raises if the file has too many columns, or unpacks to too many bytes."""
    parquet = pq.ParquetFile(
        file,
        # With a buffer, a row group is streamed and not read at once. It may be the whole file.
        buffer_size=1 << 20,
        pre_buffer=False,
        # In nanoseconds, Spark's 9999-12-31 would silently overflow.
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
    )
    require_width(name, len(parquet.schema_arrow))
    require_size(name, _unpacked_bytes(parquet))
    return parquet


def _unpacked_bytes(parquet: pq.ParquetFile) -> int:
    return sum(parquet.metadata.row_group(n).total_byte_size for n in range(parquet.num_row_groups))
