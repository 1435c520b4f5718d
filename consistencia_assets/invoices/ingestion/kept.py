"""The kept listing: the index's documents as the last run of ingestion listed them, stored in the warehouse.

The next run then renews the listing: it lists only the documents that have changed, as each shard's sequence numbers
show. A shard is `renewed` if it was listed in that way, and not in full. Both tables are a cache, and either may be
dropped at any time.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from operator import itemgetter

from pydantic import TypeAdapter, ValidationError

from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import DOCUMENTS
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.index.shards import NUMBERING, numbered_documents
from consistencia_assets.systems.elasticsearch.shards import ListedIndex, Shard
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Column, Insert, Query, Schema, WorkTable, Write
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file

KEPT_DOCUMENTS = Schema(
    "consistencia_listado",
    (*DOCUMENTS.columns, *NUMBERING),
    "A cache: a row per document of the index that the last run of ingestion had in its window.",
)
KEPT_STATE = Schema(
    "consistencia_listado_estado",
    (
        Column("listing_id", "STRING", "A new id for each change to consistencia_listado.", required=True),
        Column("state", "STRING", "As JSON: the window, and some of the writes seen in each shard.", required=True),
    ),
    "A cache: one row, which says what consistencia_listado is a listing of.",
)

# This is half a day under a week, so that a daily run that starts a little early still lists everything on day seven.
_TRUSTED_FOR = timedelta(days=6, hours=12)


@dataclass(frozen=True)
class State:
    """What the kept documents are a listing of."""

    window: Window
    # By the name of each index, its identity and the latest writes that were seen in each of its shards.
    indices: dict[str, ListedIndex]
    # When every document was last listed. It is None in what release 0.2.0 stored.
    fully_listed_at: datetime | None = None

    def is_trusted(self, now: datetime) -> bool:
        """Whether the listing may still be renewed, or is about a week old and must be made afresh.

        The age is limited because a renewal proves only the sequence numbers. It cannot see that someone has edited the
        kept rows, or has restored the cluster from a copy of its disks.
        """
        # A time far in the future, from a clock that was ahead, is not trusted either.
        return self.fully_listed_at is not None and abs(now - self.fully_listed_at) < _TRUSTED_FOR


@dataclass(frozen=True)
class Kept:
    """The kept listing as a run found it."""

    # Its `listing_id`, which shows later whether another run has replaced it. It is empty if nothing is kept.
    id: str = ""
    # None if nothing is kept, or if the state cannot be parsed.
    state: State | None = None


_STATE = TypeAdapter(State)


def read_kept(dataset: ReportDataset) -> Kept:
    """The id and the state of the kept listing. Its documents are not read."""
    warehouse, table = dataset.warehouse, dataset.table(KEPT_STATE)
    rows = [row for batch in warehouse.read(table) for row in batch.to_pylist()] if warehouse.columns(table) else []
    if not rows:
        return Kept()
    # Two first runs at the same time may each have left a row. The guard in `keep` takes the greatest id too.
    row = max(rows, key=itemgetter("listing_id"))
    try:
        return Kept(row["listing_id"], _STATE.validate_json(row["state"]))
    except ValidationError:  # Another release wrote the state in another format.
        return Kept(row["listing_id"])


def kept_and_changed(
    dataset: ReportDataset, layout: Layout, kept: Kept, renewed: Sequence[Shard], changes: WorkTable, window: Window
) -> Query:
    """The documents in `changes`, and the kept ones of the `renewed` shards.

    The column `is_presumed` marks those that are presumed to be in the index's window now, which is yet to be proved.
    """
    names = zip(_stored_columns(layout), numbered_documents(layout, "").names, strict=True)
    return sql_file(
        "invoices/ingestion/kept_and_changed.sql",
        changes=changes,
        kept_documents=dataset.table(KEPT_DOCUMENTS),
        kept_columns=Fragment(", ".join(f"kept.{stored.name} AS {name}" for stored, name in names)),
        kept_state=dataset.table(KEPT_STATE),
        kept_id=kept.id,
        renewed=_renewed_shards(renewed),
        window=window,
    )


def keep(
    dataset: ReportDataset, layout: Layout, snapshot: WorkTable, state: State, earlier: Kept, *, reuses_kept_rows: bool
) -> None:
    """Makes the kept rows equal to the snapshot, in one transaction.

    With `reuses_kept_rows`, the snapshot is a renewed one, and the rows that it took from the kept listing stay. Every
    other row is replaced. It raises WriteConflict if another run has replaced the `earlier` listing meanwhile.
    """
    columns = _stored_columns(layout)
    dataset.adopt([replace(KEPT_DOCUMENTS, columns=columns), KEPT_STATE])
    documents, states = dataset.table(KEPT_DOCUMENTS), dataset.table(KEPT_STATE)
    guard = sql("SELECT COALESCE(MAX(listing_id), '') = {{ id }} FROM {{ states }}", id=earlier.id, states=states)
    new_state = sql(
        "SELECT {{ id }} AS listing_id, {{ state }} AS state",
        id=uuid.uuid4().hex,
        state=_STATE.dump_json(state).decode(),
    )
    if reuses_kept_rows:
        forget = sql_file("invoices/ingestion/forget_documents.sql", kept_documents=documents, snapshot=snapshot)
    else:
        forget = sql("DELETE FROM {{ documents }} WHERE TRUE", documents=documents).named("forget_documents")
    listed = Fragment(", ".join(numbered_documents(layout, "").names))
    not_yet_kept = sql_file(
        "invoices/ingestion/not_yet_kept.sql", columns=listed, snapshot=snapshot, reuses_kept_rows=reuses_kept_rows
    )
    statements: list[Query | Insert] = [
        _forget_state(dataset),
        Insert(states, KEPT_STATE.names, new_state.named("keep_state")),
        forget,
        Insert(documents, [column.name for column in columns], not_yet_kept),
    ]
    # The empty schema and None say that the write adds no column and creates no table.
    dataset.warehouse.write(Write(documents, Schema("", ()), None, guard.named("still_kept"), statements))


def discard(dataset: ReportDataset) -> None:
    """Makes the kept rows unusable. A run that has already read them then cannot keep its own listing either."""
    states = dataset.table(KEPT_STATE)
    if dataset.warehouse.columns(states):
        dataset.warehouse.write(Write(states, Schema("", ()), None, sql("SELECT TRUE"), [_forget_state(dataset)]))


def _forget_state(dataset: ReportDataset) -> Query:
    return sql("DELETE FROM {{ states }} WHERE TRUE", states=dataset.table(KEPT_STATE)).named("forget_state")


def _renewed_shards(shards: Sequence[Shard]) -> Query:
    """A row for each shard, with its id and `since`, the sequence number up to which its kept rows are still valid."""
    return sql_file("invoices/ingestion/renewed.sql", shards=[f"{shard.listed.id}/{shard.since}" for shard in shards])


def _stored_columns(layout: Layout) -> tuple[Column, ...]:
    """The columns of the kept table.

    The compared values are called v0, v1 and so on, by their position in COMPARE_COLUMNS. A change to that setting may
    give v0 another type, so its stored name includes the type.
    """
    values = (
        Column(f"{column.name}_{column.type.lower()}", column.type, is_incompressible=column.is_incompressible)
        for column in layout.value_columns
    )
    return (*DOCUMENTS.columns, *values, *NUMBERING)
