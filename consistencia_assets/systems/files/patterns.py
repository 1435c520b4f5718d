"""Runs a regular expression over a whole column at once, which is several times as fast as cell by cell."""

import pyarrow as pa
import pyarrow.compute as pc

# The pattern for the byte that `join_cells` puts before and after each cell. UTF-8 never has this byte.
EDGE = r"\xff"


def join_cells(cells: pa.Array) -> bytes:
    """The cells that are not NULL as one string of bytes, with the EDGE byte before and after each."""
    filled = cells.drop_null().view(pa.binary())
    as_one = pa.ListArray.from_arrays([0, len(filled)], filled)
    return b"\xff%b\xff" % pc.binary_join(as_one, b"\xff")[0].as_py()


def matches(data: bytes, pattern: str) -> bool:
    """Whether the pattern, in the syntax of RE2, matches anywhere in the data."""
    return bool(pc.match_substring_regex(pa.scalar(data), pattern).as_py())


def all_match(joined_cells: bytes, pattern: str) -> bool:
    """Whether the pattern matches all of every cell, given the result of `join_cells`."""
    return matches(joined_cells, f"^{EDGE}(?:(?:{pattern}){EDGE})*$")
