"""Reads the documents of invoices from the indices: all those of a window, or those with given uuids.

Of a field, `searched` is the name by which an exact query finds it, and `doc_values` is the name under which
Elasticsearch keeps its values as a column, apart from `_source`. Either is None if the index has no such thing.
"""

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
from consistencia_assets.systems.elasticsearch.cluster import CONNECTIONS, Cluster, Json, exact_total
from consistencia_assets.systems.elasticsearch.paging import (
    DocumentSelection,
    read_all,
    read_in_one_search,
    without_cycle_collection,
)
from consistencia_assets.systems.elasticsearch.queries import all_of, any_of, none_of, search_in
from consistencia_assets.systems.elasticsearch.sampling import distinct_values
from consistencia_assets.warehouse.interface import Column, Schema

_AS_A_KEY = "Trimmed, composed and in lower case. NULL unless the document has exactly one."
DOCUMENTS = Schema(
    "documents",
    (
        Column("index_name", "STRING", "The index that holds the document."),
        Column("uuid", "STRING", _AS_A_KEY, is_incompressible=True),
        Column("rfc", "STRING", _AS_A_KEY),
        Column("updatedat", "TIMESTAMP", "When Syntage last changed the invoice, as the document has it."),
        Column("document_id", "STRING", "`_id`, given at least where the uuid or the RFC is NULL."),
    ),
)

UUIDS_OUTSIDE = Schema("uuids_outside", (Column("uuid", "STRING"),))

_IDS_PER_SEARCH = 4_000
_ASCII_BLANKS = "".join(filter(str.isascii, BLANKS))


def documents_of(layout: Layout, name: str) -> Schema:
    """The schema of a work table `name` that has the columns of DOCUMENTS, and one for each compared value.

    Documents may repeat or lack its key. It is declared because a key's columns get statistics, which speed up queries.
    """
    return Schema(name, (*DOCUMENTS.columns, *layout.value_columns), key=("uuid", "rfc"))


def list_window(
    cluster: Cluster, layout: Layout, window: Window, rfcs: Sequence[str] = (), progress: Progress = ignore_progress
) -> Iterator[pa.RecordBatch]:
    """Streams every document that was issued in the window, with the columns of `documents_of`.

    With `rfcs`, it streams at least the documents of those RFCs, and perhaps others. If the listing may be incomplete,
    it raises after the last batch.
    """
    selections = [window_selection(cluster, mapped_index, window, rfcs) for mapped_index in layout.mapped.values()]
    with closing(read_all(cluster, selections, progress)) as pages:
        for _, page in pages:
            # A page has this column only if the server could not filter its index by date.
            if "issuedat" in page.schema.names:
                issued = page["issuedat"]
                page = page.filter(pc.and_(pc.greater_equal(issued, window.lower), pc.less(issued, window.end)))
            yield as_documents(page, layout)
    layout.catalog.require_unchanged(cluster)


def window_selection(cluster: Cluster, one: InvoiceIndex, window: Window, rfcs: Sequence[str]) -> DocumentSelection:
    """What to read of one index for `list_window`. If the server cannot filter by date, `issuedat` is read too."""
    in_window = one.issued.within(window)
    filters = [query for query in (in_window, rfc_query(cluster, one, rfcs)) if query]
    return selection_of(one, all_of(*filters) if filters else None, with_issued=not in_window)


def count_outside(cluster: Cluster, layout: Layout, window: Window) -> int:
    """How many documents have no date in the window. An index that cannot be filtered by date counts in full."""
    searches = (search_in([selection.index], selection.query) for selection in _outside(layout, window))
    return sum(exact_total(cluster.search(**where, size=1, source=False, track_total_hits=True)) for where in searches)


def list_uuids_outside(cluster: Cluster, layout: Layout, window: Window) -> Iterator[pa.RecordBatch]:
    """Streams the uuid of each document that `count_outside` counts, if it has one, as in UUIDS_OUTSIDE."""
    with closing(read_all(cluster, _outside(layout, window))) as pages:
        for _, page in pages:
            yield pa.record_batch([fold(page["uuid"]).drop_null()], UUIDS_OUTSIDE.arrow)


def _outside(layout: Layout, window: Window) -> list[DocumentSelection]:
    """Selects the uuid of the documents outside the window. Of an index that cannot be filtered, it selects all."""
    queries = [(one, one.issued.within(window)) for one in layout.mapped.values()]
    return [DocumentSelection(one.index, none_of(within) if within else None, (one.uuid,)) for one, within in queries]


def rfc_query(cluster: Cluster, one: InvoiceIndex, rfcs: Sequence[str]) -> Json | None:
    """A query for the documents of these RFCs, or None if the index cannot be filtered by RFC.

    It matches an RFC in any case and with any blanks around it. It also matches the documents that have no RFC in their
    doc values, because their `_source` may still have one.
    """
    field = one.rfc.doc_values
    # The spellings of an RFC are read from the field's doc values, so the same field must also be searchable.
    if not (rfcs and field and field == one.rfc.searched):
        return None
    # A regexp would be shorter, but a cluster may forbid it as expensive. None means too many values for one reply.
    if (values := distinct_values(cluster, one.index, field)) is None:
        return None
    written = pa.array(values, pa.string())
    wanted = written.filter(pc.is_in(fold(written), fold(pa.array(rfcs, pa.string())))).to_pylist()
    # `page_size` is also the most terms that one query may have.
    if len(wanted) > one.index.page_size:
        return None
    return any_of({"terms": {field: wanted}}, none_of({"exists": {"field": field}}))


def find(cluster: Cluster, layout: Layout, uuids_as_stored: Iterable[str]) -> Iterator[pa.RecordBatch]:
    """Streams the live documents that have these uuids, with the columns of `documents_of`.

    A uuid is searched for as it is given, in lower case and in upper case. Its document is found at any date, and under
    any routing or `_id`. An index whose uuid cannot be searched is read in full.
    """
    groups = _searchable_together(layout)
    # With `confirms_nulls`, a value that is read as NULL is looked for in `_source` too, because doc values leave out a
    # text that is too long.
    unsearchable = [
        replace(selection_of(mapped_index), confirms_nulls=True)
        for mapped_index in layout.mapped.values()
        if not mapped_index.uuid.searched
    ]
    # `uuids_as_stored` can be read only once, so `steps` saves the uuids here for the unsearchable indices.
    wanted: set[str] = set()

    def search(group: list[InvoiceIndex], ids: list[str]) -> StepResult[list[pa.RecordBatch]]:
        # This is a search and not a get by id, because a get without the right routing misses the document.
        query = any_of({"ids": {"values": ids}}, {"terms": {group[0].uuid.searched: ids}})
        selections = [replace(selection_of(mapped_index, query), confirms_nulls=True) for mapped_index in group]
        page = read_in_one_search(cluster, selections)
        # `page` is None if the documents do not fit in one page. They are then read page by page.
        return StepResult([page] if page is not None else [page for _, page in read_all(cluster, selections)])

    def steps() -> Iterator[Step[list[pa.RecordBatch]]]:
        most = min(_IDS_PER_SEARCH, *(mapped_index.index.page_size for mapped_index in layout.mapped.values()))
        for ids in _id_batches(uuids_as_stored, most):
            if unsearchable:
                wanted.update(fold(pa.array(ids)).drop_null().to_pylist())
            yield from (partial(search, group, ids) for group in groups)

    with without_cycle_collection():
        yield from (as_documents(page, layout) for pages in run_on_threads(steps(), CONNECTIONS) for page in pages)
    if wanted:
        for _, page in read_all(cluster, unsearchable):
            documents = as_documents(page, layout)
            yield documents.filter(pa.array([uuid in wanted for uuid in documents["uuid"].to_pylist()], pa.bool_()))
    layout.catalog.require_unchanged(cluster)


def _searchable_together(layout: Layout) -> list[list[InvoiceIndex]]:
    """The indices whose uuid can be searched, in groups that one request can cover: same aliases, and same fields."""
    groups: dict[object, list[InvoiceIndex]] = defaultdict(list)
    for mapped_index in layout.mapped.values():
        if mapped_index.uuid.searched:
            aliases = None if mapped_index.index.is_read_directly else mapped_index.index.read_by
            selection = selection_of(mapped_index)
            groups[aliases, selection.keys, selection.values].append(mapped_index)
    return list(groups.values())


def key_variants(key: str) -> set[str]:
    """The forms in which an index is likely to hold a key. `_id` and keywords match only letter for letter."""
    forms = {key, key.strip(BLANKS), normalise(key), normalise(key).upper()}
    return (
        forms if key.isascii() else {unicodedata.normalize(form, cased) for cased in forms for form in ("NFC", "NFD")}
    )


def fold(written: pa.Array) -> pa.Array:
    """Keys as they are compared: trimmed, in lower case and in Unicode's composed form. A blank key becomes NULL."""
    if pc.all(pc.string_is_ascii(written)).as_py():
        key = pc.ascii_lower(pc.ascii_trim(written, _ASCII_BLANKS))
    else:
        # Arrow's utf8_normalize is not used, because some versions of it decompose and never compose.
        encoded = written.dictionary_encode()
        composed = [unicodedata.normalize("NFC", key) for key in encoded.dictionary.to_pylist()]
        key = pc.utf8_lower(pc.utf8_trim(pa.array(composed, pa.string()), BLANKS)).take(encoded.indices)
    return pc.if_else(pc.equal(key, ""), None, key)


def _id_batches(uuids_as_stored: Iterable[str], most: int) -> Iterator[list[str]]:
    """Every likely form of the keys, in lists of at most `most`. The forms of one key stay in one list."""
    ids: set[str] = set()
    for written in uuids_as_stored:
        forms = key_variants(written)
        if ids and len(ids) + len(forms) > most:
            yield list(ids)
            ids.clear()
        ids |= forms
    if ids:
        yield list(ids)


def selection_of(one: InvoiceIndex, query: Json | None = None, *, with_issued: bool = False) -> DocumentSelection:
    """Selects the uuid, the RFC, `updatedat` and the compared values of the documents that match the query."""
    times = [*([one.updated] if one.has_updatedat else []), *([one.issued] if with_issued else [])]
    return DocumentSelection(one.index, query, (one.uuid, one.rfc), (*times, *one.values))


def as_documents(page: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """Converts a page of `selection_of` to the columns of `documents_of`. A column that the index lacks is NULL."""
    schema = documents_of(layout, "").arrow
    read = dict(zip(page.schema.names, page.columns, strict=True))
    read |= {
        "index_name": page["_index"],
        "document_id": page["_id"],
        **{key: fold(page[key]) for key in ("uuid", "rfc")},
    }
    nulls = pa.nulls(page.num_rows)
    return pa.record_batch([read.get(column.name, nulls).cast(column.type) for column in schema], schema)
