"""A CSV, xlsx or Parquet file, as one side of a comparison."""

import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import pyarrow as pa

from consistencia_assets.core.foreign import in_full
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.cells import Cells, read_cells, require_no_sheet
from consistencia_assets.systems.files.formats import Unreadable, format_of, require_shallow, translating_errors
from consistencia_assets.systems.files.parquet import parquet_batches, parquet_fields
from consistencia_assets.systems.files.parsing import DateOrder, DecimalMark
from consistencia_assets.systems.files.reformatting import Reformatter
from consistencia_assets.systems.files.where import filter_rows, with_columns_of
from consistencia_assets.systems.side import Field, LeftOut, Selection, StreamedSide
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Relation, sql
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class _FileRows(Query):
    """The query that gives a file's rows, with the version of the file that they were read from."""

    file_version: str = ""


@dataclass(frozen=True)
class File(StreamedSide):
    """A local file. `sheet` chooses among the sheets of a workbook."""

    path: Path
    sheet: str | None = None
    # A condition in GoogleSQL.
    where: str | None = None
    # How to read 1.234 and 01/02/2026, where the file itself does not show what they mean.
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    # The character between the cells of a CSV. The usual ones are found without this.
    separator: str | None = None
    # A cache of the cells that were parsed last, under the file's version. It has at most one entry.
    _cells: dict[str, Cells] = field(default_factory=dict, init=False, repr=False, compare=False)

    system = "file"
    icon = "file"
    label_separator = "/"

    @property
    def label(self) -> str:
        return f"{self.path}#{self.sheet}" if self.sheet else str(self.path)

    def fields(self, systems: Systems) -> Sequence[Field]:
        with self._open_unchanged() as file:
            cells = self._cells_of(file, systems)
            return cells.fields if cells else parquet_fields(file, str(self.path))

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams every row of the file. `keys` is ignored, because a file cannot be searched."""
        with self._open_unchanged() as file:
            if not {column.field for column in selection.columns} <= set(self.fields(systems)):
                raise self._changed_error()
            cells = self._cells_of(file, systems)
            batches = (
                self._reformatted_batches(cells, selection)
                if cells
                else parquet_batches(file, str(self.path), selection)
            )
            for batch in batches:
                for one, values in zip(selection.columns, batch.columns, strict=True):
                    if one.compared_as == "json":
                        require_shallow(self.label, one.field.name, values)
                yield batch

    def left_out(self, systems: Systems) -> LeftOut:
        """Counts, for the coverage, the rows that were skipped for being above the header, such as a title."""
        above = sum(cells.rows_above_header for cells in self._cells.values())
        return LeftOut({"above_header": above} if above else {})

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Every row of the file that `where` keeps.

        `first_read` has the rows that were read for the first pass. They are used again if the file has not changed.
        """
        version = self._version()
        if isinstance(first_read, _FileRows) and first_read.file_version == version:
            return first_read
        if self.where:
            # The condition runs in the warehouse, so the columns that it names are loaded too, and are then dropped.
            wider = with_columns_of(self.where, selection, self.fields(systems), self.label)
            loaded = super().look_up(systems, work, name, wider, keys, None)
            rows = filter_rows(work, loaded, self.where, wider, len(selection.columns))
        else:
            rows = sql("SELECT * FROM {{ loaded }}", loaded=super().look_up(systems, work, name, selection, keys, None))
        return _FileRows(rows.name, rows.text, rows.tables, rows.parameters, file_version=version)

    def _reformatted_batches(self, cells: Cells, selection: Selection) -> Iterator[pa.RecordBatch]:
        """Streams the selected cells, each in the standard format of the kind that its column is compared as."""
        for column in selection.columns:
            cells.require_readable(column.field)
        reformatter, schema = Reformatter(cells, self.decimal_mark, self.date_order), selection.schema.arrow
        for block in cells.blocks():
            columns = [reformatter.read(block, column.field, column.compared_as) for column in selection.columns]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    def _cells_of(self, file: IO[bytes], systems: Systems) -> Cells | None:
        """The file's cells, parsed once for each version of the file. It is None for Parquet, which has no cells."""
        if format_of(file, str(self.path)) == "parquet":
            require_no_sheet(str(self.path), self.sheet)
            return None
        if (version := self._version()) not in self._cells:
            self._cells.clear()
            cells = read_cells(file, str(self.path), self.sheet, systems.progress, separator=self.separator)
            self._cells[version] = cells
            # `place` is the file's name, followed by the sheet's if the workbook has several.
            if in_full(cells.place).casefold() != self.label.casefold() and not self.sheet:
                systems.announce(f"Reading {cells.place}, the only sheet that shows a table.")
            if cells.header_line > 1:
                systems.announce(f"Reading {cells.place} from its header, on line {cells.header_line}.")
        return self._cells[version]

    @contextmanager
    def _open_unchanged(self) -> Iterator[IO[bytes]]:
        """Opens the file, and raises at the end of the block if the file has changed meanwhile."""
        before = self._version()
        try:
            with translating_errors(str(self.path)), self.path.open("rb") as file:
                yield file
        except Unreadable as error:
            # A file that is still being written looks cut off, and is worth another try.
            if self._version() != before:
                raise self._changed_error() from error
            raise
        if self._version() != before:
            raise self._changed_error()

    def _version(self) -> str:
        """A text that changes whenever the file is written or replaced. It raises unless the path is a regular file."""
        with translating_errors(str(self.path)):
            found = self.path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise Unreadable(str(self.path), "it is a folder, a pipe or a device. Name one file.")
        return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"

    def _changed_error(self) -> Unreadable:
        return Unreadable(self.label, "it changed while it was read. Try again once it is written.", transient=True)
