"""Reads the keys of invoices' documents: all those of a window, or those with given uuids."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.threads import Step, StepResult, run_on_threads
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.elasticsearch.cluster import CONNECTIONS, Cluster, Json
from consistencia_assets.systems.elasticsearch.fields import any_of
from consistencia_assets.systems.elasticsearch.paging import (
    Selection,
    distinct_values,
    read_all,
    read_in_one_search,
    without_cycle_collection,
)
from consistencia_assets.warehouse.interface import Column, Schema

DOCUMENTS = Schema(
    "documents",
    (
        Column("index_name", "STRING", "The index that holds the document."),
        Column("uuid", "STRING", "Trimmed, composed and in lower case. NULL unless the document has exactly one."),
        Column("rfc", "STRING", "Likewise."),
        Column("updatedat", "TIMESTAMP", "When Syntage last changed the invoice, as the document has it."),
        Column("document_id", "STRING", "`_id`, given at least where the uuid or the RFC is NULL."),
    ),
)

_IDS_PER_LOOK = 4_000


def documents_of(layout: Layout, name: str) -> Schema:
    return Schema(name, (*DOCUMENTS.columns, *layout.value_columns))


def list_window(
    cluster: Cluster, layout: Layout, window: Window, rfcs: Sequence[str] = (), progress: Progress = ignore_progress
) -> Iterator[pa.RecordBatch]:
    """Every document issued in the window, as DOCUMENTS, or an error after the last batch.

    With `rfcs`, at least those RFCs' documents, and perhaps others.
    """
    selections = [window_selection(cluster, one, window, rfcs) for one in layout.mapped.values()]
    with closing(read_all(cluster, selections, progress)) as pages:
        for _, page in pages:
            if "issuedat" in page.schema.names:
                issued = page["issuedat"]
                page = page.filter(pc.and_(pc.greater_equal(issued, window.lower), pc.less(issued, window.end)))
            yield as_documents(page, layout)
    layout.catalog.require_unchanged(cluster)


def window_selection(cluster: Cluster, one: InvoiceIndex, window: Window, rfcs: Sequence[str]) -> Selection:
    """If the server cannot filter by date, `issuedat` is read too."""
    in_window = one.issued.within(window)
    filters = [query for query in (in_window, rfc_query(cluster, one, rfcs)) if query]
    return selection_of(one, {"bool": {"filter": filters}} if filters else None, with_issued=not in_window)


def rfc_query(cluster: Cluster, one: InvoiceIndex, rfcs: Sequence[str]) -> Json | None:
    """Matches the RFCs however the index spells them, and the documents that may hide one. None: no filter."""
    field = one.rfc.doc_values
    if not (rfcs and field and field == one.rfc.searched):
        return None
    # A regexp would be shorter, but a cluster may forbid it as expensive.
    if (values := distinct_values(cluster, one.index, field)) is None:
        return None
    spelt = pa.array(values, pa.string())
    wanted = spelt.filter(pc.is_in(fold(spelt), fold(pa.array(rfcs, pa.string())))).to_pylist()
    if len(wanted) > one.index.page_size:
        return None
    return any_of({"terms": {field: wanted}}, {"bool": {"must_not": [{"exists": {"field": field}}]}})


def find(cluster: Cluster, layout: Layout, spellings: Iterable[str]) -> Iterator[pa.RecordBatch]:
    """The live documents with these uuids, as spelt or in either case, at any date and under any routing or `_id`."""
    alike: dict[object, list[InvoiceIndex]] = defaultdict(list)
    for one in layout.mapped.values():
        if one.uuid.searched:
            read_by = None if one.index.is_read_directly else one.index.read_by
            alike[read_by, selection_of(one).keys, selection_of(one).values].append(one)
    unsearchable = [
        replace(selection_of(one), confirms_nulls=True) for one in layout.mapped.values() if not one.uuid.searched
    ]
    sought: list[pa.Array] = []

    def look(group: list[InvoiceIndex], ids: list[str]) -> StepResult[list[pa.RecordBatch]]:
        # A search, not a get: a get without the right routing misses.
        query = any_of({"ids": {"values": ids}}, {"terms": {group[0].uuid.searched: ids}})
        selections = [replace(selection_of(one, query), confirms_nulls=True) for one in group]
        page = read_in_one_search(cluster, selections)
        return StepResult([page] if page is not None else [page for _, page in read_all(cluster, selections)])

    def steps() -> Iterator[Step[list[pa.RecordBatch]]]:
        most = min(_IDS_PER_LOOK, *(one.index.page_size for one in layout.mapped.values()))
        for ids in _id_batches(spellings, most):
            if unsearchable:
                sought.append(pc.unique(fold(pa.array(ids))))
            yield from (partial(look, group, ids) for group in alike.values())

    with without_cycle_collection():
        yield from (as_documents(page, layout) for pages in run_on_threads(steps(), CONNECTIONS) for page in pages)
    if sought:
        uuids = {uuid for batch in sought for uuid in batch.drop_null().to_pylist()}
        for _, page in read_all(cluster, unsearchable):
            documents = as_documents(page, layout)
            yield documents.filter(pa.array([uuid in uuids for uuid in documents["uuid"].to_pylist()], pa.bool_()))
    layout.catalog.require_unchanged(cluster)


def spellings_of(key: str) -> set[str]:
    """The likely ones, since `_id` and keywords match only letter for letter."""
    forms = {key, key.strip(BLANKS), normalise(key), normalise(key).upper()}
    return forms if key.isascii() else {unicodedata.normalize(form, one) for one in forms for form in ("NFC", "NFD")}


def fold(spelt: pa.Array) -> pa.Array:
    """Keys as they are compared, and NULL for blank ones."""
    if not pc.all(pc.string_is_ascii(spelt)).as_py():
        # Not Arrow's utf8_normalize, which in some versions decomposes and never composes.
        encoded = spelt.dictionary_encode()
        composed = [unicodedata.normalize("NFC", key) for key in encoded.dictionary.to_pylist()]
        spelt = pa.array(composed, pa.string()).take(encoded.indices)
    key = pc.utf8_lower(pc.utf8_trim(spelt, BLANKS))
    return pc.if_else(pc.equal(key, ""), None, key)


def _id_batches(spellings: Iterable[str], most: int) -> Iterator[list[str]]:
    ids: set[str] = set()
    for spelt in spellings:
        forms = spellings_of(spelt)
        if ids and len(ids) + len(forms) > most:
            yield list(ids)
            ids.clear()
        ids |= forms
    if ids:
        yield list(ids)


def selection_of(one: InvoiceIndex, query: Json | None = None, *, with_issued: bool = False) -> Selection:
    times = [*([one.updated] if one.has_updatedat else []), *([one.issued] if with_issued else [])]
    return Selection(one.index, query, (one.uuid, one.rfc), (*times, *one.values))


def as_documents(page: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    schema = documents_of(layout, "").arrow
    read = dict(zip(page.schema.names, page.columns, strict=True))
    read |= {
        "index_name": page["_index"],
        "document_id": page["_id"],
        **{key: fold(page[key]) for key in ("uuid", "rfc")},
    }
    nothing = pa.nulls(page.num_rows)
    return pa.record_batch([read.get(column.name, nothing).cast(column.type) for column in schema], schema)
