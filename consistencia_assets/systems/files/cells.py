"""The cells of a CSV or a sheet. They are read once, checked, and kept in a temporary file that has no name."""

import pickle
import tempfile
import unicodedata
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.foreign import foreign, in_full
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.systems.files.delimited import read_delimited
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Unreadable, format_of, reading
from consistencia_assets.systems.files.patterns import EDGE, all_match, joined, matches
from consistencia_assets.systems.files.rows import Block, Fault, Grid
from consistencia_assets.systems.files.spelling import CURRENCY_SIGNS, MAY_BE_THOUSANDS, PLAIN, kind_spelt
from consistencia_assets.systems.side import Field, Kind

_BYTES_IN_MEMORY = 1_000_000
_SMALL_FILE_BYTES = 100_000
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
) -> "Cells":
    """All of them, or it raises `Unreadable`. `name` is for messages."""
    with reading(name, UnicodeError):
        # A second thread would cost a small file more than it saves.
        reads_ahead = file.seek(0, 2) > _SMALL_FILE_BYTES
        match format_of(file, name):
            case "xlsx":
                from consistencia_assets.systems.files.workbook import read_workbook

                return Cells(read_workbook(file, name, sheet, expected), progress, expected, reads_ahead)
            case "parquet":
                raise Unreadable(name, "it is Parquet, which has no cells. Save it as CSV or xlsx.")
            case kind:
                if not expected:  # Some people send a workbook, and others a CSV.
                    require_no_sheet(name, sheet)
                grid = read_delimited(file, name, expected, separator, is_packed=kind == "gzip")
                return Cells(grid, progress, expected, reads_ahead)


def require_no_sheet(name: str, sheet: str | None) -> None:
    if sheet:
        raise Unreadable(name, f"it is no workbook, so it has no sheet {sheet}. Leave the sheet out.")


class Cells:
    def __init__(self, grid: Grid, progress: Progress, expected: Expected | None, reads_ahead: bool) -> None:
        self.place, self.expected = grid.place, expected
        self.header_line, self.rows_above_header = grid.header.line, grid.rows_above_header
        self.title, self.other_sheets = grid.header.title, grid.other_sheets
        self.implies_decimal_point = grid.implies_decimal_point
        self._spool, self._lock = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._starts: list[int] = []
        names = [" ".join(cell.split("\n")).strip() for cell in grid.header.cells[: grid.header.width]]
        if expected:
            names = _named_as_expected(grid, names, expected)
        profiles, rows = [_Profile(expected.columns.get(name) if expected else None) for name in names], 0
        faults: dict[int, Fault] = {}
        for block in _read_ahead(grid.blocks) if reads_ahead else grid.blocks:
            faults = {**block.faults, **faults}
            for n in block.numbers:
                profiles[n].has_sheet_fractions = True
            plain = {n: profile.add(block.columns[n]) for n, profile in enumerate(profiles)}
            self._starts.append(self._spool.tell())
            pickle.dump(replace(block, plain=plain), self._spool, pickle.HIGHEST_PROTOCOL)
            rows += len(block.lines) + len(block.set_aside)
            if expected and rows * len(names) > expected.most_cells:
                raise Unreadable(self.place, f"it is over the limit of {expected.most_cells:,} cells. Split it.")
            progress(f"Checking {in_full(self.place)}", rows, None)
        # Each column's place in a block. One with no name and no value is a margin.
        self.positions: dict[Field, int] = {}
        self._faults: dict[Field, Fault] = {}
        by_name: dict[str, Field] = {}
        for n, (name, profile) in enumerate(zip(names, profiles, strict=True)):
            if not (name or profile.kinds):
                continue
            column = profile.as_field(name or f"column_{n + 1}", grid.time_digits)
            first = by_name.setdefault(unicodedata.normalize("NFC", column.name), column)
            if first is not column and not expected:
                # In a file that has lost its header, the names are values.
                named = foreign(f"are named {column.name}", "have the same name")
                self._faults[first] = Fault(self.header_line, f"two columns {named}. Rename one.")
                continue
            self.positions[column] = n
            if n in faults:
                self._faults[column] = faults[n]

    def require_readable(self, column: Field) -> None:
        """A repeated name or a faulty cell does no harm in a column that nobody reads."""
        if fault := self._faults.get(column):
            raise Unreadable(self.place, fault.problem, line=fault.line)

    @property
    def fields(self) -> Sequence[Field]:
        return list(self.positions)

    def blocks(self) -> Iterator[Block]:
        for start in self._starts:
            with self._lock:
                self._spool.seek(start)
                block = pickle.load(self._spool)
            yield block


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """One core parses the next block while the other checks this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while block := coming.result():
            coming = pool.submit(next, blocks, None)
            yield block


def trimmed(cells: pa.Array) -> pa.Array:
    """With no spaces around them, and NULL if nothing else is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


@dataclass
class _Profile:
    """What is known of a column so far."""

    # What its cells should spell. It spares the trial of every spelling, which is most of a small file's cost.
    expected: Kind | None
    kinds: set[Kind] = field(default_factory=set)
    has_leading_zeros: bool = False
    has_empty_cells: bool = False
    has_sheet_fractions: bool = False
    currency_signs: frozenset[str] = frozenset()
    # The most that a cell has of a second.
    digits: int = 0

    def add(self, cells: pa.Array) -> Kind | None:
        """Returns the kind that all these cells spell just as it is compared, if there is one."""
        self.has_empty_cells |= cells.null_count > 0
        if cells.null_count == len(cells):
            return None
        text = joined(cells)
        if b"\xff0" in text or b" 0" in text:
            self.has_leading_zeros |= matches(text, rf"{EDGE} *0\d+(?:[.,]\d+)? *{EDGE}")
        if b":" in text and matches(text, r"\d:\d\d"):
            while self.digits < 9 and matches(text, rf":\d\d[.,]\d{{{self.digits + 1}}}"):
                self.digits += 1
        if plain := next((kind for kind, pattern in PLAIN.items() if all_match(text, pattern)), None):
            self.kinds.add(plain)
        else:
            # The first byte alone is found many times as fast.
            signs = {sign: sign.encode() for sign in CURRENCY_SIGNS}
            self.currency_signs |= {sign for sign, spelt in signs.items() if spelt[:1] in text and spelt in text}
            if self._spells != "text" and len(filled := trimmed(cells).drop_null()):
                self.kinds.add(self.expected or kind_spelt(filled))
        return None if plain == "decimal" and matches(text, f"{EDGE}{MAY_BE_THOUSANDS}{EDGE}") else plain

    def as_field(self, name: str, time_digits: int) -> Field:
        """Cells that all lack a fraction of a second may have lost it, so the format's precision counts too."""
        return Field(
            name,
            "text",
            _TYPE_NAMES.get(self._spells, "text"),
            max(self.digits, time_digits),
            is_cell=True,
            cell_kind=self._spells,
            has_leading_zeros=self.has_leading_zeros,
            has_empty_cells=self.has_empty_cells,
            has_sheet_fractions=self.has_sheet_fractions,
            currency_signs=self.currency_signs,
        )

    @property
    def _spells(self) -> Kind | None:
        kinds = self.kinds - {"date"} if "timestamp" in self.kinds else self.kinds
        return "text" if len(kinds) > 1 or self.has_leading_zeros else next(iter(kinds), None)


def _named_as_expected(grid: Grid, names: Sequence[str], expected: Expected) -> list[str]:
    renamed: dict[int, str] = {}
    for name, found in expected.positions(names).items():
        if len(found) > 1 or found[0] in renamed:
            raise Unreadable(grid.place, f"it is not clear which column is {name}. Rename one.", line=grid.header.line)
        renamed[found[0]] = name
    return [renamed.get(n, name) for n, name in enumerate(names)]
