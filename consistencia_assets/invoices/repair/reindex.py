"""`reindex`: creates missing documents straight from the log. It needs no pipeline, and never overwrites."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import Any, NamedTuple

import orjson

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.repair.conventions import Conventions, conventions_for, sample_of_rfc, text_at
from consistencia_assets.invoices.repair.documents import differences, source_from
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch import writing
from consistencia_assets.systems.elasticsearch.writing import Document
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.repair.repair import Repair
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Identifier, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea, temporary_work

# How long to wait for the index to refresh itself, which by default it does every second.
REFRESH_WAIT = timedelta(seconds=10)
_DOCUMENTS_PER_REQUEST = 500
_LONGEST_EXAMPLE = 60
_SAMPLED_INVOICES = Schema("sampled_invoices", (c.RFC, c.UUID))
_NOT_REFRESHED = (
    "The index could not be refreshed, which takes the privilege maintenance, and does not show the new documents"
    " yet. Run `consistencia verify` after its next refresh."
)
_NOT_SHOWN = (
    "A search does not show their documents. Check whether an alias's filter hides them, or another document has"
    " the same _id."
)


@dataclass(frozen=True)
class Reindexed:
    """What `reindex` did, or what it would do."""

    # A row for each RFC that lacks documents, with the columns rfc, index and documents. The largest comes first.
    plan: list[Row]
    # False means that this is only a plan.
    applied: bool = False
    created: int = 0
    already_there: int = 0
    # A row for each document that the index refused, with the columns rfc, _id, status and error.
    errors: list[Row] = field(default_factory=list)
    # Why some gaps are still open although the index has their documents.
    caveat: str | None = None


@dataclass(frozen=True)
class Rehearsal:
    """How documents that were built from the log compare with those that the pipeline wrote."""

    # For each RFC, how many of its documents were built and compared.
    compared: dict[str, int]
    # A row for each RFC and field that differs, with the columns rfc, field, documents, and one example in `built`
    # and `stored`.
    differences: list[Row]


class _Built(NamedTuple):
    """A document that was built from the log, and the normalised keys of its invoice."""

    rfc: str
    uuid: str
    document: Document


class _Written(NamedTuple):
    """The index's answers to the documents that it was sent."""

    statuses: Counter[int]
    errors: list[Row]
    # False if the index refused to refresh, so that a search may not show the new documents yet.
    is_refreshed: bool


def plan_reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    """How many documents `reindex` would create for each of the RFCs, and in which index. This writes nothing."""
    layout = _layout_for(systems, rfcs)
    return Reindexed(_plan_rows(Repair(systems, [INGESTION]).count_missing(rfcs), layout))


def reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    """Creates the document of each of these RFCs' open gaps of the kind missing, and closes the gaps it repairs."""
    layout = _layout_for(systems, rfcs)
    done = Repair(systems, [INGESTION]).write_directly(rfcs, partial(_create_documents, systems, layout, rfcs))
    plan, written = _plan_rows(done.missing, layout), done.result
    # No gap of a missing document was open, so nothing was sent to the index.
    if not written:
        return Reindexed(plan, applied=True)
    caveat = None
    # More gaps are open than the refused documents account for.
    if done.still_missing > len(written.errors):
        reason = _NOT_SHOWN if written.is_refreshed else _NOT_REFRESHED
        caveat = f"{count_of(done.still_missing, 'gap stays', 'gaps stay')} open. {reason}"
    return Reindexed(
        plan,
        applied=True,
        created=written.statuses[HTTPStatus.CREATED],
        already_there=written.statuses[HTTPStatus.CONFLICT],
        errors=written.errors,
        caveat=caveat,
    )


def rehearse(systems: Systems, rfcs: Sequence[str]) -> Rehearsal:
    """Builds a sample of the documents that the index already has, and compares them. This writes nothing."""
    layout = _layout_for(systems, rfcs)
    conventions = _conventions_by_rfc(systems, layout, rfcs)
    stored = {
        (rfc, normalise(text_at(document, index.uuid.path))): document
        for rfc in rfcs
        for index in layout.mapped.values()
        for document in sample_of_rfc(systems.elk, index, rfc)
    }
    compared = dict.fromkeys(rfcs, 0)
    if not stored:
        return Rehearsal(compared, [])
    differing, examples = Counter[tuple[str, str]](), {}
    with temporary_work(systems.warehouse) as work:
        invoices = work.load_rows(_SAMPLED_INVOICES, [{"rfc": rfc, "uuid": uuid} for rfc, uuid in stored])
        for rfc, uuid, built in _build_documents(systems, work, invoices, conventions):
            compared[rfc] += 1
            for name, ours, theirs in _differing_fields(built, stored[rfc, uuid], conventions[rfc], layout):
                differing[rfc, name] += 1
                examples[rfc, name] = {
                    "built": repr(ours)[:_LONGEST_EXAMPLE],
                    "stored": repr(theirs)[:_LONGEST_EXAMPLE],
                }
    rows = [
        {"rfc": rfc, "field": name, "documents": count, **examples[rfc, name]}
        for (rfc, name), count in differing.most_common()
    ]
    return Rehearsal(compared, rows)


def _layout_for(systems: Systems, rfcs: Sequence[str]) -> Layout:
    """Reads which indices hold invoices, after checking that some RFCs were named and that runs know them."""
    if not rfcs:
        raise Refused("Name the RFCs to reindex.")
    require_known_groups(systems, [INGESTION], rfcs)
    return read_layout(systems.elk)


def _plan_rows(missing_by_rfc: Mapping[str, int], layout: Layout) -> list[Row]:
    return [{"rfc": rfc, "index": layout.own_index(rfc), "documents": count} for rfc, count in missing_by_rfc.items()]


def _conventions_by_rfc(systems: Systems, layout: Layout, rfcs: Sequence[str]) -> dict[str, Conventions]:
    """Learns how each RFC's documents are written, and warns of each index in which their `_id` cannot be predicted."""
    # `id_of` is the rule that makes a document's `_id` from its uuid. It is None if no rule fits the stored documents.
    by_rfc = {rfc: conventions_for(systems.elk, layout, rfc) for rfc in rfcs}
    for own_index in sorted({conventions.own_index for conventions in by_rfc.values() if not conventions.id_of}):
        systems.announce(
            f"The documents of {own_index} do not have their uuid as _id, so a later write of the same invoice will sit"
            " beside ours."
        )
    return by_rfc


def _create_documents(
    systems: Systems, layout: Layout, rfcs: Sequence[str], work: WorkArea, invoices: WorkTable
) -> _Written:
    """Creates a document for each row (rfc, uuid) of `invoices`, and makes the new documents visible to a search."""
    by_rfc = _conventions_by_rfc(systems, layout, rfcs)
    for conventions in by_rfc.values():
        # A routing chooses a document's shard. `unknown_routing` is a message, set if the pipeline's routing could not
        # be worked out. Under another routing, its next write would sit beside our document instead of replacing it.
        if conventions.unknown_routing:
            raise Refused(conventions.unknown_routing)
    statuses, errors = Counter[int](), []
    last_uuid_by_index: dict[str, str] = {}
    documents = _build_documents(systems, work, invoices, by_rfc)
    while batch := list(islice(documents, _DOCUMENTS_PER_REQUEST)):
        answers = writing.create(systems.elk, [built.document for built in batch])
        for built, (status, reason) in zip(batch, answers, strict=True):
            # A conflict means that the index has a document with that _id already.
            if status in (HTTPStatus.CREATED, HTTPStatus.CONFLICT):
                statuses[status] += 1
                last_uuid_by_index[built.document.index] = built.uuid
            else:
                errors.append({"rfc": built.rfc, "_id": built.document.id, "status": status, "error": reason})
        systems.progress("Creating documents", statuses.total(), invoices.row_count)
    is_refreshed = not last_uuid_by_index or writing.refresh(systems.elk, list(last_uuid_by_index))
    if not is_refreshed:
        _wait_until_searchable(systems, layout, set(last_uuid_by_index.values()))
    return _Written(statuses, errors, is_refreshed)


def _wait_until_searchable(systems: Systems, layout: Layout, uuids: set[str]) -> None:
    """Returns when a search finds a document for each of the uuids, or else after REFRESH_WAIT."""
    deadline = time.monotonic() + REFRESH_WAIT.total_seconds()
    while time.monotonic() < deadline:
        if uuids <= {uuid for batch in find(systems.elk, layout, uuids) for uuid in batch["uuid"].to_pylist()}:
            return
        time.sleep(0.5)


def _build_documents(
    systems: Systems, work: WorkArea, invoices: WorkTable, by_rfc: Mapping[str, Conventions]
) -> Iterator[_Built]:
    """Yields a document for each row (rfc, uuid) of `invoices` that the log has."""
    LOG.require(systems)
    log = LOG.table(systems.settings)
    # BigQuery bills by the column, so only the columns that some index maps are read. `load_dts` is when the log's row
    # was written, and is no part of the invoice.
    mapped = {name.lower() for conventions in by_rfc.values() for name in conventions.properties} - {"load_dts"}
    columns = [Identifier(column.name) for column in systems.warehouse.columns(log) or () if column.name in mapped]
    query = sql_file("invoices/repair/newest_rows.sql", log=log, invoices=invoices, columns=columns)
    for row in work.read(work.build("newest_rows", query)):
        # The table's own column names may be in any case.
        values = {name.lower(): value for name, value in row.items()}
        uuid, rfc = str(values["uuid"]), str(values["rfc"])
        conventions = by_rfc[normalise(rfc)]
        document = conventions.document(uuid, rfc, source_from(row, conventions.properties))
        yield _Built(normalise(rfc), normalise(uuid), document)


def _differing_fields(
    built: Document, stored: Document, conventions: Conventions, layout: Layout
) -> Iterator[tuple[str, Any, Any]]:
    """Yields the name, the built value and the stored value of each field that differs, _index and _id included."""
    # The built document may name an alias, whereas the stored one names the index behind it.
    if stored.index != built.index and stored.index not in layout.names[built.index]:
        yield "_index", built.index, stored.index
    if conventions.id_of and built.id != stored.id:
        yield "_id", built.id, stored.id
    if built.routing != stored.routing:
        yield "_routing", built.routing, stored.routing
    # The round trip through JSON gives the values as the index would receive them.
    yield from differences(orjson.loads(orjson.dumps(built.source)), stored.source, conventions.properties)
