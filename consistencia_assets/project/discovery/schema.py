"""Proposes the feeds of a whole schema, each under a name that is free, and each after the feeds that it refers to.

The *declaration* is what consistencia.yaml has already. A *reference* is a feed's check that each value of a column is
in a column of another table, its *parent*. One is proposed for each foreign key that can be checked in that way.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from consistencia_assets.project.declaration import Declaration, is_reserved
from consistencia_assets.project.discovery.proposal import Proposal, propose
from consistencia_assets.project.discovery.undeclared import undeclared_tables
from consistencia_assets.project.discovery.words import first_free, plain_name
from consistencia_assets.project.feeds import FeedSpec, reference_name
from consistencia_assets.project.values import as_tuple
from consistencia_assets.systems.catalog import Catalog, ForeignKey, TableName
from consistencia_assets.systems.side import MOST_COLUMNS

# This leaves room for a prefix and a number, within the 60 characters that a feed's name may have.
_LONGEST_NAME = 50


@dataclass(frozen=True)
class Discovery:
    """What `discover` found in one schema."""

    connection: str
    schema: str
    # The proposed feeds, in the order in which they should load.
    proposals: Sequence[Proposal]
    # The names of the tables that get no feed, by the reason, which is a plural such as "views".
    left_out: Mapping[str, Sequence[str]]


def discover(catalog: Catalog, typed_schema: str, dataset: str, declaration: Declaration) -> Discovery:
    """Proposes a feed into `dataset` for each table of the schema that the declaration does not have yet."""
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
    for listed in sorted(tables, key=lambda table: table.name.name != plain_name(table.name.name)):
        table = listed.name
        # Each of these is None, or names the kind of table that gets no feed, such as "views".
        if reason := listed.needless_as or listed.unreadable_as or _why_unnameable(catalog, table):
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
    """The declared feeds that read a table of this catalog, by that table."""
    own = [feed for feed in declaration.feeds.values() if str(feed.source.connection).upper() == catalog.connection]
    return {table: feed for feed in own if feed.source.table and (table := catalog.locate(feed.source.table))}


def _why_unnameable(catalog: Catalog, table: TableName) -> str | None:
    """The reason to leave the table out if a declaration could not name it, or else None.

    A declaration refuses a name that looks like a URL, and reads an accent only in its composed form.
    """
    if "://" in str(table) or catalog.locate(str(table)) != table:
        return "tables whose name a declaration cannot hold"
    return None


def _free_names(table: TableName, dataset: str, names: set[str], targets: set[str]) -> tuple[str, str]:
    """A name for the table's feed that is not among `names`, and a target that is not among `targets`."""
    plain = plain_name(table.name)[:_LONGEST_NAME].rstrip("_") or "table"
    qualified = plain_name(f"{table.schema}_{plain}")[:_LONGEST_NAME].rstrip("_")
    # Every name that starts with prove_feeds_ is reserved, so adding a number to such a name would never free it.
    if not qualified[0].isalpha() or qualified.startswith("prove_feeds"):
        qualified = f"table_{qualified}"
    name = first_free(lambda tried: tried in names or is_reserved(tried) or not tried[0].isalpha(), plain, qualified)
    return name, first_free(lambda tried: tried.lower() in targets, f"{dataset}.{plain}", f"{dataset}.{name}")


def _parents_first(proposals: Mapping[TableName, Proposal]) -> list[Proposal]:
    """The proposals, each after those that it refers to.

    In a circle of references, one table has to precede its parent.
    """
    parents = {
        table: sorted({key.parent for key in proposals[table].foreign_keys} & proposals.keys() - {table})
        for table in sorted(proposals)
    }
    while True:
        try:
            return [proposals[table] for table in TopologicalSorter(parents).static_order()]
        except CycleError as error:
            # The error lists the tables of the circle, each before its child. Dropping one link breaks the circle.
            parent, child = error.args[1][:2]
            parents[child].remove(parent)


@dataclass(frozen=True)
class _ParentCopy:
    """The copy of a table that a foreign key refers to."""

    target: str
    # Gives a source column's name in the copy, or None if the column is not copied.
    column: Callable[[str], str | None]


def _add_references(ordered: Sequence[Proposal], declared: Mapping[TableName, FeedSpec]) -> None:
    """Adds to each proposal a reference for each of its foreign keys, or a note on why that key cannot be checked."""
    # The tables whose copies are whole by the time that a proposal loads. A feed with `where` copies only some rows.
    loaded = {table: _declared_copy(feed) for table, feed in declared.items() if not feed.source.where}
    proposed = {proposal.table for proposal in ordered}
    for proposal in ordered:
        # A feed's checks run after its load, so a table can refer to itself.
        loaded[proposal.table] = _ParentCopy(proposal.target, proposal.copied.get)
        for key in proposal.foreign_keys:
            if key.parent in loaded:
                obstacle = _add_reference(proposal, key, loaded[key.parent])
            elif key.parent in proposed:
                obstacle = "the tables refer to each other in a circle, and that one loads later"
            else:
                obstacle = "no feed copies all of that table"
            if obstacle:
                proposal.notes.append(f"{', '.join(key.columns)} is not checked against {key.parent}: {obstacle}.")


def _add_reference(proposal: Proposal, key: ForeignKey, parent: _ParentCopy) -> str | None:
    """Adds the reference to the proposal and returns None, or returns the reason why it cannot."""
    if len(key.columns) > 1:
        return "a reference has only one column"
    column, parent_column = proposal.copied.get(key.columns[0]), parent.column(key.parent_columns[0])
    if not (column and parent_column):
        return "one of the two columns is not copied"
    if reference_name(column) in map(reference_name, proposal.references):
        return "another of its references would have the same name"
    proposal.references[column] = f"{parent.target}.{parent_column}"
    return None


def _declared_copy(feed: FeedSpec) -> _ParentCopy:
    """Describes the copy that an existing feed makes, so that a proposed feed can refer to it."""

    def column(name: str) -> str | None:
        is_chosen = not feed.columns or name in (*feed.columns, *as_tuple(feed.key))
        return feed.rename.get(name, name) if is_chosen and name not in as_tuple(feed.ignore) else None

    return _ParentCopy(feed.target, column)
