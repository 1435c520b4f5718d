"""What one system has of the invoice, or why that is not known."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from consistencia_assets.core.errors import ConsistenciaError, full_text
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Row

State = Literal["found", "absent", "not configured", "no answer", "unknown"]


@dataclass(frozen=True)
class Answer:
    state: State
    # Each has id, uuid, rfc, issuedat, updatedat and `values`, as far as its system does.
    records: list[Row] = field(default_factory=list)
    note: str | None = None
    columns: SideColumns = field(default_factory=lambda: SideColumns("", {}))

    @classmethod
    def of(cls, systems: Systems, rows: Sequence[Row], columns: SideColumns, note: str | None = None) -> "Answer":
        names = {column: name for name, column in wanted(systems.settings).items() if column in columns.fields}
        records = [
            {name: value for name, value in row.items() if name not in names}
            | {"values": {name: row[column] for column, name in names.items()}}
            for row in rows
        ]
        return cls("found" if records else "absent", records, note, columns)

    def keys(self, name: str) -> set[str]:
        return {record[name] for record in self.records if record.get(name)}


def asking(systems: Systems, ask: Callable[[Systems, Collection[str]], Answer], keys: Collection[str]) -> Answer:
    try:
        return ask(systems, keys)
    except ConsistenciaError as error:
        return Answer("no answer", note=systems.settings.redact(full_text(error)))
