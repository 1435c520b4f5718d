"""How an index's own documents are written, so that the pipeline's next write replaces ours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import BLANKS
from consistencia_assets.invoices.index.documents import rfc_query, spellings_of
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Json
from consistencia_assets.systems.elasticsearch.fields import source_value
from consistencia_assets.systems.elasticsearch.queries import any_of
from consistencia_assets.systems.elasticsearch.writing import Document, sample

_SAMPLE = 200

# Gives a document's `_id` or routing from its uuid or RFC, as spelt.
Rule = Callable[[str], str | None]


def _trimmed(key: str) -> str:
    return key.strip(BLANKS)


def _upper_case(key: str) -> str:
    return normalise(key).upper()


_ID_RULES: tuple[Rule, ...] = (_trimmed, normalise, _upper_case)
_ROUTING_RULES: tuple[Rule, ...] = (normalise, _upper_case, _trimmed, str, str.lower, lambda key: None)


@dataclass(frozen=True)
class Conventions:
    # The index or alias to write to.
    own_index: str
    # The mapping of each field to write, with an `example` of its values where there is one.
    properties: Json
    # None if the ids are not made from the uuid, as when the server generates them.
    id_of: Rule | None
    ids_are_uuids: bool
    routing_of: Rule
    # Why no document can be routed like the others, if none can.
    unknown_routing: str | None

    def document(self, uuid: str, rfc: str, source: Json) -> Document:
        own_id = _trimmed(uuid) if self.ids_are_uuids else f"{_trimmed(uuid)}-{normalise(rfc)}"
        return Document(self.own_index, (self.id_of and self.id_of(uuid)) or own_id, self.routing_of(rfc), source)


def conventions_for(cluster: Cluster, layout: Layout, rfc: str) -> Conventions:
    """From the RFC's documents in its index, or else that index's others, or else those of the likest index."""
    own_index = layout.own_index(rfc)
    target = _write_index(layout, own_index)
    shared = layout.names[layout.shared]
    likest = sorted(
        layout.mapped.values(),
        key=lambda one: (one is not target, one.index.name not in layout.names[own_index], one.index.name in shared),
    )
    model, documents = next(_samples(cluster, likest, rfc), (target, []))

    own = target.index.mappings.get("properties", {})
    # An index that has never had a document may have no mapping yet.
    mapped_like = target if own else model
    # Another index's date formats do not hold here, where such a date would be mapped as text.
    properties = dict(own) or {
        name: {option: value for option, value in mapping.items() if option != "format"}
        for name, mapping in model.index.mappings.get("properties", {}).items()
    }
    # What a run compares is written even where it is not mapped.
    for field in (mapped_like.uuid, mapped_like.rfc, mapped_like.issued, mapped_like.updated):
        if field.path.lower() != field.name:
            raise Refused(
                f"In the index {target.index.name}, {field.name} is an alias of {field.path}, and reindex writes fields"
                " only under their names in the log. Use reprocess instead."
            )
        if not field.type and field.name not in mapped_like.lacking:
            properties[field.path] = {}
    if model is mapped_like or model.index.mappings == mapped_like.index.mappings:
        properties = _with_examples(properties, [document.source for document in documents])

    ids = [(key_of(document, model.uuid.path), document.id) for document in documents]
    routings = [(key_of(document, model.rfc.path), document.routing) for document in documents]
    routing_of = _rule(_ROUTING_RULES, routings)
    needs_routing = own_index == layout.shared or target.index.mappings.get("_routing", {}).get("required")
    if fixed := target.index.aliases.get(own_index, {}).get("index_routing"):
        routing_of = lambda key: str(fixed)  # noqa: E731
    elif needs_routing and model.index.name not in layout.names[own_index] and not (routing_of and routing_of(rfc)):
        routing_of = normalise
    unknown = None if routing_of else _unknown_routing(model, routings)
    return Conventions(
        own_index, properties, _rule(_ID_RULES, ids), model.ids_are_uuids, routing_of or normalise, unknown
    )


def documents_of(cluster: Cluster, one: InvoiceIndex, rfc: str) -> list[Document]:
    """Some of the RFC's documents in the index."""
    query = rfc_query(cluster, one, [rfc])
    if not query and (one.rfc.searched or one.rfc.type == "text"):
        query = any_of(*({"match": {one.rfc.searched or one.rfc.path: spelt}} for spelt in spellings_of(rfc)))
    found = sample(cluster, one.index, _SAMPLE, query)
    return [document for document in found if normalise(key_of(document, one.rfc.path)) == rfc]


def key_of(document: Document, path: str) -> str:
    return source_value(document.source, path) or ""


def _write_index(layout: Layout, own_index: str) -> InvoiceIndex:
    behind = [layout.mapped[name] for name in layout.names[own_index]]
    marked = [one for one in behind if one.index.aliases.get(own_index, {}).get("is_write_index")]
    if not marked and len(behind) > 1:
        raise Refused(
            f"The alias {own_index} stands for several indices. Mark one with is_write_index, or use reprocess."
        )
    return (marked or behind)[0]


def _samples(
    cluster: Cluster, indices: Sequence[InvoiceIndex], rfc: str
) -> Iterator[tuple[InvoiceIndex, list[Document]]]:
    for one in indices:
        documents = documents_of(cluster, one, rfc) or sample(cluster, one.index, _SAMPLE)
        paths = (one.uuid.path, one.rfc.path)
        if invoices := [found for found in documents if all(normalise(key_of(found, path)) for path in paths)]:
            yield one, invoices


def _rule(rules: Sequence[Rule], examples: Sequence[tuple[str, str | None]]) -> Rule | None:
    return next((rule for rule in rules if all(rule(key) == made for key, made in examples)), None)


def _unknown_routing(model: InvoiceIndex, routings: Sequence[tuple[str, str | None]]) -> str:
    seen = ", ".join(f"{routing!r} for the RFC {rfc!r}" for rfc, routing in list(dict.fromkeys(routings))[:3])
    return (
        f"The documents of {model.index.name} are not all routed by one spelling of their RFC, nor all without"
        f" routing{foreign(f': it has {seen}', '')}. Nothing was written. Use reprocess instead."
    )


def _with_examples(properties: Json, sources: Sequence[Any]) -> Json:
    described = {}
    for name, mapping in properties.items():
        given = [source.get(name) for source in sources if isinstance(source, dict)]
        values = [item for value in given for item in (value if isinstance(value, list) else [value]) if item]
        if "properties" in mapping:
            described[name] = {**mapping, "properties": _with_examples(mapping["properties"], values)}
        else:  # The longest, since many writers leave out a fraction that is 0.
            described[name] = {**mapping, "example": max(values, key=lambda value: len(str(value)), default=None)}
    return described
