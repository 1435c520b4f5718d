"""How far a feed has loaded, and what it knows of its copy. It lies beside the copy, and changes with it.

Each feed has a table of its own, since BigQuery lets only one transaction at a time update a table. That keeps two
loads of one feed apart, whatever their homes, and lets different feeds load at once.
"""

import json
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from consistencia_assets.store.work import WorkArea
from consistencia_assets.warehouse.interface import Column, Insert, Query, Schema, Table

POSITION = Schema(
    "position",
    (
        Column("version", "INT64", "Counts the writes to the copy."),
        Column("written_at", "TIMESTAMP", "When the last one was made."),
        Column("state", "STRING", "As JSON: where the next load starts, and what that holds for."),
    ),
    "The position of the feed that loads the table beside this one. Without it, the next load reads every row.",
    partitioned_by="written_at",
)


class CheckState(TypedDict):
    # The live rows that failed the check when they were last counted.
    failing: int
    # What that count holds for. None: rows have changed since in a way that may change it.
    holds_for: str | None


class Shortfall(TypedDict):
    """A source with no key that has shrunk so much that its copy was not replaced."""

    source_rows: int
    # The copy's rows that the last proof did not find in it. 0: only loads have seen it so far.
    lacking: int


@dataclass(frozen=True)
class Position:
    """It is stored as JSON, so a new field needs a default that is right for the rows of earlier releases."""

    # None until the table has its row.
    version: int | None = None
    # A cursor's value, or a mailbox's own position.
    reached: int | str | None = None
    scope: str = ""
    cursor: str | None = None
    key: list[str] = field(default_factory=list)
    # By the copy's name of each column that is copied: its type as far as the copy can tell, and the source's name
    # for that type.
    types: dict[str, str] = field(default_factory=dict)
    type_names: dict[str, str] = field(default_factory=dict)
    # By the copy's name of each column that `rename` gave it, the source's name. Both are in lower case.
    renamed_from: dict[str, str] = field(default_factory=dict)
    # The copy's columns that are no longer copied, in lower case, each with its state in `feeds.schema_changes`.
    # None: they have not been looked at yet.
    former_columns: dict[str, str] | None = None
    # Whether the feed had `deletes: erase`.
    erases: bool = False
    # The columns that were reported to have a value that does not fit.
    misfit_columns: list[str] = field(default_factory=list)
    # Hashes of the parts of the source's `Identity`.
    source_place: str | None = None
    source_storage: str | None = None
    # The copy's size, so that a load need not read the copy to know it. None: it must be counted.
    rows: int | None = None
    live_rows: int = 0
    # The checksum of the rows that the next load reads if the source has not changed.
    unchanged_read: str | None = None
    checks: dict[str, CheckState] = field(default_factory=dict)
    # Of a feed with no key. The copy's largest size is kept so that many small losses count as one large one.
    largest_since_proof: int = 0
    shortfall: Shortfall | None = None

    @classmethod
    def beside(cls, work: WorkArea, target: Table) -> "Position":
        """The table is read without a query, which BigQuery would bill at 10 MB."""
        warehouse = work.systems.warehouse
        if warehouse.columns(_table(target)) is None:
            return cls()
        rows = [row for batch in warehouse.read(_table(target)) for row in batch.to_pylist()]
        latest = max(rows, key=lambda row: row["version"], default=None)
        return cls(latest["version"], **json.loads(latest["state"])) if latest else cls()

    def advance(self, work: WorkArea, target: Table) -> tuple[Query, Query]:
        """The guard of a write that follows this version, and the statement that stores this as the next."""
        warehouse, now = work.systems.warehouse, work.systems.settings.now()
        state = json.dumps({name: value for name, value in vars(self).items() if name != "version"})
        work = _on(work, target).given(version=self.version or 0, written_at=now, state=state)
        if self.version is None:
            # Only an update makes two transactions conflict, so there must be a row before the first.
            warehouse.create(_table(target), POSITION)
            first = work.given(state="{}").bind("first_position", "SELECT @version, @written_at, @state")
            warehouse.append(uuid.uuid4().hex, [Insert(_table(target), POSITION.names, first)])
        guard = work.bind("position_guard", "SELECT MAX(version) = @version FROM {position}")
        update = "UPDATE {position} SET version = @version + 1, written_at = @written_at, state = @state WHERE TRUE"
        return guard, work.bind("next_position", update)


def outdated(states: Mapping[str, CheckState], names: Collection[str]) -> dict[str, CheckState]:
    """The states, with the named checks to be counted again."""
    return {name: {**state, "holds_for": None} if name in names else state for name, state in states.items()}


def _table(target: Table) -> Table:
    return Table(target.dataset, f"_consistencia_{target.name}", target.project)


def _on(work: WorkArea, target: Table) -> WorkArea:
    return work.naming(position=_table(target))
