"""A feed's position: how far it has loaded, and what it knows of its copy.

The position is stored in a table beside the copy, and changes in the same transaction as the copy. Each feed has such a
table of its own, because BigQuery lets only one transaction at a time update a table. That keeps two loads of one feed
apart, even on different machines, and lets different feeds load at once.
"""

import json
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NotRequired, Self, TypedDict

from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Column, Insert, Query, Row, Schema, Table, Warehouse
from consistencia_assets.warehouse.sql import sql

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
    """The last count of one check. It is stored so that a load need not run the check over the whole copy again."""

    # The number of live rows that failed the check.
    failing: int
    # The rule for which the count is valid, as the text that `Check.stamp` gave at that time. None means that the count
    # is out of date, because rows have changed since or the check could not be run.
    holds_for: str | None
    # For a check that fails: a few of the rows, as Dagster may show them, and whether the keys of others were left out.
    examples: NotRequired[list[Row]]
    withholds_keys: NotRequired[bool]


class Shortfall(TypedDict):
    """What was seen of a source with no key that has shrunk so much that its copy was not replaced."""

    # The number of rows that the source had.
    source_rows: int
    # The number of the copy's rows that the last proof did not find in the source. It is 0 until a proof has run.
    lacking: int


@dataclass(frozen=True)
class Position:
    """What a feed remembers from one load to the next.

    It is stored as JSON, so a new field needs a default that is right for the positions that earlier releases stored.
    """

    # Counts the writes to the copy. None means that no position is stored yet.
    version: int | None = None
    # Where the next load starts. For a table, it is the highest value that was loaded of the cursor, the column that
    # tells which rows are new, as an integer. For a mailbox it is a text. None means that the next load reads
    # everything.
    reached: int | str | None = None
    # These three are the declaration under which the stored rows were read: a hash of the part that chooses the
    # source's rows, the cursor's name, and the key's columns, sorted and in lower case.
    scope: str = ""
    cursor: str | None = None
    key: list[str] = field(default_factory=list)
    # These two are keyed by the copy's name for each copied column. `types` has as much of the column's type as matters
    # to the copy, and `type_names` has the source's own name for that type.
    types: dict[str, str] = field(default_factory=dict)
    type_names: dict[str, str] = field(default_factory=dict)
    # From the name that `rename` gave a column in the copy to its name in the source. Both are in lower case.
    renamed_from: dict[str, str] = field(default_factory=dict)
    # The copy's columns that are no longer copied, in lower case, each with its state: `dropped` by the source,
    # `emptied` at the user's wish, or `retained` with the values that an earlier release loaded. None means that no
    # load has recorded them yet.
    former_columns: dict[str, str] | None = None
    # Whether the feed had `deletes: erase`.
    erases: bool = False
    # The columns about which an alert has already said that the copy cannot hold one of their values.
    misfit_columns: list[str] = field(default_factory=list)
    # Which table was copied: a hash of its address, and one of the id that changes when the table is created again.
    source_place: str | None = None
    source_storage: str | None = None
    # The size of the copy, so that a load need not read the copy to know it. None means that both must be counted.
    rows: int | None = None
    live_rows: int = 0
    # The checksum of the rows that the next load will read if the source does not change. If that load's rows have this
    # checksum, it skips them. None means that it may skip nothing.
    unchanged_read: str | None = None
    # The last count of each of the user's checks, by its name.
    checks: dict[str, CheckState] = field(default_factory=dict)
    # The last two are for a feed with no key. The copy's largest size since the last proof is kept so that many small
    # losses count as one large loss.
    largest_since_proof: int = 0
    shortfall: Shortfall | None = None

    def with_outdated_checks(self, names: Collection[str] | None = None) -> Self:
        """The position with the named checks marked to be counted again. None marks every check."""
        checks = dict(self.checks)
        for name, state in self.checks.items():
            if names is None or name in names:
                checks[name] = CheckState(failing=state["failing"], holds_for=None)
        return replace(self, checks=checks)


class PositionUpdate(NamedTuple):
    """The two queries with which a transaction stores a new position."""

    # Selects one boolean: whether the stored version is still the one that the writer read.
    guard: Query
    update: Query


def read_position(warehouse: Warehouse, target: Table) -> Position:
    """The stored position of the feed that loads `target`. This runs no query, which BigQuery would bill at 10 MB."""
    table = _table_beside(target)
    if warehouse.columns(table) is None:
        return Position()
    rows = [row for batch in warehouse.read(table) for row in batch.to_pylist()]
    if not rows:
        return Position()
    # Two first loads at once may each have added the table's first row.
    latest = max(rows, key=lambda row: row["version"])
    return Position(latest["version"], **json.loads(latest["state"]))


def prepare_update(systems: Systems, target: Table, position: Position) -> PositionUpdate:
    """The queries that store `position` under the next version. If there is no stored position, this creates one."""
    table, version, now = _table_beside(target), position.version or 0, systems.settings.now()
    if position.version is None:
        # Only an UPDATE makes two transactions conflict, so the table needs a row before the first transaction.
        systems.warehouse.create(table, POSITION)
        first_row = sql("SELECT {{ version }}, {{ now }}, {{ state }}", version=version, now=now, state="{}")
        systems.warehouse.append(uuid.uuid4().hex, [Insert(table, POSITION.names, first_row)])
    state = json.dumps({name: value for name, value in vars(position).items() if name != "version"})
    guard = sql("SELECT MAX(version) = {{ version }} FROM {{ table }}", table=table, version=version)
    update = (
        "UPDATE {{ table }} SET version = {{ version }} + 1, written_at = {{ now }}, state = {{ state }} WHERE TRUE"
    )
    return PositionUpdate(guard, sql(update, table=table, version=version, now=now, state=state))


def _table_beside(target: Table) -> Table:
    return Table(target.dataset, f"_consistencia_{target.name}", target.project)
