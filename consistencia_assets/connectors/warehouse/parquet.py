"""Streams batches into a Parquet file, the form in which both engines take bulk data."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from consistencia_assets.connectors.warehouse.interface import BATCH_ROWS, Schema


def write_parquet(path: Path, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Writes the batches, small ones joined into row groups of a useful size. Returns the rows."""
    written = 0
    held: list[pa.RecordBatch] = []
    held_rows = 0
    # Keys are unique and random, so dictionaries and statistics cost time and save nothing.
    with pq.ParquetWriter(path, schema.arrow, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            held.append(batch)
            held_rows += batch.num_rows
            if held_rows >= BATCH_ROWS:
                writer.write_table(pa.Table.from_batches(held, schema.arrow))
                written, held, held_rows = written + held_rows, [], 0
        if held_rows:
            writer.write_table(pa.Table.from_batches(held, schema.arrow))
    return written + held_rows
