"""Creates missing documents straight from the log. It needs no pipeline, and never overwrites."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice

import orjson

from consistencia_assets.core.errors import Refused
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.repair.conventions import Conventions, conventions_for, documents_of, key_of
from consistencia_assets.invoices.repair.documents import differences, source_from
from consistencia_assets.invoices.repair.scope import repair_lock, require_known
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea, scratch_work, sql_text
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch import writing
from consistencia_assets.systems.elasticsearch.writing import Document
from consistencia_assets.tracking.layers.verify import look_again
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Row, Schema

PAIRS = Schema("pairs", (c.RFC, c.UUID))

# How long to wait for the index to refresh itself, which by default it does every second.
REFRESH_WAIT = timedelta(seconds=10)
_BULK = 500
_NOT_REFRESHED = (
    "The index could not be refreshed, which takes the privilege maintenance, and does not show the new documents"
    " yet. Run `consistencia verify` after its next refresh."
)
_NOT_SHOWN = (
    "A search does not show their documents. Check whether an alias's filter hides them, or another document has"
    " the same _id."
)


@dataclass
class Reindexed:
    # rfc, index and documents.
    plan: list[Row]
    applied: bool = False
    created: int = 0
    already_there: int = 0
    # rfc, _id and error, for each document that the index refused.
    errors: list[Row] = field(default_factory=list)
    # Why gaps are still open though the index has their documents.
    caveat: str | None = None


@dataclass(frozen=True)
class Rehearsal:
    # For each RFC, how many of its documents were built again and compared.
    compared: dict[str, int]
    # rfc, field, documents, and one example as built and as stored.
    differences: list[Row]


def plan_reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    layout = _layout(systems, rfcs)
    text = "SELECT rfc, COUNT(*) AS n FROM {invoices/repair/to_reindex.sql} GROUP BY rfc ORDER BY n DESC, rfc"
    gaps = INGESTION.gaps(systems).on().given(groups=rfcs).select("to_reindex", text)
    return Reindexed([{"rfc": g["rfc"], "index": layout.own_index(g["rfc"]), "documents": g["n"]} for g in gaps])


def reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    layout = _layout(systems, rfcs)
    with repair_lock(systems), scratch_work(systems) as work:
        look_again(systems, INGESTION, rfcs)
        result = Reindexed(plan_reindex(systems, rfcs).plan, applied=True)
        if not (total := INGESTION.gaps(systems).on(work).given(groups=rfcs).build("invoices/repair/to_reindex.sql")):
            return result
        conventions = _conventions(systems, layout, rfcs)
        for one in conventions.values():
            # Under another routing, the pipeline's next write would sit beside ours instead of replacing it.
            if one.unknown_routing:
                raise Refused(one.unknown_routing)
        built = _build(work.naming(pairs=work.table("to_reindex")), conventions)
        last_in: dict[str, str] = {}
        while batch := list(islice(built, _BULK)):
            outcomes = writing.create(systems.elk, [document for _, document in batch])
            for ((rfc, uuid), document), (status, reason) in zip(batch, outcomes, strict=True):
                result.created += status == 201
                result.already_there += status == 409
                if status in (201, 409):
                    last_in[document.index] = uuid
                else:
                    result.errors.append({"rfc": rfc, "_id": document.id, "status": status, "error": reason})
            systems.progress("Creating documents", result.created + result.already_there, total)
        refreshed = not last_in or writing.refresh(systems.elk, list(last_in))
        if not refreshed:
            _await_refresh(systems, layout, set(last_in.values()))
        look_again(systems, INGESTION, rfcs)
        if (left := sum(row["documents"] for row in plan_reindex(systems, rfcs).plan)) > len(result.errors):
            result.caveat = f"{left:,} gap(s) stay open. {_NOT_SHOWN if refreshed else _NOT_REFRESHED}"
        return result


def rehearse(systems: Systems, rfcs: Sequence[str]) -> Rehearsal:
    """Builds documents that the index already has, and compares. Writes nothing."""
    layout = _layout(systems, rfcs)
    conventions = _conventions(systems, layout, rfcs)
    stored = {
        (rfc, normalise(key_of(document, one.uuid.path))): document
        for rfc in rfcs
        for one in layout.mapped.values()
        for document in documents_of(systems.elk, one, rfc)
    }
    compared, counts, examples = dict.fromkeys(rfcs, 0), Counter[tuple[str, str]](), {}
    with scratch_work(systems) as work:
        work.load_rows(PAIRS, [{"rfc": rfc, "uuid": uuid} for rfc, uuid in stored])
        for (rfc, uuid), ours in _build(work, conventions) if stored else ():
            theirs = stored[rfc, uuid]
            compared[rfc] += 1
            found = [
                ("_index", theirs.index if theirs.index in layout.names[ours.index] else ours.index, theirs.index),
                ("_id", ours.id if conventions[rfc].id_of else theirs.id, theirs.id),
                ("_routing", ours.routing, theirs.routing),
                *differences(orjson.loads(orjson.dumps(ours.source)), theirs.source, conventions[rfc].properties),
            ]
            for name, built, there in found:
                if built != there:
                    counts[rfc, name] += 1
                    examples[rfc, name] = {"built": repr(built)[:60], "stored": repr(there)[:60]}
    rows = [{"rfc": key[0], "field": key[1], "documents": n, **examples[key]} for key, n in counts.most_common()]
    return Rehearsal(compared, rows)


def _layout(systems: Systems, rfcs: Sequence[str]) -> Layout:
    if not rfcs:
        raise Refused("Name the RFCs to reindex.")
    require_known(systems, [INGESTION], rfcs)
    return read_layout(systems.elk)


def _conventions(systems: Systems, layout: Layout, rfcs: Sequence[str]) -> dict[str, Conventions]:
    conventions = {rfc: conventions_for(systems.elk, layout, rfc) for rfc in rfcs}
    for own_index in sorted({one.own_index for one in conventions.values() if not one.id_of}):
        systems.announce(
            f"The documents of {own_index} do not have their uuid as _id, so a later write of the same invoice will sit"
            " beside ours."
        )
    return conventions


def _await_refresh(systems: Systems, layout: Layout, uuids: set[str]) -> None:
    deadline = time.monotonic() + REFRESH_WAIT.total_seconds()
    while time.monotonic() < deadline:
        if uuids <= {uuid for batch in find(systems.elk, layout, uuids) for uuid in batch["uuid"].to_pylist()}:
            return
        time.sleep(0.5)


def _build(work: WorkArea, conventions: Mapping[str, Conventions]) -> Iterator[tuple[tuple[str, str], Document]]:
    """A document, with its RFC and uuid, for each row of the work's `pairs` that the log has."""
    systems = work.systems
    LOG.require(systems)
    mapped = {name.lower() for one in conventions.values() for name in one.properties} - {"load_dts"}
    # BigQuery bills by the column, so only those that some index maps are read.
    columns = [col.name for col in systems.warehouse.columns(LOG.table(systems.settings)) or () if col.name in mapped]
    text = sql_text("invoices/repair/newest_rows.sql").replace(
        "logged.*", ", ".join(f"logged.`{name}`" for name in columns)
    )
    work.naming(log=LOG.table(systems.settings)).build_from("newest_rows", text)
    for row in work.read("newest_rows"):
        keys = {name.lower(): value for name, value in row.items()}
        uuid, rfc = str(keys["uuid"]), str(keys["rfc"])
        its = conventions[normalise(rfc)]
        yield (normalise(rfc), normalise(uuid)), its.document(uuid, rfc, source_from(row, its.properties))
