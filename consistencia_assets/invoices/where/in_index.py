"""Asks the index for an invoice."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.index.documents import find, key_variants
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout, read_layout
from consistencia_assets.invoices.index.values import with_values
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.syntage.values import as_field
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.invoices.where.answer import Answer
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch.fields import Field, source_value, text_field
from consistencia_assets.systems.elasticsearch.queries import any_of
from consistencia_assets.systems.elasticsearch.writing import sample
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Row

# Syntage's id has the form of a UUID.
_ID_LENGTH = 36
_MOST_DOCUMENTS_BY_ID = 10


def find_in_index(systems: Systems, keys: Collection[str], *, are_uuids: bool) -> Answer:
    """The invoice's documents in every index. `are_uuids` is false if the keys may be either uuids or ids."""
    settings = systems.settings
    if not settings.elk_host:
        return Answer("not configured", note="ELK_HOST is not set.")
    # The documents are copies of Syntage's records, so their values are read as the types that Syntage gives them.
    in_syntage = SideColumns("", {column: as_field(name) for name, column in wanted(settings).items()})
    layout, in_index = with_values(systems.elk, read_layout(systems.elk), settings, in_syntage)
    documents = _documents_with_uuids(systems, layout, keys)
    if not documents:
        documents = _documents_with_uuids(systems, layout, set(_uuids_of_ids(systems, layout, keys)))
    # Finding nothing shows no absence if the keys may be ids, and some index cannot be searched by id.
    if not (documents or are_uuids or all(map(_searchable_id_field, layout.mapped.values()))):
        note = "It has no such uuid, and cannot be asked by id. No other system gave the invoice's uuid."
        return Answer("unknown", note=note)
    rows = []
    for document in sorted(documents, key=lambda document: (document["index_name"], document["rfc"] or "")):
        index, document_id = document.pop("index_name"), document.pop("document_id")
        rows.append({"index": index, "_id": document_id, **document})
    lacking = [name for name in layout.indices if name not in {row["index"] for row in rows}]
    return Answer.of(settings, rows, in_index, f"Not in {', '.join(lacking)}." if lacking else None)


def _documents_with_uuids(systems: Systems, layout: Layout, uuids: Collection[str]) -> list[Row]:
    """The documents that have one of the uuids, each once. They also have `id` and `issuedat`, which no run reads."""
    mapped = {
        name: replace(index, values=(*index.values, *_date_and_id_fields(index)))
        for name, index in layout.mapped.items()
    }
    layout = replace(layout, mapped=mapped, value_columns=(*layout.value_columns, c.ID, c.ISSUEDAT))
    distinct = {repr(row): row for batch in find(systems.elk, layout, uuids) for row in batch.to_pylist()}
    return [row | {"id": normalise(row["id"] or "") or None} for row in distinct.values()]


def _date_and_id_fields(index: InvoiceIndex) -> Iterator[Field]:
    yield index.issued
    # An index whose id is an object, or is not stored, is still usable, since no run needs the id.
    with suppress(SystemFault):
        yield text_field(index.index, "id", longest=_ID_LENGTH)


def _uuids_of_ids(systems: Systems, layout: Layout, ids: Collection[str]) -> Iterator[str]:
    """Yields the uuids of the documents that have one of the ids. This finds an invoice that no other system knows."""
    variants = sorted({variant for key in ids for variant in key_variants(key)})
    for index in layout.mapped.values():
        if field := _searchable_id_field(index):
            documents = sample(systems.elk, index.index, _MOST_DOCUMENTS_BY_ID, any_of({"terms": {field: variants}}))
            yield from filter(None, (source_value(document.source, index.uuid.path) for document in documents))


def _searchable_id_field(index: InvoiceIndex) -> str | None:
    """The field by which the index can be searched for an exact id, or None if it has no such field."""
    with suppress(SystemFault):  # Its id is an object, or is not stored.
        return text_field(index.index, "id", longest=_ID_LENGTH).searched
    return None
