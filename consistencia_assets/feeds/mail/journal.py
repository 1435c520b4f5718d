"""What a feed knows of each mail and file that it has met. It lies beside the copy, and changes with it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from consistencia_assets.store.work import WorkArea
from consistencia_assets.warehouse.interface import Column, Query, Row, Schema, Table, Warehouse

JOURNAL = Schema(
    "journal_changes",
    (
        Column("id", "STRING", "`mail` and the mailbox's id of a mail, or `file` and the `_hash` of a file."),
        Column("is_quarantined", "BOOL", "Whether the file, or a row of it, is in the quarantine."),
        Column("record", "STRING", "As JSON: what the mail had, or what became of the file."),
    ),
    "A row per mail and per file that the feed has met. Without it, the next load downloads every mail.",
)
_MAIL, _FILE = "mail ", "file "
NOT_KNOWN = (datetime.min.replace(tzinfo=UTC), 0)


class File(BaseModel):
    """The cells that one sender sent under one name, however often."""

    # The `_hash` of its rows in the copy.
    hash: str
    # Grows with each attachment that is read, and so orders those that were received at the same time.
    number: int
    # These five are of the first mail that had it. A file that format 2 loaded has no sender until it is read again.
    name: str | None
    message_id: str | None
    sender: str | None = None
    subject: str | None = None
    received_at: datetime | None = None
    # The name as it is compared.
    folded_name: str
    # A held file may be a correction of a loaded one. A file stays new for as long as it cannot be read.
    state: Literal["new", "loaded", "held", "replaced"] = "new"
    # Why it could not be read.
    refusal: str | None = None
    # The hash of each form in which it was sent, and the digest of its cells.
    contents: list[str] = []
    cells: str | None = None
    # The Message-IDs of the mails that had it, and the time and the number of the first and of the latest.
    sent_in: list[str] = []
    first_sent: tuple[datetime, int] = NOT_KNOWN
    last_sent: tuple[datetime, int] = NOT_KNOWN
    # The same for the files that first came side by side in one mail, of which none is later than another.
    delivery: str | None = None
    # Whether it was sent again after a later file changed one of its rows, so that either value may be the one meant.
    is_disputed: bool = False
    # Whether the table of the rows that were read has its `rows`.
    is_kept: bool = False
    rows: int = 0
    # Among those: the rows that do not fit, those that the key does not tell apart, and how many of both a later
    # mail has corrected.
    unfit_rows: int = 0
    keyless_rows: int = 0
    corrected_rows: int = 0
    # Of the first row that does not fit.
    row_error: str | None = None
    # The further rows, by a reason of `compare.coverage.ROW_REASONS`.
    left_out: dict[str, int] = {}
    other_columns: list[str] = []
    other_sheets: int = 0
    has_dates: bool = False
    # Whether its name has the date of one of its rows.
    names_its_day: bool = False

    @property
    def bad_rows(self) -> int:
        return self.unfit_rows + self.keyless_rows

    @property
    def quarantined(self) -> int:
        """A file that is left out whole counts as one record, and so does a repeat that is disputed."""
        if self.state == "replaced":
            return 0
        if self.refusal or self.state == "held":
            return 1
        return max(0, self.bad_rows - self.corrected_rows) + self.is_disputed


class Mail(BaseModel):
    attachments: int
    not_matching: int
    # The hash of the file that each other attachment is.
    files: list[str]


class Journal:
    """It is read without a query, and parsed only when a load has something to do."""

    def __init__(self, warehouse: Warehouse, target: Table) -> None:
        self.table = beside(target, "journal")
        self.exists = warehouse.columns(self.table) is not None
        batches = warehouse.read(self.table) if self.exists else ()
        self._stored: dict[str, Row] = {row["id"]: row for batch in batches for row in batch.to_pylist()}

    @property
    def is_empty(self) -> bool:
        return not self._stored

    @cached_property
    def mails(self) -> dict[str, Mail]:
        """Those that were in the mailbox when it was last listed in full, and those that came since."""
        return {key: Mail.model_validate_json(record) for key, record in self._records(_MAIL)}

    @cached_property
    def files(self) -> dict[str, File]:
        return {key: File.model_validate_json(record) for key, record in self._records(_FILE)}

    @property
    def mail_ids(self) -> frozenset[str]:
        return frozenset(self.mails if "mails" in vars(self) else dict(self._records(_MAIL)))

    @property
    def in_the_mailbox(self) -> set[str]:
        """The hashes of the files that some mail still has."""
        return {one for mail in self.mails.values() for one in mail.files}

    @property
    def quarantined(self) -> list[File]:
        """The oldest first."""
        flagged = (File.model_validate_json(row["record"]) for row in self._stored.values() if row["is_quarantined"])
        files = self.files.values() if "files" in vars(self) else flagged
        return sorted((file for file in files if file.quarantined), key=lambda file: file.number)

    def statements(self, work: WorkArea) -> list[Query]:
        """Those that store what has changed."""
        now = {row["id"]: row for row in self._rows()}
        changed = [row for key, row in now.items() if row != self._stored.get(key)]
        changed += [{"id": key} for key in self._stored.keys() - now.keys()]
        if not self.exists:
            work.systems.warehouse.create(self.table, JOURNAL)
        if not changed:
            return []
        work.load_rows(JOURNAL, changed)
        work, names = work.naming(journal=self.table), ", ".join(JOURNAL.names)
        delete = "DELETE FROM {journal} WHERE id IN (SELECT id FROM {journal_changes})"
        insert = f"INSERT INTO {{journal}} ({names}) SELECT {names} FROM {{journal_changes}} WHERE record IS NOT NULL"
        is_new = not any(row["id"] in self._stored for row in changed)
        return [*([] if is_new else [work.bind("forget_mail", delete)]), work.bind("remember_mail", insert)]

    def _records(self, kind: str) -> Iterator[tuple[str, str]]:
        return ((key.removeprefix(kind), row["record"]) for key, row in self._stored.items() if key.startswith(kind))

    def _rows(self) -> Iterator[Row]:
        for key, mail in self.mails.items():
            yield {"id": _MAIL + key, "is_quarantined": False, "record": mail.model_dump_json()}
        for key, file in self.files.items():
            record = file.model_dump_json(exclude_defaults=True)
            yield {"id": _FILE + key, "is_quarantined": bool(file.quarantined), "record": record}


def beside(target: Table, suffix: str) -> Table:
    return Table(target.dataset, f"_consistencia_{target.name}__{suffix}", target.project)
