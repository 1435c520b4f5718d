"""Lists the invoices that cannot be compared because they lack a key or a date, for the quarantine."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from itertools import islice

import orjson
import pyarrow as pa

from consistencia_assets.core.text import BLANKS
from consistencia_assets.tracking.layers.quarantine import SET_ASIDE
from consistencia_assets.warehouse.interface import BATCH_ROWS, Query, Row, WorkTable
from consistencia_assets.warehouse.work import WorkArea

_NEEDED_COLUMNS = ("uuid", "id", "rfc", "issuedat")


def build_set_aside(work: WorkArea, uncomparable: Mapping[str, Query]) -> WorkTable:
    """A work table of the records to quarantine. `uncomparable` has, by each side's name, a query for its records."""
    builds = [partial(work.build, f"uncomparable_{side}", query) for side, query in uncomparable.items()]
    tables = {side: table for side, table in zip(uncomparable, work.together(*builds), strict=True) if table.row_count}
    entries = (_entry(side, record) for side, table in tables.items() for record in work.read(table))
    return work.load(SET_ASIDE, _in_batches(entries))


def _entry(side: str, record: Row) -> Row:
    """The record as JSON, with an error that names the columns which it lacks."""
    lacking = [name for name in _NEEDED_COLUMNS if name in record and not str(record[name] or "").strip(BLANKS)]
    # The quarantine recognises a record by this text, so a time must be written in one way on every warehouse.
    plain = {name: v.astimezone(UTC).isoformat() if isinstance(v, datetime) else v for name, v in record.items()}
    return {
        "source": side,
        "error": ", ".join(f"no {name}" for name in lacking),
        "record": orjson.dumps(plain).decode(),
    }


def _in_batches(rows: Iterable[Row]) -> Iterator[pa.RecordBatch]:
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield SET_ASIDE.batch(batch)
