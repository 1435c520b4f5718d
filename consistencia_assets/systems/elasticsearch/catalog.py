"""Resolves names and patterns to indices, with the mapping of each index and the names to read it by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.elasticsearch.cluster import MOST_HITS, Cluster, Json


@dataclass(frozen=True)
class Index:
    """The definition of one index."""

    name: str
    # The names that a search of this index uses: its own name, or its aliases, whose filters and routing then apply.
    read_by: tuple[str, ...]
    mappings: Json
    # The definition of each alias that points to it and that a pattern matched.
    aliases: Json
    # The most hits that a reply may hold, and the most values that a query may list.
    page_size: int
    # The index's settings under the key `index`, such as `number_of_shards`.
    settings: Json

    @property
    def is_read_directly(self) -> bool:
        """Whether a search names the index itself, and not an alias."""
        return self.read_by == (self.name,)

    @property
    def identity(self) -> str:
        """An id that changes when the index is created again under the same name, or is restored in place."""
        return f"{self.settings.get('uuid')}/{self.settings.get('history', {}).get('uuid', '')}"


@dataclass(frozen=True)
class Catalog:
    """The indices that some patterns matched at one moment."""

    # For each index or alias that matched, the names of the indices behind it.
    names: Mapping[str, tuple[str, ...]]
    indices: Mapping[str, Index]
    # The patterns, and the name of the setting that they came from, which errors quote.
    patterns: Sequence[str]
    setting: str

    def require_unchanged(self, cluster: Cluster) -> None:
        """Raises if an index was replaced or an alias has moved since this catalog was read.

        Call it after a read. A read through an alias that has moved finds nothing, and would look complete.
        """
        now = read_catalog(cluster, self.patterns, self.setting)
        for name in self.names:
            if self._identities_behind(name) != now._identities_behind(name):
                raise SystemFault("elk", f"The index {name} was replaced while it was being read.", transient=True)

    def _identities_behind(self, name: str) -> dict[str, str]:
        """The `Index.identity` of each index behind an index's or alias's name."""
        return {index: self.indices[index].identity for index in self.names.get(name, ())}


def read_catalog(cluster: Cluster, patterns: Sequence[str], setting: str = "ELK_INDICES") -> Catalog:
    """Asks the cluster for the indices that the patterns match. `setting` tells in errors where the patterns came from.

    It raises for a closed or missing index, which a search would pass over in silence.
    """
    found = cluster.call(lambda es: es.indices.resolve_index(name=patterns, expand_wildcards="open,closed"))
    aliases = {alias["name"]: tuple(alias["indices"]) for alias in found["aliases"]}
    matched = {index["name"]: (index["name"],) for index in found["indices"]}
    for index in found["indices"]:
        if "closed" in index["attributes"]:
            raise _closed_error(index["name"], setting)
    if found.get("data_streams"):
        raise SystemFault("elk", f"{setting} matches a data stream. Name only indices and aliases.")
    names = aliases | matched
    # A pattern that starts with - excludes indices. Those patterns are left out here, because an excluded index is
    # still read through an alias that is not excluded.
    included = [pattern for pattern in patterns if not pattern.startswith("-")]
    for name in included:
        if "*" not in name and name not in names:
            raise SystemFault("elk", f"The index {name} does not exist. Check {setting}.")
    described = cluster.call(lambda es: es.indices.get(index=included)).body

    def describe(name: str) -> Index:
        """The definition of one index, with only those of its aliases that the patterns matched."""
        if name not in described:  # A wildcard leaves out the closed indices of the aliases that it matches.
            raise _closed_error(name, setting)
        defined, settings = described[name].get("aliases", {}), described[name]["settings"]["index"]
        its_aliases = {alias: defined.get(alias, {}) for alias in sorted(aliases) if name in aliases[alias]}
        limits = [int(settings.get(limit, MOST_HITS)) for limit in ("max_result_window", "max_terms_count")]
        read_by = _read_by(name, its_aliases, included, is_matched=name in matched)
        return Index(name, read_by, described[name]["mappings"], its_aliases, min(MOST_HITS, *limits), settings)

    indices = {
        name: describe(name) for name in sorted({index_name for behind in names.values() for index_name in behind})
    }
    return Catalog(names, indices, patterns, setting)


def _closed_error(index: str, setting: str) -> SystemFault:
    return SystemFault("elk", f"The index {index} is closed. Open it, or narrow {setting}.")


def _read_by(index: str, aliases: Json, patterns: Sequence[str], *, is_matched: bool) -> tuple[str, ...]:
    """The names by which to search the index, so that we see the same documents as its usual readers.

    `is_matched` says that a pattern matched the index itself, and not only one of its aliases.
    """
    # These aliases show only some of the index's documents.
    limiting = [name for name, alias in aliases.items() if "filter" in alias or "search_routing" in alias]
    # The pattern `things-*` also matches the index `things-v2`. But if that index is behind the alias `things`, its
    # readers see only what the alias lets through. An alias counts as in front of the index if a pattern is exactly its
    # name, or if the index's name starts with it.
    in_front = {name for name in aliases if name in patterns or index.startswith(name)}
    if index not in patterns and in_front and in_front.issubset(limiting):
        return tuple(limiting)
    # A role may be allowed to read an alias and not the indices behind it.
    return (index,) if is_matched else tuple(aliases)
