"""Sets the source's columns against the copy's, before anything is read or written."""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.compare.values import Rule
from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.position import Position, outdated
from consistencia_assets.feeds.table.checksum import rows_in
from consistencia_assets.feeds.table.choosing import choose_columns
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.cursor import Cursor
from consistencia_assets.feeds.table.sides import LiveRows
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Identity, Selected, Selection
from consistencia_assets.systems.warehouse_table import DELETED_AT, IS_LIVE, KEY_BUCKET, OWN_COLUMNS
from consistencia_assets.warehouse.interface import Column, Identifier, Table


@dataclass(frozen=True)
class Layout:
    copy: Copy
    # All that the source has, in its order.
    fields: tuple[Field, ...]
    # The key's come first. In queries they are c0, c1 and so on.
    columns: tuple[CopiedColumn, ...]
    keys: tuple[Rule, ...]
    cursor: Cursor | None
    # The source's names of the columns that `ignore` leaves out.
    ignored: tuple[str, ...]
    identity: Identity | None
    # The position as it was read, less whatever a count of the copy has shown to be out of date.
    position: Position
    # Whether the copy has KEY_BUCKET, or will have it when it is made.
    has_buckets: bool
    exists: bool = False
    # The copy's columns that are not copied, such as one that the source has dropped.
    others: tuple[str, ...] = ()
    rows: int = 0
    live_rows: int = 0
    # The position's `reached`, or less if the rows that set it have left the source or the copy.
    reached: int | str | None = None

    @classmethod
    def of(cls, work: WorkArea, copy: Copy) -> "Layout":
        """Refuses a table that the feed did not make, and a key or a type that has changed."""
        systems = work.systems
        # First, so that a write is refused if another came after anything that it rests on was read.
        position = Position.beside(work, copy.target)
        found = systems.warehouse.columns(copy.target)
        stored = {column.name: column for column in found or ()}
        chosen = choose_columns(systems, copy, stored)
        has_buckets = systems.warehouse.bills_by_partition and bool(copy.key)
        layout = cls(copy, **vars(chosen), position=position, has_buckets=has_buckets)
        if found is None:
            return layout
        require_owned(systems, copy.target, copy.name)
        return layout._against(work, stored)

    @property
    def selection(self) -> Selection:
        return Selection(tuple(Selected(one.field, one.field.kind) for one in self.columns), len(self.keys))

    @property
    def comparison(self) -> Comparison:
        """What the proof compares: the source with the live rows of the copy."""
        compared = tuple(Pairing(one.field.name) for one in self.columns)
        in_source = {field.name.lower() for field in self.fields}
        live = LiveRows(self.copy, self.columns, [name for name in self.others if name.lower() not in in_source])
        return Comparison(
            self.copy.source, live, self.copy.key, compared, self.ignored, show_values=not self.copy.erases
        )

    @property
    def is_up_to_date(self) -> bool:
        """Whether the stored rows were read under the present declaration, with the present columns and types."""
        now, then = self.reaching(None), self.position
        has_its_columns = not any(one.is_new or one.is_widened for one in self.columns)
        is_alike = (now.scope, now.cursor, now.key) == (then.scope, then.cursor, then.key)
        has_same_origins = all(now.renamed_from.get(name) == then.renamed_from.get(name) for name in self._names)
        return has_its_columns and is_alike and has_same_origins and now.types.items() <= then.types.items()

    @property
    def start(self) -> int | str | None:
        """Where a load starts. None: it reads every row."""
        return self.reached if self.live_rows and self.is_up_to_date else None

    def reaching(self, reached: int | str | None) -> Position:
        return replace(
            self.position,
            reached=reached,
            scope=self.copy.scope,
            cursor=self.copy.cursor,
            key=self._key,
            types={one.name: one.source_type for one in self.columns},
            type_names={one.name: one.field.type_name for one in self.columns},
            renamed_from={
                one.name.lower(): one.field.name.lower() for one in self.columns if one.name != one.field.name
            },
            erases=self.copy.erases,
            rows=self.rows,
            live_rows=self.live_rows,
        )

    def place(self, field: Field) -> int:
        return [column.field.name for column in self.columns].index(field.name)

    def on(self, work: WorkArea) -> WorkArea:
        """The work, whose queries may now name `{target}`, `{is_live}`, and its columns as `{column0}` and so on."""
        columns = {f"column{n}": Identifier(column.name) for n, column in enumerate(self.columns)}
        return work.naming(target=self.copy.target, is_live=Sql(IS_LIVE), **columns)

    @property
    def _names(self) -> list[str]:
        return [column.name.lower() for column in self.columns]

    @property
    def _key(self) -> list[str]:
        return sorted(column.name.lower() for column in self.columns[: len(self.keys)])

    def _against(self, work: WorkArea, found: dict[str, Column]) -> "Layout":
        target, warehouse = self.copy.target, work.systems.warehouse
        anew = f"{self.copy.how_to_redo(str(target))}."
        if lacking := [name for name in (*self._key, DELETED_AT.name) if name not in found]:
            raise Refused(f"{target} has no column {lacking[0]}, which the feed {self.copy.name} needs. {anew}")
        columns = tuple(one.as_found(found.get(one.name.lower()), warehouse) for one in self.columns)
        written = {*OWN_COLUMNS, *(one.name.lower() for one in columns)}
        others = tuple(one.spelt for name, one in found.items() if name not in written)
        has_buckets = KEY_BUCKET.name in found and bool(self.keys)
        layout = replace(self, columns=columns, exists=True, others=others, has_buckets=has_buckets)
        layout._require_suitable_types(found, {})
        layout = layout._measured(work)
        if layout.rows:
            if self.position.key not in ([], self._key):
                was = ", ".join(self.position.key)
                raise Refused(
                    f"{target} was loaded by the key {was}, and `key` has changed. Change it back. Or: {anew}"
                )
            layout._require_suitable_types(found, self.position.types)
        return layout

    def _measured(self, work: WorkArea) -> "Layout":
        """The copy is read only if its size is not the one that the position has."""
        position, reached = self.position, self.position.reached
        if position.rows is not None and position.rows == work.systems.warehouse.size(self.copy.target):
            return replace(self, rows=position.rows, live_rows=position.live_rows, reached=reached)
        highest, is_read_again = "CAST(NULL AS INT64)", "TRUE"
        if self.cursor and not self.columns[n := self.place(self.cursor.field)].is_new:
            value = f"IF({{is_live}}, {self.columns[n].read(f'stored.{{column{n}}}')}, NULL)"
            highest = f"MAX({self.cursor.position_of(value)})"
            if isinstance(reached, int):
                is_read_again = f"COALESCE({self.cursor.position_of(value)} >= @reached, TRUE)"
                work = work.given(reached=reached)
        work = self.on(work).given(read_at=work.systems.settings.now())
        [counts] = work.naming(highest=Sql(highest), is_read_again=Sql(is_read_again)).rows("feeds/table/extent.sql")
        if isinstance(reached, int):
            reached = None if counts["highest"] is None else min(reached, counts["highest"])
        if position.unchanged_read and counts["read_again"] < rows_in(position.unchanged_read):
            # A proof has deleted a row that the last load read. If the row comes back, it must not pass for loaded.
            position = replace(position, unchanged_read=None)
        if position.rows is not None:
            # Someone else has added or removed rows, so nothing that was known of the copy's content holds.
            position = replace(position, unchanged_read=None, checks=outdated(position.checks, position.checks))
        return replace(self, position=position, rows=counts["all_rows"], live_rows=counts["live_rows"], reached=reached)

    def _require_suitable_types(self, found: dict[str, Column], earlier: dict[str, str]) -> None:
        for n, column in enumerate(self.columns):
            if column.is_new:
                continue
            is_key, stored = n < len(self.keys), found[column.name.lower()]
            # The engine and the buckets spell a key of whole numbers in their own way.
            leaves_integers = is_key and stored.type == "INT64" and column.is_widened
            if leaves_integers or not column.suits(earlier.get(column.name)):
                what = self.copy.target if is_key else f"that column of {self.copy.target}"
                raise Refused(
                    f"The type of {column.name} has changed: it is {column.field.type_name} in {self.copy.source.label}"
                    f" and {stored.type} in the copy. Nothing was loaded. {self.copy.how_to_redo(str(what))}."
                )


def require_owned(systems: Systems, target: Table, feed: str) -> None:
    if (owner := systems.warehouse.owner(target)) != feed:
        whose = f"belongs to the feed {owner}" if owner else "exists, and no feed made it"
        raise Refused(f"{target} {whose}, so {feed} will not write to it. Choose another `target`.")
