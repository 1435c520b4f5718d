"""A checksum of the rows that a load reads. It shows, with no query of the warehouse, that nothing is new."""

from dataclasses import dataclass

import duckdb
import pyarrow as pa


@dataclass
class Checksum:
    """The order of the rows does not count. It only saves work: the proof compares every row regardless."""

    rows: int = 0
    total: int = 0

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        # DuckDB's hash keeps only 8 bits of some bytes of a text, so each text is hashed at a second offset too.
        shifted = [f"'....' || {field.name}" for field in batch.schema if pa.types.is_string(field.type)]
        hashed = duckdb.from_arrow(batch).aggregate(f"sum(hash({', '.join([*batch.schema.names, *shifted])}))")
        self.rows, self.total = self.rows + batch.num_rows, self.total + hashed.fetchall()[0][0]

    def __str__(self) -> str:
        return f"{self.rows}:{self.total:x}"


def rows_in(checksum: str) -> int:
    """The number of rows that a stored checksum is of."""
    return int(checksum.partition(":")[0])
