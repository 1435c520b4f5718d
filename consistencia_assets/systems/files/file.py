"""A file, a folder or a pattern of files, as one side of a comparison or as the source of a feed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import pyarrow as pa

from consistencia_assets.core.foreign import in_full
from consistencia_assets.core.progress import ignore_progress
from consistencia_assets.core.text import count_of
from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.finding import Found, StoredFile, find_local
from consistencia_assets.systems.files.formats import Unreadable, require_shallow
from consistencia_assets.systems.files.parsing import DateOrder, DecimalMark
from consistencia_assets.systems.files.parts import CellOptions, Part, PlacedPart, changed_error, place_parts, read_part
from consistencia_assets.systems.files.where import rows_where
from consistencia_assets.systems.side import Field, LeftOut, Selection, StreamedSide
from consistencia_assets.systems.spool import Spool
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Relation, sql
from consistencia_assets.warehouse.work import WorkArea

# How many files of Cloud Storage are read at once, since each request waits for the network.
_CLOUD_FILES_AT_ONCE = 8


@dataclass(frozen=True)
class _FileRows(Query):
    """The query that gives a side's rows, with the version of the files that they were read from."""

    file_version: str = ""


@dataclass(frozen=True)
class _Contents:
    """What is known of one version of a side's files."""

    found: Found = field(default_factory=Found)
    fields: Sequence[Field] = ()
    parts: Sequence[PlacedPart] = ()
    spool: Spool = field(default_factory=Spool)


@dataclass(frozen=True)
class File(StreamedSide):
    """Its files are read as one table. `sheet` chooses among the sheets of a workbook."""

    # A path of this machine, or a gs:// URL.
    path: Path | str
    sheet: str | None = None
    # A condition in GoogleSQL.
    where: str | None = None
    # How to read 1.234 and 01/02/2026, where the file itself does not show what they mean.
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    # The character between the cells of a CSV. The usual ones are found without this.
    separator: str | None = None

    # Whether a file of no bytes is an error. Otherwise it is passed over.
    needs_every_file: bool = field(default=False, compare=False)

    system = "file"
    icon = "file"
    label_separator = "/"

    @property
    def label(self) -> str:
        return f"{self.path}#{self.sheet}" if self.sheet else str(self.path)

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self._contents(systems).fields

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams every row of every file. `keys` is ignored, because a file cannot be searched."""
        contents = self._contents(systems)
        if self.needs_every_file and (empty := contents.found.empty):
            raise Unreadable(
                self.label,
                f"it has {count_of(empty, 'file')} of 0 bytes, as a failed export leaves, so the copy's rows may still"
                " belong. Write each again, or delete it.",
            )
        # The rows of JSON can be read in any kind, and have NULL in a column that they do not name.
        if not {column.field for column in selection.columns if not column.field.may_be_omitted} <= set(
            contents.fields
        ):
            raise changed_error(self.label)
        streams = (part.batches(selection) for part in contents.parts)
        for batch in _interleaved(streams) if self._is_in_the_cloud else chain.from_iterable(streams):
            for one, values in zip(selection.columns, batch.columns, strict=True):
                if one.compared_as == "json":
                    require_shallow(self.label, one.field.name, values)
            yield batch
        if changed := next((file for file in contents.found.files if file.has_changed()), None):
            raise changed_error(changed.name)

    def reads_file(self, path: Path) -> bool:
        return isinstance(self.path, Path) and any(path.samefile(file.name) for file in find_local(self.path).files)

    def for_deletions(self) -> Self:
        """A feed must not take the rows of a file that was cut to nothing for deleted."""
        return replace(self, needs_every_file=True)

    def left_out(self, systems: Systems) -> LeftOut:
        """Counts the rows that were skipped for being above a header, and says which files were not read, or lacked."""
        contents: _Contents = systems.kept_by_sides.get(self) or _Contents()
        above = sum(one.part.cells.rows_above_header for one in contents.parts if one.part.cells)
        return LeftOut({"above_header": above} if above else {}, notes=tuple(self._notes(contents)))

    def _notes(self, contents: _Contents) -> Iterator[str]:
        found = contents.found
        # Only a folder or a pattern gives each file a partition, even an empty one.
        if not found.partitions:
            return
        yield f"{self.label} is {count_of(len(found.files), 'file')}."
        if found.hidden:
            skipped = count_of(found.hidden, "file or folder", "files or folders")
            yield f"Not read there: {skipped} with a name that starts with a dot, an underscore or ~$."
        if found.empty:
            yield f"Not read there: {count_of(found.empty, 'file')} of 0 bytes."
        # JSON leaves out a member whenever it has no value, so there a file that lacks a column is no news.
        if lacking := sum(
            len({*one.names, *one.partition}) < len(contents.fields)
            for one in contents.parts
            if not all(column.may_be_omitted for column in one.part.fields)
        ):
            yield f"A column that other files have is lacking in {count_of(lacking, 'file')}, and counts as NULL."

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Every row that `where` keeps.

        `first_read` has the rows that were read for the first pass. They are used again if no file has changed.
        """
        version = self._find(systems).version
        if isinstance(first_read, _FileRows) and first_read.file_version == version:
            return first_read
        load = partial(super().look_up, systems, work, name, keys=keys, first_read=None)
        if self.where:
            rows = rows_where(work, self, self.fields(systems), selection, load)
        else:
            rows = sql("SELECT * FROM {{ loaded }}", loaded=load(selection))
        return _FileRows(rows.name, rows.text, rows.tables, rows.parameters, file_version=version)

    @property
    def _is_in_the_cloud(self) -> bool:
        return isinstance(self.path, str)

    def _find(self, systems: Systems) -> Found:
        """The files that the path names now."""
        if isinstance(self.path, Path):
            return find_local(self.path)
        from consistencia_assets.systems.files.cloud_storage import find_in_cloud

        return find_in_cloud(systems.storage, self.path)

    def _contents(self, systems: Systems) -> _Contents:
        """The present files and their columns. Each version of a file is parsed only once in a run."""
        found = self._find(systems)
        earlier: _Contents = systems.kept_by_sides.get(self) or _Contents()
        if found.version == earlier.found.version:
            return earlier
        known = {(one.part.file.name, one.part.file.version): one.part for one in earlier.parts}
        options = CellOptions(self.sheet, self.decimal_mark, self.date_order, self.separator)
        is_one = len(found.files) == 1

        def part_of(file: StoredFile) -> Part:
            progress = systems.progress if is_one else ignore_progress
            return known.get((file.name, file.version)) or read_part(file, options, earlier.spool, progress)

        parts = []
        threads = ThreadPoolExecutor(_CLOUD_FILES_AT_ONCE)
        try:
            for part in (threads.map if self._is_in_the_cloud and not is_one else map)(part_of, found.files):
                parts.append(part)
                systems.progress(f"Checking {self.label}", len(parts), len(found.files))
        finally:
            threads.shutdown(cancel_futures=True)
        if is_one:
            self._announce_choices(systems, parts[0])
        contents = _Contents(found, *place_parts(self.label, parts, found.partitions), earlier.spool)
        systems.kept_by_sides[self] = contents
        return contents

    def _announce_choices(self, systems: Systems, part: Part) -> None:
        """Says which sheet of a workbook is read, and from which line, where that is not obvious."""
        if not (cells := part.cells):
            return
        # `place` is the file's name, followed by the sheet's if the workbook has several.
        if in_full(cells.place) != part.file.name and not self.sheet:
            systems.announce(f"Reading {cells.place}, the only sheet that shows a table.")
        if cells.header_line > 1:
            systems.announce(f"Reading {cells.place} from its header, on line {cells.header_line}.")


def _interleaved(streams: Iterator[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    """The batches of all the streams, of which several are read at once."""

    def step(stream: Iterator[pa.RecordBatch]) -> StepResult[pa.RecordBatch | None]:
        batch = next(stream, None)
        return StepResult(batch, [] if batch is None else [partial(step, stream)])

    batches = run_on_threads((partial(step, stream) for stream in streams), _CLOUD_FILES_AT_ONCE)
    return (batch for batch in batches if batch is not None)
