"""What a load reports to whoever launched it. The names of the fields are also keys of `--json`."""

from dataclasses import dataclass, field
from typing import TypedDict

from consistencia_assets.warehouse.interface import Row


class Checked(TypedDict):
    """The result of one of a feed's checks or references."""

    # The number of live rows that fail it.
    failing: int
    # Why it could not be run, in words that quote no data. None means that it was run.
    error: str | None


@dataclass(frozen=True)
class Loaded:
    """What one load did, as counts of rows and names of columns. It holds no value from the source's rows."""

    # The rows that were read from the source. If the feed has a cursor, a column that tells which rows are new, the
    # load reads only from the highest value that it has already loaded.
    read: int = 0
    # The rows that are new to the copy, or are back after they were marked as deleted.
    inserted: int = 0
    updated: int = 0
    # The number of live rows in the copy after the load.
    rows: int = 0
    # The columns that an existing copy has gained.
    added_columns: list[str] = field(default_factory=list)
    # For a mail feed, the errors that this load was the first to quarantine. Each row has `source` (the feed's name),
    # `sender`, `error`, `safe_error` (the error without foreign text) and `records` (how many had it).
    rejected: list[Row] = field(default_factory=list)
    # For each column, the number of values that the copy cannot hold. Their rows were not loaded.
    misfits: dict[str, int] = field(default_factory=dict)
    # Sentences about what else has changed, such as the source's columns or its address.
    changes: list[str] = field(default_factory=list)
    # The columns that are no longer copied, and still have the values that an earlier release loaded.
    retained_columns: list[str] = field(default_factory=list)
    # The result of each check and reference, by its name.
    checks: dict[str, Checked] = field(default_factory=dict)
    # For a mail feed, the number of the new mail's attachments that had each outcome, such as `loaded`.
    attachments: dict[str, int] = field(default_factory=dict)
    # For a mail feed, a row for each file that is in the quarantine and is not acknowledged.
    in_quarantine: list[Row] = field(default_factory=list)
    # For a feed with no key, the number of rows that left the copy.
    removed: int = 0
    # For a feed with no key, the number of rows that the source has lost, if that is so many that the copy was not
    # replaced.
    held: int = 0

    @property
    def quarantined(self) -> int:
        """The number of records that wait in the quarantine. A record is a bad row, or a whole file."""
        return sum(file["records"] for file in self.in_quarantine)
