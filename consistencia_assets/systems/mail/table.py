"""Reads one attachment as rows of the declared columns, and sets apart the totals and the rows that do not fit.

A cell *fits* if it is empty or is a value of its column's declared type. A row fits if all its cells do, and it is
neither malformed nor a possible total. A row that does not fit is quarantined. A *total* is a row that adds up other
rows, and is dropped.
"""

import hashlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.files.cells import Cells, read_cells
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Damaged, Unreadable, require_size
from consistencia_assets.systems.files.parsing import DateOrder, DecimalMark
from consistencia_assets.systems.files.patterns import join_cells
from consistencia_assets.systems.files.reformatting import Reformatter, round_as_a_sheet_shows
from consistencia_assets.systems.files.rows import Block
from consistencia_assets.systems.mail.parts import MOST_BYTES, MOST_BYTES_UNPACKED, Attachment
from consistencia_assets.systems.mail.totals import is_label, may_have_a_label, totals_of
from consistencia_assets.systems.mail.values import TYPES, ColumnType
from consistencia_assets.systems.side import Kind

MOST_CELLS = 20 * 10**6
# The error for a row that is quarantined as a possible total. `totals_of` calls a row "wrong" if it has a total's label
# but does not add up, and "doubtful" if it may be either a total or data.
_DOUBTS = {
    "wrong": "it looks like a total, but is not the sum of the rows above it. Correct the file.",
    "doubtful": (
        "it may be a total of the rows above it, so it was not loaded. If it is a total, acknowledge it."
        " If it is data, have the file sent again with that row filled in and placed first."
    ),
}

# A row that is quarantined: its line, its cells by column, and its error.
Misfit = tuple[int, Mapping[str, str | None], str]


@dataclass(frozen=True)
class _ConvertedBlock:
    """A block, which is a batch of the file's consecutive rows, converted to the declared types."""

    # The declared columns, with NULL where a cell does not fit.
    values: Mapping[str, pa.Array]
    # For each column that has cells which do not fit, a mask of those cells.
    unfit: Mapping[str, pa.Array]
    # The line of each row in the file.
    lines: pa.Array


class AttachedTable:
    """One attachment's table.

    It is read to its end before any row is given out, since its last cell may make it `Unreadable`.
    """

    def __init__(
        self,
        file: Attachment,
        columns: Mapping[str, ColumnType],
        sheet: str | None,
        decimal_mark: DecimalMark | None,
        date_order: DateOrder | None,
    ) -> None:
        self._types = {name: TYPES[declared] for name, declared in columns.items()}
        self._cells = cells = _cells_of(file, sheet, {name: kind.cell_kind for name, kind in self._types.items()})
        self._fields = {field.name: field for field in cells.fields if field.name in columns}
        self._reformatter = Reformatter(cells, decimal_mark, date_order)
        digest = hashlib.sha256(repr([cells.title, [field.name for field in cells.fields]]).encode())
        self._converted: list[_ConvertedBlock] = []
        # The lines of the rows that have too few or too many cells, or a broken one.
        malformed: list[int] = []
        # The lines on which some cell looks like the label of a total.
        labelled: set[int] = set()
        for block in cells.blocks():
            self._converted.append(self._convert(block))
            texts = [join_cells(column.fill_null("") if column.null_count else column) for column in block.columns]
            # UTF-8 never has the byte 0xFE, so it cannot be confused with a cell's text.
            digest.update(b"\xfe".join([*texts, repr([list(row.cells) for row in block.malformed_rows]).encode()]))
            malformed += [row.line for row in block.malformed_rows]
            for column in (column for column, text in zip(block.columns, texts, strict=True) if may_have_a_label(text)):
                cells_by_line = zip(block.lines, column.to_pylist(), strict=True)
                labelled.update(line for line, cell in cells_by_line if is_label(cell))
        # This digest is of what the table shows, so it is the same for two copies that were saved separately.
        self.digest = digest.hexdigest()
        all_rows = self._all_rows(malformed)
        verdicts = totals_of(all_rows, columns, labelled)
        self._totals = {line for line, verdict in verdicts.items() if verdict == "total"}
        self._doubts = {line: _DOUBTS[verdict] for line, verdict in verdicts.items() if verdict != "total"}
        # The rows of data, with `_row` (the line), `_fits` and the declared columns. A row that does not fit keeps
        # those of its values that could be read.
        self.rows = self._data_rows(all_rows)
        # How many rows are not in `rows`, for each reason.
        self.left_out = {
            "above_header": cells.rows_above_header,
            "total": len(self._totals),
            "empty": all_rows.num_rows - self.rows.num_rows - len(self._totals),
        }

    @property
    def other_columns(self) -> list[str]:
        """The file's columns that are not declared, and so are not read."""
        return [field.name for field in self._cells.fields if field.name not in self._types]

    @property
    def other_sheets(self) -> int:
        """How many other sheets the workbook has."""
        return self._cells.other_sheets

    @property
    def unfit_rows(self) -> int:
        """How many of `rows` do not fit, and belong in the quarantine."""
        return int(self.rows["_fits"].false_count)

    @property
    def possible_totals(self) -> int:
        """How many of the `unfit_rows` are so because they may be totals, or are totals that do not add up."""
        return len(self._doubts)

    def misfits(self) -> Iterator[Misfit]:
        """Each of the `unfit_rows` as it was written, with its error."""
        if not self.unfit_rows:
            return
        positions = {name: self._cells.positions[self._fields[name]] for name in self._types}
        lines = set(self.rows["_row"].filter(pc.invert(self.rows["_fits"])).to_pylist())
        for block, converted in zip(self._cells.blocks(), self._converted, strict=True):
            for row in (row for row in block.malformed_rows if row.line in lines):
                # The cells of a malformed row may have slipped, so they are named by their position.
                cells = {f"_cell_{n}": str(cell) for n, cell in enumerate(row.cells, 1) if cell}
                yield row.line, cells, f"{self._cells.place}, line {row.line}: {row.problem}"
            for n, line in ((n, line) for n, line in enumerate(block.lines) if line in lines):
                unfit = [name for name, cells in converted.unfit.items() if cells[n].as_py()]
                problem = "; ".join(f"{name} is not {self._types[name].description}" for name in unfit)
                problem += ". Correct it, or its type in `columns`."
                problem = self._doubts.get(line, problem)
                written = {name: block.columns[at][n].as_py() for name, at in positions.items()}
                yield line, written, f"{self._cells.place}, line {line}: {problem}"

    def _convert(self, block: Block) -> _ConvertedBlock:
        """Converts the block's declared columns to their types, and notes which cells do not fit."""
        values, unfit = {}, {}
        for name, kind in self._types.items():
            cells = self._reformatter.read(block, self._fields[name], kind.cell_kind)
            # This marks the cells that a sheet stores as floats. Unrounded, 3.3000000000000003 would not fit.
            is_sheet_fraction = block.sheet_fractions.get(self._cells.positions[self._fields[name]])
            if is_sheet_fraction is not None and kind in (TYPES["decimal"], TYPES["integer"]):
                cells = round_as_a_sheet_shows(cells, is_sheet_fraction)
            values[name] = kind.read(cells)
            if values[name].null_count > cells.null_count:
                unfit[name] = pc.and_(cells.is_valid(), values[name].is_null())
        return _ConvertedBlock(values, unfit, pa.array(block.lines, pa.int64()))

    def _all_rows(self, malformed: list[int]) -> pa.RecordBatch:
        """Every row below the header, in the file's order.

        The `malformed` lines become rows of NULLs that do not fit.
        """
        batches = []
        for converted in self._converted:
            # No line is NULL, so `lines.is_valid()` is true for every row.
            fits = (
                pc.invert(reduce(pc.or_, converted.unfit.values())) if converted.unfit else converted.lines.is_valid()
            )
            batches.append(pa.record_batch({"_row": converted.lines, "_fits": fits, **converted.values}))
        if batches and not malformed:
            return pa.concat_batches(batches)
        empty = {name: pa.nulls(len(malformed), kind.arrow) for name, kind in self._types.items()}
        lines, fits = pa.array(malformed, pa.int64()), pa.array([False] * len(malformed), pa.bool_())
        return pa.concat_batches([*batches, pa.record_batch({"_row": lines, "_fits": fits, **empty})]).sort_by("_row")

    def _data_rows(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Drops the totals, and the rows that are empty in every declared column.

        A possible total stays, and is marked as not fitting.
        """

        def is_on(lines: set[int]) -> pa.Array:
            return pc.is_in(rows["_row"], pa.array(lines, pa.int64()))

        if self._doubts:
            rows = rows.set_column(1, "_fits", pc.and_not(rows["_fits"], is_on(set(self._doubts))))
        if self._totals:
            rows = rows.filter(pc.invert(is_on(self._totals)))
        # A row can be empty only if every column has a NULL. One that does not fit stays, even if it is all NULLs.
        if all(rows[name].null_count for name in self._types):
            rows = rows.filter(
                reduce(pc.or_, (rows[name].is_valid() for name in self._types), pc.invert(rows["_fits"]))
            )
        return rows


def _cells_of(file: Attachment, sheet: str | None, columns: Mapping[str, Kind]) -> Cells:
    """Parses the attachment within the limits for mail. It raises `Unreadable` if the file itself is to blame."""
    name = foreign(file.name, "an attachment")
    if file.problem:
        raise Unreadable(name if file.name else "the mail", file.problem)
    require_size(name, len(file.content), most=MOST_BYTES)
    expected = Expected(columns, MOST_BYTES_UNPACKED, MOST_CELLS)
    try:
        return read_cells(io.BytesIO(file.content), name, sheet, expected=expected)
    # The library's words are dropped, because they may quote the file.
    except Damaged:
        raise Damaged(name) from None
    except Unreadable as error:
        # A full disk says nothing about the file, which would otherwise be quarantined for it.
        if isinstance(error.__cause__, OSError):
            raise SystemFault("file", describe(error)) from error
        raise
