"""Respells a file's cells as what they are compared as. Where a cell can be read in two ways, it needs evidence."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.files.cells import Cells, trimmed
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.files.rows import Block
from consistencia_assets.systems.files.spelling import (
    PLAIN,
    Convention,
    DateOrder,
    DecimalMark,
    Readings,
    compact_dates,
    readings,
)
from consistencia_assets.systems.side import SHEET_DIGITS, Field, Kind

_DATES: tuple[Kind, ...] = ("date", "timestamp")
_TELEPHONE = r"^\+\d{10,}$"


@dataclass(frozen=True)
class Respelling:
    cells: Cells
    # For a column whose own cells do not settle it.
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    _evidence: dict[tuple[Field, Kind], set[Convention | None]] = field(default_factory=dict)

    def read(self, block: Block, column: Field, kind: Kind) -> pa.Array:
        """A cell that spells no such value stays as it is."""
        position = self.cells.positions[column]
        cells = block.columns[position]
        # A feed has stored its attachments' text with every digit, and its proof would find that changed.
        if kind == "text" and position in block.numbers and not self.cells.expected:
            return as_a_sheet_shows(cells, block.numbers[position])
        if kind not in PLAIN or cells.null_count == len(cells) or block.plain[position] in _alike(kind):
            return cells
        ways = self._readings(block, column, kind)
        respelt = pc.coalesce(*ways.values())
        if len(ways) > 1 and (differ := pc.not_equal(*ways.values())).true_count:
            with_commas = pc.and_(differ, pc.match_substring(cells, ","))
            if (convention := self._convention(column, kind, has_commas=bool(with_commas.true_count))) is None:
                row = pc.index(with_commas if with_commas.true_count else differ, True).as_py()
                raise self._ambiguous(block, column, kind, ways, row)
            respelt = pc.coalesce(ways[convention], respelt)
        filled = pc.if_else(pc.is_null(trimmed(cells)), None, cells)
        if kind in _DATES and column.cell_kind == "decimal" and (row := _first_number(filled, respelt)) >= 0:
            raise Unreadable(
                self.cells.place,
                f"{column.name} has a number, and is compared with dates. Write it as a date.",
                line=block.lines[row],
            )
        return pc.coalesce(respelt, filled)

    def _readings(self, block: Block, column: Field, kind: Kind) -> Readings:
        position = self.cells.positions[column]
        cells = trimmed(block.columns[position])
        if kind == "decimal":
            # A feed declares its column a number, but not whether 5% is to be stored as 5 or as 0.05. Elsewhere a
            # column may hold telephone numbers, whose plus is no sign.
            is_no_number = pc.match_substring_regex(cells, "%" if self.cells.expected else _TELEPHONE)
            cells = pc.if_else(is_no_number, None, cells) if is_no_number.true_count else cells
        ways = readings(compact_dates(cells) if kind in _DATES and column.cell_kind == "decimal" else cells, kind)
        if kind == "decimal" and position in block.numbers:
            return {way: pc.if_else(block.numbers[position], cells, read) for way, read in ways.items()}
        return ways

    def _convention(self, column: Field, kind: Kind, *, has_commas: bool) -> Convention | None:
        """What the column shows, or else what the user says, or else what the rest of the file shows."""
        shown = self._shown_by(column, kind)
        if len(shown) == 1:
            return next(iter(shown))
        if given := self.decimal_mark if kind == "decimal" else self.date_order:
            return given
        others = [other for other in self.cells.fields if other.cell_kind in _alike(kind)]
        shown = shown.union(*(self._shown_by(other, kind) for other in others))
        if kind == "decimal" and self.cells.implies_decimal_point and not has_commas:
            shown.add("point")
        return next(iter(shown)) if len(shown) == 1 else None

    def _shown_by(self, column: Field, kind: Kind) -> set[Convention | None]:
        """The conventions that some cell of the column needs, since the other cannot read it."""
        if (column, kind) not in self._evidence:
            shown = self._evidence[column, kind] = set()
            for block in self.cells.blocks():
                ways = self._readings(block, column, kind)
                unread = pc.coalesce(*ways.values()).null_count
                shown |= {way for way in ways for other in ways if other != way and ways[other].null_count > unread}
        return self._evidence[column, kind]

    def _ambiguous(self, block: Block, column: Field, kind: Kind, ways: Readings, row: int) -> Unreadable:
        setting = "decimal_mark" if kind == "decimal" else "date_order"
        choices = " or ".join(map(str, ways))
        option = f"--{setting.replace('_', '-')} {choices} (`{setting}` in consistencia.yaml)"
        return Unreadable(
            self.cells.place,
            f"{column.name} can be read in two ways, and the file does not show which."
            f" Say which with {f'`{setting}`: {choices}' if self.cells.expected else option}.",
            line=block.lines[row],
        )


def as_a_sheet_shows(cells: pa.Array, is_number: pa.Array) -> pa.Array:
    """`is_number` marks the sheet's own numbers."""
    shown = [f"{float(number):.{SHEET_DIGITS}g}" for number in cells.filter(is_number).to_pylist()]
    return pc.replace_with_mask(cells, is_number, pa.array(shown, pa.string()))


def _first_number(cells: pa.Array, dates: pa.Array) -> int:
    """The position of the first cell that has digits and gave no date, or -1. `infinity` is a time too."""
    return int(pc.index(pc.and_(pc.is_null(dates), pc.match_substring_regex(cells, r"\d")), True).as_py())


def _alike(kind: Kind) -> tuple[Kind, ...]:
    return _DATES if kind in _DATES else (kind,)
