"""Lists the documents of invoices shard by shard, with their sequence numbers.

Each write to a shard gets the next sequence number, so a later run can list only what has been written since.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from consistencia_assets.core.progress import Progress
from consistencia_assets.invoices.index.documents import as_documents, documents_of, selection_of
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.systems.elasticsearch import sequence
from consistencia_assets.systems.elasticsearch.cluster import Json
from consistencia_assets.systems.elasticsearch.dates import from_date_field
from consistencia_assets.systems.elasticsearch.paging import PagedSnapshot, Snapshot, read_snapshots
from consistencia_assets.systems.elasticsearch.sequence import SEQ_NO
from consistencia_assets.systems.elasticsearch.shards import IndexToList, Shard, for_each
from consistencia_assets.warehouse.interface import Column, Schema

# Raise this with any change to how a document becomes a row, so that no kept row of the old kind is used.
_FORMAT = 1

NUMBERING = (
    Column("shard_id", "INT64", "Identifies a shard's kept rows. It changes when the shard is listed afresh."),
    Column("seq_no", "INT64", "The document's `_seq_no`."),
    Column("issued_micros", "INT64", "Its `issuedat`, in microseconds since 1970."),
)


def numbered_documents(layout: Layout, name: str) -> Schema:
    """The schema of a work table `name` that has the columns of `documents_of` and of NUMBERING."""
    documents = documents_of(layout, name)
    return replace(documents, columns=(*documents.columns, *NUMBERING))


def why_not_kept(one: InvoiceIndex, layout: Layout) -> str | None:
    """The reason why a listing of this index cannot be kept for the next run, or None if it can."""
    if not (one.issued.searched and one.issued.doc_values):
        return "its issuedat is not a date that the server can filter and sort by"
    # `read_by` has the names by which the index is searched: its own, or those of its aliases.
    if any(len(layout.names[name]) > 1 for name in one.index.read_by):
        return "it is read through an alias of several indices"
    return sequence.why_not_numbered(one.index)


def indices_to_list(layout: Layout, names: Iterable[str]) -> list[IndexToList]:
    """The named indices, each with its field of the date of issue and a digest of how its documents become rows."""
    indices = [layout.mapped[name] for name in names]
    return [
        IndexToList(mapped_index.index, mapped_index.issued, _read_as(mapped_index, layout)) for mapped_index in indices
    ]


def list_shards(
    layout: Layout, queries: Sequence[tuple[Shard, Json | None]], progress: Progress
) -> Iterator[pa.RecordBatch]:
    """Streams every document that each query matches in its shard, with the columns of `numbered_documents`.

    If the documents do not add up to the server's count, it raises after the last batch.
    """

    def open_snapshot(shard_and_query: tuple[Shard, Json | None]) -> Snapshot:
        """The matching documents at the shard's point in time (`pit`). This is no snapshot of a layer."""
        shard, query = shard_and_query
        mapped_index = layout.mapped[shard.pit.index.name]
        # Two further columns are fetched as sort keys: the sequence number, and the date of issue in milliseconds.
        numbers = ((SEQ_NO, SEQ_NO), ("_issued", mapped_index.issued.path))
        return PagedSnapshot(shard.pit, replace(selection_of(mapped_index, query), numbers=numbers))

    schema = numbered_documents(layout, "").arrow
    snapshots = for_each(queries, open_snapshot)
    shard_ids = {snapshot: shard.listed.id for snapshot, (shard, _) in zip(snapshots, queries, strict=True)}
    with closing(read_snapshots([snapshot for snapshot in snapshots if snapshot.total], progress)) as pages:
        for snapshot, page in pages:
            shard_id = pa.repeat(pa.scalar(shard_ids[snapshot], pa.int64()), page.num_rows)
            issued = from_date_field(page["_issued"].cast(pa.float64(), safe=False)).cast(pa.int64())
            yield pa.record_batch([*as_documents(page, layout).columns, shard_id, page[SEQ_NO], issued], schema)


def _read_as(one: InvoiceIndex, layout: Layout) -> str:
    """A digest of what decides the index's rows: its mapping, the fields read, and its aliases' filters."""
    selection = selection_of(one)
    fields = repr((selection.keys, selection.values, layout.value_columns))
    filters = [one.index.aliases.get(name, {}).get("filter") for name in one.index.read_by]
    text = json.dumps([_FORMAT, one.index.mappings, fields, filters], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
