"""Regular expressions over a whole column in one run, which is several times as fast as cell by cell."""

import pyarrow as pa
import pyarrow.compute as pc

# Stands before and after each cell. UTF-8 never has this byte.
EDGE = r"\xff"


def joined(cells: pa.Array) -> bytes:
    filled = cells.drop_null().view(pa.binary())
    as_one = pa.ListArray.from_arrays([0, len(filled)], filled)
    return b"\xff%b\xff" % pc.binary_join(as_one, b"\xff")[0].as_py()


def matches(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(data), pattern).as_py())


def all_match(joined_cells: bytes, pattern: str) -> bool:
    return matches(joined_cells, f"^{EDGE}(?:(?:{pattern}){EDGE})*$")
