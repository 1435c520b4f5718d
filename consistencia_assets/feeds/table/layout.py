"""The layout of a table feed: which column of the source goes to which column of the copy, and what the copy holds.

`inspecting.read_layout` makes one at the start of each load or proof. Every later step takes it as its input.
"""

from dataclasses import dataclass, replace

from consistencia_assets.compare.values import Rule
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.cursor import Cursor
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.systems.side import Field, Identity, Selected, Selection


@dataclass(frozen=True)
class Layout:
    """The source's columns and the copy, as they were just before any row was read or written."""

    copy: TableCopy
    # Every column that the source has, in the source's order.
    fields: tuple[Field, ...]
    # The columns that are copied, with those of the key first. Queries call them c0, c1 and so on.
    columns: tuple[CopiedColumn, ...]
    # For each column of the key, the rule by which the engine compares it. It is empty for a feed with no key.
    keys: tuple[Rule, ...]
    # The column by which a load tells which rows are new. None means that each load reads every row.
    cursor: Cursor | None
    # The source's names of the columns that `ignore` leaves out.
    ignored: tuple[str, ...]
    # Which table the source is. None means that its system cannot say.
    identity: Identity | None
    # The stored position. What it says of the copy's content is dropped if a count shows that the copy has changed.
    position: Position
    # Whether the copy is partitioned by `_key_bucket`, a number worked out from the key, or will be when it is created.
    is_partitioned_by_key: bool

    # The defaults of the remaining fields describe a copy that does not exist yet.
    exists: bool = False
    # The copy's columns that are no longer copied, such as one that the source has dropped.
    leftover_columns: tuple[str, ...] = ()
    # The number of all the copy's rows, and of its live rows.
    rows: int = 0
    live_rows: int = 0
    # The cursor's highest value that was loaded, as an integer. It is the position's `reached`, or less if the rows
    # that had set it have since left the source or the copy. It is never a text here: the type allows one only
    # because `Position` is shared with mail feeds.
    reached: int | str | None = None

    @property
    def key_columns(self) -> tuple[CopiedColumn, ...]:
        return self.columns[: len(self.keys)]

    @property
    def key_names(self) -> list[str]:
        """The copy's names for the columns of the key, as the position stores them."""
        return sorted(column.name.lower() for column in self.key_columns)

    @property
    def selection(self) -> Selection:
        """What to read of the source."""
        return Selection(tuple(Selected(column.field, column.field.kind) for column in self.columns), len(self.keys))

    @property
    def is_up_to_date(self) -> bool:
        """Whether the stored rows were read under the present declaration, with the present columns and types."""
        # `now` is the position that a load would store, and `then` is the one that the last load stored.
        # Their `scope` is a hash of the part of the declaration that chooses the source's rows.
        now, then = self.position_at(None), self.position
        names = [column.name.lower() for column in self.columns]
        return (
            not any(column.is_new or column.is_widened for column in self.columns)
            and (now.scope, now.cursor, now.key) == (then.scope, then.cursor, then.key)
            and all(now.renamed_from.get(name) == then.renamed_from.get(name) for name in names)
            # A column that is no longer copied is no reason to read every row again.
            and now.types.items() <= then.types.items()
        )

    @property
    def start(self) -> int | str | None:
        """The cursor's value from which a load reads. None means that it reads every row.

        Every row is read if the copy is empty, or if its rows were read under another declaration or other columns.
        """
        return self.reached if self.live_rows and self.is_up_to_date else None

    def position_at(self, reached: int | str | None) -> Position:
        """The position that says that the copy has this layout, and is loaded up to `reached`."""
        renamed = [column for column in self.columns if column.name != column.field.name]
        return replace(
            self.position,
            reached=reached,
            scope=self.copy.scope,
            cursor=self.copy.cursor,
            key=self.key_names,
            types={column.name: column.source_type for column in self.columns},
            type_names={column.name: column.field.type_name for column in self.columns},
            renamed_from={column.name.lower(): column.field.name.lower() for column in renamed},
            erases=self.copy.erases,
            rows=self.rows,
            live_rows=self.live_rows,
        )

    def index_of(self, field: Field) -> int:
        """The index in `columns` of the column that copies this field."""
        return [column.field.name for column in self.columns].index(field.name)
