"""Learns from an index's documents how the pipeline writes them: their `_id`, their routing and their fields.

`reindex` writes its documents in the same way, so that the pipeline's next write of an invoice replaces ours and does
not sit beside it.

In a `Layout`, `names` gives the indices behind each name or alias, and `mapped` has each index that is read, by its
name. `shared` is the name of the shared index.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import BLANKS
from consistencia_assets.invoices.index.documents import key_variants, rfc_query
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Json
from consistencia_assets.systems.elasticsearch.fields import source_value
from consistencia_assets.systems.elasticsearch.queries import any_of
from consistencia_assets.systems.elasticsearch.writing import Document, sample

_SAMPLE_SIZE = 200

# Makes a document's `_id` from its uuid, or its routing from its RFC. It gets the key as the log has it, and a result
# of None means that the document has no routing.
Rule = Callable[[str], str | None]
# A uuid or an RFC of a stored document, and the `_id` or the routing that the pipeline gave that document.
_Example = tuple[str, str | None]


def _trim(key: str) -> str:
    return key.strip(BLANKS)


def _to_upper_case(key: str) -> str:
    return normalise(key).upper()


def _always(routing: str | None) -> Rule:
    """The rule that gives every document the same routing."""
    return lambda key: routing


# The rules that a pipeline may follow. The first that fits every sampled document is taken. `str` is the rule that
# takes the RFC as it is, and `normalise` trims it and puts it in lower case.
_ID_RULES: tuple[Rule, ...] = (_trim, normalise, _to_upper_case)
_ROUTING_RULES: tuple[Rule, ...] = (normalise, _to_upper_case, _trim, str, str.lower, _always(None))


@dataclass(frozen=True)
class Conventions:
    """How to write the documents of one RFC."""

    # The index or alias to write to.
    own_index: str
    # The mapping of each field to write. Where sampled documents have the field, `example` is one of its values.
    properties: Json
    # None means that no rule makes the stored ids from the uuid, as when the server generates them.
    id_of: Rule | None
    # Whether the index keeps one document for a uuid. Otherwise it may keep one for each of the invoice's two parties.
    ids_are_uuids: bool
    routing_of: Rule
    # If no rule fits the routing of the stored documents, this is the message that says so, and nothing may be written.
    unknown_routing: str | None

    def document(self, uuid: str, rfc: str, source: Json) -> Document:
        """The document to write for an invoice, given its keys as the log has them and its fields."""
        document_id = self.id_of(uuid) if self.id_of else None
        # If no rule fits the stored ids, ours is still made from the keys, so that a second reindex adds no duplicate.
        if not document_id:
            document_id = _trim(uuid) if self.ids_are_uuids else f"{_trim(uuid)}-{normalise(rfc)}"
        return Document(self.own_index, document_id, self.routing_of(rfc), source)


def conventions_for(cluster: Cluster, layout: Layout, rfc: str) -> Conventions:
    """Learns the conventions for an RFC from a sample of stored documents: its own if it has any, or else others'."""
    own_index = layout.own_index(rfc)
    target = _write_index(layout, own_index)
    sampled, documents = _choose_sample(cluster, layout, target, rfc)
    properties = _properties_to_write(target, sampled, documents)
    ids = [(text_at(document, sampled.uuid.path), document.id) for document in documents]
    routings = [(text_at(document, sampled.rfc.path), document.routing) for document in documents]

    routing_of = _first_fitting_rule(_ROUTING_RULES, routings)
    if alias_routing := target.index.aliases.get(own_index, {}).get("index_routing"):
        # An alias that has a routing of its own imposes it on every write.
        routing_of = _always(str(alias_routing))
    elif sampled.index.name not in layout.names[own_index]:
        # The sample is from another index, which may do without the routing that the target needs.
        needs_routing = own_index == layout.shared or target.index.mappings.get("_routing", {}).get("required")
        if needs_routing and not (routing_of and routing_of(rfc)):
            routing_of = normalise
    return Conventions(
        own_index=own_index,
        properties=properties,
        id_of=_first_fitting_rule(_ID_RULES, ids),
        ids_are_uuids=sampled.ids_are_uuids,
        routing_of=routing_of or normalise,
        unknown_routing=None if routing_of else _describe_unknown_routing(sampled, routings),
    )


def sample_of_rfc(cluster: Cluster, index: InvoiceIndex, rfc: str) -> list[Document]:
    """A sample of the documents that the index has of one RFC."""
    query = rfc_query(cluster, index, [rfc])
    if not query and (index.rfc.searched or index.rfc.type == "text"):
        # No exact query is possible on this field. A match may find other RFCs too, which are dropped below.
        field = index.rfc.searched or index.rfc.path
        query = any_of(*({"match": {field: variant}} for variant in key_variants(rfc)))
    found = sample(cluster, index.index, _SAMPLE_SIZE, query)
    return [document for document in found if normalise(text_at(document, index.rfc.path)) == rfc]


def text_at(document: Document, path: str) -> str:
    """The value of one of the document's fields, or an empty text if the document lacks the field."""
    return source_value(document.source, path) or ""


def _write_index(layout: Layout, own_index: str) -> InvoiceIndex:
    """The index that receives a write to `own_index`, which may be an alias."""
    behind = [layout.mapped[name] for name in layout.names[own_index]]
    marked = [index for index in behind if index.index.aliases.get(own_index, {}).get("is_write_index")]
    if not marked and len(behind) > 1:
        raise Refused(
            f"The alias {own_index} stands for several indices. Mark one with is_write_index, or use reprocess."
        )
    return (marked or behind)[0]


def _choose_sample(
    cluster: Cluster, layout: Layout, target: InvoiceIndex, rfc: str
) -> tuple[InvoiceIndex, list[Document]]:
    """The index that most resembles the target among those that have invoices, and a sample of its documents.

    The target itself is tried first, then the other indices behind its alias, then other clients' own indices, and the
    shared index last. In each, the RFC's own documents are preferred. If all are empty, this returns the target and no
    documents.
    """
    own_names, shared_names = layout.names[layout.own_index(rfc)], layout.names[layout.shared]

    def distance(index: InvoiceIndex) -> tuple[bool, bool, bool]:
        return index is not target, index.index.name not in own_names, index.index.name in shared_names

    for index in sorted(layout.mapped.values(), key=distance):
        documents = sample_of_rfc(cluster, index, rfc) or sample(cluster, index.index, _SAMPLE_SIZE)
        with_both_keys = [
            document
            for document in documents
            if normalise(text_at(document, index.uuid.path)) and normalise(text_at(document, index.rfc.path))
        ]
        if with_both_keys:
            return index, with_both_keys
    return target, []


def _properties_to_write(target: InvoiceIndex, sampled: InvoiceIndex, documents: Sequence[Document]) -> Json:
    """The mapping of each field that is written to `target`. `documents` are the sample from the index `sampled`."""
    mapped_like, properties = target, dict(target.index.mappings.get("properties", {}))
    if not properties:
        # An index that has never had a document may have no mapping yet, so the sampled index's is used. Its date
        # formats are dropped, because the target would map a date in such a format as text.
        mapped_like = sampled
        for name, mapping in sampled.index.mappings.get("properties", {}).items():
            properties[name] = {option: value for option, value in mapping.items() if option != "format"}
    for field in (mapped_like.uuid, mapped_like.rfc, mapped_like.issued, mapped_like.updated):
        # `name` is the field's name in the log, and `path` is where the documents have it.
        if field.path.lower() != field.name:
            raise Refused(
                f"In the index {target.index.name}, {field.name} is an alias of {field.path}, and reindex writes fields"
                " only under their names in the log. Use reprocess instead."
            )
        # Runs read these four fields, so each is written even if it is not mapped, unless the documents lack it too.
        if not field.type and field.name not in mapped_like.lacking:
            properties[field.path] = {}
    # The sampled values show how to write a field only if they were written under the same mapping.
    if sampled.index.mappings == mapped_like.index.mappings:
        return _with_examples(properties, [document.source for document in documents])
    return properties


def _with_examples(properties: Json, sources: Sequence[Any]) -> Json:
    """The mapping, in which each field, nested ones too, has as `example` one of its values in `sources`, or None."""
    described = {}
    for name, mapping in properties.items():
        values = []
        for source in sources:
            value = source.get(name) if isinstance(source, dict) else None
            values += [item for item in (value if isinstance(value, list) else [value]) if item]
        if "properties" in mapping:
            described[name] = {**mapping, "properties": _with_examples(mapping["properties"], values)}
        else:
            # The longest value shows the format best, since many writers leave out a fraction of a second that is 0.
            described[name] = {**mapping, "example": max(values, key=lambda value: len(str(value)), default=None)}
    return described


def _first_fitting_rule(rules: Sequence[Rule], examples: Sequence[_Example]) -> Rule | None:
    for rule in rules:
        if all(rule(key) == result for key, result in examples):
            return rule
    return None


def _describe_unknown_routing(sampled: InvoiceIndex, routings: Sequence[_Example]) -> str:
    seen = ", ".join(f"{routing!r} for the RFC {rfc!r}" for rfc, routing in list(dict.fromkeys(routings))[:3])
    return (
        f"The documents of {sampled.index.name} are not all routed by one spelling of their RFC, nor all without"
        f" routing{foreign(f': it has {seen}', '')}. Nothing was written. Use reprocess instead."
    )
