"""Which indices hold invoices, which of them is an RFC's own, and how each maps an invoice's fields."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from consistencia_assets.connectors.index.catalog import Index, read_catalog
from consistencia_assets.connectors.index.cluster import Cluster
from consistencia_assets.connectors.index.fields import Field, TimeField, source_value, text_field, time_field
from consistencia_assets.connectors.index.paging import scope
from consistencia_assets.core.errors import SystemFault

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
    # The fields that it has documents without, and neither maps nor shows in a sample.
    lacking: tuple[str, ...]

    @property
    def has_updatedat(self) -> bool:
        """Whether it can tell that a document is out of date."""
        is_there = not self.updated.is_absent and self.updated.name not in self.lacking
        return is_there and self.updated.is_precise_to_the_second


@dataclass(frozen=True)
class Layout:
    # The name of the index of every RFC that has none of its own.
    shared: str
    # For each index and alias, the indices that it stands for.
    names: Mapping[str, tuple[str, ...]]
    mapped: Mapping[str, InvoiceIndex]

    @property
    def indices(self) -> list[str]:
        return sorted(self.mapped)

    def home(self, rfc: str) -> str:
        return self._composed_names.get(f"{self.shared}-{rfc}", self.shared)

    def not_checked(self) -> Iterator[str]:
        """What a run cannot see in these indices, for whoever reads its result."""
        for name, one in self.mapped.items():
            if keys := [field for field in one.lacking if field != one.updated.name]:
                yield (
                    f"The index {name} has no {' or '.join(keys)}, so its documents are not compared."
                    f" If it holds no invoices, add -{name} to ELK_INDICES."
                )
            elif one.updated.name in one.lacking or not one.updated.is_precise_to_the_second:
                yield (
                    f"The index {name} has no updatedat to the second, so its documents are not checked for being"
                    " out of date."
                )

    @cached_property
    def _composed_names(self) -> dict[str, str]:
        return {unicodedata.normalize("NFC", name): name for name in self.names}


def read_layout(cluster: Cluster) -> Layout:
    """The indices behind ELK_INDICES, each proved open and readable.

    A search would pass in silence over a pattern that matches nothing and a field that is not mapped.
    """
    catalog = read_catalog(cluster, cluster.patterns)
    shared = cluster.patterns[0].rstrip("*-")
    if shared not in catalog.names:
        raise SystemFault("elk", f"The index {shared} does not exist. Check ELK_INDICES: the shared index goes first.")
    layout = Layout(shared, catalog.names, {name: _mapped(cluster, index) for name, index in catalog.indices.items()})
    # Elsewhere, documents without a key are strays. Here, they would turn every invoice into a loss.
    for name, indices in layout.names.items():
        if re.fullmatch(f"{re.escape(shared)}(-{_RFC_SHAPE})?", unicodedata.normalize("NFC", name)):
            for index in indices:
                _require_keys(layout.mapped[index])
    return layout


def _mapped(cluster: Cluster, index: Index) -> InvoiceIndex:
    uuid, rfc = text_field(index, "uuid", _UUID_LENGTH), text_field(index, "rfc", _RFC_LENGTH)
    issued, updated = time_field(index, "issuedat"), time_field(index, "updatedat")
    lacking = [field for field in (uuid, rfc, issued, updated) if not field.type]
    if lacking:
        paths = [field.path for field in lacking if field.in_source]
        hits = cluster.search(**scope([index]), size=min(_SAMPLE, index.page_size), source=paths or False)
        sources = [hit.get("_source", {}) for hit in hits["hits"]["hits"]]
        lacking = [field for field in lacking if sources and not any(source_value(s, field.path) for s in sources)]
    return InvoiceIndex(index, uuid, rfc, issued, updated, tuple(field.name for field in lacking))


def _require_keys(one: InvoiceIndex) -> None:
    for field in (one.uuid, one.rfc, one.issued):
        if field.name in one.lacking:
            raise SystemFault(
                "elk",
                f"The index {one.index.name} has documents, but no field {field.name}. If it has another name there,"
                f" add a field alias named {field.name} to the mapping. Otherwise check ELK_INDICES.",
            )
