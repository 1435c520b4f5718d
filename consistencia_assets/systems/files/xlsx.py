"""Reads an xlsx workbook: its sheets' titles, its number formats, and the text of each cell."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from openpyxl.xml.constants import MAX_COLUMN, MAX_ROW

from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import Damaged, Unreadable, require_size, translating_errors
from consistencia_assets.systems.files.rows import CHARACTERS_IN_A_BLOCK, Block, BrokenCell, Row
from consistencia_assets.systems.files.sparse import SparseRows, first_of_line
from consistencia_assets.systems.files.workbook import NO_STORED_VALUE, Workbook
from consistencia_assets.systems.files.xlsx_values import (
    VALUE_ERROR,
    boolean_texts,
    convert_by_group,
    iso_date_texts,
    number_texts,
    unescape_texts,
)
from consistencia_assets.systems.files.xlsx_xml import NAMESPACE, SheetReader, read_shared_strings

# Our limit on the size of a workbook once it is unpacked.
_MOST_BYTES = 4 * 10**9
# The limit on each part of the archive that is not a sheet, such as the shared strings. Those are held in memory.
_MOST_BYTES_HELD = 5 * 10**8
# A part that is missing, malformed or packed in an unknown way raises any of these.
_DAMAGE = (LookupError, ValueError, OverflowError, OSError, RuntimeError, TokenizerError, TranslatorError)
_RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class XlsxWorkbook(Workbook):
    """It streams each sheet, and holds only the shared strings in memory."""

    def __init__(self, file: IO[bytes], name: str, expected: Expected | None) -> None:
        super().__init__(name, expected)
        with translating_errors(name, *_DAMAGE):
            self._archive = archive = ZipFile(file)
            parts = {part.filename: part.file_size for part in archive.infolist()}
            if "xl/workbook.xml" not in parts:
                raise Unreadable(name, "it is a zip archive, and no xlsx workbook. Unpack it, or save it as .xlsx.")
            held = max(size for part, size in parts.items() if not part.startswith("xl/worksheets/"))
            most = expected.most_bytes_unpacked if expected else _MOST_BYTES
            require_size(name, sum(parts.values()), packed=file.seek(0, 2), most=most)
            require_size(name, held, packed=file.seek(0, 2), most=_MOST_BYTES_HELD)

            book = fromstring(archive.read("xl/workbook.xml"))
            # Programs that write formulas and cannot calculate them set this flag. Some of them store 0 as each
            # formula's value.
            self._is_uncalculated = _has_flag(book, "calcPr", "fullCalcOnLoad")
            self._epoch = MAC_EPOCH if _has_flag(book, "workbookPr", "date1904") else WINDOWS_EPOCH
            self._strings = _shared_strings(archive)
            self._string_lengths = pc.binary_length(self._strings)
            self._number_formats = formats = _number_formats(archive)
            is_date = pa.array(map(is_date_format, formats.dictionary.to_pylist())).take(formats.indices)
            self._date_styles = pc.indices_nonzero(is_date).cast(pa.int64())
            sheets = _worksheets(archive, book)
            self._parts = {sheet.attrib["name"]: part for sheet, part in sheets}
        if not sheets:
            raise Damaged(name)
        self.titles = list(self._parts)
        self.visible_titles = [one.attrib["name"] for one, _ in sheets if one.get("state", "visible") == "visible"]

    def rows(self, title: str, place: str) -> Iterator[Row]:
        return (row for some in self._read(title, place) for row in some.rows())

    def _unchecked_rows(self, title: str) -> Iterator[Row]:
        return (row for some in self._read(title, self._name, shows_formulas=True) for row in some.rows())

    def _blocks(self, title: str, place: str, header: Row, rows: Iterator[Row]) -> Iterator[Block]:
        """Reads the sheet again from its start, by column, which is several times as fast as `rows`."""
        # An attachment's rows are checked one by one, and its digest depends on where `in_blocks` ends each block.
        if self._expected:
            return super()._blocks(title, place, header, rows)
        return (block for some in self._read(title, place) for block in some.blocks(place, header))

    def _read(self, title: str, place: str, *, shows_formulas: bool = False) -> Iterator[SparseRows]:
        """Streams the sheet. With `shows_formulas`, a cell that has a formula reads as that and not as its value."""
        formulas, last_line = _Formulas(), 0
        with translating_errors(place, *_DAMAGE), self._archive.open(self._parts[title]) as part:
            for stored in SheetReader().read(part):
                is_special = pc.or_(stored["formula"].is_valid(), pc.equal(stored["type"], "e"))
                cells = stored.filter(pc.or_kleene(pc.not_equal(stored["value"], ""), is_special))
                if cells.num_rows:
                    cells = _in_order(cells, last_line)
                    last_line = cells["line"][-1].as_py()
                    formulas.remember_shared(cells)
                    if self._is_uncalculated:
                        cells = formulas.spread_arrays(cells)
                    yield from (self._as_text(some, formulas, shows_formulas) for some in self._cut_by_length(cells))

    def _cut_by_length(self, cells: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """Cuts the cells between rows, so that many references to one long shared string cannot fill the memory."""
        is_shared = pc.and_(pc.equal(cells["type"], "s"), pc.not_equal(cells["value"], ""))
        lengths = self._string_lengths.take(_as_positions(cells["value"].filter(is_shared))).cast(pa.int64())
        # The number of the block that each shared string falls in. A new block starts at the row of its first string.
        blocks = pc.divide(pc.cumulative_sum(lengths), CHARACTERS_IN_A_BLOCK)
        lines = cells["line"].filter(is_shared).filter(pc.greater(pc.pairwise_diff(blocks), 0)).to_pylist()
        # A row cannot be cut. One in which two blocks start has more text than a whole block.
        if too_long := [line for line, following in pairwise(lines) if line == following]:
            raise Unreadable(self._name, f"line {too_long[0]:,} has over {CHARACTERS_IN_A_BLOCK:,} characters.")
        cuts = sorted({0, *(first_of_line(cells, line) for line in lines), cells.num_rows})
        return (cells[start:end] for start, end in pairwise(cuts))

    def _as_text(self, cells: pa.RecordBatch, formulas: "_Formulas", shows_formulas: bool) -> SparseRows:
        types, has_formula = cells["type"], cells["formula"].is_valid()
        has_value, is_number = pc.not_equal(cells["value"], "").fill_null(False), pc.equal(types, "n")
        # A formula that gives '' has an empty value too, but with the type of a text.
        is_text = pc.and_(pc.is_in(types, pa.array(["str", "s", "inlineStr"])), cells["value"].is_valid())
        lacks_value = pc.invert(pc.or_(has_value, is_text))
        if self._is_uncalculated and has_formula.true_count:
            is_zero = pc.match_substring_regex(pc.if_else(has_formula, cells["value"], None), r"^-?0+\.?0*$")
            lacks_value = pc.or_(lacks_value, pc.and_(is_zero.fill_null(False), pc.is_in(types, pa.array(["n", "b"]))))
        texts = convert_by_group(pc.if_else(has_value, types, "str"), cells.select(["value", "style"]), self._texts)
        is_error = pc.or_(pc.equal(types, "e"), pc.and_(is_number, pc.equal(texts, VALUE_ERROR)))
        is_broken = pc.or_(is_error, has_formula if shows_formulas else lacks_value)

        broken = {}
        errors = pc.if_else(is_error, pc.if_else(has_value, texts, VALUE_ERROR), None)
        for cell in cells.append_column("error", errors).filter(is_broken).to_pylist():
            one = BrokenCell(cell["error"] if cell["formula"] is None else formulas.text(cell))
            problem = self._error_problem(cell["error"]) if cell["error"] else NO_STORED_VALUE
            one.problem = f"the cell {_cell_name(cell)} {problem}"
            broken[cell["line"], cell["column"]] = one
        if broken:
            texts = pc.replace_with_mask(texts, is_broken, pa.array(broken.values(), pa.string()))

        # Of the numbers that are no date or time, only those with a fraction have a point or a negative exponent.
        is_plain = pc.and_not(pc.and_not(is_number, is_broken), pc.is_in(cells["style"], self._date_styles))
        plain = pc.if_else(is_plain, texts, "")
        is_fraction = pc.or_(pc.match_substring(plain, "."), pc.match_substring(plain, "e"))
        shown = cells.select(["line", "column"]).append_column("text", texts).append_column("is_fraction", is_fraction)
        return SparseRows(shown.filter(pc.not_equal(texts, "")), broken)

    def _texts(self, cell_type: str, cells: pa.RecordBatch) -> pa.Array:
        """The texts of cells of one type, given their `value` and `style`."""
        match cell_type:
            case "s":
                return self._strings.take(_as_positions(cells["value"]))
            case "b":
                return boolean_texts(cells["value"])
            case "n" | "d":

                def convert(number_format: int, values: pa.Array) -> pa.Array:
                    code = self._number_formats.dictionary[number_format].as_py()
                    return number_texts(values, code, self._epoch) if cell_type == "n" else iso_date_texts(values, code)

                return convert_by_group(self._number_formats.indices.take(cells["style"]), cells["value"], convert)
        return unescape_texts(cells["value"].fill_null(""))


class _Formulas:
    """Gives the text of a sheet's formulas. A broken cell reads as that, so an attachment's digest includes it."""

    def __init__(self) -> None:
        # Of the cells that share a formula, only the first has its text. This has that cell for each such group.
        self._first_cells: dict[str, dict[str, Any]] = {}
        # For each column, the last line that an array formula of the cells so far fills.
        self._filled_down_to: dict[int, int] = {}

    def spread_arrays(self, cells: pa.RecordBatch) -> pa.RecordBatch:
        """Gives an empty formula to each further cell that an array formula fills, since its value is a result too."""
        fills_several = pc.match_substring(cells["fills"], ":")
        if not (fills_several.true_count or self._filled_down_to):
            return cells
        is_filled = []
        for line, column, fills in zip(*(cells[name].to_pylist() for name in ("line", "column", "fills")), strict=True):
            if fills:
                # A range such as B:B has no last line.
                _, _, last_column, last_line = range_boundaries(fills)
                self._filled_down_to |= dict.fromkeys(range(column, last_column or MAX_COLUMN), last_line or MAX_ROW)
            is_filled.append(line <= self._filled_down_to.get(column, 0))
        formulas = pc.coalesce(cells["formula"], pc.if_else(is_filled, "", None))
        return cells.set_column(cells.schema.get_field_index("formula"), "formula", formulas)

    def remember_shared(self, cells: pa.RecordBatch) -> None:
        for cell in cells.filter(pc.and_(cells["group"].is_valid(), pc.not_equal(cells["formula"], ""))).to_pylist():
            self._first_cells.setdefault(cell["group"], cell)

    def text(self, cell: dict[str, Any]) -> str:
        first = self._first_cells.get(cell["group"])
        if cell["formula"] or not first:
            return f"={cell['formula']}"
        return str(Translator(f"={first['formula']}", _cell_name(first)).translate_formula(_cell_name(cell)))


def _cell_name(cell: dict[str, Any]) -> str:
    return f"{get_column_letter(cell['column'] + 1)}{cell['line']}"


def _as_positions(values: pa.Array) -> pa.Array:
    return pc.ascii_trim_whitespace(values).cast(pa.int64())


def _in_order(cells: pa.RecordBatch, last_line: int) -> pa.RecordBatch:
    """The cells from left to right and then downward. It raises if two have one place, or one is not below the line."""
    places = pc.add(pc.shift_left(cells["line"], 16), cells["column"])
    if pc.less_equal(pc.pairwise_diff(places), 0).true_count:
        cells = cells.take(pc.sort_indices(places))
        if len(places.unique()) < len(places):
            raise ValueError("a cell is stored twice")
    if cells["line"][0].as_py() <= last_line:
        raise ValueError("its rows are out of order")
    return cells


def _has_flag(book: Element, element: str, flag: str) -> bool:
    return any(one.get(flag) in ("1", "true") for one in book.findall(NAMESPACE + element))


def _worksheets(archive: ZipFile, book: Element) -> list[tuple[Element, str]]:
    """Each sheet that has cells, unlike a chart, with the name of its part in the archive."""
    links = {link.get("Id"): link.attrib for link in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
    sheets = [(one, links[key]) for one in book.iter(f"{NAMESPACE}sheet") if (key := one.get(_RELATIONSHIP_ID))]
    return [
        (sheet, posixpath.normpath(posixpath.join("/xl", link["Target"])).lstrip("/"))
        for sheet, link in sheets
        if "chartsheet" not in link["Type"]
    ]


def _shared_strings(archive: ZipFile) -> pa.Array:
    for entry in fromstring(archive.read("[Content_Types].xml")):
        if entry.get("ContentType", "").endswith(".sharedStrings+xml"):
            with archive.open(entry.attrib["PartName"].lstrip("/")) as part:
                return unescape_texts(read_shared_strings(part))
    return pa.array([], pa.string())


def _number_formats(archive: ZipFile) -> pa.DictionaryArray:
    """The number format of each style, such as `0.00`."""
    styles = fromstring(archive.read("xl/styles.xml")) if "xl/styles.xml" in archive.namelist() else Element("")
    own = styles.iterfind(f"{NAMESPACE}numFmts/{NAMESPACE}numFmt")
    codes = BUILTIN_FORMATS | {int(one.attrib["numFmtId"]): one.attrib["formatCode"] for one in own}
    used = [int(one.get("numFmtId", 0)) for one in styles.iterfind(f"{NAMESPACE}cellXfs/{NAMESPACE}xf")]
    return pa.array([codes.get(number, "General") for number in used or [0]]).dictionary_encode()
