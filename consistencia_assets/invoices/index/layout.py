"""Which indices hold invoices, which of them is an RFC's own, and how each maps an invoice's fields.

"Own" has a wide sense here: the shared index is the own index of every RFC that has no dedicated one.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.elasticsearch.catalog import Catalog, Index, read_catalog
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.systems.elasticsearch.dates import keeps_seconds
from consistencia_assets.systems.elasticsearch.fields import Field, TimeField, source_value, text_field, time_field
from consistencia_assets.systems.elasticsearch.sampling import is_in_any_document, sample_hits
from consistencia_assets.warehouse.interface import Column

_UUID_LENGTH, _RFC_LENGTH = 36, 13
# Three letters for a company or four for a person, a date of six digits, and three more characters.
_RFC_SHAPE = r"[a-zñ&]{3,4}\d{6}[a-z\d]{3}"


@dataclass(frozen=True)
class InvoiceIndex:
    """One index, and how it holds the fields of an invoice."""

    index: Index
    uuid: Field
    rfc: Field
    issued: TimeField
    updated: TimeField
    # Of the four fields above, the name of each for which neither a sample of the documents nor a search shows a value.
    lacking: tuple[str, ...]
    is_empty: bool
    # Whether the index keeps `updatedat` to the second, which is needed to tell that a document is out of date.
    has_updatedat: bool
    # Whether at least half of the sampled documents have their uuid as `_id`. Such an index can hold only one document
    # for an invoice between two of our clients, although the invoice belongs to both. It is true for an empty index.
    ids_are_uuids: bool
    # The RFCs in a sample of the documents.
    rfcs: frozenset[str]
    # The compared values to read, which `with_values` sets. Each Field has the name of its column in the work tables.
    values: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The indices behind ELK_INDICES, and the part that each of them plays."""

    # The name of the index, or alias, for every RFC that has no dedicated index.
    shared: str
    catalog: Catalog
    # The indices that are read, by name.
    mapped: Mapping[str, InvoiceIndex]
    # The indices that match ELK_INDICES and are not read, because they look like what a reindex has left behind.
    old_generations: tuple[str, ...] = ()
    # The columns of the compared values in the work tables, which `with_values` sets.
    value_columns: tuple[Column, ...] = ()

    @property
    def names(self) -> Mapping[str, tuple[str, ...]]:
        """For each index or alias that ELK_INDICES matches, the names of the indices behind it."""
        return self.catalog.names

    @property
    def indices(self) -> list[str]:
        """The names of the indices that are read."""
        return sorted(self.mapped)

    def own_index(self, rfc: str) -> str:
        """The name of the index or alias in which the RFC's invoices belong."""
        return self.owners.get(rfc, self.shared)

    def not_checked(self) -> Iterator[str]:
        """Sentences for the reader of a run's result, on what the run cannot see in these indices."""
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
        """The indices in which invoices belong: those behind the shared name, and those behind each RFC's own name."""
        return sorted({index for name, indices in self.names.items() if self.is_own_name(name) for index in indices})

    def is_own_name(self, name: str) -> bool:
        """Whether the name is the shared one, or the shared one followed by something in the shape of an RFC."""
        return bool(re.fullmatch(f"{re.escape(self.shared)}(-{_RFC_SHAPE})?", unicodedata.normalize("NFC", name)))

    @cached_property
    def owners(self) -> dict[str, str]:
        """For each RFC that has a dedicated index, the name of that index or alias. The key '' has the shared one."""
        prefix = f"{self.shared}-"
        dedicated = [name for name in self.names if name.startswith(prefix)]
        return {unicodedata.normalize("NFC", name.removeprefix(prefix)): name for name in dedicated} | {"": self.shared}

    @cached_property
    def exclusive(self) -> dict[str, str]:
        """For each index whose documents count for only one RFC, that RFC.

        Such an index is named `<shared>-<rfc>`, and either its sample has a document of that RFC, or the ending has the
        shape of an RFC. An ending may have that shape by chance. The user says so by adding the index to ELK_INDICES,
        and the shape alone then does not count.
        """
        return {
            index: owner
            for owner, name in self.owners.items()
            for index in self.names[name]
            if index in self.mapped and index not in self.names[self.shared]
            if owner in self.mapped[index].rfcs or (self.is_own_name(name) and not self.is_named(index))
        }

    def is_named(self, index: str) -> bool:
        """Whether ELK_INDICES matches the index by something other than the wildcard for the RFCs' own indices."""
        chosen = [
            pattern for pattern in self.catalog.patterns if pattern not in (f"{self.shared}*", f"{self.shared}-*")
        ]
        names = [name for name, indices in self.names.items() if index in indices]
        return any(fnmatchcase(name, pattern) for name in names for pattern in chosen)


def read_layout(cluster: Cluster) -> Layout:
    """Finds the indices behind ELK_INDICES, and checks that each is open and readable.

    A search alone would pass in silence over a pattern that matches nothing, and over a field that is not mapped.
    """
    catalog = read_catalog(cluster, cluster.patterns)
    # The first pattern of ELK_INDICES names the shared index, as `invoices`, `invoices*` or `invoices-*`.
    shared = cluster.patterns[0].rstrip("*-")
    if shared not in catalog.names:
        raise SystemFault("elk", f"The index {shared} does not exist. Check ELK_INDICES: the shared index goes first.")
    layout = Layout(shared, catalog, {name: _inspect(cluster, index) for name, index in catalog.indices.items()})
    # An own index whose documents all lack a key or a date is refused, since it would make every invoice look lost. Any
    # other index is not, because it may hold documents that are not invoices.
    for name, indices in layout.names.items():
        if layout.is_own_name(name):
            for index in indices:
                _require_keys(layout.mapped[index])
    old = tuple(name for name in layout.mapped if _is_old_generation(layout, name))
    return replace(
        layout, mapped={name: one for name, one in layout.mapped.items() if name not in old}, old_generations=old
    )


def _is_old_generation(layout: Layout, index: str) -> bool:
    """Whether the index looks like one that a reindex has left behind, such as `invoices-v1`.

    Such an index has invoices, belongs to no RFC, and is matched only by the wildcard for the RFCs' own indices.
    """
    one, names = layout.mapped[index], [name for name, indices in layout.names.items() if index in indices]
    # An index whose documents lack a key is still read, so that they reach the quarantine. That is safe, since such a
    # document can never pass for a lost invoice.
    if one.is_empty or {one.uuid.name, one.rfc.name} & set(one.lacking):
        return False
    # The index of an RFC that has an unusual shape is recognized by the RFC in its documents.
    is_own = any(map(layout.is_own_name, names)) or any(layout.owners.get(rfc) in names for rfc in one.rfcs)
    return not (layout.is_named(index) or is_own)


def _inspect(cluster: Cluster, index: Index) -> InvoiceIndex:
    """Learns how the index holds invoices, from its mapping and a sample of its documents."""
    uuid, rfc = text_field(index, "uuid", _UUID_LENGTH), text_field(index, "rfc", _RFC_LENGTH)
    issued, updated = time_field(index, "issuedat"), time_field(index, "updatedat")
    fields = (uuid, rfc, issued, updated)
    hits = sample_hits(cluster, index, fields)

    def sampled(field: Field) -> list[str]:
        return [value for hit in hits if (value := source_value(hit.get("_source", {}), field.path))]

    lacking = [
        field.name for field in fields if hits and not (sampled(field) or is_in_any_document(cluster, index, field))
    ]
    # An empty index has only its mapping to go by, in which a field that is not mapped has no `type`.
    stores_updatedat = updated.name not in lacking if hits else bool(updated.type)
    ids = [(hit["_id"], source_value(hit.get("_source", {}), uuid.path)) for hit in hits]
    id_is_uuid = [normalise(document_id) == normalise(key) for document_id, key in ids if key]
    return InvoiceIndex(
        index,
        *fields,
        lacking=tuple(lacking),
        is_empty=not hits,
        has_updatedat=stores_updatedat and keeps_seconds(updated.format, sampled(updated)),
        ids_are_uuids=2 * sum(id_is_uuid) >= len(id_is_uuid),
        rfcs=frozenset(filter(None, map(normalise, sampled(rfc)))),
    )


def _require_keys(one: InvoiceIndex) -> None:
    """Raises if the index has documents, and none of them has a uuid, or an RFC, or an `issuedat`."""
    for field in (one.uuid, one.rfc, one.issued):
        if field.name in one.lacking:
            raise SystemFault(
                "elk",
                f"The index {one.index.name} has documents, but no field {field.name}. If it has another name there,"
                f" add a field alias named {field.name} to the mapping. Otherwise check ELK_INDICES.",
            )
