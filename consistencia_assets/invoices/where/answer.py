"""What one system has of an invoice, or why that is not known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.warehouse.interface import Row

# "absent" is given only on evidence. "no answer" means that the system failed, and "unknown" that it answered, but
# that its answer cannot show whether it has the invoice.
State = Literal["found", "absent", "not configured", "no answer", "unknown"]


@dataclass(frozen=True)
class Answer:
    """One system's answer to the question whether it has an invoice."""

    state: State
    # Each record has those of id, uuid, rfc, issuedat and updatedat that its system stores. Under `values` it has the
    # compared columns, such as the total, by name.
    records: list[Row] = field(default_factory=list)
    # A remark for the reader, such as the reason why there is no answer.
    note: str | None = None
    # The types that the compared columns have in this system.
    columns: SideColumns = field(default_factory=lambda: SideColumns("", {}))

    @classmethod
    def of(cls, settings: Settings, rows: Sequence[Row], columns: SideColumns, note: str | None = None) -> "Answer":
        """The answer "found" with a record for each row, or "absent" if there are no rows.

        In a row the compared columns are called v0, v1 and so on. A record has them under `values`, by their names.
        """
        name_of = {column: name for name, column in wanted(settings).items() if column in columns.fields}
        records = []
        for row in rows:
            keys_and_times = {column: value for column, value in row.items() if column not in name_of}
            records.append({**keys_and_times, "values": {name: row[column] for column, name in name_of.items()}})
        return cls("found" if records else "absent", records, note, columns)

    def distinct(self, column: str) -> set[str]:
        """The values that the records have in one column, such as "id"."""
        return {record[column] for record in self.records if record.get(column)}
