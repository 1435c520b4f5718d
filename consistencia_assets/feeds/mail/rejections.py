"""Adds what a load left out to the report's table of the quarantine, each record once."""

import hashlib
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

import orjson
import pyarrow as pa

from consistencia_assets.core.foreign import in_full, own_words
from consistencia_assets.feeds.mail.journal import File
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import BATCH_ROWS, Column, Insert, Row, Schema
from consistencia_assets.warehouse.published import is_adopted
from consistencia_assets.warehouse.publishing import insert
from consistencia_assets.warehouse.report import STAMP

_REJECTED = Schema("rejected", tuple(Column(name, "STRING") for name in ("id", "error", "record", "occasion")))


class Rejections:
    """They wait in a temporary file, since they may be every row."""

    def __init__(self, scope: str) -> None:
        self._scope, self._files = scope, set[str]()
        self._spool = tempfile.SpooledTemporaryFile(1_000_000)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)

    def add(
        self, file: File, error: str, line: int | None = None, cells: Mapping[str, object] = {}, *, occasion: str = ""
    ) -> None:
        """Without a line, it is the whole file. On another `occasion`, the same file is a new record."""
        origin = {"_mail": file.message_id, "_file": file.name, "_row": line, "_hash": file.name and file.hash}
        # Another declaration may fail in another way. These are the parts that format 2 hashed, so none is new twice.
        known_by = [file.hash, occasion or line] if file.name else origin
        identity = hashlib.sha256(orjson.dumps([self._scope, known_by])).hexdigest()[:32]
        record = {**cells, **origin, "_from": file.sender, "_rejection": identity, "_safe_error": own_words(error)}
        row = {"file": file.hash, "id": identity, "error": in_full(error), "record": orjson.dumps(record).decode()}
        self._files.add(file.hash)
        self._spool.write(orjson.dumps(row | {"occasion": occasion}) + b"\n")

    def new_among(self, work: WorkArea, files: Collection[str]) -> list[Row]:
        """Fills `newly_rejected` with those of the files that the table lacks. Returns the rows of by_error.sql."""
        if self._files.isdisjoint(files):
            return []
        work.load(_REJECTED, self._batches(files))
        known = f"(SELECT error, record FROM {{{QUARANTINE.name}}} WHERE source = @layer)"
        if not is_adopted(work.systems, QUARANTINE):
            known = "(SELECT '' AS error, '' AS record LIMIT 0)"
        is_any_new = work.naming(known=Sql(known)).build("feeds/mail/newly_rejected.sql")
        return work.rows("feeds/mail/by_error.sql") if is_any_new else []

    def _batches(self, files: Collection[str]) -> Iterator[pa.RecordBatch]:
        self._spool.seek(0)
        remaining = (row for row in map(orjson.loads, self._spool) if row["file"] in files)
        while some := list(islice(remaining, BATCH_ROWS)):
            yield _REJECTED.batch(some)


def quarantine_insert(work: WorkArea) -> Insert:
    adopt(work.systems, [QUARANTINE])
    return insert(work, "newly_rejected", QUARANTINE, stamped=STAMP)
