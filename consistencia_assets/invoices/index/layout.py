"""Which indices hold invoices, which of them is an RFC's own, and how each maps an invoice's fields."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.elasticsearch.catalog import Catalog, Index, read_catalog
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Json
from consistencia_assets.systems.elasticsearch.dates import keeps_seconds
from consistencia_assets.systems.elasticsearch.fields import Field, TimeField, source_value, text_field, time_field
from consistencia_assets.systems.elasticsearch.paging import scope
from consistencia_assets.warehouse.interface import Column

_UUID_LENGTH, _RFC_LENGTH = 36, 13
_RFC_SHAPE = r"[a-zñ&]{3,4}\d{6}[a-z\d]{3}"
_SAMPLE = 100


@dataclass(frozen=True)
class InvoiceIndex:
    index: Index
    uuid: Field
    rfc: Field
    issued: TimeField
    updated: TimeField
    # The fields of which neither a sample of its documents nor a search shows a value.
    lacking: tuple[str, ...]
    is_empty: bool
    # Whether it can tell, to the second, that a document is out of date.
    has_updatedat: bool
    # If so, it can hold only one document of an invoice between two clients.
    ids_are_uuids: bool
    # Those of a sample of its documents.
    rfcs: frozenset[str]
    # Each is named after its column in the work tables.
    values: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Layout:
    # The name of the index of every RFC that has none of its own.
    shared: str
    catalog: Catalog
    mapped: Mapping[str, InvoiceIndex]
    # The indices that match ELK_INDICES and are not read, because they look like an old generation.
    old_generations: tuple[str, ...] = ()
    value_columns: tuple[Column, ...] = ()

    @property
    def names(self) -> Mapping[str, tuple[str, ...]]:
        return self.catalog.names

    @property
    def indices(self) -> list[str]:
        return sorted(self.mapped)

    def own_index(self, rfc: str) -> str:
        return self.owners.get(rfc, self.shared)

    def not_checked(self) -> Iterator[str]:
        """What a run cannot see in these indices, for whoever reads its result."""
        for name in self.old_generations:
            yield (
                f"The index {name} is neither the shared one nor an RFC's own, so its documents do not count as"
                f" present. If they should, add {name} to ELK_INDICES. If not, add -{name}."
            )
        for name, owner in self.exclusive.items():
            if self.mapped[name].rfcs and owner not in self.mapped[name].rfcs:
                yield (
                    f"The index {name} is named like the own index of {owner}, but has documents of other RFCs, which"
                    f" do not count as present there. If they should, add {name} to ELK_INDICES."
                )
        for name, one in self.mapped.items():
            if keys := [field for field in one.lacking if field != one.updated.name]:
                yield (
                    f"The index {name} has no {' or '.join(keys)}, so its documents are not compared."
                    f" If it holds no invoices, add -{name} to ELK_INDICES."
                )
            elif not one.has_updatedat and not one.is_empty:
                yield (
                    f"The index {name} has no updatedat to the second, so its documents are not checked for being"
                    " out of date."
                )

    @property
    def own_indices(self) -> list[str]:
        """The shared one, and each RFC's."""
        return sorted({index for name, indices in self.names.items() if self.holds_invoices(name) for index in indices})

    def holds_invoices(self, name: str) -> bool:
        return bool(re.fullmatch(f"{re.escape(self.shared)}(-{_RFC_SHAPE})?", unicodedata.normalize("NFC", name)))

    @cached_property
    def owners(self) -> dict[str, str]:
        """Each RFC that has an index of its own, with its name. The shared one is under ''."""
        prefix = f"{self.shared}-"
        dedicated = [name for name in self.names if name.startswith(prefix)]
        return {unicodedata.normalize("NFC", name.removeprefix(prefix)): name for name in dedicated} | {"": self.shared}

    @cached_property
    def exclusive(self) -> dict[str, str]:
        """Each index in which only one RFC's invoices are read, with that RFC.

        An index whose name has the shape of an RFC only by chance is not among them if ELK_INDICES names it.
        """
        return {
            index: owner
            for owner, name in self.owners.items()
            for index in self.names[name]
            if index in self.mapped and index not in self.names[self.shared]
            if owner in self.mapped[index].rfcs or (self.holds_invoices(name) and not self.is_named(index))
        }

    def is_named(self, index: str) -> bool:
        """Whether ELK_INDICES reaches it by anything but a wildcard for the RFCs' own indices."""
        chosen = [one for one in self.catalog.patterns if one not in (f"{self.shared}*", f"{self.shared}-*")]
        names = [name for name, indices in self.names.items() if index in indices]
        return any(fnmatchcase(name, pattern) for name in names for pattern in chosen)


def read_layout(cluster: Cluster) -> Layout:
    """The indices behind ELK_INDICES, each proved open and readable.

    A search would pass in silence over a pattern that matches nothing and a field that is not mapped.
    """
    catalog = read_catalog(cluster, cluster.patterns)
    shared = cluster.patterns[0].rstrip("*-")
    if shared not in catalog.names:
        raise SystemFault("elk", f"The index {shared} does not exist. Check ELK_INDICES: the shared index goes first.")
    layout = Layout(shared, catalog, {name: _mapped(cluster, index) for name, index in catalog.indices.items()})
    # Elsewhere, documents without a key are strays. Here, they would turn every invoice into a loss.
    for name, indices in layout.names.items():
        if layout.holds_invoices(name):
            for index in indices:
                _require_keys(layout.mapped[index])
    old = tuple(name for name in layout.mapped if _is_old_generation(layout, name))
    return replace(
        layout, mapped={name: one for name, one in layout.mapped.items() if name not in old}, old_generations=old
    )


def _is_old_generation(layout: Layout, index: str) -> bool:
    """Whether it has invoices, and only a wildcard for the RFCs' own indices reaches it, as with `invoices-v1`."""
    one, names = layout.mapped[index], [name for name, indices in layout.names.items() if index in indices]
    # Documents that lack a key make no invoice present, and the quarantine should still get them.
    if one.is_empty or {one.uuid.name, one.rfc.name} & set(one.lacking):
        return False
    # An RFC of an unusual shape is known by its documents.
    is_own = any(map(layout.holds_invoices, names)) or any(layout.owners.get(rfc) in names for rfc in one.rfcs)
    return not (layout.is_named(index) or is_own)


def _mapped(cluster: Cluster, index: Index) -> InvoiceIndex:
    uuid, rfc = text_field(index, "uuid", _UUID_LENGTH), text_field(index, "rfc", _RFC_LENGTH)
    issued, updated = time_field(index, "issuedat"), time_field(index, "updatedat")
    fields = (uuid, rfc, issued, updated)
    hits = _sample(cluster, index, fields)
    seen = {f.name: [value for hit in hits if (value := source_value(hit.get("_source", {}), f.path))] for f in fields}
    lacking = tuple(f.name for f in fields if hits and not (seen[f.name] or _exists(cluster, index, f)))
    is_kept = updated.name not in lacking if hits else bool(updated.type)
    has_updatedat = is_kept and keeps_seconds(updated.format, seen[updated.name])
    ids = [(hit["_id"], source_value(hit.get("_source", {}), uuid.path)) for hit in hits]
    same = [normalise(document_id) == normalise(key) for document_id, key in ids if key]
    rfcs = frozenset(filter(None, map(normalise, seen[rfc.name])))
    return InvoiceIndex(index, *fields, lacking, not hits, has_updatedat, 2 * sum(same) >= len(same), rfcs)


def has_values(cluster: Cluster, index: Index, fields: Sequence[Field]) -> set[str]:
    """The names of the fields of which a sample of the documents, or else a search, shows a value."""
    sources = [hit.get("_source", {}) for hit in _sample(cluster, index, fields)] if fields else []
    return {f.name for f in fields if any(source_value(one, f.path) for one in sources) or _exists(cluster, index, f)}


def _sample(cluster: Cluster, index: Index, fields: Sequence[Field]) -> list[Json]:
    paths = [field.path for field in fields if field.in_source]
    reply = cluster.search(**scope([index]), size=min(_SAMPLE, index.page_size), source=paths or False)
    return list(reply["hits"]["hits"])


def _exists(cluster: Cluster, index: Index, field: Field) -> bool:
    """A template may map a field that no document has."""
    if not field.type:
        return False
    query = {"exists": {"field": field.doc_values or field.searched or field.path}}
    return bool(cluster.search(**scope([index], query), size=1, source=False)["hits"]["hits"])


def _require_keys(one: InvoiceIndex) -> None:
    for field in (one.uuid, one.rfc, one.issued):
        if field.name in one.lacking:
            raise SystemFault(
                "elk",
                f"The index {one.index.name} has documents, but no field {field.name}. If it has another name there,"
                f" add a field alias named {field.name} to the mapping. Otherwise check ELK_INDICES.",
            )
