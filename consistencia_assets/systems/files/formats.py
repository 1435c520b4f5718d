"""Which format a file is in, how large it may be, and the errors for a file that cannot be read."""

import errno
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Literal
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.foreign import foreign, in_full, kind_of
from consistencia_assets.core.nesting import MAX_JSON_LEVELS, TOO_DEEP, is_too_deep

Format = Literal["csv", "gzip", "xlsx", "xls", "parquet", "json"]

MOST_BYTES = 50 * 10**9
# A file may have as many columns as a sheet of Excel. A comparison can take fewer of them, `side.MOST_COLUMNS`.
MOST_FILE_COLUMNS = 16_384
# Tables compress some 5 to 30 times, so this ratio stops a decompression bomb long before MOST_BYTES does.
_MOST_SHRINKAGE = 300
# A file that unpacks to no more than this is accepted at any ratio.
_ALWAYS_UNPACKED = 100 * 10**6

# The bytes that each format starts with. Parquet's own mark is PAR1, with which a CSV could start too, so the control
# character that follows it is included.
_SIGNATURES: dict[bytes, Format] = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "xlsx",
    # An .xlsx that has a password starts in the same way.
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "parquet",
}
# A file with no known signature is taken for a CSV, unless it has one of these suffixes.
_BY_SUFFIX: dict[str, Format] = {".parquet": "parquet", ".pq": "parquet"}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class Unreadable(SystemFault):
    """A file cannot be read. The message is "place, line N: problem"."""

    def __init__(self, place: str, problem: str, *, line: int | None = None, transient: bool = False) -> None:
        """`problem` says what is wrong, and ends with how to correct it."""
        super().__init__("file", f"{place}{f', line {line}' if line else ''}: {problem}", transient=transient)


class Damaged(Unreadable):
    """A file is cut off or corrupt. `cause` is the error of the library that noticed."""

    def __init__(self, place: str, *, cause: Exception | None = None) -> None:
        first_line = str(cause or "").partition("\n")[0].rstrip(".")
        detail = foreign(f" ({first_line})", "") if first_line else ""
        super().__init__(place, f"it is cut off or damaged{detail}. Copy it or save it again.")


def format_of(file: IO[bytes], name: str) -> Format:
    """The file's format, judged by its first bytes, since people rename files.

    It raises for a format that is not read.
    """
    require_size(name, file.seek(0, 2))
    file.seek(0)
    start, suffix = file.read(16), PurePath(in_full(name).lower().removesuffix(".gz")).suffix
    file.seek(0)
    if database_format(start):
        raise Unreadable(name, f"it is a database. Name its table with `table`, or in a command as '{name}#TABLE'.")
    if suffix in (".xml", ".html"):
        raise Unreadable(name, f"{suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    if suffix in _JSON_SUFFIXES or start.startswith(b'{"'):
        return "json"
    known = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(known, _BY_SUFFIX.get(suffix, "csv"))


def database_format(start: bytes) -> Literal["sqlite", "duckdb"] | None:
    """Which database a file is, judged by its first 16 bytes, or None if it is neither."""
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    # The mark comes after a checksum, and is followed by a small number in eight bytes.
    return "duckdb" if start[8:12] == b"DUCK" and start[14:16] == b"\0\0" else None


def require_size(name: str, size: int, *, packed: int | None = None, most: int = MOST_BYTES) -> None:
    """Raises if `size` is over `most` bytes, or is too many times the compressed size `packed`."""
    if size > most:
        unpacked = " unpacked" if packed else ""
        limit = f"{most / 10**9:g} GB" if most >= 10**9 else f"{most / 10**6:g} MB"
        raise Unreadable(name, f"it is over the limit of {limit}{unpacked}. Split it.")
    if packed and size > max(_ALWAYS_UNPACKED, packed * _MOST_SHRINKAGE):
        raise Unreadable(name, f"it unpacks to over {_MOST_SHRINKAGE} times its size. Save it as a plain CSV.")


def require_width(name: str, columns: int) -> None:
    if columns > MOST_FILE_COLUMNS:
        raise Unreadable(name, f"it has over {MOST_FILE_COLUMNS:,} columns. Save it with fewer.")


def require_shallow(name: str, column: str, json_texts: pa.Array) -> None:
    """Raises if a JSON text of the column is nested too deeply. Only those with enough brackets for that are parsed."""
    brackets = pc.add(*(pc.count_substring(json_texts, bracket) for bracket in "[{"))
    if any(map(is_too_deep, json_texts.filter(pc.greater(brackets, MAX_JSON_LEVELS)).to_pylist())):
        raise Unreadable(name, f"{column} {TOO_DEEP}")


@contextmanager
def translating_errors(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Raises the libraries' errors as `Unreadable`.

    `damage` lists further errors by which a library reports a corrupt file.
    """
    known = (EOFError, zlib.error, gzip.BadGzipFile, BadZipFile, ParseError, pa.ArrowException)
    try:
        yield
    except (*known, *damage) as error:
        raise Damaged(name, cause=error) from error
    except OSError as error:
        fix = "Free some space in TMPDIR." if error.errno == errno.ENOSPC else "Check its path and permissions."
        raise Unreadable(
            name, f"it cannot be read ({foreign(error.strerror or error, kind_of(error))}). {fix}"
        ) from error
