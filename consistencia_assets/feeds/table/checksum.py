"""A checksum of the rows that a load reads. If it equals the last load's, nothing is new, and no query is needed."""

from dataclasses import dataclass

import duckdb
import pyarrow as pa


@dataclass
class Checksum:
    """The number of rows and the sum of their hashes, so the order of the rows does not matter.

    If changed rows had the same checksum by chance, the change would only wait for the next proof, which compares all.
    """

    rows: int = 0
    total: int = 0

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        # DuckDB's hash keeps too little of every eighth byte of a text, and would miss one in 256 edits there. So each
        # text is also hashed behind four dots, which moves those bytes.
        shifted_texts = [f"'....' || {field.name}" for field in batch.schema if pa.types.is_string(field.type)]
        hashed_values = ", ".join([*batch.schema.names, *shifted_texts])
        [(total,)] = duckdb.from_arrow(batch).aggregate(f"sum(hash({hashed_values}))").fetchall()
        self.rows += batch.num_rows
        self.total += total

    def __str__(self) -> str:
        """The form in which a feed's position stores the checksum."""
        return f"{self.rows}:{self.total:x}"


def row_count_of(stored_checksum: str) -> int:
    """The number of rows that a stored checksum covers."""
    return int(stored_checksum.partition(":")[0])
