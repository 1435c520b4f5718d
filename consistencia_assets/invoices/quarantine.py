"""Records that lack a key. They are set aside, and reported once."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from itertools import islice

import orjson
import pyarrow as pa

from consistencia_assets.core.text import BLANKS
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.interface import BATCH_ROWS, Insert, Row, Schema
from consistencia_assets.warehouse.publishing import insert
from consistencia_assets.warehouse.report import STAMP

SET_ASIDE = Schema("set_aside", tuple(column for column in QUARANTINE.columns if column not in STAMP))
_KEYS = ("uuid", "id", "rfc", "issuedat")


def gather_uncomparable(work: WorkArea, sources: Mapping[str, str]) -> int:
    """Returns how many of the reading's records cannot be compared. `sources` has a query for each side."""
    builds = (partial(work.build_from, f"uncomparable_{source}", text) for source, text in sources.items())
    return sum(work.together(*builds))


def set_aside(work: WorkArea, sources: Iterable[str]) -> None:
    """Fills SET_ASIDE with what `gather_uncomparable` found in those sides."""
    names = {source: f"uncomparable_{source}" for source in sources}
    entries = (
        _entry(source, record) for source, name in names.items() if work.size(name) for record in work.read(name)
    )
    work.load(SET_ASIDE, _batches(entries))


def quarantine_inserts(work: WorkArea) -> list[Insert]:
    if not (work.size(SET_ASIDE.name) and work.build("invoices/newly_set_aside.sql")):
        return []
    return [insert(work, "newly_set_aside", QUARANTINE, stamped=STAMP)]


def newly_quarantined(work: WorkArea) -> list[Row]:
    """How many records of each source and error the inserts add."""
    return work.rows("invoices/newly_quarantined.sql")


def _entry(source: str, record: Row) -> Row:
    lacking = [key for key in _KEYS if key in record and not str(record[key] or "").strip(BLANKS)]
    # One spelling of a time on every engine, since the text is the record's identity.
    plain = {name: v.astimezone(UTC).isoformat() if isinstance(v, datetime) else v for name, v in record.items()}
    return {
        "source": source,
        "error": ", ".join(f"no {key}" for key in lacking),
        "record": orjson.dumps(plain).decode(),
    }


def _batches(rows: Iterable[Row]) -> Iterator[pa.RecordBatch]:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield SET_ASIDE.batch(batch)
