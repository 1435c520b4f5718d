"""Collects the files and rows that a load rejects, and finds those that are new to the report's quarantine table.

A rejection has an `error` for people, and a `record`, which is JSON with the row's cells and where they came from.
"""

import hashlib
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import orjson
import pyarrow as pa

from consistencia_assets.core.foreign import in_full, own_words
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import File
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.interface import BATCH_ROWS, Column, Insert, Row, Schema, WorkTable
from consistencia_assets.warehouse.publishing import stamp
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

_REJECTED = Schema("rejected", tuple(Column(name, "STRING") for name in ("id", "error", "record", "occasion")))
_MOST_BYTES_IN_MEMORY = 1_000_000


@dataclass(frozen=True)
class NewRejections:
    """The rejections that the quarantine table does not have yet. The default is that there are none."""

    # A row for each, with the quarantine table's columns `source` (the feed's name), `error` and `record`.
    records: WorkTable | None = None
    # A row for each sender and error, with how many `records` have it. rejections_by_error.sql has the columns.
    by_error: list[Row] = field(default_factory=list)

    def inserts(self, systems: Systems, run: Run) -> list[Insert]:
        """The insert that adds the records to the quarantine table, or no insert if there are none."""
        if self.records is None:
            return []
        systems.report_dataset.adopt([QUARANTINE])
        return [systems.report_dataset.insert(QUARANTINE, self.records, constants=stamp(run))]


class Rejections:
    """The rejections of one load. They wait in a temporary file, because every row of every file may be rejected."""

    def __init__(self, copy: MailCopy) -> None:
        self._copy = copy
        self._file_hashes: set[str] = set()
        self._spool = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)

    def add_file(self, file: File, error: str, *, occasion: str = "") -> None:
        """Rejects a whole file.

        The same error of the same file is normally recorded once. `occasion` is the time at which the file was sent
        again, if that is to count as a new rejection.
        """
        self._add(file, error, line=None, cells={}, occasion=occasion)

    def add_row(self, file: File, error: str, line: int, cells: Mapping[str, object]) -> None:
        self._add(file, error, line=line, cells=cells, occasion="")

    def find_new(self, systems: Systems, work: WorkArea, file_hashes: Collection[str]) -> NewRejections:
        """The rejections of these files that the quarantine table does not have yet."""
        if self._file_hashes.isdisjoint(file_hashes):
            return NewRejections()
        rejected, feed = work.load(_REJECTED, self._batches(file_hashes)), self._copy.name
        known = sql("SELECT '' AS error, '' AS record LIMIT 0")
        if systems.report_dataset.is_adopted(QUARANTINE):
            table = systems.report_dataset.table(QUARANTINE)
            known = sql("SELECT error, record FROM {{ table }} WHERE source = {{ feed }}", table=table, feed=feed)
        query = sql_file("feeds/mail/new_rejections.sql", rejected=rejected, known=known, feed=feed)
        records = work.build("new_rejections", query)
        if not records.row_count:
            return NewRejections()
        return NewRejections(records, work.rows(sql_file("feeds/mail/rejections_by_error.sql", records=records)))

    def _add(self, file: File, error: str, *, line: int | None, cells: Mapping[str, object], occasion: str) -> None:
        # A mail that could not be opened is a file with no name, and gets no `_hash`.
        origin = {"_mail": file.message_id, "_file": file.name, "_row": line, "_hash": file.name and file.hash}
        # The id includes `scope`, a hash of what the user has declared about the source, because under another
        # declaration the same row may fail in another way. The id hashes the same parts as in release 0.2, so that a
        # record which that release stored is not alerted again.
        identity = [file.hash, occasion or line] if file.name else origin
        rejection_id = hashlib.sha256(orjson.dumps([self._copy.scope, identity])).hexdigest()[:32]
        record = {**cells, **origin, "_from": file.sender, "_rejection": rejection_id, "_safe_error": own_words(error)}
        row = {
            "file": file.hash,
            "id": rejection_id,
            "error": in_full(error),
            "record": orjson.dumps(record).decode(),
            "occasion": occasion,
        }
        self._file_hashes.add(file.hash)
        self._spool.write(orjson.dumps(row) + b"\n")

    def _batches(self, file_hashes: Collection[str]) -> Iterator[pa.RecordBatch]:
        self._spool.seek(0)
        rows = (row for row in map(orjson.loads, self._spool) if row["file"] in file_hashes)
        while batch := list(islice(rows, BATCH_ROWS)):
            yield _REJECTED.batch(batch)
