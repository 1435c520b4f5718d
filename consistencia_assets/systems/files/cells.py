"""The cells of a CSV or a sheet. They are parsed and checked once, and then kept in an anonymous temporary file.

The kind of a column is known only after its last cell, so no row can be given out while the file is being parsed.
A *grid* is a table that is still to be parsed, and it gives its rows in *blocks*, which hold some rows by column.
A cell is *broken* if it holds a sheet's error, or a formula with no stored value.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.foreign import foreign, in_full
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.systems.files.delimited import read_delimited
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, format_of, translating_errors
from consistencia_assets.systems.files.parsing import CURRENCY_SIGNS, MAY_BE_THOUSANDS, PLAIN, common_kind
from consistencia_assets.systems.files.patterns import EDGE, all_match, join_cells, matches
from consistencia_assets.systems.files.rows import Block, CellError, Grid
from consistencia_assets.systems.side import Field, Kind
from consistencia_assets.systems.spool import Spool
from consistencia_assets.systems.untyped_rows import common_kind_of

_SMALL_FILE_BYTES = 100_000
# What messages call a column whose cells are all of one kind. Any other column is called text.
_TYPE_NAMES: dict[Kind | None, str] = {
    None: "empty",
    "decimal": "numbers",
    "date": "dates",
    "timestamp": "timestamps",
    "time": "times",
    "boolean": "booleans",
}


def read_cells(
    file: IO[bytes],
    name: str,
    sheet: str | None = None,
    progress: Progress = ignore_progress,
    expected: Expected | None = None,
    separator: str | None = None,
    spool: Spool | None = None,
) -> "Cells":
    """Parses a whole CSV or sheet, or raises `Unreadable`. `name` names the file in messages.

    `expected` is given for a mail's attachment, whose columns are declared. `separator` is for a CSV with an unusual
    one. Many files share a `spool`, so that each does not keep a temporary file open.
    """
    with translating_errors(name, UnicodeError):
        # A second thread would cost a small file more than it saves.
        reads_ahead = file.seek(0, 2) > _SMALL_FILE_BYTES
        match format_of(file, name):
            case "xlsx":
                from consistencia_assets.systems.files.xlsx import XlsxWorkbook

                grid = XlsxWorkbook(file, name, expected).read(sheet)
            case "xls":
                from consistencia_assets.systems.files.xls import XlsWorkbook

                grid = XlsWorkbook(file, name, expected).read(sheet)
            case "parquet":
                raise Unreadable(name, "it is Parquet, which has no cells. Save it as CSV or xlsx.")
            case "json":
                raise Unreadable(name, "it is JSON, which has no cells. Save it as CSV or xlsx.")
            case kind:
                # A mail feed may name a sheet and still get a CSV, because some people send a workbook and others a
                # CSV.
                if not expected:
                    require_no_sheet(name, sheet)
                grid = read_delimited(file, name, expected, separator, is_packed=kind == "gzip")
        return Cells(grid, progress, expected, reads_ahead, spool or Spool())


def require_no_sheet(name: str, sheet: str | None) -> None:
    """Raises if the user has named a sheet of a file that is not a workbook."""
    if sheet:
        raise Unreadable(name, f"it is no workbook, so it has no sheet {sheet}. Leave the sheet out.")


class Cells:
    """A parsed table: its columns as `fields`, and its rows as `blocks`, which can be read any number of times."""

    def __init__(
        self, grid: Grid, progress: Progress, expected: Expected | None, reads_ahead: bool, spool: Spool
    ) -> None:
        """Reads the grid to its end. With `reads_ahead`, a second thread parses while this one checks."""
        self.place, self.expected = grid.place, expected
        self.header_line, self.rows_above_header = grid.header.line, grid.rows_above_header
        # `title` has the texts above an attachment's header, and `other_sheets` counts the sheets that are not read.
        self.title, self.other_sheets = grid.header.title, grid.other_sheets
        self.implies_decimal_point = grid.implies_decimal_point
        self._spool = spool
        # The offset in the spool at which each block starts.
        self._starts: list[int] = []
        # For each column, its position in a block.
        self.positions: dict[Field, int] = {}
        # For each column that cannot be read, the reason.
        self._errors: dict[Field, CellError] = {}

        names = [" ".join(cell.split("\n")).strip() for cell in grid.header.cells[: grid.header.width]]
        if expected:
            names = _with_expected_names(grid, names, expected)
        profiles = [_ColumnProfile(expected.columns.get(name) if expected else None) for name in names]
        errors = self._store(_read_ahead(grid.blocks) if reads_ahead else grid.blocks, profiles, progress)
        by_name: dict[str, Field] = {}
        for n, (name, profile) in enumerate(zip(names, profiles, strict=True)):
            if not (name or profile.kinds):
                continue  # A column with no name and no value is only a margin.
            column = profile.as_field(name or f"column_{n + 1}", grid.time_digits)
            first = by_name.setdefault(unicodedata.normalize("NFC", column.name), column)
            # The name is repeated. In an attachment it can only be an undeclared column's, which is never read.
            if first is not column and not expected:
                # The name is foreign text, because in a file that has lost its header, the names are values.
                named = foreign(f"are named {column.name}", "have the same name")
                self._errors[first] = CellError(self.header_line, f"two columns {named}. Rename one.")
                continue
            self.positions[column] = n
            if n in errors:
                self._errors[column] = errors[n]

    def _store(
        self, blocks: Iterator[Block], profiles: Sequence["_ColumnProfile"], progress: Progress
    ) -> dict[int, CellError]:
        """Writes the blocks to the spool and adds their cells to the profiles.

        It returns the first broken cell of each column that has one, by the column's position.
        """
        errors: dict[int, CellError] = {}
        rows = 0
        for block in blocks:
            errors = {**block.errors, **errors}
            # These columns have numbers with a fraction that a sheet stores as floats.
            for n in block.sheet_fractions:
                profiles[n].has_sheet_fractions = True
            formatted_as = {n: profile.add(block.columns[n]) for n, profile in enumerate(profiles)}
            self._starts.append(self._spool.store(replace(block, formatted_as=formatted_as)))
            rows += len(block.lines) + len(block.malformed_rows)
            if self.expected and rows * len(profiles) > self.expected.most_cells:
                raise Unreadable(self.place, f"it is over the limit of {self.expected.most_cells:,} cells. Split it.")
            progress(f"Checking {in_full(self.place)}", rows, None)
        return errors

    def require_readable(self, column: Field) -> None:
        """Raises if the column has a repeated name or a broken cell. Those do no harm in a column that nobody reads."""
        if error := self._errors.get(column):
            raise Unreadable(self.place, error.problem, line=error.line)

    @property
    def fields(self) -> Sequence[Field]:
        return list(self.positions)

    def blocks(self) -> Iterator[Block]:
        """Streams the rows from the first. Several callers may do so at once."""
        return map(self._spool.load, self._starts)


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Yields the same blocks, while a second thread parses the next one."""
    with ThreadPoolExecutor(1) as pool:
        next_block = pool.submit(next, blocks, None)
        while block := next_block.result():
            next_block = pool.submit(next, blocks, None)
            yield block


def trim_cells(cells: pa.Array) -> pa.Array:
    """The cells without the spaces around them. A cell that has nothing else becomes NULL."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


@dataclass
class _ColumnProfile:
    """What the cells of one column have shown so far. The attributes that `Field` also has mean the same here."""

    # The kind that the column is declared to have, if any. It saves trying every format, which is most of a small
    # file's cost.
    declared_kind: Kind | None
    # The kind of each block of cells so far.
    kinds: set[Kind] = field(default_factory=set)
    has_codes: bool = False
    has_empty_cells: bool = False
    has_sheet_fractions: bool = False
    currency_signs: frozenset[str] = frozenset()
    # The most digits of a second that any cell has.
    digits: int = 0
    # Whether every cell is an integer that INT64 holds, and whether some cell starts with a plus or has an exponent, as
    # a telephone number or a code such as 12E3 does.
    has_only_integers: bool = True
    may_have_codes: bool = False

    def add(self, cells: pa.Array) -> Kind | None:
        """Takes in the column's cells of one block.

        If they are all in the standard format of one kind already, and so need no reformatting, it returns that kind.
        """
        self.has_empty_cells |= cells.null_count > 0
        if cells.null_count == len(cells):
            return None
        text = join_cells(cells)
        # `text` has the byte 0xFF before and after each cell, and EDGE is the pattern for that byte. Each regular
        # expression runs only after a much cheaper search for a few bytes: here, for a 0 that starts a cell or follows
        # a space.
        if b"\xff0" in text or b" 0" in text:
            self.has_codes |= matches(text, rf"{EDGE} *0\d+(?:[.,]\d+)? *{EDGE}")
        if b"E" in text:
            self.has_codes |= matches(text, rf"{EDGE} *\d+E\d+ *{EDGE}")
        # Some cell has a time of day, so find the longest fraction of a second.
        if b":" in text and matches(text, r"\d:\d\d"):
            while self.digits < 9 and matches(text, rf":\d\d[.,]\d{{{self.digits + 1}}}"):
                self.digits += 1
        # PLAIN has the pattern of each kind's standard format.
        if plain := next((kind for kind, pattern in PLAIN.items() if all_match(text, pattern)), None):
            self.kinds.add(plain)
            self.has_only_integers = (
                self.has_only_integers and plain == "decimal" and b"." not in text and _longest(cells) <= 18
            )
        else:
            self.has_only_integers = False
            self.may_have_codes |= b"+" in text or b"e" in text or b"E" in text
            # The sign's first byte is searched for first, because one byte is found many times as fast.
            signs = {sign: sign.encode() for sign in CURRENCY_SIGNS}
            self.currency_signs |= {sign for sign, encoded in signs.items() if encoded[:1] in text and encoded in text}
            if self._cell_kind != "text" and len(filled := trim_cells(cells).drop_null()):
                self.kinds.add(self.declared_kind or common_kind(filled))
        # 1.234 has the standard format, but means 1234 where a point separates thousands, so it must still be parsed.
        return None if plain == "decimal" and matches(text, f"{EDGE}{MAY_BE_THOUSANDS}{EDGE}") else plain

    def as_field(self, name: str, time_digits: int) -> Field:
        """The column as a Field. `time_digits` is how many digits of a second the file's format keeps.

        That is a minimum: if no cell has a fraction, the times may still be precise, and merely fall on whole seconds.
        """
        return Field(
            name,
            "text",
            _TYPE_NAMES.get(self._cell_kind, "text"),
            max(self.digits, time_digits),
            is_cell=True,
            cell_kind=self._cell_kind,
            has_codes=self.has_codes,
            has_empty_cells=self.has_empty_cells,
            has_sheet_fractions=self.has_sheet_fractions,
            currency_signs=self.currency_signs,
            is_untyped=True,
            inferred_kind=self._inferred_kind,
        )

    @property
    def _inferred_kind(self) -> Kind | None:
        """The kind in which a copy loses nothing of the cells.

        A number would lose a currency sign, or a code's plus.
        """
        if self._cell_kind == "decimal" and self.has_only_integers:
            return "integer"
        if self._cell_kind == "decimal" and (self.currency_signs or self.may_have_codes):
            return "text"
        return "text" if self.digits > 6 else self._cell_kind

    @property
    def _cell_kind(self) -> Kind | None:
        """The one kind of all the cells so far, or None if they are all empty.

        Dates among timestamps count as timestamps. A mix of other kinds is text, and so is a column with a number such
        as 007 or 12E3, which is a code.
        """
        kinds = self.kinds - {"date"} if "timestamp" in self.kinds else self.kinds
        return "text" if len(kinds) > 1 or self.has_codes else next(iter(kinds), None)


def _longest(cells: pa.Array) -> int:
    return int(pc.max(pc.binary_length(cells)).as_py())


def merged_cells(columns: Sequence[Field]) -> Field:
    """The column that has the cells of all these, which are from several files."""
    profile = _ColumnProfile(
        None,
        {column.cell_kind for column in columns if column.cell_kind},
        any(column.has_codes for column in columns),
        any(column.has_empty_cells for column in columns),
        any(column.has_sheet_fractions for column in columns),
        frozenset().union(*(column.currency_signs for column in columns)),
    )
    inferred = [column.inferred_kind for column in columns if column.inferred_kind]
    merged = profile.as_field(columns[0].name, max(column.digits for column in columns))
    return replace(merged, inferred_kind=common_kind_of(inferred) if inferred else None)


def _with_expected_names(grid: Grid, names: Sequence[str], expected: Expected) -> list[str]:
    """The header's names, with each that matches a declared column replaced by the declared name."""
    renamed: dict[int, str] = {}
    for name, found in expected.positions(names).items():
        if len(found) > 1 or found[0] in renamed:
            raise Unreadable(grid.place, f"it is not clear which column is {name}. Rename one.", line=grid.header.line)
        renamed[found[0]] = name
    return [renamed.get(n, name) for n, name in enumerate(names)]
