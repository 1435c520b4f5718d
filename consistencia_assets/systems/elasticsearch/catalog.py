"""What a list of names and patterns stands for: its indices, their mappings, and the names to read each by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.elasticsearch.cluster import MOST_HITS, Cluster, Json


@dataclass(frozen=True)
class Index:
    name: str
    # What a search names: the index, or its aliases, whose filters and routing then apply.
    read_by: tuple[str, ...]
    mappings: Json
    # The definition of each alias that points to it.
    aliases: Json
    # The most hits that a reply may hold, and the most values that a query may list.
    page_size: int
    # Those under `index`.
    settings: Json

    @property
    def is_read_directly(self) -> bool:
        return self.read_by == (self.name,)

    @property
    def identity(self) -> str:
        """Another for a new index of the same name, and for one that is restored in place."""
        return f"{self.settings.get('uuid')}/{self.settings.get('history', {}).get('uuid', '')}"


@dataclass(frozen=True)
class Catalog:
    # For each index and alias that matched, the indices that it stands for.
    names: Mapping[str, tuple[str, ...]]
    indices: Mapping[str, Index]
    patterns: Sequence[str]
    setting: str

    def require_unchanged(self, cluster: Cluster) -> None:
        """For after a read. Through an alias that has moved, it finds nothing and looks complete."""
        now = read_catalog(cluster, self.patterns, self.setting)
        for name in self.names:
            if self._behind(name) != now._behind(name):
                raise SystemFault("elk", f"The index {name} was replaced while it was being read.", transient=True)

    def _behind(self, name: str) -> dict[str, str]:
        return {index: self.indices[index].identity for index in self.names.get(name, ())}


def read_catalog(cluster: Cluster, patterns: Sequence[str], setting: str = "ELK_INDICES") -> Catalog:
    """Raises for a closed index, which a search would pass over in silence. `setting` is where the patterns are."""
    found = cluster.call(lambda es: es.indices.resolve_index(name=patterns, expand_wildcards="open,closed"))
    aliases = {alias["name"]: tuple(alias["indices"]) for alias in found["aliases"]}
    matched = {index["name"]: (index["name"],) for index in found["indices"]}
    for index in found["indices"]:
        if "closed" in index["attributes"]:
            raise _closed(index["name"], setting)
    if found.get("data_streams"):
        raise SystemFault("elk", f"{setting} matches a data stream. Name only indices and aliases.")
    names = aliases | matched
    # Without the exclusions: an excluded index is still read through an alias that is not.
    included = [pattern for pattern in patterns if not pattern.startswith("-")]
    for name in included:
        if "*" not in name and name not in names:
            raise SystemFault("elk", f"The index {name} does not exist. Check {setting}.")
    described = cluster.call(lambda es: es.indices.get(index=included)).body

    def describe(name: str) -> Index:
        if name not in described:  # A wildcard leaves out the closed indices of the aliases that it matches.
            raise _closed(name, setting)
        defined, settings = described[name].get("aliases", {}), described[name]["settings"]["index"]
        its_aliases = {alias: defined.get(alias, {}) for alias in sorted(aliases) if name in aliases[alias]}
        limits = [int(settings.get(limit, MOST_HITS)) for limit in ("max_result_window", "max_terms_count")]
        read_by = _read_by(name, its_aliases, included, is_matched=name in matched)
        return Index(name, read_by, described[name]["mappings"], its_aliases, min(MOST_HITS, *limits), settings)

    indices = {name: describe(name) for name in sorted({one for all_ in names.values() for one in all_})}
    return Catalog(names, indices, patterns, setting)


def _closed(index: str, setting: str) -> SystemFault:
    return SystemFault("elk", f"The index {index} is closed. Open it, or narrow {setting}.")


def _read_by(index: str, aliases: Json, patterns: Sequence[str], *, is_matched: bool) -> tuple[str, ...]:
    limiting = [name for name, alias in aliases.items() if "filter" in alias or "search_routing" in alias]
    # `things-*` matches `things-v2` too, but if that stands behind the alias `things`, its readers see the alias.
    in_front = {name for name in aliases if name in patterns or index.startswith(name)}
    if index not in patterns and in_front and in_front.issubset(limiting):
        return tuple(limiting)
    # A role may cover an alias and not its indices.
    return (index,) if is_matched else tuple(aliases)
