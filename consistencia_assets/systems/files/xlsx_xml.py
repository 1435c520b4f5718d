"""Reads the two large XML parts of an xlsx workbook, a sheet and the shared strings, into Arrow.

An XML parser makes a Python object of every cell, which takes most of the time of a comparison. But nearly all programs
write the same few forms of XML. So a part is cut into *pieces* of whole elements, and a piece that has only those forms
is split by Arrow. Every other piece goes to the parser, as do the start and the end of the part.

The readers that are built on calamine are as fast, but give no cell's number format, take a formula with no stored
value for an empty cell, round long integers, and cannot hold a sheet that has one far-away cell.
"""

import re
from collections.abc import Callable, Iterator
from typing import IO, TypeVar
from xml.etree.ElementTree import Element, XMLPullParser, fromstring

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import column_index_from_string, coordinate_to_tuple

from consistencia_assets.systems.files.patterns import matches

T = TypeVar("T")

NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# A cell as it is stored. `line` counts from 1 and `column` from 0. `type` and `style` are the attributes t and s.
# `value` and `formula` are NULL in a cell that has none. `group` is the number by which several cells share a formula.
# `fills` is the range that an array formula fills, such as B2:B9.
# Only the first cell of that range has `fills` and `formula`.
_CELL = pa.schema(
    {
        "line": pa.int64(),
        "column": pa.int64(),
        "type": pa.string(),
        "style": pa.int64(),
        "value": pa.string(),
        "formula": pa.string(),
        "group": pa.string(),
        "fills": pa.string(),
    }
)
# Excel's own limit on the rows of a sheet.
_MOST_ROWS = 1_048_576
# The first pieces are small, because a search for the header needs only those.
_FIRST_PIECE_BYTES, _MOST_PIECE_BYTES = 2**16, 2**23

_ATTRIBUTES = r'(?: [\w:]+="[^"<>&]*")* ?'
_TEXT = r"[^<\x00-\x08\x0b\x0c\x0e-\x1f]*"
_FORMULA, _VALUE, _STRING = (f"<{name}{_ATTRIBUTES}(?:/>|>{_TEXT}</{name}>)" for name in "fvt")
_USUAL_CELL = rf'<c r="[A-Z]{{1,3}}\d+"{_ATTRIBUTES}(?:/>|>(?:{_FORMULA})?(?:{_VALUE}|<is>{_STRING}</is>)?</c>)'
_USUAL_ROW = rf'<row r="\d+"{_ATTRIBUTES}(?:/>|>(?:\s*{_USUAL_CELL})*\s*</row>)'
_USUAL_SHARED_STRING = f"<si>{_STRING}</si>"
# The start of a part that is in UTF-8 and has no DOCTYPE. Its group is the prefix of the elements' names, such as x:.
_USUAL_START = re.compile(rb"""(?i)(?:\xef\xbb\xbf)?(?:<\?xml(?![^>]*encoding(?!=["']utf-8))[^>]*>)?\s*<(\w+:|)\w+\s""")


def read_shared_strings(part: IO[bytes]) -> pa.Array:
    """The texts that cells refer to by their position."""

    def split(piece: bytes) -> pa.Array:
        tags = _opening_tags(piece)
        return _text_after(tags.filter(pc.starts_with(tags, "t")))

    def parse(strings: Iterator[Element]) -> pa.Array:
        return pa.array(list(map(_joined_runs, strings)), pa.string())

    return pa.concat_arrays(list(_read_elements(part, "si", _USUAL_SHARED_STRING, split, parse)))


class SheetReader:
    """Reads one sheet's cells, once."""

    def __init__(self) -> None:
        # The number of the last row so far. A row that states no number is the next.
        self._line = 0

    def read(self, part: IO[bytes]) -> Iterator[pa.RecordBatch]:
        """Streams the cells in batches of whole rows, with the columns of `_CELL`."""
        return _read_elements(part, "row", _USUAL_ROW, self._split, self._parse)

    def _start_row(self, line: int) -> None:
        if line > _MOST_ROWS:
            raise ValueError(f"a sheet has at most {_MOST_ROWS:,} rows")
        self._line = line

    def _split(self, piece: bytes) -> pa.RecordBatch:
        """The cells of rows that match `_USUAL_ROW`."""
        # A cell's tag is followed by its formula's and then by its value's, if it has those. The added tag ensures
        # that something follows the last cell.
        tags = _opening_tags(piece + b"<end>")
        is_row, cells = pc.starts_with(tags, "r"), pc.indices_nonzero(pc.starts_with(tags, "c")).cast(pa.int64())
        lines = pc.list_element(pc.split_pattern(tags.filter(is_row), '"', max_splits=2), 1).cast(pa.int64())
        self._start_row(pc.max(lines).as_py())
        row_of_cell = pc.subtract(pc.cumulative_sum(is_row.cast(pa.int64())).take(cells), 1)

        # A tag such as `c r="B2" t="s">` is split at the quotes around B2. Few of the letters and rests are distinct.
        parts = pc.split_pattern(tags.take(cells), '"', max_splits=2)
        letters = pc.ascii_rtrim(pc.list_element(parts, 1), "0123456789").dictionary_encode()
        columns = [column_index_from_string(one) - 1 for one in letters.dictionary.to_pylist()]
        rests = pc.list_element(parts, 2).dictionary_encode()
        attributes = [dict(re.findall(r' ([\w:]+)="([^"]*)"', rest)) for rest in rests.dictionary.to_pylist()]

        def tags_at(positions: pa.Array, mask: pa.Array) -> pa.Array:
            return tags.take(pc.if_else(mask.take(positions), positions, None))

        after_cell = pc.add(cells, 1)
        formulas = tags_at(after_cell, pc.starts_with(tags, "f"))
        after_formula = pc.add(after_cell, formulas.is_valid().cast(pa.int64()))
        is_inline = pc.starts_with(tags, "i").take(after_formula)
        is_value = pc.or_(pc.starts_with(tags, "v"), pc.starts_with(tags, "t"))
        array_formulas = pc.if_else(pc.match_substring_regex(formulas, '^[^>]* t="array"'), formulas, None)
        arrays = [
            lines.take(row_of_cell),
            pa.array(columns, pa.int64()).take(letters.indices),
            pa.array([one.get("t", "n") for one in attributes], pa.string()).take(rests.indices),
            pa.array([int(one.get("s") or 0) for one in attributes], pa.int64()).take(rests.indices),
            _text_after(tags_at(pc.add(after_formula, is_inline.cast(pa.int64())), is_value)),
            _text_after(formulas),
            pc.struct_field(pc.extract_regex(formulas, r'^[^>]* si="(?P<group>[^"]*)"'), 0),
            pc.struct_field(pc.extract_regex(array_formulas, r'^[^>]* ref="(?P<fills>[^"]*)"'), 0),
        ]
        return pa.record_batch(arrays, schema=_CELL)

    def _parse(self, rows: Iterator[Element]) -> pa.RecordBatch:
        """The cells of rows in any form."""
        cells: list[tuple[object, ...]] = []
        for row in rows:
            self._start_row(int(float(row.get("r", self._line + 1))))
            column = 0
            for cell in row.findall(f"{NAMESPACE}c"):
                column = coordinate_to_tuple(name)[1] if (name := cell.get("r")) else column + 1
                inline, formula = cell.find(f"{NAMESPACE}is"), cell.find(f"{NAMESPACE}f")
                value = cell.findtext(f"{NAMESPACE}v") if inline is None else _joined_runs(inline)
                stored = (self._line, column - 1, cell.get("t", "n"), int(cell.get("s") or 0), value)
                if formula is None:
                    cells.append((*stored, None, None, None))
                else:
                    fills = formula.get("ref") if formula.get("t") == "array" else None
                    cells.append((*stored, formula.text or "", formula.get("si"), fills))
        return pa.record_batch(list(zip(*cells, strict=True)) or [()] * len(_CELL), schema=_CELL)


def _read_elements(
    part: IO[bytes], name: str, usual: str, split: Callable[[bytes], T], parse: Callable[[Iterator[Element]], T]
) -> Iterator[T]:
    """Streams what `split` or `parse` makes of each piece. `usual` is the pattern of an element that `split` reads."""
    parser: XMLPullParser[Element] = XMLPullParser()
    start = _USUAL_START.match(first_bytes := part.read(_FIRST_PIECE_BYTES))
    prefix = start[1] if start else b""
    end_tag = b"</%b%b>" % (prefix, name.encode())
    # Whether the parser has stopped right after an element, and not, for example, within a comment.
    is_between_elements = False

    def finished() -> Iterator[Element]:
        for *_, element in parser.read_events():
            if isinstance(element, Element) and element.tag == NAMESPACE + name:
                yield element
                element.clear()

    def parsed(data: bytes) -> Iterator[Element]:
        for offset in range(0, len(data), _FIRST_PIECE_BYTES):
            parser.feed(data[offset : offset + _FIRST_PIECE_BYTES])
            yield from finished()
        # After a long token, expat 2.6 and later wait for more input. `flush` came with it, in Python 3.11.9.
        if hasattr(parser, "flush"):
            parser.flush()
            yield from finished()

    def elements_of(piece: bytes) -> Iterator[Element]:
        nonlocal is_between_elements
        yield from parsed(piece.removesuffix(end_tag))
        is_between_elements = False
        for element in parsed(end_tag if piece.endswith(end_tag) else b""):
            is_between_elements = True
            yield element

    for piece in _pieces(first_bytes, part, end_tag):
        plain = piece.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</") if prefix else piece
        if start and is_between_elements and matches(plain, rf"^(?:\s*{usual})+$"):
            yield split(plain)
        else:
            yield parse(elements_of(piece))
    parser.close()
    yield parse(finished())


def _pieces(first_bytes: bytes, part: IO[bytes], end_tag: bytes) -> Iterator[bytes]:
    """All of the part, cut after an `end_tag` wherever one is near. The first piece ends at the first such tag."""
    head, tag, rest = first_bytes.partition(end_tag)
    yield head + tag
    size = _FIRST_PIECE_BYTES
    while data := rest + part.read(size):
        end = data.rfind(end_tag) + len(end_tag) if end_tag in data else len(data)
        yield data[:end]
        rest, size = data[end:], min(16 * size, _MOST_PIECE_BYTES)


def _opening_tags(piece: bytes) -> pa.Array:
    """Each tag that opens an element, without its < and with the text that follows it, such as `v>12`."""
    tags = pc.split_pattern(pa.array([piece], pa.binary()).cast(pa.string()), "<").flatten()
    return tags.filter(pc.invert(pc.starts_with(tags, "/")))


def _text_after(tags: pa.Array) -> pa.Array:
    """The text that follows each of the `_opening_tags`."""
    texts = pc.list_element(pc.split_pattern(tags, ">", max_splits=1), 1)
    # The parser replaces entities such as &amp;, and makes all line ends alike.
    is_escaped = pc.or_(pc.match_substring(texts, "&"), pc.match_substring(texts, "\r")).fill_null(False)
    if not is_escaped.true_count:
        return texts
    escaped = "</t><t>".join(texts.filter(is_escaped).to_pylist())
    replaced = [element.text for element in fromstring(f"<all><t>{escaped}</t></all>")]
    return pc.replace_with_mask(texts, is_escaped, pa.array(replaced, pa.string()))


def _joined_runs(string: Element) -> str:
    """A string's text, which may be in several runs with a font each. Its phonetic guide is left out."""
    return "".join(one.findtext(f"{NAMESPACE}t", "") for one in [string, *string.findall(f"{NAMESPACE}r")])
