"""Finds the rows of a file that add up other rows, since loading one would count those twice."""

import math
import re
from collections.abc import Mapping
from itertools import accumulate

import pyarrow as pa

from consistencia_assets.sides.mail.values import ColumnType

_LABEL = re.compile(r"\W*((gran|grand|suma) )?(sub[ -]?)?(total(es|s)?|sumas?|sum)(\b(?P<more>.{0,40}))?", re.I | re.S)
# What may follow the word in a label that names no product, as in `Total general`.
_OF_ALL = re.compile(r"\W*(general|global|final|diario|semanal|mensual|del d[ií]a|de la semana|del mes)?\W*", re.I)
_NUMBERS = ("integer", "decimal", "float")


def may_have_a_label(text: bytes) -> bool:
    """A quick test, which spares most files the look at each cell."""
    lower = text.lower()
    return b"total" in lower or b"sum" in lower


def is_label(cell: str | None) -> bool:
    """As in `TOTAL`, `Subtotal:` or `Total del día`."""
    return bool(cell and _LABEL.fullmatch(cell))


def _is_bare_label(value: object) -> bool:
    found = _LABEL.fullmatch(str(value))
    return bool(found and _OF_ALL.fullmatch(found["more"] or ""))


def totals_of(rows: pa.RecordBatch, columns: Mapping[str, ColumnType], labelled: set[int]) -> tuple[set[int], set[int]]:
    """The lines that are totals, and the lines that look like totals but are not shown to be.

    `rows` has `_row`, `_fits` and the columns. `labelled` has the lines on which some cell `is_label`.
    """
    numbers = [name for name, kind in columns.items() if kind in _NUMBERS]
    words = [name for name in columns if name not in numbers]
    last = rows.num_rows - 1
    # A sheet's last row may have its sums and no label.
    ends_bare = bool(words) and last > 1 and not any(rows[name][last].is_valid for name in words)
    if not (labelled or ends_bare):
        return set(), set()
    lines, fits = rows["_row"].to_pylist(), rows["_fits"].to_pylist()
    sums = _Sums({name: rows[name].to_pylist() for name in numbers})
    first_unfit = next((n for n, fit in enumerate(fits) if not fit and lines[n] not in labelled), len(fits))
    totals, wrong = set(), set()
    for n in (n for n, line in enumerate(lines) if line in labelled or (n == last and ends_bare and fits[n])):
        filled = [value for name in words if (value := rows[name][n].as_py()) is not None]
        others = [value for value in filled if not is_label(str(value))]
        matches = sums.matches(n)
        if lines[n] not in labelled:
            is_total, looks_like_one = bool(matches) and all(matches), False
        elif others:
            # A product may be called Total, so a row that has a date or a name must add up. In the second row that may
            # well be chance, and below a row that does not fit it cannot be checked.
            is_bare = any(map(_is_bare_label, filled))
            is_total = is_bare and any(matches) and (n == last or n > 1)
            looks_like_one = is_bare and (any(matches) or first_unfit < n)
        else:
            # Where the label is all that a row could have, as in a list of products, only the bare word counts.
            looks_like_one = len(filled) < len(words) or any(map(_is_bare_label, filled)) or not words
            cannot_be_summed = first_unfit < n or not matches
            is_plain = len(filled) < len(words) and all(map(_is_bare_label, filled))
            is_total = looks_like_one and (any(matches) or (cannot_be_summed and is_plain))
        if is_total:
            totals.add(lines[n])
            sums.close(n)
        elif looks_like_one:
            wrong.add(lines[n])
            if any(matches):
                sums.close(n)
    return totals, wrong


class _Sums:
    """Running sums of the columns of numbers, without the totals that have been found so far."""

    def __init__(self, columns: Mapping[str, list[str | float | None]]) -> None:
        self._values = {name: [None if v is None else float(v) for v in values] for name, values in columns.items()}
        self._above = {name: [0.0, *accumulate(v or 0.0 for v in values)] for name, values in self._values.items()}
        self._of_totals, self._section = dict.fromkeys(columns, 0.0), 0

    def matches(self, n: int) -> list[bool]:
        """For each number of the row but 0, whether it sums all the rows above it, or those since the last total."""
        found = []
        for name, above in self._above.items():
            if value := self._values[name][n]:
                sums = (above[n] - self._of_totals[name], above[n] - above[self._section])
                found.append(any(math.isclose(value, one, rel_tol=1e-9) for one in sums))
        return found

    def close(self, n: int) -> None:
        self._section = n + 1
        for name, values in self._values.items():
            self._of_totals[name] += values[n] or 0.0
