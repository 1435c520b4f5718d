"""What a comparison asks of each of its two sides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import Refused, System
from consistencia_assets.core.window import Window
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Column, Schema

# `decimal` is any number that INT64 and FLOAT64 do not hold as it is. `other` is a type that only its own system has,
# such as inet, and is read as that system spells it. `unreadable` cannot be compared.
Kind = Literal[
    "text", "integer", "float", "decimal", "boolean", "timestamp", "date", "time", "interval", "uuid", "json", "bytes",
    "other", "unreadable",
]  # fmt: skip
MOST_COLUMNS = 1000
# The significant digits that a spreadsheet shows of a number. It stores 1.1 * 3 as 3.3000000000000003.
SHEET_DIGITS = 15
# A feed reads a time outside the years 1 to 9999 as this one. It never stores it, so the row stays a difference.
OUT_OF_RANGE_TIME = "9999-12-30 01:02:03.456789+00"

# Every other kind is read as text: a number in digits, a date as 2026-07-27, a time as 14:30:00.5, bytes in
# lower-case hexadecimal.
_READ_AS: dict[Kind, str] = {"integer": "INT64", "float": "FLOAT64", "boolean": "BOOL", "timestamp": "TIMESTAMP"}


@dataclass(frozen=True)
class Field:
    """A column of a side."""

    name: str
    kind: Kind
    # As its own system calls it, for messages.
    type_name: str
    # Of a second, that a timestamp keeps. Past 6, it is read as ISO text in UTC.
    digits: int = 6
    # A cell of a CSV or a sheet: text with no declared type, where empty stands for both NULL and ''.
    is_cell: bool = False
    # What every cell of the column that is not empty spells: decimal, timestamp, date, time, boolean, or else text.
    # None if all are empty. `text` if any number has a leading zero, as a code does.
    spells: Kind | None = None
    has_leading_zeros: bool = False
    has_empty_cells: bool = False
    # Some of its cells are a sheet's own numbers, and are not whole.
    has_sheet_fractions: bool = False
    # Those that its cells have, such as $ and €.
    currency_signs: frozenset[str] = frozenset()
    # A CHAR(n). It is read without its padding.
    is_padded: bool = False
    # Not among "every column", as a document's `_id`, or a part of an object that is a column itself.
    only_if_named: bool = False
    # Its system lets no two rows have the same value.
    is_unique: bool = False
    # The SQL type beneath `type_name`, where that may be an alias. A feed chooses the copy's type by it.
    base_type: str = field(default="", compare=False)

    @property
    def sql_type(self) -> str:
        return "STRING" if self.digits > 6 else _READ_AS.get(self.kind, "STRING")


@dataclass(frozen=True)
class Selected:
    field: Field
    # What it is compared as. Cells are respelt to suit: 1.234,5 as 1234.5, 27/07/2026 as 2026-07-27, SÍ as
    # true. A cell that spells no such value stays as it is.
    compared_as: Kind


@dataclass(frozen=True)
class Selection:
    """The columns to read, which arrive as c0, c1 and so on. The key's come first."""

    columns: tuple[Selected, ...]
    key_size: int
    # The position of the column that the window is on.
    dated_by: int | None = None
    # A row that has a date may be left out, unless this holds its time in one of the columns `times`.
    window: Window | None = None
    times: tuple[int, ...] = ()

    @property
    def schema(self) -> Schema:
        return Schema("", tuple(Column(f"c{n}", one.field.sql_type) for n, one in enumerate(self.columns)))


@dataclass(frozen=True)
class Since:
    """The rows whose cursor is at least `start`, or NULL."""

    cursor: Field
    # For a date, its midnight. In UTC, as is a time without a zone.
    start: int | datetime


@dataclass(frozen=True)
class LeftOut:
    """What a read met in a side and did not pass on, so that the result can say so."""

    # By the reason, which is a name in `compare.coverage.ROW_REASONS`.
    rows: Mapping[str, int] = field(default_factory=dict)
    # The columns that `Side.fields` did not list, such as a field that an index does not map.
    columns: tuple[str, ...] = ()
    # Whole sentences on anything else, such as a file whose rows could not even be counted. They quote no data.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Identity:
    """Which table a feed's source is, as its system tells."""

    # The server, the database and the table's name.
    place: str
    # Changes when the table is made again or emptied, where the system shows that.
    storage: str = ""


class Side(ABC):
    """Only ever read. A read is complete, or it raises."""

    # Whose health a failure to read it counts against.
    system: ClassVar[System]
    # The condition, in its own language, that limits its rows.
    where: object = None

    @property
    @abstractmethod
    def label(self) -> str:
        """For messages. It holds no secret."""

    @abstractmethod
    def fields(self, systems: Systems) -> Sequence[Field]: ...

    @abstractmethod
    def read(self, work: WorkArea, name: str, selection: Selection) -> Sql:
        """Its rows, as a table or a subquery. It may fill the work table `name`."""

    @abstractmethod
    def look_up(
        self, work: WorkArea, name: str, selection: Selection, keys: pa.Table | None, first_read: Sql | None
    ) -> Sql:
        """At least the live rows with those keys, at any date. None: they are too many to ask for."""

    def left_out(self, systems: Systems) -> LeftOut:
        """Of its latest `read`. Rows that `where` or the window excludes were not asked for, and are not counted."""
        return LeftOut()


class StreamedSide(Side):
    """One that is outside the warehouse, and streams into it."""

    @abstractmethod
    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """With the columns of `selection.schema`, from one snapshot where the system has those.

        `keys` has a text column for each column of the key, and no NULL. It comes from both sides, so a value
        may not fit this side's type. A uuid is in lower case. With it, rows of other keys may be left out.
        """

    def for_feed(self, since: Since | None = None) -> "StreamedSide":
        """The side as a feed copies it: no value is cut to fit. With `since`, it may leave out the other rows."""
        return self

    def from_every_replica(self) -> "StreamedSide":
        """The side as it is read to be sure that a row is gone. Such a read may raise `TooFewReplicas`."""
        return self

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity | None]:
        """Together, since each connection costs time. A source that no other can be mistaken for has no identity."""
        return self.fields(systems), None

    def read(self, work: WorkArea, name: str, selection: Selection) -> Sql:
        return self.look_up(work, name, selection, None, None)

    def look_up(
        self, work: WorkArea, name: str, selection: Selection, keys: pa.Table | None, first_read: Sql | None
    ) -> Sql:
        work.load(replace(selection.schema, name=name), self._counted(work.systems, selection, keys))
        return Sql(f"{{{name}}}", {name: work.table(name)})

    def _counted(self, systems: Systems, selection: Selection, keys: pa.Table | None) -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in self.batches(systems, selection, keys):
            if not systems.warehouse.holds_any_year:
                self._require_usual_years(selection, batch)
            rows += batch.num_rows
            systems.progress(f"Reading {self.label}", rows, None)
            yield batch

    def _require_usual_years(self, selection: Selection, rows: pa.RecordBatch) -> None:
        first, last = (bound.replace(tzinfo=UTC) for bound in (datetime.min, datetime.max))  # noqa: DTZ901
        for selected, values in zip(selection.columns, rows.columns, strict=True):
            if (
                pa.types.is_timestamp(values.type)
                and pc.or_(pc.less(values, first), pc.greater(values, last)).true_count
            ):
                raise Refused(
                    f"In {self.label}, {selected.field.name} has a time outside the years 1 to 9999, which the"
                    " warehouse cannot hold. Correct it, or name the column in `ignore`."
                )
