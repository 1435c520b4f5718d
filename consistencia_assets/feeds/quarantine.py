"""What a source could not read. It is set aside under the feed's name, and reported once."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import orjson
import pyarrow as pa

from consistencia_assets.connectors.warehouse.interface import BATCH_ROWS, Column, Insert, Row, Schema
from consistencia_assets.core.foreign import in_full, own_words
from consistencia_assets.feeds.copy import Copy, Rejecting
from consistencia_assets.sides.side import Side
from consistencia_assets.store.adoption import adopt
from consistencia_assets.store.ledgers import QUARANTINE, RUNS
from consistencia_assets.store.published import is_adopted
from consistencia_assets.store.publishing import insert
from consistencia_assets.store.report import STAMP
from consistencia_assets.store.work import Sql, WorkArea

_REJECTED = Schema("rejected", tuple(Column(name, "STRING") for name in ("id", "error", "record")))


def newly_rejected(work: WorkArea, copy: Copy, source: Side) -> list[Row]:
    """Fills the work table of that name from the side's last read. Returns the rows of by_error.sql."""
    if not isinstance(source, Rejecting) or not work.load(_REJECTED, _batches(work, copy, source)):
        return []
    known = f"(SELECT record FROM {{{QUARANTINE.name}}} WHERE source = @layer)"
    if not is_adopted(work.systems, QUARANTINE):
        known = "(SELECT '' AS record LIMIT 0)"
    work.naming(known=Sql(known)).build("feeds/newly_rejected.sql")
    return _by_error(work, Sql("{newly_rejected}"))


def not_yet_reported(work: WorkArea) -> list[Row]:
    """Likewise, what was quarantined since the feed's last row of the ledger of runs: a run may fail after its load."""
    if not is_adopted(work.systems, QUARANTINE):
        return []
    return _by_error(work, Sql("{feeds/not_yet_reported.sql}"))


def _by_error(work: WorkArea, rows: Sql) -> list[Row]:
    return work.naming(rejected_rows=rows).rows("feeds/by_error.sql")


def quarantine_insert(work: WorkArea) -> Insert:
    adopt(work.systems, [RUNS, QUARANTINE])
    return insert(work, "newly_rejected", QUARANTINE, stamped=STAMP)


def _batches(work: WorkArea, copy: Copy, source: Rejecting) -> Iterator[pa.RecordBatch]:
    remaining = iter(source.rejected(work.systems))
    while some := list(islice(remaining, BATCH_ROWS)):
        rows = []
        for record, error in some:
            # By its key, since a file that is sent again is the same file. Another declaration may fail in another way.
            key = [record.get(name) for name in copy.key]
            known_by = key if any(part is not None for part in key) else record
            identity = hashlib.sha256(orjson.dumps([copy.scope, known_by])).hexdigest()[:32]
            stored = {**record, "_rejection": identity, "_safe_error": own_words(error)}
            rows.append({"id": identity, "error": in_full(error), "record": orjson.dumps(stored).decode()})
        yield _REJECTED.batch(rows)
