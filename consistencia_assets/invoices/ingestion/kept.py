"""The listing that one run keeps in the warehouse for the next. It is a cache: either table may be dropped."""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from operator import itemgetter

from pydantic import TypeAdapter, ValidationError

from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import DOCUMENTS
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.index.shards import NUMBERING, numbered_documents
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.elasticsearch.shards import ListedIndex
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Column, Insert, Query, Schema, Write

KEPT_DOCUMENTS = Schema(
    "consistencia_listado",
    (*DOCUMENTS.columns, *NUMBERING),
    "A cache: a row per document of the index that the last run of ingestion had in its window.",
)
KEPT_STATE = Schema(
    "consistencia_listado_estado",
    (
        Column("listing_id", "STRING", "Another with each change to consistencia_listado.", required=True),
        Column("state", "STRING", "As JSON: the window, and some of the writes seen in each shard.", required=True),
    ),
    "A cache: one row, which says what consistencia_listado is a listing of.",
)


# Half a day under a week, so that a daily run that starts a little early still lists everything on the seventh day.
_TRUSTED_FOR = timedelta(days=6, hours=12)


@dataclass(frozen=True)
class State:
    window: Window
    indices: dict[str, ListedIndex]
    # When every document was last listed. None in what 0.2.0 stored.
    fully_listed_at: datetime | None = None

    def is_trusted(self, now: datetime) -> bool:
        """The proof cannot see an edit of the kept rows, or a copy of the cluster's disks, so it serves for a week."""
        return self.fully_listed_at is not None and abs(now - self.fully_listed_at) < _TRUSTED_FOR


@dataclass(frozen=True)
class Kept:
    # Empty if there is no row.
    id: str = ""
    state: State | None = None


_STATE = TypeAdapter(State)


def read_kept(work: WorkArea) -> Kept:
    warehouse, table = work.systems.warehouse, in_report(work.systems.settings, KEPT_STATE)
    rows = [row for batch in warehouse.read(table) for row in batch.to_pylist()] if warehouse.columns(table) else []
    if not rows:
        return Kept()
    # Two first runs at once may each have left a row.
    row = max(rows, key=itemgetter("listing_id"))
    try:
        return Kept(row["listing_id"], _STATE.validate_json(row["state"]))
    except ValidationError:  # Another version wrote it.
        return Kept(row["listing_id"])


def with_kept_rows(work: WorkArea, layout: Layout, kept: Kept) -> WorkArea:
    """For queries that name `{kept_columns}`: the columns of `{kept_documents}`, named as in a listing."""
    names = zip(_stored(layout), numbered_documents(layout, "").names, strict=True)
    columns = Sql(", ".join(f"kept.{stored.name} AS {name}" for stored, name in names))
    return _named(work).naming(kept_columns=columns).given(kept_id=kept.id)


def keep(work: WorkArea, layout: Layout, earlier: Kept, state: State, anew: bool) -> None:
    """Makes the kept rows those of `index_snapshot`, all or nothing. Raises WriteConflict if `earlier` is replaced.

    Unless `anew`, a kept row stays if the snapshot has its number, and renewed.sql vouches for that.
    """
    stored, settings = _stored(layout), work.systems.settings
    adopt(work.systems, [replace(KEPT_DOCUMENTS, columns=stored), KEPT_STATE])
    work = _named(work).given(kept_id=earlier.id, new_id=uuid.uuid4().hex, state=_STATE.dump_json(state).decode())
    documents, states = in_report(settings, KEPT_DOCUMENTS), in_report(settings, KEPT_STATE)
    guard = work.bind("still_kept", "SELECT COALESCE(MAX(listing_id), '') = @kept_id FROM {kept_state}")
    forget_all = work.bind("forget_documents", "DELETE FROM {kept_documents} WHERE TRUE")
    statements: list[Query | Insert] = [
        _forget_state(work),
        Insert(states, KEPT_STATE.names, work.bind("keep_state", "SELECT @new_id AS listing_id, @state AS state")),
        forget_all if anew else work.query("invoices/ingestion/forget_documents.sql"),
        Insert(documents, [column.name for column in stored], work.query("invoices/ingestion/not_yet_kept.sql")),
    ]
    work.systems.warehouse.write(Write(documents, Schema("", ()), None, guard, statements))


def discard(work: WorkArea) -> None:
    """No run uses the kept rows after this, and one that has already used them cannot keep its listing."""
    warehouse, states = work.systems.warehouse, in_report(work.systems.settings, KEPT_STATE)
    if warehouse.columns(states):
        warehouse.write(Write(states, Schema("", ()), None, work.bind("always", "SELECT TRUE"), [_forget_state(work)]))


def _forget_state(work: WorkArea) -> Query:
    return _named(work).bind("forget_state", "DELETE FROM {kept_state} WHERE TRUE")


def _stored(layout: Layout) -> tuple[Column, ...]:
    """A value's column is named after its type too, since COMPARE_COLUMNS may put another in its place."""
    values = (Column(f"{column.name}_{column.type.lower()}", column.type) for column in layout.value_columns)
    return (*DOCUMENTS.columns, *values, *NUMBERING)


def _named(work: WorkArea) -> WorkArea:
    settings = work.systems.settings
    return work.naming(kept_documents=in_report(settings, KEPT_DOCUMENTS), kept_state=in_report(settings, KEPT_STATE))
