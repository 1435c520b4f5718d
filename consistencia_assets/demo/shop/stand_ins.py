"""Local files that take the place of PostgreSQL and of a mailbox. Everything that reads them is the real product."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path

import duckdb
import pyarrow as pa

from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import Attachments
from consistencia_assets.systems.mail.mailbox import Envelope, Listing, Mailbox
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.side import Field, Selection, StreamedSide
from consistencia_assets.warehouse.interface import BATCH_ROWS

# The names of a file and of a folder in the demo's state directory.
DATABASE, MAILBOX = "shop.duckdb", "mailbox"

# For DuckDB's name of a type, the column as PostgreSQL would describe it.
_FIELDS = {
    "BIGINT": Field("", "integer", "bigint"),
    "VARCHAR": Field("", "text", "text"),
    "DECIMAL(10,2)": Field("", "decimal", "numeric(10,2)", precision_and_scale=(10, 2)),
    "TIMESTAMP WITH TIME ZONE": Field("", "timestamp", "timestamp with time zone"),
}


@dataclass(frozen=True)
class StandInTable(StreamedSide):
    """A table of a DuckDB file, as if it were PostgreSQL's. It gives every row, and the feed applies its cursor."""

    table: str

    system = PostgresTable.system
    icon = PostgresTable.icon

    @property
    def label(self) -> str:
        return f"stand_in:{self.table}"

    def fields(self, systems: Systems) -> Sequence[Field]:
        with _connect(systems) as database:
            rows = database.table(self.table)
            return [replace(_FIELDS[str(kind)], name=name) for name, kind in zip(rows.columns, rows.types, strict=True)]

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Yields every row, with the selection's columns. It applies no filter, and ignores `keys`."""
        with _connect(systems) as database:
            for batch in database.table(self.table).to_arrow_reader(BATCH_ROWS):
                yield _selected(batch, selection)


class StandInAttachments(Attachments):
    """Attachments that come from local folders in place of a mail server."""

    @property
    def label(self) -> str:
        return "stand_in:waste_sheets"

    def open(self, settings: Settings) -> Mailbox:
        return _Folders(settings.consistencia_home / MAILBOX)


class _Folders(Mailbox):
    """A mailbox that is a folder. It has a subfolder for each mail, with that mail's attachments in it."""

    identity = MAILBOX

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def list_mails(self, senders: frozenset[str], position: str | None, known: frozenset[str] = frozenset()) -> Listing:
        """Lists every mail that is not `known`, as sent by one of the `senders`. It keeps no position."""
        times = {mail.name: datetime.fromtimestamp(mail.stat().st_mtime, UTC) for mail in sorted(self._path.iterdir())}
        new = [Envelope(name, "", 0, min(senders), "Waste", time) for name, time in times.items() if name not in known]
        return Listing(new, "", known.intersection(times))

    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes]:
        return [_as_a_mail(self._path / envelope.id) for envelope in envelopes]


def _connect(systems: Systems) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(systems.settings.consistencia_home / DATABASE, read_only=True)


def _as_a_mail(folder: Path) -> bytes:
    """The bytes of a mail that has the folder's files as its attachments."""
    mail = EmailMessage()
    for path in folder.iterdir():
        mail.add_attachment(path.read_bytes(), maintype="application", subtype="octet-stream", filename=path.name)
    return mail.as_bytes()


def _selected(batch: pa.RecordBatch, selection: Selection) -> pa.RecordBatch:
    """The batch with only the selection's columns, under the names and the types that the selection asks for."""
    schema = selection.schema.arrow
    return batch.select([column.field.name for column in selection.columns]).rename_columns(schema.names).cast(schema)
