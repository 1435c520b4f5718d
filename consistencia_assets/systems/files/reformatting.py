"""Reformats a file's cells into the standard format of the kind that they are compared as.

Some cells can be read in two ways, such as 1.234 or 01/02/2026. Those are never guessed: the file or the user must show
which *convention* holds, meaning which decimal mark, or which order of day and month.

A *kind* is a type as all sides share it, such as "decimal" or "date". Its *standard format* is the one way in which its
values are written for a comparison, such as 1234.5 or 2026-02-01. A column's `cell_kind` is the kind that its cells
look like. A *block* is some of the file's rows, and its `sheet_fractions` mark the cells that a spreadsheet stores as
numbers with a fraction.

`cells.expected` is set only for the attachment of a mail feed, for which some rules differ.
"""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.files.cells import Cells, trim_cells
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.files.parsing import (
    PLAIN,
    Convention,
    DateOrder,
    DecimalMark,
    Interpretations,
    compact_dates,
    interpret,
)
from consistencia_assets.systems.files.rows import Block
from consistencia_assets.systems.side import SHEET_DIGITS, Field, Kind

_DATES: tuple[Kind, ...] = ("date", "timestamp")
_TELEPHONE = r"^\+\d{10,}$"


@dataclass(frozen=True)
class Reformatter:
    """Reformats the columns of one file."""

    cells: Cells
    # The user's choices, for a column whose own cells do not settle the convention.
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    # A cache of `_conventions_needed_by`, which reads the whole column.
    _evidence: dict[tuple[Field, Kind], set[Convention | None]] = field(default_factory=dict)

    def read(self, block: Block, column: Field, kind: Kind) -> pa.Array:
        """The block's cells of the column, in the standard format of `kind`.

        A cell that does not parse stays as it is.
        """
        position = self.cells.positions[column]
        cells = block.columns[position]
        # A float of a sheet that is compared as text is rounded to what the sheet shows. A mail feed does not round: it
        # has stored its attachments' text with every digit, and its proof would find that changed.
        if kind == "text" and position in block.sheet_fractions and not self.cells.expected:
            return round_as_a_sheet_shows(cells, block.sheet_fractions[position])
        # There is nothing to do if the kind has no standard format, or if the cells are empty or have it already.
        if (
            kind not in PLAIN
            or cells.null_count == len(cells)
            or block.formatted_as[position] in _compatible_kinds(kind)
        ):
            return cells
        ways = self._interpretations(block, column, kind)
        reformatted = pc.coalesce(*ways.values())
        # Only if the two conventions disagree on some cell is it necessary to know which one holds.
        if len(ways) > 1 and (differ := pc.not_equal(*ways.values())).true_count:
            with_commas = pc.and_(differ, pc.match_substring(cells, ","))
            if (convention := self._convention(column, kind, has_commas=bool(with_commas.true_count))) is None:
                row = pc.index(with_commas if with_commas.true_count else differ, True).as_py()
                raise self._ambiguity_error(block, column, kind, ways, row)
            reformatted = pc.coalesce(ways[convention], reformatted)
        filled = pc.if_else(pc.is_null(trim_cells(cells)), None, cells)
        # If a column of numbers is compared as dates, only a number such as 20260727 is a date. Any other is refused.
        if kind in _DATES and column.cell_kind == "decimal" and (row := _first_number(filled, reformatted)) >= 0:
            raise Unreadable(
                self.cells.place,
                f"{column.name} has a number, and is compared with dates. Write it as a date.",
                line=block.lines[row],
            )
        return pc.coalesce(reformatted, filled)

    def _interpretations(self, block: Block, column: Field, kind: Kind) -> Interpretations:
        """The block's cells of the column as each convention parses them."""
        position = self.cells.positions[column]
        cells = trim_cells(block.columns[position])
        if kind == "decimal":
            # Some cells are not parsed as numbers. In a mail feed those are percentages, since the feed does not
            # declare whether 5% is 5 or 0.05. Elsewhere they are telephone numbers, whose plus is not a sign.
            is_no_number = pc.match_substring_regex(cells, "%" if self.cells.expected else _TELEPHONE)
            cells = pc.if_else(is_no_number, None, cells) if is_no_number.true_count else cells
        ways = interpret(compact_dates(cells) if kind in _DATES and column.cell_kind == "decimal" else cells, kind)
        # A number that a sheet stores as a number has a decimal point under either convention.
        if kind == "decimal" and position in block.sheet_fractions:
            return {way: pc.if_else(block.sheet_fractions[position], cells, read) for way, read in ways.items()}
        return ways

    def _convention(self, column: Field, kind: Kind, *, has_commas: bool) -> Convention | None:
        """The convention that the column shows, or else the user's, or else the one that the rest of the file shows.

        It is None if none of them decides. `has_commas` says that one of the ambiguous cells has a comma.
        """
        shown = self._conventions_needed_by(column, kind)
        if len(shown) == 1:
            return next(iter(shown))
        if given := self.decimal_mark if kind == "decimal" else self.date_order:
            return given
        others = [other for other in self.cells.fields if other.cell_kind in _compatible_kinds(kind)]
        shown = shown.union(*(self._conventions_needed_by(other, kind) for other in others))
        # A CSV that is separated by commas suggests a decimal point, but that does not settle a cell like 1,234.
        if kind == "decimal" and self.cells.implies_decimal_point and not has_commas:
            shown.add("point")
        return next(iter(shown)) if len(shown) == 1 else None

    def _conventions_needed_by(self, column: Field, kind: Kind) -> set[Convention | None]:
        """The conventions that some cell of the column needs, because the other convention cannot parse it."""
        if (column, kind) not in self._evidence:
            shown = self._evidence[column, kind] = set()
            for block in self.cells.blocks():
                ways = self._interpretations(block, column, kind)
                # No convention parses this many cells. If one convention fails on more, some cell needs the other.
                unread = pc.coalesce(*ways.values()).null_count
                shown |= {way for way in ways for other in ways if other != way and ways[other].null_count > unread}
        return self._evidence[column, kind]

    def _ambiguity_error(self, block: Block, column: Field, kind: Kind, ways: Interpretations, row: int) -> Unreadable:
        """The error for a cell that the conventions read differently. `row` is its position in the block."""
        setting = "decimal_mark" if kind == "decimal" else "date_order"
        choices = " or ".join(map(str, ways))
        option = f"--{setting.replace('_', '-')} {choices} (`{setting}` in consistencia.yaml)"
        return Unreadable(
            self.cells.place,
            f"{column.name} can be read in two ways, and the file does not show which."
            f" Say which with {f'`{setting}`: {choices}' if self.cells.expected else option}.",
            line=block.lines[row],
        )


def round_as_a_sheet_shows(cells: pa.Array, is_number: pa.Array) -> pa.Array:
    """Rounds the cells that `is_number` marks to the digits that a spreadsheet shows. The others stay as they are."""
    shown = [f"{float(number):.{SHEET_DIGITS}g}" for number in cells.filter(is_number).to_pylist()]
    return pc.replace_with_mask(cells, is_number, pa.array(shown, pa.string()))


def _first_number(cells: pa.Array, dates: pa.Array) -> int:
    """The position of the first cell that has digits and gave no date, or -1.

    A cell without digits is passed over, because a word such as `infinity` may still be a time.
    """
    return int(pc.index(pc.and_(pc.is_null(dates), pc.match_substring_regex(cells, r"\d")), True).as_py())


def _compatible_kinds(kind: Kind) -> tuple[Kind, ...]:
    """The kinds whose standard format also serves for this one. Dates and timestamps serve for each other."""
    return _DATES if kind in _DATES else (kind,)
