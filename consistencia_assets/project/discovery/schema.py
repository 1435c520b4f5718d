"""Proposes the feeds of a whole schema, each under a free name, and each after those that it refers to."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from consistencia_assets.project.declaration import Declaration, is_reserved
from consistencia_assets.project.discovery.proposal import Proposal, propose
from consistencia_assets.project.discovery.undeclared import undeclared_tables
from consistencia_assets.project.discovery.words import first_free, plain_name
from consistencia_assets.project.feeds import FeedSpec, reference_name
from consistencia_assets.project.sections import as_tuple
from consistencia_assets.systems.catalog import Catalog, ForeignKey, TableName
from consistencia_assets.systems.side import MOST_COLUMNS

# It leaves room for a prefix and a number, within the 60 characters that a feed's name may have.
_LONGEST_NAME = 50


@dataclass(frozen=True)
class Discovery:
    connection: str
    schema: str
    # In the order in which they load.
    proposals: Sequence[Proposal]
    # By the reason, which is a plural such as "views".
    left_out: Mapping[str, Sequence[str]]


def discover(catalog: Catalog, typed_schema: str, dataset: str, declaration: Declaration) -> Discovery:
    schema, left_out = catalog.schema_called(typed_schema), defaultdict[str, list[str]](list)
    declared = _declared_feeds(catalog, declaration)
    if here := sorted(table.name for table in declared if table.schema == schema):
        left_out["tables that have a feed already"] = here
    names = {*declaration.feeds, *declaration.comparisons}
    targets = {feed.target.lower() for feed in declaration.feeds.values()}
    shared_ignore = {name.lower() for name in as_tuple(declaration.feed_defaults.ignore)}
    proposals = {}
    tables = undeclared_tables(catalog, schema, declared, as_tuple(declaration.skip_tables))
    # A table whose name is plain already chooses first, so that `Orders` does not take the name of `orders`.
    for listed in sorted(tables, key=lambda one: one.name.name != plain_name(one.name.name)):
        table = listed.name
        if reason := listed.needless_as or listed.unreadable_as or _unnameable(catalog, table):
            left_out[reason].append(table.name)
            continue
        name, target = _free_names(table, dataset, names, targets)
        proposal = propose(table, catalog.details(table), name, target, shared_ignore)
        if not 0 < len(proposal.copied) <= MOST_COLUMNS:
            left_out[f"tables with no column to copy, or over {MOST_COLUMNS:,}"].append(table.name)
            continue
        proposals[table] = proposal
        names.add(name)
        targets.add(target.lower())
    ordered = _parents_first(proposals)
    _add_references(ordered, declared)
    return Discovery(catalog.connection, schema, ordered, left_out)


def _declared_feeds(catalog: Catalog, declaration: Declaration) -> dict[TableName, FeedSpec]:
    own = [one for one in declaration.feeds.values() if one.source.connection.upper() == catalog.connection]
    return {table: feed for feed in own if feed.source.table and (table := catalog.locate(feed.source.table))}


def _unnameable(catalog: Catalog, table: TableName) -> str | None:
    """A declaration refuses what looks like a URL, and reads an accent only in its composed form."""
    if "://" in str(table) or catalog.locate(str(table)) != table:
        return "tables whose name a declaration cannot hold"
    return None


def _free_names(table: TableName, dataset: str, names: set[str], targets: set[str]) -> tuple[str, str]:
    """The feed's name and its target."""
    plain = plain_name(table.name)[:_LONGEST_NAME].rstrip("_") or "table"
    qualified = plain_name(f"{table.schema}_{plain}")[:_LONGEST_NAME].rstrip("_")
    if not qualified[0].isalpha() or qualified.startswith("prove_feeds"):
        qualified = f"table_{qualified}"
    name = first_free(lambda one: one in names or is_reserved(one) or not one[0].isalpha(), plain, qualified)
    return name, first_free(lambda one: one.lower() in targets, f"{dataset}.{plain}", f"{dataset}.{name}")


def _parents_first(proposals: Mapping[TableName, Proposal]) -> list[Proposal]:
    """Where tables refer to each other in a circle, one of them has to load before its parent."""
    parents = {
        table: sorted({key.parent for key in proposals[table].foreign_keys} & proposals.keys() - {table})
        for table in sorted(proposals)
    }
    while True:
        try:
            return [proposals[table] for table in TopologicalSorter(parents).static_order()]
        except CycleError as error:
            parent, child = error.args[1][:2]
            parents[child].remove(parent)


@dataclass(frozen=True)
class _Copy:
    target: str
    # A source column's name in the copy. None if it is not copied.
    column: Callable[[str], str | None]


def _add_references(ordered: Sequence[Proposal], declared: Mapping[TableName, FeedSpec]) -> None:
    loaded = {table: _declared_copy(feed) for table, feed in declared.items() if not feed.source.where}
    proposed = {one.table for one in ordered}
    for proposal in ordered:
        # Its checks run after its load, so a table can refer to itself.
        loaded[proposal.table] = _Copy(proposal.target, proposal.copied.get)
        for key in proposal.foreign_keys:
            if key.parent in loaded:
                obstacle = _refer(proposal, key, loaded[key.parent])
            elif key.parent in proposed:
                obstacle = "the tables refer to each other in a circle, and that one loads later"
            else:
                obstacle = "no feed copies all of that table"
            if obstacle:
                proposal.notes.append(f"{', '.join(key.columns)} is not checked against {key.parent}: {obstacle}.")


def _refer(proposal: Proposal, key: ForeignKey, parent: _Copy) -> str | None:
    """Adds the reference, or returns why it cannot."""
    if len(key.columns) > 1:
        return "a reference has only one column"
    column, parent_column = proposal.copied.get(key.columns[0]), parent.column(key.parent_columns[0])
    if not (column and parent_column):
        return "one of the two columns is not copied"
    if reference_name(column) in map(reference_name, proposal.references):
        return "another of its references would have the same name"
    proposal.references[column] = f"{parent.target}.{parent_column}"
    return None


def _declared_copy(feed: FeedSpec) -> _Copy:
    def column(name: str) -> str | None:
        is_chosen = not feed.columns or name in (*feed.columns, *as_tuple(feed.key))
        return feed.rename.get(name, name) if is_chosen and name not in as_tuple(feed.ignore) else None

    return _Copy(feed.target, column)
