"""Which columns of the source a feed copies, and under which names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.compare.tables.plan import make_plan
from consistencia_assets.compare.values import Rule
from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.cursor import Cursor
from consistencia_assets.feeds.table.sides import Staged
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import MOST_COLUMNS, Field, Identity
from consistencia_assets.systems.warehouse_table import OWN_COLUMNS


@dataclass(frozen=True)
class Chosen:
    # All that the source has, in its order.
    fields: tuple[Field, ...]
    # The key's come first.
    columns: tuple[CopiedColumn, ...]
    keys: tuple[Rule, ...]
    cursor: Cursor | None
    # The source's names of those that `ignore` leaves out.
    ignored: tuple[str, ...]
    identity: Identity | None


def choose_columns(systems: Systems, copy: Copy, in_the_copy: Collection[str]) -> Chosen:
    """`in_the_copy` has names in lower case. The declaration may still name those after the source has dropped them."""
    listed, identity = copy.source.fields_and_identity(systems)
    label, fields = copy.source.label, {field.name: field for field in listed}
    present = {name.lower() for name in fields}
    stored_as = {name.lower(): stored.lower() for name, stored in copy.rename.items()}
    # The engine finds columns by name, and says which are misspelt. What cannot be copied is refused below.
    as_text = Staged(copy.source, [replace(field, kind="text") for field in fields.values()])

    def find(*names: str) -> list[Field]:
        rules = make_plan(systems, Comparison(as_text, as_text, names, ())).keys
        return [fields[rule.source.name] for rule in rules]

    def unless_dropped(names: Collection[str]) -> list[str]:
        dropped = {name for name in names if stored_as.get(name.lower(), name.lower()) in in_the_copy}
        return [name for name in names if name.lower() in present or name not in dropped]

    keys, cursors = find(*copy.key), find(copy.cursor) if copy.cursor else []
    ignored = find(*unless_dropped(copy.ignore), *(one for one in copy.ignore_if_present if one.lower() in present))
    if ignored_keys := [field.name for field in keys if field in ignored]:
        raise Refused(f"{ignored_keys[0]} is part of the key, so it cannot be ignored.")
    wanted = list(fields.values()) if copy.columns is None else [*find(*unless_dropped(copy.columns)), *cursors]
    values = [field for field in fields.values() if field in wanted and field not in (*keys, *ignored)]
    if len(keys) + len(values) > MOST_COLUMNS:
        raise Refused(f"{label} has over {MOST_COLUMNS:,} columns to copy. Name fewer, with `columns` or `ignore`.")
    renamed = {find(name)[0]: copy.rename[name] for name in unless_dropped(copy.rename)}
    columns = tuple(CopiedColumn.of(one, renamed.get(one, one.name), systems.warehouse) for one in (*keys, *values))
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
    typed = Staged(copy.source, [column.field for column in columns])
    rules = make_plan(systems, Comparison(typed, typed, copy.key, ())).keys
    return Chosen(tuple(fields.values()), columns, rules, cursor, tuple(field.name for field in ignored), identity)


def _require_copiable(systems: Systems, label: str, columns: Sequence[CopiedColumn]) -> None:
    taken = {name: f"the feed's own {name}" for name in OWN_COLUMNS}
    for column in columns:
        field, remedy = column.field, "Give it another name in `rename`, or name it in `ignore`."
        if field.kind == "unreadable":
            raise Refused(
                f"In {label}, {field.name} is {field.type_name}, which cannot be copied. Name it in `ignore`."
            )
        if other := taken.get(column.name.lower()):
            raise Refused(f"In {label}, the warehouse cannot tell {field.name} from {other}. {remedy}")
        if systems.warehouse.refuses_name(column.name):
            raise Refused(f"BigQuery lets no column be called {column.name}, as one of {label} would be. {remedy}")
        taken[column.name.lower()] = field.name
