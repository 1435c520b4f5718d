"""Sets the source's columns against the copy's, before anything is read or written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Comparison, Pairing, make_plan
from consistencia_assets.compare.values import Rule
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Column, Identifier
from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.columns import CopiedColumn
from consistencia_assets.feeds.copy import Copy
from consistencia_assets.feeds.cursor import Cursor
from consistencia_assets.feeds.position import Position
from consistencia_assets.feeds.sides import LiveRows, Staged
from consistencia_assets.sides.side import Field, Selected, Selection
from consistencia_assets.sides.warehouse import DELETED_AT, IS_LIVE
from consistencia_assets.store.work import Sql, WorkArea


@dataclass(frozen=True)
class Layout:
    copy: Copy
    # The key's come first. In queries they are c0, c1 and so on.
    columns: tuple[CopiedColumn, ...]
    # Their names in the source's order.
    order: tuple[str, ...]
    keys: tuple[Rule, ...]
    cursor: Cursor | None
    position: Position
    exists: bool = False
    # Of the copy: the columns that the source no longer has, and those that say where a row first came from.
    kept: tuple[str, ...] = ()
    rows: int = 0
    live_rows: int = 0
    highest_cursor: int | None = None

    @classmethod
    def of(cls, work: WorkArea, copy: Copy) -> "Layout":
        """Refuses a table that the feed did not make, and a key or a type that has changed."""
        # First, so that a write is refused if another came after anything that it rests on was read.
        position = Position.beside(work, copy.target)
        layout = _of_source(work.systems, copy, position)
        if (found := work.systems.warehouse.columns(copy.target)) is None:
            return layout
        require_owned(work.systems, copy)
        return layout._against(work, {column.name: column for column in found})

    @property
    def selection(self) -> Selection:
        return Selection(tuple(Selected(one.field, one.field.kind) for one in self.columns), len(self.keys))

    @property
    def comparison(self) -> Comparison:
        """The proof. A column that only says where a row came from is neither compared nor updated."""
        compared = tuple(Pairing(one.name) for one in self.columns if not one.field.only_if_named)
        live = LiveRows(self.copy, self.columns, [name for name in self.kept if name not in self.order])
        return Comparison(self.copy.source, live, self.copy.key, compared, self.copy.ignore)

    @property
    def start(self) -> int | str | None:
        """Where a load starts. None: it reads every row."""
        reached = self.position.reached
        if not self.live_rows or self.reaching(reached) != self.position or any(one.is_new for one in self.columns):
            return None
        if isinstance(reached, int):
            # The rows that set the position may have left the source or the copy.
            return None if self.highest_cursor is None else min(reached, self.highest_cursor)
        return reached

    def reaching(self, reached: int | str | None) -> Position:
        types = {one.name: _source_type(one) for one in self.columns}
        return Position(self.position.version, reached, self.copy.scope, self.copy.cursor, self._key, types)

    def place(self, field: Field) -> int:
        return [column.name for column in self.columns].index(field.name)

    def on(self, work: WorkArea) -> WorkArea:
        """The work, whose queries may now name `{target}`, `{is_live}`, and its columns as `{column0}` and so on."""
        columns = {f"column{n}": Identifier(column.name) for n, column in enumerate(self.columns)}
        return work.naming(target=self.copy.target, is_live=Sql(IS_LIVE), **columns)

    @property
    def _key(self) -> list[str]:
        return sorted(rule.source.name.lower() for rule in self.keys)

    def _against(self, work: WorkArea, found: dict[str, Column]) -> "Layout":
        target = self.copy.target
        anew = f"{self.copy.how_to_redo(str(target))}."
        if lacking := [name for name in (*self._key, DELETED_AT.name) if name not in found]:
            raise Refused(f"{target} has no column {lacking[0]}, which the feed {self.copy.name} needs. {anew}")
        columns = tuple(_as_found(one, found.get(one.name.lower())) for one in self.columns)
        written = {DELETED_AT.name, *(one.name.lower() for one in columns if not one.field.only_if_named)}
        kept = tuple(one.spelt for name, one in found.items() if name not in written)
        layout = replace(self, columns=columns, exists=True, kept=kept)
        layout._require_same_types({})
        highest = "CAST(NULL AS INT64)"
        if self.cursor and not columns[n := self.place(self.cursor.field)].is_new:
            value = f"IF({{is_live}}, {columns[n].read(f'stored.{{column{n}}}')}, NULL)"
            highest = self.cursor.highest(value, work.systems.settings.now())
        [counts] = layout.on(work).naming(highest=Sql(highest)).rows("feeds/extent.sql")
        if counts["all_rows"]:
            if self.position.key not in ([], self._key):
                was = ", ".join(self.position.key)
                raise Refused(
                    f"{target} was loaded by the key {was}, and `key` has changed. Change it back. Or: {anew}"
                )
            layout._require_same_types(self.position.types)
        return replace(layout, rows=counts["all_rows"], live_rows=counts["live_rows"], highest_cursor=counts["highest"])

    def _require_same_types(self, earlier: dict[str, str]) -> None:
        """Several of the source's types are kept as text, so there only the `earlier` ones show a change."""
        for n, column in enumerate(self.columns):
            if column.is_new:
                continue
            if column.type == "STRING" and (column.may_be_text or column.native_type == "STRING"):
                is_same = earlier.get(column.name, _source_type(column)) == _source_type(column)
            else:
                is_same = column.type == column.native_type
            if not is_same:
                what = self.copy.target if n < len(self.keys) else f"that column of {self.copy.target}"
                raise Refused(
                    f"The type of {column.name} has changed: it is {column.field.type_name} in {self.copy.source.label}"
                    f" and {column.type} in the copy. Nothing was loaded. {self.copy.how_to_redo(str(what))}."
                )


def require_owned(systems: Systems, copy: Copy) -> None:
    if (owner := systems.warehouse.owner(copy.target)) != copy.name:
        whose = f"belongs to the feed {owner}" if owner else "exists, and no feed made it"
        raise Refused(f"{copy.target} {whose}, so {copy.name} will not write to it. Choose another `target`.")


def _of_source(systems: Systems, copy: Copy, position: Position) -> Layout:
    label, fields = copy.source.label, {field.name: field for field in copy.source.fields(systems)}
    # The engine finds columns by name, and says which are misspelt. What cannot be copied is refused below.
    names = Staged(copy.source, [replace(field, kind="text") for field in fields.values()])
    plan = make_plan(systems, Comparison(names, names, copy.key, ignore=copy.ignore))
    copied = [fields[rule.source.name] for rule in (*plan.keys, *plan.values)]
    copied += [field for field in fields.values() if field.only_if_named and field not in copied]
    _require_copiable(label, copied)
    columns = tuple(CopiedColumn.of(field, systems.warehouse) for field in copied)
    for column in columns[: len(plan.keys)]:
        if column.field.kind == "json" or column.type == "FLOAT64":
            raise Refused(f"In {label}, {column.name} is {column.field.type_name}, which cannot be a key.")
    cursor = None
    if copy.cursor:
        [rule] = make_plan(systems, Comparison(names, names, (copy.cursor,), ())).keys
        cursor = Cursor(fields[rule.source.name])
        if not cursor.is_usable or cursor.field not in copied:
            raise Refused(
                f"In {label}, {cursor.field.name} ({cursor.field.type_name}) cannot be the cursor."
                " Choose a number, a time or a date that is not ignored, or none."
            )
    typed = Staged(copy.source, copied)
    keys = make_plan(systems, Comparison(typed, typed, copy.key, ())).keys
    return Layout(
        copy, columns, tuple(name for name, field in fields.items() if field in copied), keys, cursor, position
    )


def _require_copiable(label: str, fields: Sequence[Field]) -> None:
    taken = {DELETED_AT.name: f"the feed's own {DELETED_AT.name}"}
    for field in fields:
        if field.kind == "unreadable":
            raise Refused(
                f"In {label}, {field.name} is {field.type_name}, which cannot be copied. Name it in `ignore`."
            )
        if other := taken.get(field.name.lower()):
            raise Refused(f"In {label}, the warehouse cannot tell {field.name} from {other}. Name it in `ignore`.")
        taken[field.name.lower()] = field.name


def _as_found(column: CopiedColumn, found: Column | None) -> CopiedColumn:
    if found is None:
        return column
    return replace(column, type=found.native_type if found.type == "NUMERIC" else found.type, is_new=False)


def _source_type(column: CopiedColumn) -> str:
    """As far as the copy can tell: `integer` may become `bigint`."""
    return f"{column.field.kind} {column.native_type}"
