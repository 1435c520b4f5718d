"""One file of a side, in any format, and how the columns of several such *parts* become those of one table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

import pyarrow as pa

from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.progress import Progress
from consistencia_assets.systems.files.cells import Cells, merged_cells, read_cells, require_no_sheet
from consistencia_assets.systems.files.expected import fold_name
from consistencia_assets.systems.files.finding import StoredFile
from consistencia_assets.systems.files.formats import Unreadable, format_of, translating_errors
from consistencia_assets.systems.files.json_lines import read_json_lines
from consistencia_assets.systems.files.parquet import parquet_batches, parquet_fields
from consistencia_assets.systems.files.parsing import DateOrder, DecimalMark
from consistencia_assets.systems.files.reformatting import Reformatter
from consistencia_assets.systems.side import Field, Selected, Selection
from consistencia_assets.systems.spool import Spool
from consistencia_assets.systems.untyped_rows import UntypedRows, common_kind_of, untyped_field


@dataclass(frozen=True)
class CellOptions:
    """What the user has said about a CSV or a workbook. `File` describes each option."""

    sheet: str | None
    decimal_mark: DecimalMark | None
    date_order: DateOrder | None
    separator: str | None


class Part(ABC):
    """One version of one file, whose columns are known."""

    file: StoredFile
    fields: Sequence[Field]
    # The parsed table, if the file is a CSV or a workbook.
    cells: Cells | None = None

    @abstractmethod
    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        """Streams the selection, which has this file's names for the columns, and the kinds of the whole side."""


class _ParquetPart(Part):
    def __init__(self, file: StoredFile, fields: Sequence[Field]) -> None:
        self.file, self.fields = file, fields

    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        with _open_unchanged(self.file) as opened:
            yield from parquet_batches(opened, self.file.name, selection)


class _JsonPart(Part):
    def __init__(self, file: StoredFile, rows: UntypedRows) -> None:
        self.file, self.fields, self._rows = file, rows.fields, rows

    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        return self._rows.batches(selection)


class _CellsPart(Part):
    cells: Cells

    def __init__(self, file: StoredFile, cells: Cells, options: CellOptions) -> None:
        self.file, self.fields, self.cells, self._options = file, cells.fields, cells, options

    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        """Each cell comes in the standard format of the kind that its column is compared as."""
        by_name = {field.name: field for field in self.fields}
        wanted = [(by_name[one.field.name], one.compared_as) for one in selection.columns]
        for field, _ in wanted:
            self.cells.require_readable(field)
        reformatter = Reformatter(self.cells, self._options.decimal_mark, self._options.date_order)
        for block in self.cells.blocks():
            columns = [reformatter.read(block, field, kind) for field, kind in wanted]
            yield pa.RecordBatch.from_arrays(columns, schema=selection.schema.arrow)


def read_part(file: StoredFile, options: CellOptions, spool: Spool, progress: Progress) -> Part:
    """Learns the file's columns.

    Any format but Parquet must be parsed to its end for that, and is kept in the spool.
    """
    with _open_unchanged(file) as opened:
        file_format = format_of(opened, file.name)
        if file_format not in ("parquet", "json"):
            cells = read_cells(opened, file.name, options.sheet, progress, separator=options.separator, spool=spool)
            return _CellsPart(file, cells, options)
        require_no_sheet(file.name, options.sheet)
        if file_format == "json":
            return _JsonPart(file, read_json_lines(opened, file.name, spool))
        return _ParquetPart(file, parquet_fields(opened, file.name))


def changed_error(name: str) -> Unreadable:
    return Unreadable(name, "it changed while it was read. Try again once it is written.", transient=True)


@contextmanager
def _open_unchanged(file: StoredFile) -> Iterator[IO[bytes]]:
    """Opens the file, and raises at the end of the block if the file has changed since it was found."""
    try:
        with translating_errors(file.name), file.open() as opened:
            yield opened
    except Unreadable as error:
        # A file that is still being written looks cut off, and is worth another try.
        if file.has_changed():
            raise changed_error(file.name) from error
        raise
    if file.has_changed():
        raise changed_error(file.name)


@dataclass(frozen=True)
class PlacedPart:
    """A part as one of a side's files."""

    part: Part
    # For the name of each of the side's columns that the file has, the file's own name for it.
    names: Mapping[str, str]
    # The values that its folders give to further columns.
    partition: Mapping[str, str | None]

    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        """Streams the selected columns from this file.

        A column that the file lacks gets the value that its folder gives it, as in `day=2026-07-27/`, or else NULL.
        """
        present = [one for one in selection.columns if one.field.name in self.names]
        own = [replace(one, field=replace(one.field, name=self.names[one.field.name])) for one in present]
        if len(present) == len(selection.columns):
            yield from self.part.batches(Selection(tuple(own), 0))
            return
        for one in selection.columns[: selection.key_size]:
            if one not in present and one.field.name not in self.partition and self.part.fields:
                raise Unreadable(self.part.file.name, f"it has no column {one.field.name}, unlike the other files.")
        # Some column must be read, to learn the number of rows.
        counted = own or [Selected(next(iter(self.part.fields), untyped_field("", (), ())), "text")]
        schema = selection.schema.arrow
        for batch in self.part.batches(Selection(tuple(counted), 0)):
            columns = [
                batch.column(present.index(one))
                if one in present
                else pa.repeat(pa.scalar(self.partition.get(one.field.name), pa.string()), batch.num_rows)
                for one in selection.columns
            ]
            yield pa.record_batch(columns, names=schema.names).cast(schema)


def place_parts(
    label: str, parts: Sequence[Part], partitions: Mapping[str, Mapping[str, str | None]]
) -> tuple[list[Field], list[PlacedPart]]:
    """The columns that the files have together, and each file with its names for them. Names match in any case."""
    if other := next((part for part in parts if type(part) is not type(parts[0])), None):
        both = f"{parts[0].file.name} and {other.file.name}"
        raise Unreadable(label, f"{both} are in different formats. Name the files of one, with a pattern.")
    # For each column of the side, each type that it has, with the first file in which it has that.
    versions: dict[str, dict[tuple[object, ...], tuple[Field, str]]] = {}
    by_folded_name: dict[str, str] = {}
    placed = []
    for part in parts:
        own_names, names = {field.name for field in part.fields}, {}
        for field in part.fields:
            name = (
                field.name if field.name in versions else by_folded_name.setdefault(fold_name(field.name), field.name)
            )
            # A file that has both spellings has two columns.
            name = field.name if name in own_names else name
            names[name] = field.name
            versions.setdefault(name, {}).setdefault((field, field.inferred_kind), (field, part.file.name))
        placed.append(PlacedPart(part, names, partitions.get(part.file.name, {})))
    fields = {name: replace(_merged(label, list(found.values())), name=name) for name, found in versions.items()}
    for one in placed:
        for name in one.partition:
            fields.setdefault(name, Field(name, "text", "text"))
    return list(fields.values()), placed


def _merged(label: str, versions: Sequence[tuple[Field, str]]) -> Field:
    """The column that holds the values of all its versions, each of which comes with the name of a file."""
    fields = [field for field, _ in versions]
    if len(fields) == 1:
        return fields[0]
    if fields[0].is_cell:
        return merged_cells(fields)
    if fields[0].is_untyped:
        filled = [field for field in fields if field.inferred_kind]
        inferred = [field.inferred_kind for field in filled if field.inferred_kind]
        return untyped_field(fields[0].name, [field.kind for field in filled], inferred)
    # Parquet has the type `null` for a column that was empty when a data frame wrote it.
    (first, first_file), *others = [version for version in versions if version[0].type_name != "null"] or versions
    for field, file in others:
        if field.kind != first.kind and common_kind_of([field.kind, first.kind]) != "decimal":
            types = f"{first.type_name} in {first_file}, and {field.type_name} in {file}"
            raise Unreadable(label, f"{foreign(field.name, 'a column')} is {types}. Save them with one type.")
    if not others:
        return first
    typed = [first, *(field for field, _ in others)]
    finest = max(typed, key=lambda field: field.digits)
    kind = common_kind_of([field.kind for field in typed])
    return replace(finest, kind=kind, precision_and_scale=None, is_float32=False)
