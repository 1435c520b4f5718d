"""One attachment, as rows of the declared columns."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.sides.files.cells import Cells, read_cells
from consistencia_assets.sides.files.expected import Expected
from consistencia_assets.sides.files.formats import Damaged, Unreadable, require_size
from consistencia_assets.sides.files.respelling import Respelling, as_a_sheet_shows
from consistencia_assets.sides.files.rows import Block
from consistencia_assets.sides.files.spelling import DateOrder, DecimalMark
from consistencia_assets.sides.mail.parts import Attachment
from consistencia_assets.sides.mail.values import TYPES, ColumnType
from consistencia_assets.sides.side import Kind

MOST_BYTES = 25 * 10**6
MOST_BYTES_UNPACKED = 250 * 10**6
MOST_CELLS = 20 * 10**6

# A row's line, its cells by column, and its error.
Misfit = tuple[int, Mapping[str, str | None], str]


@dataclass(frozen=True)
class _Part:
    # The declared columns and `_row`, of the rows that fit.
    rows: pa.RecordBatch
    # By column, which of the block's cells do not. Empty if all do.
    unfit: Mapping[str, pa.Array]
    empty_rows: int


class AttachedTable:
    """The whole file is read before a row is given out, since its last cell may make it `Unreadable`."""

    def __init__(
        self,
        file: Attachment,
        columns: Mapping[str, ColumnType],
        sheet: str | None,
        decimal_mark: DecimalMark | None,
        date_order: DateOrder | None,
    ) -> None:
        self._types = {name: TYPES[declared] for name, declared in columns.items()}
        self._cells = cells = _cells_of(file, sheet, {name: kind.spelt_as for name, kind in self._types.items()})
        self._fields = {field.name: field for field in cells.fields if field.name in columns}
        self._respelling = Respelling(cells, decimal_mark, date_order)
        self._parts, self._has_misfits = [], False
        for block in cells.blocks():
            self._parts.append(part := self._part(block))
            self._has_misfits |= bool(part.unfit or block.set_aside)

    def batches(self) -> Sequence[pa.RecordBatch]:
        return [part.rows for part in self._parts if part.rows.num_rows]

    @property
    def other_columns(self) -> list[str]:
        return [field.name for field in self._cells.fields if field.name not in self._types]

    @property
    def empty_rows(self) -> int:
        """Those that have a value only in other columns."""
        return sum(part.empty_rows for part in self._parts)

    def misfits(self) -> Iterator[Misfit]:
        if not self._has_misfits:
            return
        positions = {name: self._cells.positions[self._fields[name]] for name in self._types}
        for block, part in zip(self._cells.blocks(), self._parts, strict=True):
            for row in block.set_aside:
                # Its cells may have slipped, so they go by their places and not by names.
                cells = {f"_cell_{n}": str(cell) for n, cell in enumerate(row.cells, 1) if cell}
                yield row.line, cells, f"{self._cells.place}, line {row.line}: {row.problem}"
            for n in pc.indices_nonzero(reduce(pc.or_, part.unfit.values())).to_pylist() if part.unfit else ():
                unfit = [name for name, cells in part.unfit.items() if cells[n].as_py()]
                problems = "; ".join(f"{name} is not {self._types[name].description}" for name in unfit)
                error = f"{self._cells.place}, line {block.lines[n]}: {problems}. Correct it, or its type in `columns`."
                yield block.lines[n], {name: block.columns[at][n].as_py() for name, at in positions.items()}, error

    def _part(self, block: Block) -> _Part:
        values, unfit = {}, {}
        for name, kind in self._types.items():
            cells = self._respelling.read(block, self._fields[name], kind.spelt_as)
            numbers = block.numbers.get(self._cells.positions[self._fields[name]])
            if numbers is not None and kind in (TYPES["decimal"], TYPES["integer"]):
                cells = as_a_sheet_shows(cells, numbers)
            values[name] = kind.read(cells)
            if values[name].null_count > cells.null_count:
                unfit[name] = pc.and_(cells.is_valid(), values[name].is_null())
        rows = pa.RecordBatch.from_pydict({**values, "_row": pa.array(block.lines, pa.int64())})
        left_out = list(unfit.values())
        if all(column.null_count for column in values.values()):  # A row may have nothing but a note in another column.
            left_out.append(reduce(pc.and_, (column.is_null() for column in values.values())))
        kept = rows.filter(pc.invert(reduce(pc.or_, left_out))) if left_out else rows
        misfits = reduce(pc.or_, unfit.values()).true_count if unfit else 0
        return _Part(kept, unfit, empty_rows=rows.num_rows - kept.num_rows - misfits)


def _cells_of(file: Attachment, sheet: str | None, columns: Mapping[str, Kind]) -> Cells:
    name = foreign(file.name, "an attachment")
    require_size(name, len(file.content), most=MOST_BYTES)
    if file.is_damaged:
        raise Damaged(name)
    expected = Expected(columns, MOST_BYTES_UNPACKED, MOST_CELLS)
    try:
        return read_cells(io.BytesIO(file.content), name, sheet, expected=expected)
    except Damaged:
        raise Damaged(name) from None
    except Unreadable as error:
        # A full disk is no fault of the file, which would be quarantined for it.
        if isinstance(error.__cause__, OSError):
            raise SystemFault("file", describe(error)) from error
        raise
