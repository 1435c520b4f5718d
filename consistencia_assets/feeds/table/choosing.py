"""Chooses which columns of the source a feed copies, and under which names. It refuses what cannot be copied."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, cast

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.compare.tables.plan import make_plan
from consistencia_assets.compare.values import Rule
from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.cursor import Cursor
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.inferring import InferredTypes
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import MOST_COLUMNS, Field, Kind, Selection, Side
from consistencia_assets.systems.untyped_rows import untyped_field
from consistencia_assets.systems.warehouse_table import OWN_COLUMNS
from consistencia_assets.warehouse.work import WorkArea


def choose_columns(systems: Systems, copy: TableCopy, position: Position, stored_names: Collection[str]) -> Layout:
    """Asks the source for its columns, and returns the layout (columns, key and cursor) that a new copy would have.

    `stored_names` has the columns that the copy has now, in lower case. The declaration may go on naming such a column
    after the source has dropped it. Any other name that the source lacks is refused as a mistake.
    """
    fields, identity = copy.source.fields_and_identity(systems)
    renamed_to = {name.lower(): new_name.lower() for name, new_name in copy.rename.items()}
    if not fields or any(field.is_untyped for field in fields):
        source = _with_inferred_types(copy, fields, position, stored_names, renamed_to)
        copy, fields = replace(copy, source=source), source.fields(systems)
    label, fields_by_name = copy.source.label, {field.name: field for field in fields}
    source_names = {name.lower() for name in fields_by_name}
    # Each column passes for text while names are looked up, so that none is refused for its type at that point.
    as_text = [replace(field, kind="text") for field in fields_by_name.values()]

    def find(*names: str) -> list[Field]:
        """The source's columns of these names, in any letter case.

        They are planned as a comparison's key, because the planner suggests the right name for a misspelt one.
        """
        return [fields_by_name[rule.source.name] for rule in _key_rules(systems, label, as_text, names)]

    def without_dropped(names: Collection[str]) -> list[str]:
        """The names, without those that the source has dropped and the copy still has."""
        in_the_copy = {name for name in names if renamed_to.get(name.lower(), name.lower()) in stored_names}
        return [name for name in names if name.lower() in source_names or name not in in_the_copy]

    keys = find(*copy.key)
    if typed := [field.name for field in find(*without_dropped(copy.as_text)) if field.kind != "text"]:
        raise Refused(f"In {label}, {typed[0]} has a type of its own, so it cannot be in `as_text`.")
    # The cursor is the column by which a load tells which rows are new. This list has one column or none.
    cursors = find(copy.cursor) if copy.cursor else []
    # `ignore_if_present` is shared by all the feeds of a project, so this source need not have those columns.
    shared_ignore = [name for name in copy.ignore_if_present if name.lower() in source_names]
    ignored = find(*without_dropped(copy.ignore), *shared_ignore)
    if ignored_keys := [field.name for field in keys if field in ignored]:
        raise Refused(f"{ignored_keys[0]} is part of the key, so it cannot be ignored.")

    wanted = [*(field for field in fields_by_name.values() if not field.only_if_named), *cursors]
    if copy.columns is not None:
        wanted = [*find(*without_dropped(copy.columns)), *cursors]
    # The columns that are copied besides the key, in the source's order.
    values = [field for field in fields_by_name.values() if field in wanted and field not in (*keys, *ignored)]
    if len(keys) + len(values) > MOST_COLUMNS:
        raise Refused(f"{label} has over {MOST_COLUMNS:,} columns to copy. Name fewer, with `columns` or `ignore`.")

    new_names = {find(name)[0]: copy.rename[name] for name in without_dropped(copy.rename)}
    columns = [CopiedColumn.of(field, new_names.get(field, field.name), systems.warehouse) for field in keys + values]
    _require_copiable(systems, label, columns)
    for column in columns[: len(keys)]:
        if column.field.kind == "json" or column.type == "FLOAT64":
            raise Refused(f"In {label}, {column.field.name} is {column.field.type_name}, which cannot be a key.")
    cursor = Cursor(cursors[0]) if cursors else None
    if cursor and (not cursor.is_usable or cursor.field in ignored):
        raise Refused(
            f"In {label}, {cursor.field.name} ({cursor.field.type_name}) cannot be the cursor."
            " Choose a number, a time or a date that is not ignored, or none."
        )
    # Partitions by key lower only BigQuery's bill, so a copy on DuckDB has none.
    return Layout(
        copy=copy,
        fields=tuple(fields_by_name.values()),
        columns=tuple(columns),
        keys=_key_rules(systems, label, [column.field for column in columns], copy.key),
        cursor=cursor,
        ignored=tuple(field.name for field in ignored),
        identity=identity,
        position=position,
        is_partitioned_by_key=systems.warehouse.bills_by_partition and bool(copy.key),
    )


def _with_inferred_types(
    copy: TableCopy,
    fields: Sequence[Field],
    position: Position,
    stored_names: Collection[str],
    renamed_to: Mapping[str, str],
) -> InferredTypes:
    """The source with a kind for each untyped column. `renamed_to` has the copy's name for each renamed column."""
    # `position.types` has the kind of each column of the copy, and then its type there.
    types = {name: source_type for name, source_type in position.types.items() if name.lower() in stored_names}
    kinds = {name.lower(): cast(Kind, source_type.split()[0]) for name, source_type in types.items()}
    if all(field.may_be_omitted for field in fields):
        # JSON names a column only in the rows that have it, so one that no row has now is empty, and not dropped.
        present = {renamed_to.get(field.name.lower(), field.name.lower()) for field in fields}
        absent = [position.renamed_from.get(name.lower(), name) for name in types if name.lower() not in present]
        fields = [*fields, *(untyped_field(name, (), ()) for name in absent)]
    if not fields:
        raise Refused(f"{copy.source.label} has no row yet, so its columns are not known. Nothing was loaded.")
    earlier = {field.name: kinds.get(renamed_to.get(field.name.lower(), field.name.lower())) for field in fields}
    as_text = {name.casefold() for name in copy.as_text}
    earlier |= {field.name: "text" for field in fields if field.name.casefold() in as_text}
    return InferredTypes.of(copy.source, fields, {name: kind for name, kind in earlier.items() if kind}, copy.key)


@dataclass(frozen=True)
class _ColumnsOnly(Side):
    """A side for planning alone. It gives columns that are already known, which spares a connection to the source."""

    source_label: str
    columns: Sequence[Field]

    system = "warehouse"

    @property
    def label(self) -> str:
        return self.source_label

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self.columns

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> NoReturn:
        raise NotImplementedError


def _key_rules(systems: Systems, label: str, fields: Sequence[Field], key: tuple[str, ...]) -> tuple[Rule, ...]:
    """The rule by which the engine would compare each column of `key`, in a table that has these fields."""
    side = _ColumnsOnly(label, fields)
    return make_plan(systems, Comparison(side, side, key, columns=())).keys


def _require_copiable(systems: Systems, label: str, columns: Sequence[CopiedColumn]) -> None:
    """Refuses a column whose type cannot be read, or whose name the copy cannot have."""
    remedy = "Give it another name in `rename`, or name it in `ignore`."
    # The warehouses ignore the case of a name. This says what has taken each name so far.
    taken_by = {name: f"the feed's own {name}" for name in OWN_COLUMNS}
    for column in columns:
        field = column.field
        if field.kind == "unreadable":
            raise Refused(
                f"In {label}, {field.name} is {field.type_name}, which cannot be copied. Name it in `ignore`."
            )
        if other := taken_by.get(column.name.lower()):
            raise Refused(f"In {label}, the warehouse cannot tell {field.name} from {other}. {remedy}")
        if systems.warehouse.refuses_name(column.name):
            raise Refused(f"BigQuery lets no column be called {column.name}, as one of {label} would be. {remedy}")
        taken_by[column.name.lower()] = field.name
