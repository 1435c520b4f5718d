"""Working files in the state directory (CONSISTENCIA_HOME). Both warehouses take bulk data as Parquet files."""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ByteSize

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.interface import BATCH_ROWS, WORK_TABLE_LIFE, Schema

# A Parquet row group is held in memory while it is written or read. This limit makes it shorter when rows are wide.
ROW_GROUP_BYTES = 32 * 2**20
# The ending of the name of each folder that we make, and may delete.
_OURS = ".consistencia-work"


def work_folder(settings: Settings) -> Path:
    """The folder for working files, which is created if it does not exist."""
    folder = settings.consistencia_home / "work"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def own_folder(work: Path, name: str) -> Path:
    """A subfolder of `work` whose name marks it as ours, since the user may have a folder `work` in the same place."""
    return work / f"{name}{_OURS}"


def require_free_disk(settings: Settings) -> None:
    """Raises if less than MIN_FREE_DISK is free for working files."""
    free = ByteSize(shutil.disk_usage(work_folder(settings)).free)
    if free < settings.min_free_disk:
        raise Refused(
            f"Only {free.human_readable(True)} is free in {settings.consistencia_home}, and MIN_FREE_DISK is"
            f" {settings.min_free_disk.human_readable(True)}. Free some space, or move CONSISTENCIA_HOME."
        )


def drop_expired(folder: Path) -> int:
    """Removes our subfolders that are older than WORK_TABLE_LIFE, which killed runs left. Returns how many."""
    dropped = 0
    for left in folder.glob(f"*{_OURS}/"):
        with suppress(FileNotFoundError):  # The run that owned the folder has just removed it.
            if time.time() - left.stat().st_mtime > WORK_TABLE_LIFE.total_seconds():
                shutil.rmtree(left)
                dropped += 1
    return dropped


def write_parquet(
    file: Path | IO[bytes], schema: Schema, batches: Iterable[pa.RecordBatch], compression: str = "snappy"
) -> int:
    """Writes the batches, and joins small ones into row groups of a useful size. Returns the number of rows."""
    written = 0
    held: list[pa.RecordBatch] = []
    held_rows = held_bytes = 0
    # Keys are unique and random, so dictionaries cost time and save nothing. The statistics of a key's column show that
    # it has no NULL, which spares reading it to a query that only asks that.
    with pq.ParquetWriter(
        file, schema.arrow, compression=compression, use_dictionary=False, write_statistics=list(schema.key)
    ) as writer:
        for batch in batches:
            held.append(batch)
            held_rows += batch.num_rows
            held_bytes += batch.nbytes
            if held_rows >= BATCH_ROWS or held_bytes >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held, schema.arrow))
                written, held, held_rows, held_bytes = written + held_rows, [], 0, 0
        if held_rows:
            writer.write_table(pa.Table.from_batches(held, schema.arrow))
    # Otherwise Arrow would keep the batches' memory, and the next query would need its own on top of that.
    pa.default_memory_pool().release_unused()
    return written + held_rows
