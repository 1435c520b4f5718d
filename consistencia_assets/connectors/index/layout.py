"""Which indices hold invoices, and which of them is an RFC's own."""

from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.connectors.index.cluster import Cluster
from consistencia_assets.core.errors import SystemFault

UUID, RFC, ISSUED, UPDATED = "uuid.keyword", "rfc.keyword", "issuedat", "updatedat"
_DATES = ("date", "date_nanos")
_FIELD_TYPES = {UUID: ("keyword",), RFC: ("keyword",), ISSUED: _DATES, UPDATED: _DATES}


@dataclass(frozen=True)
class Layout:
    # The name of the index of every RFC that has none of its own.
    shared: str
    # For each index and alias, the indices that it stands for.
    names: Mapping[str, tuple[str, ...]]

    @property
    def indices(self) -> list[str]:
        return sorted({index for indices in self.names.values() for index in indices})

    def home(self, rfc: str) -> str:
        name = f"{self.shared}-{rfc}"
        return name if name in self.names else self.shared


def read_layout(cluster: Cluster) -> Layout:
    """The indices behind ELK_INDICES, each proved open and mapped as the comparison needs.

    A search would pass in silence over a closed index, a pattern that matches nothing and a field
    that is not mapped.
    """
    reply = cluster.call(lambda es: es.indices.resolve_index(name=cluster.patterns, expand_wildcards="open,closed"))
    names = {alias["name"]: tuple(alias["indices"]) for alias in reply["aliases"]}
    for index in reply["indices"]:
        if "closed" in index["attributes"]:
            raise SystemFault("elk", f"The index {index['name']} is closed. Open it, or narrow ELK_INDICES.")
        names[index["name"]] = (index["name"],)
    if reply.get("data_streams"):
        raise SystemFault("elk", "ELK_INDICES matches a data stream. Name only indices and aliases.")
    layout = Layout(cluster.patterns[0].rstrip("*-"), names)
    named = [pattern for pattern in cluster.patterns if "*" not in pattern and not pattern.startswith("-")]
    for name in (layout.shared, *named):
        if name not in names:
            raise SystemFault(
                "elk", f"The index {name} does not exist. Check ELK_INDICES: the shared index goes first."
            )
    for index in layout.indices:
        _require_fields(cluster, index)
    return layout


def _require_fields(cluster: Cluster, index: str) -> None:
    mapped = cluster.call(lambda es: es.field_caps(index=index, fields=list(_FIELD_TYPES)))["fields"]
    for field, usable in _FIELD_TYPES.items():
        if field not in mapped:
            raise SystemFault("elk", f"The index {index} has no field {field}.")
        for kind, abilities in mapped[field].items():
            if kind not in usable:
                raise SystemFault("elk", f"In the index {index}, {field} is {kind}, and must be {usable[0]}.")
            if not abilities["aggregatable"]:
                raise SystemFault("elk", f"In the index {index}, {field} has no doc values.")
