"""A mail feed's journal: what it knows of each mail and each file that it has seen.

The journal is a table beside the copy. A load reads it into memory, changes the records there, and stores the changes
in the same transaction as the copy's.

The *kept rows* are another table beside the copy, with the rows of the files that were read. To *judge* a file is to
decide whether its rows are loaded, or are held in the quarantine.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from consistencia_assets.warehouse.interface import Column, Query, Row, Schema, Table, Warehouse
from consistencia_assets.warehouse.sql import Fragment, sql
from consistencia_assets.warehouse.work import WorkArea

JOURNAL = Schema(
    "journal_changes",
    (
        Column("id", "STRING", "`mail` and the mailbox's id of a mail, or `file` and the `_hash` of a file."),
        Column("is_quarantined", "BOOL", "Whether the file, or a row of it, is in the quarantine."),
        Column("record", "STRING", "As JSON: what the mail had, or what became of the file."),
    ),
    "A row per mail and per file that the feed has met. Without it, the next load downloads every mail.",
)
_MAIL_PREFIX, _FILE_PREFIX = "mail ", "file "
# How many lines of bad rows a file's record names, of each kind.
FEW_LINES = 10

# When a file arrived in a mail: the time at which the server received it, and a serial number that orders equal times.
Arrival = tuple[datetime, int]
UNKNOWN_ARRIVAL: Arrival = (datetime.min.replace(tzinfo=UTC), 0)


class File(BaseModel):
    """The cells that one sender sent under one name. It is one file however often it was sent or saved again."""

    # The `_hash` of the file's rows in the copy.
    hash: str
    # A serial number, which grows with each attachment that is read. It orders the files that were received at the same
    # time.
    number: int
    # The next five are from the first mail that had the file. `name` is None for a mail that could not be opened.
    # A file that release 0.2 loaded has no sender, subject or time until it is read again.
    name: str | None
    message_id: str | None
    sender: str | None = None
    subject: str | None = None
    received_at: datetime | None = None
    # The name in the form in which names are compared, which ignores letter case and extra spaces.
    folded_name: str
    # new: it has not been judged yet, or it cannot be read.
    # loaded: its usable rows belong in the copy.
    # held: it is in the quarantine, because it may be a correction of a loaded file.
    # replaced: a corrected file has taken its place.
    state: Literal["new", "loaded", "held", "replaced"] = "new"
    # Why the file could not be read. None means that it was read.
    refusal: str | None = None
    # The same cells may be sent in different bytes, as when a workbook is saved again. `contents` has a hash of the
    # bytes of each such attachment, and `cells` is the digest of the cells that they share.
    contents: list[str] = []
    cells: str | None = None
    # The Message-IDs of all the mails that had the file, and its first and latest arrival.
    sent_in: list[str] = []
    first_sent: Arrival = UNKNOWN_ARRIVAL
    last_sent: Arrival = UNKNOWN_ARRIVAL
    # An id that is shared by the files that first came side by side in one mail. None of them is later than another.
    delivery: str | None = None
    # Whether the file was sent again after a later file had changed one of its rows. Either value may then be meant.
    is_disputed: bool = False
    # Whether the file's rows are among the kept rows, or will be when this load is written.
    is_kept: bool = False
    # The number of its rows, good and bad, without those in `left_out`.
    rows: int = 0
    # Two kinds of row are *bad*, and the others are *good*, or usable. An unfit row does not fit the declared columns,
    # and a keyless row has a key that is empty or repeated.
    unfit_rows: int = 0
    keyless_rows: int = 0
    # The lines of the first few rows of each of those two kinds.
    unfit_lines: list[int] = []
    keyless_lines: list[int] = []
    # How many of the bad rows a later mail has corrected.
    corrected_rows: int = 0
    # How many of the unfit rows are so only because they may be totals of other rows. None means that this was not
    # counted for the file.
    possible_totals: int | None = None
    # The error of the first row that does not fit.
    row_error: str | None = None
    # The number of rows that are no data, such as totals, by a reason in `compare.coverage.ROW_REASONS`.
    left_out: dict[str, int] = {}
    # The columns that are not declared, and the number of sheets that were not read.
    other_columns: list[str] = []
    other_sheets: int = 0
    # Whether any row has a value in the feed's date column, and whether the file's name has one of those dates.
    has_dates: bool = False
    names_its_day: bool = False

    @property
    def bad_rows(self) -> int:
        return self.unfit_rows + self.keyless_rows

    @property
    def good_rows(self) -> int:
        return self.rows - self.bad_rows

    @property
    def has_uncorrected_rows(self) -> bool:
        return self.bad_rows > self.corrected_rows

    @property
    def arrival(self) -> Arrival:
        """When the file first came, and its serial number. This orders files by the mail that first had them."""
        return self.received_at or self.first_sent[0], self.number

    @property
    def quarantined(self) -> int:
        """The number of the file's records in the quarantine.

        Each bad row is a record. A file that is left out altogether is one record, and so is a file that `is_disputed`.
        """
        if self.state == "replaced":
            return 0
        if self.refusal or self.state == "held":
            return 1
        return max(0, self.bad_rows - self.corrected_rows) + int(self.is_disputed)


class Mail(BaseModel):
    """The attachments of one mail."""

    # How many it had, and how many of those did not match the feed's pattern for names.
    attachments: int
    not_matching: int
    # For each of the other attachments, the hash of its `File`.
    files: list[str]


class Journal:
    """The journal in memory. Callers change `mails` and `files` in place, and `statements` stores what they changed.

    Most loads find no new mail. So the table is read without a query, and its records are parsed only on first use.
    """

    def __init__(self, warehouse: Warehouse, target: Table) -> None:
        self._table = table_beside(target, "journal")
        self._exists = warehouse.columns(self._table) is not None
        batches = warehouse.read(self._table) if self._exists else ()
        self._stored: dict[str, Row] = {row["id"]: row for batch in batches for row in batch.to_pylist()}

    @property
    def was_empty(self) -> bool:
        """Whether the stored journal had no record."""
        return not self._stored

    @cached_property
    def mails(self) -> dict[str, Mail]:
        """By the mailbox's id: the mails that were there when it was last listed in full, and those that came since."""
        return {mail_id: Mail.model_validate_json(record) for mail_id, record in self._stored_records(_MAIL_PREFIX)}

    @cached_property
    def files(self) -> dict[str, File]:
        """Every file that the feed has seen, by its hash."""
        return {its_hash: File.model_validate_json(record) for its_hash, record in self._stored_records(_FILE_PREFIX)}

    @property
    def mail_ids(self) -> frozenset[str]:
        """The keys of `mails`, without parsing the records."""
        if self._has_parsed("mails"):
            return frozenset(self.mails)
        return frozenset(mail_id for mail_id, _ in self._stored_records(_MAIL_PREFIX))

    @property
    def hashes_in_the_mailbox(self) -> set[str]:
        """The hashes of the files that some mail still has."""
        return {its_hash for mail in self.mails.values() for its_hash in mail.files}

    @property
    def quarantined_files(self) -> list[File]:
        """The files that have a record in the quarantine, oldest first. This parses no other file's record."""
        if self._has_parsed("files"):
            files = list(self.files.values())
        else:
            files = [File.model_validate_json(row["record"]) for row in self._stored.values() if row["is_quarantined"]]
        return sorted((file for file in files if file.quarantined), key=lambda file: file.number)

    def statements(self, work: WorkArea) -> list[Query]:
        """The statements that store what has changed in memory. This creates the table if it does not exist."""
        if not self._exists:
            work.warehouse.create(self._table, JOURNAL)
        rows = {row["id"]: row for row in self._rows()}
        changed = [row for row_id, row in rows.items() if row != self._stored.get(row_id)]
        # A stored row that is no longer wanted gets a change with no `record`, so it is deleted and not inserted again.
        changed += [{"id": row_id} for row_id in self._stored.keys() - rows.keys()]
        if not changed:
            return []
        changes, statements = work.load_rows(JOURNAL, changed), []
        if any(row["id"] in self._stored for row in changed):
            delete = "DELETE FROM {{ journal }} WHERE id IN (SELECT id FROM {{ changes }})"
            statements.append(sql(delete, journal=self._table, changes=changes))
        insert = (
            "INSERT INTO {{ journal }} ({{ names }}) SELECT {{ names }} FROM {{ changes }} WHERE record IS NOT NULL"
        )
        return [
            *statements,
            sql(insert, journal=self._table, names=Fragment(", ".join(JOURNAL.names)), changes=changes),
        ]

    def _has_parsed(self, cached_attribute: str) -> bool:
        """Whether `mails` or `files` has been used, and so may differ from the stored rows."""
        return cached_attribute in vars(self)

    def _stored_records(self, prefix: str) -> Iterator[tuple[str, str]]:
        """The id, without the prefix, and the JSON of each stored row of one kind."""
        for row_id, row in self._stored.items():
            if row_id.startswith(prefix):
                yield row_id.removeprefix(prefix), row["record"]

    def _rows(self) -> Iterator[Row]:
        """The rows that the table should have now."""
        for mail_id, mail in self.mails.items():
            yield {"id": _MAIL_PREFIX + mail_id, "is_quarantined": False, "record": mail.model_dump_json()}
        for its_hash, file in self.files.items():
            record = file.model_dump_json(exclude_defaults=True)
            yield {"id": _FILE_PREFIX + its_hash, "is_quarantined": bool(file.quarantined), "record": record}


def table_beside(target: Table, suffix: str) -> Table:
    """One of the feed's own tables, which lie in the dataset of its copy."""
    return Table(target.dataset, f"_consistencia_{target.name}__{suffix}", target.project)
