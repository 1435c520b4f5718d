"""A record for which a repair may send a message.

A pass is one round of sending such messages. It is usually about open gaps. A `Selection` (choice.py) can add records
that have no open gap, such as documents that are in the index but out of date.
"""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidate:
    """An open gap, or a record without one that a `Selection` adds. The rows of a pass's plan have these columns."""

    layer: str
    # The group that the record belongs to, such as a client. It is empty in a layer that has no groups.
    group_name: str
    # For a gap this is its `tipo`, such as "faltante" (missing). A Selection gives its records a kind of its own.
    kind: str
    # When the gap was first seen, or when the record was selected.
    found_at: datetime
    # Both are None for a record that has no gap.
    gap_id: str | None = None
    record_key: str | None = None
    # How many messages earlier passes have sent for it, as attempts and as canaries.
    attempts: int = 0
    times_as_canary: int = 0
    # An invoice's uuid and id in lower case, and then as its source writes them. They are None in other layers.
    uuid: str | None = None
    id: str | None = None
    uuid_original: str | None = None
    id_original: str | None = None
    # A record that has no gap is in the copy already, so its presence does not show that its message has arrived.
    # A Selection may note what does show it: that the record's `updatedat` in the copy reaches `expected_version`, or
    # that the log has more rows of the record than `rows_before`.
    expected_version: datetime | None = None
    rows_before: int = 0

    @property
    def identity(self) -> tuple[str, str | None]:
        """Names the record that the message asks for. Gaps of two layers can share one record, and so one identity."""
        return self.group_name, self.id or self.gap_id
