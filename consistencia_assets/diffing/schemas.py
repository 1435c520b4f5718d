"""The tables of a whole schema, such as `SHOP_URL:public.*`, and how those of two schemas are paired."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings
from consistencia_assets.project.typed_sides import local_path
from consistencia_assets.systems import places
from consistencia_assets.systems.catalog import TableName, listed
from consistencia_assets.systems.connections import connection_table, open_catalog
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Side
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table

_STILL_NEEDED = ("views", "foreign tables")


@dataclass(frozen=True)
class Member:
    """A table or a view of a schema."""

    side: Side
    # Why a copy of the schema is complete without it, as a plural such as "partitions". None means that it is not.
    needless_as: str | None = None


@dataclass(frozen=True)
class WholeSchema:
    label: str
    # A side that stands for any of its tables. It says which system and settings they need, and is never read.
    like: Side
    members: Callable[[Systems], Mapping[str, Member]]


def schema_named(typed: str, settings: Callable[[], Settings], where: str | None) -> WholeSchema | None:
    """The schema that the text names, or None if it names anything else, such as the files `./raw.*`."""
    if not typed.endswith("*") or typed.startswith(("index:", places.CLOUD)):
        return None
    path, part = local_path(typed)
    if part and re.fullmatch(r"(.+\.)?\*", part):
        return schema_of_a_file(typed, places.database_side(path, part, where))
    if named := re.fullmatch(r"([A-Za-z_]\w*):([^/]+)\.\*", typed):
        connection, schema = named.groups()
        like = connection_table(settings(), connection, typed, where)
        return WholeSchema(typed, like, partial(_tables_of_a_database, connection, schema, where))
    if re.fullmatch(r"([\w.:-]+\.)?[\w-]+\.\*", typed):
        # A table with no name stands for its dataset.
        dataset = Table.named(typed.removesuffix("*"))
        return WholeSchema(typed, WarehouseTable(dataset, where), partial(_tables_of_the_warehouse, dataset, where))
    return None


def schema_of_a_file(label: str, like: Any) -> WholeSchema:
    """The schema of a SQLite or DuckDB database. `like` is its table `*`, or `schema.*`."""

    def members(systems: Systems) -> dict[str, Member]:
        return {table.name: Member(replace(like, table=str(table))) for table in like.tables_beside(systems)}

    return WholeSchema(label, like, members)


def _tables_of_a_database(connection: str, schema: str, where: str | None, systems: Systems) -> dict[str, Member]:
    def side(name: TableName) -> Side:
        return connection_table(systems.settings, connection, str(name), where)

    with open_catalog(systems.settings, connection) as catalog:
        tables = catalog.tables(catalog.schema_called(schema))
    # A view needs no feed, but a schema that has lost one is no true copy.
    return {
        table.name.name: Member(side(table.name), None if table.needless_as in _STILL_NEEDED else table.needless_as)
        for table in tables
    }


def _tables_of_the_warehouse(dataset: Table, where: str | None, systems: Systems) -> dict[str, Member]:
    tables = systems.warehouse.tables(dataset.dataset, dataset.project)
    return {table.name: Member(WarehouseTable(table, where)) for table in tables}


@dataclass(frozen=True)
class Pair:
    """The tables of one name. A side that has no such table is None."""

    name: str
    source: Side | None
    target: Side | None


def pair_tables(systems: Systems, source: WholeSchema, target: WholeSchema) -> tuple[list[Pair], list[str]]:
    """Every pair in the order of their names, and a sentence for each kind of table that was left out."""
    ours, theirs = (_members(systems, schema) for schema in (source, target))
    pairs, left_out = [], defaultdict(list)
    for name, other in _paired_names(list(ours), list(theirs)):
        members = ours.get(name or ""), theirs.get(other or "")
        reasons = [member.needless_as for member in members if member]
        if all(reasons) and (len(reasons) == 1 or reasons[0] == reasons[1]):
            left_out[reasons[0]].append(name or other)
        else:
            pairs.append(Pair(str(name or other), *(member.side if member else None for member in members)))
    notes = [f"Not compared, as {reason}: {listed(names)}." for reason, names in left_out.items()]
    if not pairs:
        raise BadRequest(" ".join([f"{source.label} has no table to compare.", *notes]))
    return sorted(pairs, key=lambda pair: pair.name), notes


def _members(systems: Systems, schema: WholeSchema) -> Mapping[str, Member]:
    if not (members := schema.members(systems)):
        remedy = f" For files of this folder, write ./{schema.label}." if schema.like.warehouse_table else ""
        raise BadRequest(f"{schema.label} has no table. Check its name.{remedy}")
    return members


def _paired_names(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[str | None, str | None]]:
    """A name is paired with the same one or, if that leaves no doubt, with one in another letter case."""
    same = set(ours) & set(theirs)
    yield from ((name, name) for name in same)
    rest: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((ours, theirs)):
        for name in set(names) - same:
            rest[name.casefold()][side].append(name)
    for in_source, in_target in rest.values():
        if len(in_source) == len(in_target) == 1:
            yield in_source[0], in_target[0]
        else:
            yield from ((name, None) for name in in_source)
            yield from ((None, name) for name in in_target)
