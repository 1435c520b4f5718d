"""Reads a CSV with any common separator and encoding, either plain or compressed with gzip."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, dropwhile, islice
from typing import IO, Literal, cast

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from consistencia_assets.core.text import count_of
from consistencia_assets.systems.files.expected import Expected
from consistencia_assets.systems.files.formats import MOST_BYTES, Unreadable, require_size
from consistencia_assets.systems.files.patterns import matches
from consistencia_assets.systems.files.quoting import has_quoting, well_quoted_pattern
from consistencia_assets.systems.files.rows import Block, Grid, Row, find_header, in_blocks, require_header

# The usual separators. Mexico's tax office uses ~, which counts only if the header has none of these.
_SEPARATORS = ",;\t|"
_ENCODINGS = ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be")
_LONGEST_LINE = 16_000_000
# How many characters are parsed at a time.
_CHUNK = 4_000_000
# How many characters show the separator, and how many bytes show the encoding.
_SAMPLE = 16_000
_ENCODING_SAMPLE = 200_000
_SAVE_AS_UTF8 = "Save it as CSV in UTF-8."


def read_delimited(
    file: IO[bytes], name: str, expected: Expected | None, separator: str | None, *, is_packed: bool
) -> Grid:
    """Works out the file's encoding, separator, quoting and header, and returns a Grid that parses the rest on demand.

    `name` names the file in messages. `is_packed` says that it is compressed with gzip. `expected` is given only for a
    mail's attachment, and has the columns that its feed declares.
    """
    packed = file.seek(0, 2) if is_packed else None
    file.seek(0)
    data = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if is_packed else file
    most = expected.most_bytes_unpacked if expected else MOST_BYTES
    first_not_ascii, has_quotes = _survey(name, data, packed, most)
    # A byte that does not decode is kept as a surrogate, so that its line can be named.
    text = io.TextIOWrapper(data, _detect_encoding(name, data, first_not_ascii), "surrogateescape", newline="")
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    sample = text.read(_SAMPLE)
    # Excel lets a first line such as `sep=;` declare the separator.
    declared = re.match(r'(?i)"?sep=(.)"?[,;\t]*[\r\n]', sample)
    separator = declared[1] if declared else _detect_separator(sample, expected, separator)
    reader = _CsvReader(name, text, separator, _is_spaced(sample, separator), expected)
    first_line = 1 if declared else 0
    # The quotes may be only part of the text, as in `"EL PATO" SA`. The file is then read with no quoting.
    if has_quotes and not reader.is_spaced:
        unquoted = replace(reader, quoting=csv.QUOTE_NONE)
        header = find_header(unquoted.rows_after(first_line), expected)[0]
        if header and not has_quoting(name, separator, header, unquoted.chunks_after(header.line)):
            reader = unquoted
    header, above, _ = find_header(reader.rows_after(first_line), expected)
    header = require_header(name, header, expected)
    blocks = reader.blocks(header)
    # A cell such as ="00123" is read as 00123, except in an attachment. The copies of mail feeds already hold such
    # cells as they are written, so a proof would find them all changed if they were now unwrapped.
    if has_quotes and not expected:
        blocks = map(_without_text_formulas, blocks)
    return Grid(name, header, above, blocks, implies_decimal_point=separator == ",", time_digits=6)


def _survey(name: str, data: IO[bytes], packed: int | None, most: int) -> tuple[int | None, bool]:
    """Reads all the bytes once, and raises if they unpack to too many. `packed` is the compressed size, if any.

    It returns an offset shortly before the first byte that is not ASCII, or None if all are, and whether the file has a
    quote.
    """
    # In UTF-16, each ASCII character has a NUL byte, so such a file is not ASCII from its start.
    start, has_quotes = 0 if b"\0" in data.read(2) else None, False
    data.seek(0)
    for block in iter(partial(data.read, _CHUNK), b""):
        require_size(name, data.tell(), packed=packed, most=most)
        has_quotes = has_quotes or b'"' in block
        if start is None and not block.isascii() and (found := re.search(rb"[\x80-\xff]", block)):
            start = (data.tell() - len(block) + found.start()) // _SAMPLE * _SAMPLE
    return start, has_quotes


def _detect_encoding(name: str, data: IO[bytes], start: int | None) -> str:
    """The file's encoding, judged by the bytes from the offset `start` on.

    `start` is None for a file that is all ASCII.
    """
    data.seek(start or 0)
    sample = data.read(_ENCODING_SAMPLE)
    data.seek(0)
    if start is None:
        return "utf-8"
    import chardet

    if encoding := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]:
        return encoding
    raise Unreadable(name, f"it is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")


def _detect_separator(sample: str, expected: Expected | None, given: str | None) -> str:
    """The separator that the first lines of the file show.

    `given` is the user's choice. A command applies it to both of its files, so it counts only in a file whose lines
    have it.
    """
    complete_lines = sample.rpartition("\n")[0] if len(sample) == _SAMPLE and "\n" in sample else sample
    lines = [line for line in re.split(r"[\r\n]", re.sub(r'"[^"\r\n]*"', '""', complete_lines)) if line.strip()]
    # A line that has no separator is a title. A single ~ is as likely to be part of a value, as in a URL.
    may_be_a_row = re.compile(rf"[{re.escape(_SEPARATORS + (given or ''))}]|~.*~")
    lines = list(dropwhile(lambda line: not may_be_a_row.search(line), lines)) or lines or [""]
    in_first = [separator for separator in _SEPARATORS if separator in lines[0]]
    # These separators appear the same number of times in every line.
    consistent = [separator for separator in in_first if len({line.count(separator) for line in lines}) == 1]

    def is_in_most(separator: str) -> bool:
        return sum(separator in line for line in lines) > len(lines) / 2

    if given and (given in lines[0] or (not consistent and is_in_most(given))):
        return given
    if not in_first and "~" in lines[0] and is_in_most("~"):
        return "~"
    # CleverCSV is the last resort, because it assumes that every file has quoting. A quote in a cell's text may mislead
    # it.
    if len(consistent) == 1 and not expected:
        return consistent[0]
    present = [separator for separator in _SEPARATORS if separator in sample] or [","]
    if expected and len(present) > 1:
        present = [separator for separator in present if _has_header(sample, separator, expected)] or present
    if len(present) == 1:  # CleverCSV takes a quarter of a second to import.
        return present[0]
    from clevercsv import Detector

    # CleverCSV raises on a NUL.
    dialect = Detector().detect(complete_lines.encode(errors="replace").decode().replace("\0", ""), delimiters=present)
    return (dialect and dialect.delimiter) or ","


def _has_header(sample: str, separator: str, expected: Expected) -> bool:
    """Whether, with this separator, one of the first rows has all the expected names."""
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    return any(len(cells) >= len(expected.columns) and not expected.missing_from(cells) for cells in islice(rows, 50))


def _is_spaced(sample: str, separator: str) -> bool:
    """Whether a space follows every separator, and so is no part of the value."""
    unquoted = re.sub(r'"[^"]*("|\Z)', '""', sample)
    return f"{separator} " in unquoted and not re.search(rf'{re.escape(separator)}[^ "\r\n]', unquoted)


@dataclass
class _CsvReader:
    """Parses the file's text with one choice of separator and quoting."""

    name: str
    text: io.TextIOWrapper
    separator: str
    # A space follows every separator, and is no part of the value.
    is_spaced: bool
    expected: Expected | None
    # Either csv.QUOTE_MINIMAL or csv.QUOTE_NONE.
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL
    # How many lines have been parsed, so that each row knows its line. A quoted cell may span several.
    lines_read: int = 0

    def rows_after(self, line: int) -> Iterator[Row]:
        """Goes back to the start of the file, skips this many lines, and returns the rows that follow."""
        self.text.seek(0)
        self.lines_read = len(list(islice(self._lines(), line)))
        return self._rows(self._lines())

    def chunks_after(self, line: int) -> Iterator[str]:
        """The unparsed text after this many lines, in chunks that each end where a line does."""
        self.rows_after(line)
        while chunk := self.text.read(_CHUNK):
            yield chunk + next(self._lines(), "")

    def blocks(self, header: Row) -> Iterator[Block]:
        """Streams the rows below the header. Each chunk is parsed by Arrow if it can be, and otherwise row by row."""
        next(self.rows_after(header.line - 1))
        while chunk := self.text.read(_CHUNK):
            chunk += self._rest_of_row(chunk)
            if block := self._parse_with_arrow(chunk, header):
                yield block
            else:
                yield from in_blocks(self.name, header, self._parse_row_by_row(chunk, header), self.expected)

    def _rest_of_row(self, chunk: str) -> str:
        """Reads on to the end of the chunk's last row, which it guesses by counting quotes.

        A wrong guess only costs time.
        """
        rest, quotes = "", chunk.count('"') if '"' in chunk else 0
        for line in islice(self._lines(), 100):
            rest, quotes = rest + line, quotes + line.count('"')
            if quotes % 2 == 0 or len(rest) > _CHUNK:
                break
        return rest

    def _parse_with_arrow(self, chunk: str, header: Row) -> Block | None:
        """Parses the chunk ten times as fast as row by row, or returns None unless it has only complete, regular rows.

        Arrow silently accepts a quote that is never closed, so the quotes are checked first.
        """
        # Arrow cannot skip a space after each separator, needs a separator of one byte, and would drop a byte order
        # mark that starts the chunk.
        if self.is_spaced or not self.separator.isascii() or chunk.startswith("\ufeff"):
            return None
        try:
            data = chunk.encode()
            quote = False if self.quoting == csv.QUOTE_NONE else '"'
            if quote and b'"' in data and not matches(data, well_quoted_pattern(self.separator)):
                return None
            names = list(map(str, range(len(header.cells))))
            table = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, quote_char=quote, ignore_empty_lines=False, newlines_in_values=True
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except (UnicodeEncodeError, pa.ArrowInvalid):
            return None
        columns = [column.combine_chunks() for column in table.columns]
        # `header.width` ends at the last column that has a name. A value beyond it, or an empty row, is irregular.
        if any(column.null_count < len(column) for column in columns[header.width :]) or _has_empty_row(columns):
            return None
        starts = _start_lines(columns, self.lines_read + 1)
        self.lines_read = starts[-1] - 1
        return Block(starts[:-1], columns[: header.width])

    def _parse_row_by_row(self, chunk: str, header: Row) -> Iterator[Row]:
        """The rows that start in the chunk, of which the last may end beyond it.

        A row that is too short gets a `problem`, unless it is blank.
        """
        lines, width = io.StringIO(chunk, newline=""), header.width
        for row in self._rows(chain(lines, self._lines())):
            if len(row.cells) < width and row.width:
                row = row._replace(
                    problem=f"it has {count_of(len(row.cells), 'cell')},"
                    f" and the header on line {header.line} names {width}."
                    " If the file was cut off, copy it again. Otherwise complete the line, or remove it."
                )
            yield row
            if lines.tell() == len(chunk):
                return

    def _rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Parses the lines into rows, and advances `lines_read`.

        It raises on a bad byte or a quote that is not closed.
        """
        reader = csv.reader(
            lines, delimiter=self.separator, quoting=self.quoting, skipinitialspace=self.is_spaced, strict=True
        )
        before = self.lines_read
        try:
            for cells in reader:
                row, self.lines_read = Row(self.lines_read + 1, cells), before + reader.line_num
                "".join(cells).encode()  # This fails on the surrogate that represents a byte which did not decode.
                yield row
        except UnicodeEncodeError:
            problem = f"it has a byte that is not {self.text.encoding}, as the rest is. {_SAVE_AS_UTF8}"
            raise Unreadable(self.name, problem, line=row.line) from None
        except csv.Error as error:
            problem = 'a quote is not closed where its cell ends. Close it, and write a quote within a cell as "".'
            raise Unreadable(self.name, problem, line=self.lines_read + 1) from error

    def _lines(self) -> Iterator[str]:
        """The lines from the present position on. It raises on a line that is too long to be a row."""
        while line := self.text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Unreadable(self.name, f"a line has over {_LONGEST_LINE:,} characters. Check that it is a CSV.")
            yield line


def _without_text_formulas(block: Block) -> Block:
    """Turns a cell such as ="00123" into 00123. Exports write a code so, to make a spreadsheet keep its zeros."""
    columns = list(block.columns)
    for n, cells in enumerate(columns):
        if pc.starts_with(cells, '="').true_count:
            texts = pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
            columns[n] = pc.if_else(pc.equal(texts, ""), None, texts)
    return replace(block, columns=columns)


def _start_lines(columns: Sequence[pa.Array], first: int) -> Sequence[int]:
    """The line on which each row starts, and then the line after the last row. `first` is the line of the first row."""
    # Arrow's third buffer has the bytes of all of a column's cells, one after another.
    texts = (column.buffers()[2].to_pybytes() for column in columns)
    multiline = [column for column, text in zip(columns, texts, strict=True) if b"\n" in text or b"\r" in text]
    if not multiline:
        return range(first, first + len(columns[0]) + 1)
    breaks = (pc.count_substring_regex(column, r"\r\n?|\n").fill_null(0) for column in multiline)
    return [first, *pc.cumulative_sum(reduce(pc.add, breaks, 1), start=first).to_pylist()]


def _has_empty_row(columns: Sequence[pa.Array]) -> bool:
    """Whether some row is NULL or blank in every column."""
    empty = None
    for column in columns:
        is_blank = pc.or_kleene(pc.is_null(column), pc.utf8_is_space(column))
        empty = is_blank if empty is None else pc.and_(empty, is_blank)
        if not empty.true_count:
            return False
    return True
