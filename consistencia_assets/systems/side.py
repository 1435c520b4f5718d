"""The interface between a comparison and each of its two sides: a table, a file or an index that it reads.

A comparison first asks a side for its columns (`Field`), then chooses the columns to read (`Selection`), and then
gets the rows as something that a warehouse query can select from.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Literal, Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import BadRequest, Refused, System
from consistencia_assets.core.window import Window
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Column, Schema, Table
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea

# The kinds of value to which every system maps its own types. `decimal` is any number that INT64 and FLOAT64 cannot
# hold exactly. `other` is a type that only one system has, such as inet, and is read as the text that this system
# prints for it. A column of the kind `unreadable` cannot be compared.
Kind = Literal[
    "text", "integer", "float", "decimal", "boolean", "timestamp", "date", "time", "interval", "uuid", "json", "bytes",
    "other", "unreadable",
]  # fmt: skip
# The most columns that a comparison compares, or that a feed copies.
MOST_COLUMNS = 1000
# The significant digits that a spreadsheet shows of a number. It stores 1.1 * 3 as 3.3000000000000003.
SHEET_DIGITS = 15
# A feed reads any time outside the years 1 to 9999 as this marker. The feed never stores the marker, so the row
# keeps showing as a difference.
OUT_OF_RANGE_TIME = "9999-12-30 01:02:03.456789+00"

# The warehouse type in which each kind is read. Every other kind is read as text: a number in digits, a date as
# 2026-07-27, a time as 14:30:00.5, and bytes in lower-case hexadecimal.
_READ_AS: dict[Kind, str] = {"integer": "INT64", "float": "FLOAT64", "boolean": "BOOL", "timestamp": "TIMESTAMP"}


def time_or_marker(text: str) -> datetime:
    """The time that the ISO text names, in UTC unless it has a zone. If it names none, this is OUT_OF_RANGE_TIME."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return datetime.fromisoformat(OUT_OF_RANGE_TIME)
    return moment.replace(tzinfo=moment.tzinfo or UTC)


@dataclass(frozen=True)
class Field:
    """A column of a side."""

    name: str
    kind: Kind
    # The name of the type in the side's own system. Messages quote it.
    type_name: str
    # How many digits of a second a timestamp keeps. With more than 6, it is read as ISO text in UTC.
    digits: int = 6
    # The column is from a CSV or a sheet, so it is text with no declared type. An empty cell is both NULL and ''.
    is_cell: bool = False
    # The kind that all the filled cells of such a column parse as: decimal, timestamp, date, time, boolean, or else
    # text. It is text if any number has a leading zero, as a code does. It is None if every cell is empty, and for a
    # column that is not made of cells.
    cell_kind: Kind | None = None
    # Some cell only looks like a number, as 007 and 12E3 do.
    has_codes: bool = False
    has_empty_cells: bool = False
    # Some cells are numbers with a fraction that a sheet stores as floats, so only SHEET_DIGITS of them count.
    has_sheet_fractions: bool = False
    # The currency signs that appear in the cells, such as $ and €.
    currency_signs: frozenset[str] = frozenset()
    # The column is a CHAR(n). It is read without its padding.
    is_padded: bool = False
    # The column is compared only if the user names it. Examples are a document's `_id`, and a part of an object that
    # is already a column.
    only_if_named: bool = False
    # The column holds integers, and its system has no other type for booleans. So 1 equals true, and 0 false.
    may_be_boolean: bool = False
    # The side's system lets no two rows have the same value in this column.
    is_unique: bool = False
    # The type beneath `type_name`, where that may be an alias. It decides whether two columns of the kind `other` have
    # the same type, without which they are not compared.
    base_type: str = field(default="", compare=False)

    # A feed uses the next three attributes to choose the column's type in its copy.
    # The precision and the scale that a decimal is declared with, or None if it may have any digits.
    precision_and_scale: tuple[int, int] | None = field(default=None, compare=False)
    # The decimal is a float of 32 bits. It is read in digits, because as a FLOAT64 its 0.1 would be 0.10000000149….
    is_float32: bool = field(default=False, compare=False)
    # The timestamp has no time zone. It is read as if it were in UTC.
    lacks_zone: bool = field(default=False, compare=False)
    # The column has no declared type, as in a CSV or in JSON, so a feed must infer one. `inferred_kind` is the
    # narrowest kind that holds each of its present values without loss, or None if it has no value.
    is_untyped: bool = field(default=False, compare=False)
    inferred_kind: Kind | None = field(default=None, compare=False)
    # The untyped column has values of several kinds, such as texts and numbers, and all are read as text.
    is_mixed: bool = field(default=False, compare=False)
    # The column is a member of JSON objects, so the side does not list it at all while no row has a value for it.
    may_be_omitted: bool = field(default=False, compare=False)

    @property
    def sql_type(self) -> str:
        """The warehouse type in which the column's values are read."""
        return "STRING" if self.digits > 6 else _READ_AS.get(self.kind, "STRING")


@dataclass(frozen=True)
class Selected:
    """A column to read, and the kind as which it will be compared."""

    field: Field
    # Cells are reformatted to suit this kind: 1.234,5 as 1234.5, 27/07/2026 as 2026-07-27, and SÍ as true. A cell that
    # does not parse as this kind stays as it is.
    compared_as: Kind


@dataclass(frozen=True)
class DigestedColumn(Selected):
    """A column that is part of a digest, with what its text depends on in the other side's column."""

    is_key: bool
    is_integer_on_both_sides: bool
    # False if both sides have numbers, times or booleans in it, whose texts have only a few known characters.
    may_be_any_text: bool


@dataclass(frozen=True)
class Digesting:
    """How one side splits its rows into buckets, and gives each bucket a digest. `digests.py` has the SQL."""

    # The columns of the key, and then the other compared ones. Both sides have them in the same order.
    columns: tuple[DigestedColumn, ...]
    bucket_count: int
    # Hexadecimal digits that are hashed with every row. They are new in each run, so no data can be made to collide.
    salt: str
    # Whether a bucket with a repeated key gets no digest. Buckets with equal digests have the same rows, so one side is
    # enough for this.
    looks_for_repeated_keys: bool = False


@dataclass(frozen=True)
class Buckets:
    """Some of the buckets into which a side's rows are split."""

    digesting: Digesting
    numbers: Sequence[int]


@dataclass(frozen=True)
class Selection:
    """What to read of a side. The columns arrive under the names c0, c1 and so on."""

    columns: tuple[Selected, ...]
    # The key is the first `key_size` columns.
    key_size: int
    # The position in `columns` of the column that dates a row.
    dated_by: int | None = None
    # A side may use the window to read less. It must still return each row that has no date, and each row that has a
    # time within the window in one of the columns at the positions `times`. None asks for the rows of every date.
    window: Window | None = None
    # The positions of the columns that can put a row in the window: `dated_by`, and the time of its last update.
    times: tuple[int, ...] = ()
    # The side returns only the rows of these buckets. Only a side that is a `SummingDatabase` is asked for this.
    buckets: Buckets | None = None

    @property
    def schema(self) -> Schema:
        """The names and the warehouse types of the columns as they arrive."""
        return Schema("", tuple(Column(f"c{n}", one.field.sql_type) for n, one in enumerate(self.columns)))


@dataclass(frozen=True)
class Since:
    """Asks a feed's source for the rows whose cursor is at least `start`, or is NULL.

    The cursor is the column by which a load tells which rows are new, such as `updated_at` or a serial id.
    """

    cursor: Field
    # A time is in UTC, also for a column without a zone. For a column of dates, it is a midnight.
    start: int | datetime


@dataclass(frozen=True)
class LeftOut:
    """What a read found in a side and did not return, so that the result of the comparison can say so."""

    # The number of rows for each reason. A reason is a name in `compare.coverage.ROW_REASONS`.
    rows: Mapping[str, int] = field(default_factory=dict)
    # The columns that `Side.fields` did not list, such as a field that an index does not map.
    columns: tuple[str, ...] = ()
    # Complete sentences on anything else, such as a file whose rows could not even be counted. They quote no data.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Identity:
    """Which table a feed reads. A feed stores it, in order to notice when its source becomes another table."""

    # The server, the database and the table's name.
    place: str
    # An id that changes when the table is created again or emptied. It is empty if the system has no such id.
    storage: str = ""


# Some columns of a table, each with a value for it as text. None is NULL.
Values = Sequence[tuple[Field, str | None]]


class StatementWriter(Protocol):
    """Writes the SQL that would change the rows of one table. `systems/sql/statements.py` has the usual one."""

    # The statements that come before all others. They make a file mean the same in any session.
    opening: ClassVar[Sequence[str]]

    def delete(self, key: Values) -> str: ...

    def update(self, key: Values, changed: Values) -> str: ...

    def insert(self, row: Values) -> str: ...


@dataclass(frozen=True)
class Server:
    """What decides whether a database should sum its own rows."""

    has_digest_functions: bool
    # Sending its rows would take longer than hashing them.
    is_behind_a_slow_link: bool


class SummingDatabase(Protocol):
    """A side that can work out digests where its rows are. `systems/sql/summing.py` has the only kind."""

    def can_digest(self, selection: Selection) -> bool:
        """Whether its SQL can write each selected column, and tell which rows are in the window."""

    def server(self, systems: Systems) -> Server:
        """Tries the server and the link to it, once for each connection."""

    def count_rows(self, systems: Systems, selection: Selection) -> int: ...

    def at_one_moment(self, systems: Systems) -> AbstractContextManager["Side"]:
        """Gives the side with one snapshot for all its queries, so that its digests and its rows add up."""

    def digests(
        self, systems: Systems, selection: Selection, digesting: Digesting
    ) -> Generator[pa.RecordBatch, None, None]:
        """Streams the columns of `DigestSql.select_list`, as integers.

        The first batch is empty, and comes as soon as the query is sent. So the other side can be summed meanwhile.
        """


class Side(ABC):
    """One side of a comparison. Nothing ever writes to a side, and a read either is complete or raises."""

    # The name of the side's system. The records of runs store it, and the side's asset key starts with it.
    system: ClassVar[System]
    # The name of the system's icon in Dagster, which calls it a kind. None gives the icon of the warehouse.
    icon: ClassVar[str | None] = None
    # A regular expression for what separates the parts of `label`. The parts make up the side's asset key.
    label_separator: ClassVar[str] = "[.:]"
    # The user's condition that limits the rows, in the language of the side's system.
    where: object = None
    # The user's query, if the side is the result of one.
    query: str | None = None

    @property
    @abstractmethod
    def label(self) -> str:
        """The name of the side in messages. It holds no secret."""

    @property
    def warehouse_table(self) -> Table | None:
        """The table, if the side is one of the warehouse's own. Any other side has to be read into the warehouse."""
        return None

    @property
    def summing_database(self) -> SummingDatabase | None:
        """The side itself, if it is such a database."""
        return None

    def locating_table(self) -> Table | None:
        """A table or a dataset of the warehouse that the side reads. BigQuery must keep the work tables beside it."""
        return self.warehouse_table

    @property
    def connection_name(self) -> str | None:
        """The name of the setting that holds the side's URL, in upper case, or None if there is no such setting.

        Failed runs are counted under this name, so that two databases of one system each have their own health.
        """
        return None

    @property
    def setting_names(self) -> Sequence[str]:
        """The settings that the side needs in `Settings.named`, in upper case."""
        return ()

    @abstractmethod
    def fields(self, systems: Systems) -> Sequence[Field]:
        """The columns that the side has now."""

    @abstractmethod
    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        """The side's rows, with the columns of `selection.schema`. It may store them as the work table `name`."""

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """The rows that have the given keys now, for the second look. The result may have other rows as well.

        `keys` is None when there are too many keys to ask for, and every row is then returned. `first_read` is the very
        object that `read` returned for the first pass, if there was one. By default, the side is simply read again.
        """
        return self.read(systems, work, name, selection)

    def for_a_few_rows(self, known_columns: Sequence[str], *, is_a_trial: bool = False) -> Self:
        """The side for a caller that only looks up keys or, with `is_a_trial`, only tries whether it can be read.

        A side that has no schema learns its columns by reading every row, which such a caller wants to avoid. It then
        takes them from a few rows, and adds the `known_columns`, since those rows may happen to lack some.
        """
        return self

    def reads_file(self, path: Path) -> bool:
        """Whether that existing file is the side itself, or has its query."""
        # A label may have a connection before the file's path, or a sheet after it.
        paths = [
            Path(text).expanduser()
            for text in (self.label, self.label.partition(":")[2], self.label.rpartition("#")[0])
        ]
        return any(one.is_file() and one.samefile(path) for one in paths)

    def primary_key(self, systems: Systems) -> Sequence[str]:
        """The columns that the side's own system says identify a row. There are none if it does not say."""
        return ()

    def statements(self, systems: Systems) -> StatementWriter:
        """What writes the SQL that would change the side's rows.

        It raises BadRequest if no such SQL could be trusted.
        """
        raise unmendable(self, "is not one")

    def describe_trial(self, systems: Systems) -> Iterator[str]:
        """For `doctor`: yields a sentence for each thing about the side that works, but is probably a mistake."""
        return iter(())

    def left_out(self, systems: Systems) -> LeftOut:
        """What the latest `read` skipped, apart from the rows that `where` or the window excludes."""
        return LeftOut()


def unmendable(side: Side, reason: str) -> BadRequest:
    """The error for a side that no statements can mend. `reason` follows its name, as "is a view" does."""
    return BadRequest(f"A .sql file can mend only a plain table of a SQL database, and {side.label} {reason}.")


class StreamedSide(Side):
    """A side outside the warehouse, whose rows are streamed into a work table."""

    @abstractmethod
    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams the rows with the columns of `selection.schema`, as they were at one moment if the system can.

        With `keys`, the side may leave out the rows of other keys. `keys` has a text column for each column of the
        key, and no NULL. Its values come from both sides, so one may not fit this side's type. A uuid is in lower case.
        """

    def for_feed(self, since: Since | None = None) -> "StreamedSide":
        """The side as a feed copies it, where no value is cut to fit. With `since`, it may leave out older rows."""
        return self

    def for_deletions(self) -> "StreamedSide":
        """The same side, but read so that a feed can be sure that a row is gone.

        Cassandra then asks every replica, and may raise `TooFewReplicas`. A folder refuses a file that is empty.
        """
        return self

    def fields_and_identity(self, systems: Systems) -> tuple[Sequence[Field], Identity | None]:
        """The columns and the identity in one call, because each connection costs time.

        The identity is None for a source that cannot be mistaken for another.
        """
        return self.fields(systems), None

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        """Loads every row into the work table `name`, which is what a lookup without keys does."""
        return self.look_up(systems, work, name, selection, None, None)

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Loads the rows of `batches` into the work table `name`, and returns that table."""
        return work.load(replace(selection.schema, name=name), self._checked_batches(systems, selection, keys))

    def _checked_batches(
        self, systems: Systems, selection: Selection, keys: pa.Table | None
    ) -> Iterator[pa.RecordBatch]:
        """Streams `batches`, reports the progress, and refuses a time that the warehouse cannot hold."""
        rows = 0
        for batch in self.batches(systems, selection, keys):
            if not systems.warehouse.holds_any_year:
                self._require_usual_years(selection, batch)
            rows += batch.num_rows
            systems.progress(f"Reading {self.label}", rows, None)
            yield batch

    def _require_usual_years(self, selection: Selection, rows: pa.RecordBatch) -> None:
        """Raises if the batch has a timestamp outside the years 1 to 9999."""
        first, last = (bound.replace(tzinfo=UTC) for bound in (datetime.min, datetime.max))  # noqa: DTZ901
        for selected, values in zip(selection.columns, rows.columns, strict=True):
            if (
                pa.types.is_timestamp(values.type)
                and pc.or_(pc.less(values, first), pc.greater(values, last)).true_count
            ):
                raise Refused(
                    f"In {self.label}, {selected.field.name} has a time outside the years 1 to 9999, which the"
                    " warehouse cannot hold. Correct it or, unless it is a key or the column of the window, name the"
                    " column in `ignore`."
                )
