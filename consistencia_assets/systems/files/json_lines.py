"""Reads JSON lines: a file with one object on each line, plain or compressed with gzip.

A small file that is one JSON array of objects is read too, since many programs export that under the same suffix.
"""

import gzip
import io
import json
from collections.abc import Iterator
from functools import partial
from typing import IO, Any, cast

from consistencia_assets.systems.exact_json import parse_json
from consistencia_assets.systems.files.formats import Unreadable, require_size, translating_errors
from consistencia_assets.systems.spool import Spool
from consistencia_assets.systems.untyped_rows import UntypedRows

_LONGEST_LINE = 16_000_000
# An array cannot be streamed, so it is parsed in memory.
_LONGEST_ARRAY = 200_000_000
_ROWS_IN_A_BLOCK, _CHARACTERS_IN_A_BLOCK = 2_000, 8_000_000


def read_json_lines(file: IO[bytes], name: str, spool: Spool) -> UntypedRows:
    """Parses the whole file, or raises `Unreadable`. `name` names the file in messages."""
    rows = UntypedRows("file", name, spool)
    blocks, held, characters = [], [], 0
    with translating_errors(name):
        try:
            for row, size in _objects(file, name):
                held.append(row)
                characters += size
                if len(held) >= _ROWS_IN_A_BLOCK or characters >= _CHARACTERS_IN_A_BLOCK:
                    blocks.append(rows.store_objects(held))
                    held, characters = [], 0
        except UnicodeError:
            raise Unreadable(name, "it is not text in UTF-8 or UTF-16. Save it in UTF-8.") from None
    return rows.with_blocks([*blocks, rows.store_objects(held)])


def _objects(file: IO[bytes], name: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Yields each object of the file, with the number of characters of its line."""
    packed = file.seek(0, 2) if file.read(2) == b"\x1f\x8b" else None
    file.seek(0)
    data = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if packed else file
    encoding = json.detect_encoding(data.read(4))
    data.seek(0)
    text = io.TextIOWrapper(data, encoding)
    if text.read(1000).lstrip().startswith("["):
        text.seek(0)
        yield from ((row, 0) for row in _array(text.read(_LONGEST_ARRAY + 1), name))
        return
    text.seek(0)
    characters = 0
    for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE + 1), ""), 1):
        characters += len(line)
        require_size(name, characters, packed=packed)
        if len(line) > _LONGEST_LINE:
            raise Unreadable(name, f"it is over the limit of {_LONGEST_LINE:,} characters. Shorten it.", line=number)
        if line.isspace():
            continue
        try:
            row = parse_json(line)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise Unreadable(name, "it is not a whole JSON object. Save one object on each line.", line=number)
        yield row, len(line)


def _array(text: str, name: str) -> list[dict[str, Any]]:
    if len(text) > _LONGEST_ARRAY:
        raise Unreadable(name, f"it is a JSON array of over {_LONGEST_ARRAY:,} characters. Save it as JSON lines.")
    try:
        rows = parse_json(text)
    except ValueError:
        rows = None
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise Unreadable(name, "it is not a whole JSON array of objects. Save one object on each line.")
    return rows
