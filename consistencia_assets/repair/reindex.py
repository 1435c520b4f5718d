"""Creates missing documents straight from the log. It needs no pipeline, and never overwrites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice

import orjson

from consistencia_assets.connectors.index import writing
from consistencia_assets.connectors.index.layout import Layout, read_layout
from consistencia_assets.connectors.index.writing import Document
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row, Schema
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.keys import BLANKS, normalise
from consistencia_assets.gaps.states import gather_open_gaps, open_gaps_by_rfc, state_parameters
from consistencia_assets.layers.ingestion.layer import INGESTION
from consistencia_assets.repair.documents import differences, source_from
from consistencia_assets.repair.scope import repair_turn, require_known
from consistencia_assets.repair.verify import look_again
from consistencia_assets.store import columns as c
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work, scratch_work, sql_text

PAIRS = Schema("pairs", (c.RFC, c.UUID))

_SAMPLE = 200
_BULK = 500


@dataclass
class Reindexed:
    # rfc, index and documents.
    plan: list[Row]
    applied: bool = False
    created: int = 0
    already_there: int = 0
    # rfc, _id and error, for each document that the index refused.
    errors: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Rehearsal:
    # For each RFC, how many of its documents were built again and compared.
    compared: dict[str, int]
    # rfc, field, documents, and one example as built and as stored.
    differences: list[Row]


def plan_reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    layout = _layout(systems, rfcs)
    gaps = [row for row in open_gaps_by_rfc(systems) if row["layer"] == INGESTION.name and row["rfc"] in rfcs]
    return Reindexed([{"rfc": g["rfc"], "index": layout.home(g["rfc"]), "documents": g["abiertos"]} for g in gaps])


def reindex(systems: Systems, rfcs: Sequence[str]) -> Reindexed:
    layout = _layout(systems, rfcs)
    with repair_turn(systems), scratch_work(systems, **state_parameters(systems.settings)) as work:
        for rfc in rfcs:
            _require_same_routing(systems, layout, rfc)
        look_again(systems, INGESTION, rfcs)
        result = Reindexed(plan_reindex(systems, rfcs).plan, applied=True)
        if not (total := gather_open_gaps(work.given(layer=INGESTION.name, all_rfcs=False, rfcs=rfcs))):
            return result
        documents = _build(work.naming(pairs=work.table("open_gaps")), layout, rfcs)
        while batch := list(islice(documents, _BULK)):
            for document, (status, reason) in zip(batch, writing.create(systems.elk, batch), strict=True):
                result.created += status == 201
                result.already_there += status == 409
                if status not in (201, 409):
                    result.errors.append({"rfc": document.routing, "_id": document.id, "error": reason})
            systems.progress("Creating documents", result.created + result.already_there, total)
        look_again(systems, INGESTION, rfcs)
        return result


def rehearse(systems: Systems, rfcs: Sequence[str]) -> Rehearsal:
    """Builds documents that the index already has, and compares. Writes nothing."""
    layout = _layout(systems, rfcs)
    stored = {_pair(document): document for rfc in rfcs for document in _documents_of(systems, layout, rfc)}
    mapping_of = cache(partial(writing.mapped_fields, systems.elk))
    compared, counts, examples = dict.fromkeys(rfcs, 0), Counter[tuple[str, str]](), {}
    with scratch_work(systems) as work:
        work.load_rows(PAIRS, [{"rfc": rfc, "uuid": uuid} for rfc, uuid in stored])
        for ours in _build(work, layout, rfcs) if stored else ():
            rfc, _ = pair = _pair(ours)
            theirs = stored[pair]
            compared[rfc] += 1
            found = [
                ("_index", theirs.index if theirs.index in layout.names[ours.index] else ours.index, theirs.index),
                ("_id", ours.id, theirs.id),
                ("_routing", ours.routing, theirs.routing),
                *differences(orjson.loads(orjson.dumps(ours.source)), theirs.source, mapping_of(ours.index)),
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


def _documents_of(systems: Systems, layout: Layout, rfc: str) -> list[Document]:
    return [found for found in writing.sample(systems.elk, layout.indices, _SAMPLE, rfc) if _pair(found)[0] == rfc]


def _require_same_routing(systems: Systems, layout: Layout, rfc: str) -> None:
    """Under another routing, the pipeline's next write would sit beside ours instead of replacing it."""
    documents = (
        _documents_of(systems, layout, rfc)
        or writing.sample(systems.elk, layout.names[layout.home(rfc)], _SAMPLE)
        or writing.sample(systems.elk, layout.indices, _SAMPLE)
    )
    for document in documents:
        if (ours := _pair(document)[0]) and document.routing != ours:
            raise Refused(
                f"The document {document.id} of {document.index} has the routing {document.routing!r}, where"
                f" reindex would use {ours!r}. Nothing was written. Use reprocess instead."
            )


def _build(work: Work, layout: Layout, rfcs: Sequence[str]) -> Iterator[Document]:
    """A document for each row of the work's `pairs` that the log has."""
    systems = work.systems
    LOG.require(systems)
    mappings = {home: writing.mapped_fields(systems.elk, home) for home in set(map(layout.home, rfcs))}
    mapped = {name.lower() for mapping in mappings.values() for name in mapping} - {"load_dts"}
    # BigQuery bills by the column, so only those that some index maps are read.
    columns = [col.name for col in systems.warehouse.columns(LOG.table(systems.settings)) or () if col.name in mapped]
    text = sql_text("repair/newest_rows.sql").replace("logged.*", ", ".join(f"logged.`{name}`" for name in columns))
    systems.warehouse.build(work.table("newest_rows"), work.bind("newest_rows", text))
    for row in work.read("newest_rows"):
        keys = {name.lower(): value for name, value in row.items()}
        rfc = normalise(str(keys["rfc"]))
        home = layout.home(rfc)
        yield Document(home, str(keys["uuid"]).strip(BLANKS), rfc, source_from(row, mappings[home]))


def _pair(document: Document) -> tuple[str, str]:
    return normalise(str(document.source.get("rfc") or "")), normalise(str(document.source.get("uuid") or ""))
