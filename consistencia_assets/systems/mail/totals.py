"""Finds the rows of a file that add up other rows. If such a total were loaded, those rows would count twice.

A total is recognized by its label, by the cells that it leaves empty, and by whether its numbers are sums of the rows
above. A row that cannot be decided is neither loaded nor dropped, but quarantined.

A *label* is a cell such as `Total` or `Norte Total`, and a *bare* label names no product or group. A *column of words*
is any declared column that is not of numbers. A *section* is the rows since the last total, certain or not. A row
*fits* if its cells are of their declared types. The verdicts here are on rows of a file, and are not the engine's.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.systems.mail.values import ColumnType

# A cell that starts with a word for a total, in Spanish or English. `more` is what follows the word.
_LABEL = re.compile(r"\W*((gran|grand|suma) )?(sub[ -]?)?(total(es|s)?|sumas?|sum)(\b(?P<more>.{0,40}))?", re.I | re.S)
# What may follow that word in a bare label, as in `Total general`. The last six mean daily, weekly and monthly.
_GENERAL_WORDS = re.compile(
    r"\W*(general|global|final|diario|semanal|mensual|del d[ií]a|de la semana|del mes)?\W*", re.I
)
# Excel in English puts the word after the name of the group, as in `Norte Total`.
_GROUP_LABEL = re.compile(r".{1,60}\s(sub[ -]?)?total(es|s)?\W*", re.I | re.S)
# A product's name often has a size in it, as in `Total Care 50 ml`. Any other number may be a shop's or a week's.
_SIZE = re.compile(r"\d\s*(ml|l|lt|mg|g|gr|kg|oz)\b", re.I)
_NUMBERS = ("integer", "decimal", "float")
# A region's total sums the sections of several shops. This is the most sections that are tried.
_MOST_SECTIONS = 100

# A "total" is dropped. A "wrong" row has the label of a total but does not add up. A "doubtful" row may be a total or
# data.
Verdict = Literal["total", "wrong", "doubtful"]


def may_have_a_label(text: bytes) -> bool:
    """A quick test on a column's joined cells, which spares most files the check of each cell."""
    lower = text.lower()
    return b"total" in lower or b"sum" in lower


def is_label(cell: str | None) -> bool:
    """Whether the cell looks like a total's label: `TOTAL`, `Subtotal:`, `Total del día` or `Norte Total`."""
    return bool(cell and (_LABEL.fullmatch(cell) or _GROUP_LABEL.fullmatch(cell)))


def _is_bare_label(cell: str) -> bool:
    """Whether the cell is a label that names no product or group, such as `Total` or `Total general`."""
    found = _LABEL.fullmatch(cell)
    return bool(found and _GENERAL_WORDS.fullmatch(found["more"] or ""))


@dataclass(frozen=True)
class _Candidate:
    """The evidence on a row that may be a total: one that has a label, or leaves a column of words empty."""

    # The row's filled cells in the columns of words, and whether one of those columns is empty.
    words: Sequence[str]
    has_empty_cell: bool
    # Whether the row leaves a column empty that every row of data above it fills.
    stands_out: bool
    # For each of the row's numbers other than 0, whether it is a sum of rows above it.
    matches: Sequence[bool]
    # Whether at least two rows are above it. To equal the sum of a single row is weak evidence of a total.
    follows_several: bool
    # Whether some row above it does not fit, so that the sums are incomplete.
    follows_unfit_row: bool
    is_last: bool


def totals_of(rows: pa.RecordBatch, columns: Mapping[str, ColumnType], labelled: set[int]) -> dict[int, Verdict]:
    """The verdict on each row that must not be loaded as data, by its line.

    `rows` has `_row` (the line), `_fits` and the columns. `labelled` has the lines on which some cell `is_label`.
    """
    number_columns = [name for name, kind in columns.items() if kind in _NUMBERS]
    word_columns = [name for name in columns if name not in number_columns]
    if not (labelled or (number_columns and any(rows[name].null_count for name in word_columns))):
        return {}
    lines, fits = rows["_row"].to_pylist(), rows["_fits"].to_pylist()
    has_label = pc.is_in(rows["_row"], pa.array(labelled, pa.int64()))
    # Only a row that has a label, or an empty column of words, can be a total.
    places = pc.indices_nonzero(reduce(pc.or_, (rows[name].is_null() for name in word_columns), has_label)).to_pylist()
    empty = {name: rows[name].is_null().to_pylist() for name in word_columns}
    sums = _Sums({name: rows[name].to_pylist() for name in number_columns})
    # Below this position the sums are incomplete. A row with a label does not count, since it may be a total.
    first_unfit = next((n for n, fit in enumerate(fits) if not fit and lines[n] not in labelled), len(fits))
    verdicts: dict[int, Verdict] = {}
    # These are the columns of words that all data so far has filled, and whether some row of data had only numbers.
    always_filled, some_data_has_only_numbers = set(word_columns), False
    for n in places:
        lacking, is_labelled = {name for name in word_columns if empty[name][n]}, lines[n] in labelled
        has_only_numbers, stands_out = len(lacking) == len(word_columns), not always_filled.isdisjoint(lacking)
        if not (is_labelled or (fits[n] and (has_only_numbers or stands_out) and sums.has_a_number(n))):
            continue
        row = _Candidate(
            words=[str(rows[name][n].as_py()) for name in word_columns if name not in lacking],
            has_empty_cell=bool(lacking),
            stands_out=stands_out,
            matches=sums.matches(n, _MOST_SECTIONS if is_labelled else 1),
            follows_several=n > 1,
            follows_unfit_row=first_unfit < n,
            is_last=n == len(lines) - 1,
        )
        if is_labelled:
            verdict = _judge_labelled_row(row)
        elif has_only_numbers:
            verdict = _judge_row_of_only_numbers(
                row, is_large=not some_data_has_only_numbers and sums.exceeds_its_section(n)
            )
            some_data_has_only_numbers |= verdict is None
        else:
            # The row has no label and has some words, but leaves a column empty that the data above it fills.
            verdict = "doubtful" if any(row.matches) and row.follows_several else None
        if verdict:
            verdicts[lines[n]] = verdict
            sums.end_section(n, is_certain=verdict == "total")
        else:
            always_filled -= lacking
    if some_data_has_only_numbers:
        # Where some rows of data have only numbers, another such row may equal a sum by chance.
        verdicts |= {line: "doubtful" for line in verdicts if line not in labelled}
    return verdicts


def _judge_row_of_only_numbers(row: _Candidate, *, is_large: bool) -> Verdict | None:
    """The verdict on a row that has nothing but numbers, or None if it is data.

    `is_large` says that it exceeds the rows above it, so it may be a total that was rounded or is out of date.
    """
    if all(row.matches) and row.follows_several:
        return "total"
    return "doubtful" if any(row.matches) or (is_large and row.follows_several) else None


def _judge_labelled_row(row: _Candidate) -> Verdict | None:
    """The verdict on a row that has a label in some cell, or None if it is data."""
    labels, adds_up = list(filter(is_label, row.words)), any(row.matches)
    has_bare_label = any(map(_is_bare_label, labels))
    if len(labels) < len(row.words):
        # The row has other words too, such as a date. A product may be called Total, so such a row must add up. In the
        # file's second row that may well be chance, and below a row that does not fit, it cannot be checked.
        if has_bare_label and adds_up and (row.is_last or row.follows_several):
            return "total"
        if has_bare_label and row.follows_unfit_row:
            return "doubtful"
        # A label with a size in it, in a row that is filled like the others, is a product's name.
        is_suspect = row.stands_out or not all(map(_SIZE.search, labels))
        if adds_up and is_suspect and (row.follows_several or has_bare_label):
            return "doubtful"
        return "wrong" if has_bare_label and row.stands_out else None
    if labels and not has_bare_label:
        # The label may be a product's name if the row has all that the others have, as in a list of products. A label
        # such as `Norte Total` needs the stronger evidence, an empty cell where all the data has a value.
        ends_in_the_word = not any(map(_LABEL.fullmatch, labels))
        if not (row.stands_out if ends_in_the_word else row.has_empty_cell):
            return "doubtful" if adds_up else None
    # The row has no words but labels. It has none at all if its label is in a column of numbers, or in an
    # undeclared one. If its sums cannot be checked, it
    # is dropped only when it leaves a cell empty and names no product or group.
    is_unmistakable = row.has_empty_cell and all(map(_is_bare_label, labels))
    cannot_be_summed = row.follows_unfit_row or not row.matches
    return "total" if adds_up or (cannot_be_summed and is_unmistakable) else "wrong"


class _Sums:
    """The running sums of the columns of numbers. A section of the file ends at each row that is not loaded as data.

    A row is given to each method as `n`, its position among all the rows.
    """

    def __init__(self, columns: Mapping[str, list[str | float | None]]) -> None:
        self._values = {name: [float(value or 0) for value in values] for name, values in columns.items()}
        # For each column, the sum of all the rows above each position.
        self._above = {name: [0.0, *accumulate(values)] for name, values in self._values.items()}
        # Every sum is kept as a pair. The first leaves out all the rows that end a section, and the second only those
        # that are certainly totals. A correct total then adds up, whether the doubtful rows were meant as totals or as
        # data.
        self._left_out = dict.fromkeys(columns, (0.0, 0.0))
        # For each column, the pair of sums at the start of each section.
        self._section_starts = {name: [(0.0, 0.0)] for name in columns}
        self._section_start = 0

    def has_a_number(self, n: int) -> bool:
        """Whether the row has a number other than 0."""
        return any(values[n] for values in self._values.values())

    def matches(self, n: int, sections: int) -> list[bool]:
        """For each number of the row other than 0, whether it is the sum of the rows above it.

        That is either all of those rows, or those of the last few sections, up to `sections` of them.
        """
        found = []
        for name, starts in self._section_starts.items():
            if value := self._values[name][n]:
                now = self._sums_before(name, n)
                sums = (now[way] - start[way] for start in (starts[0], *starts[-sections:]) for way in (0, 1))
                found.append(any(math.isclose(value, total, rel_tol=1e-9) for total in sums))
        return found

    def exceeds_its_section(self, n: int) -> bool:
        """Whether a number of the row is larger than each one above it in its section, as a sum would be."""
        columns = self._values.values()
        return any(abs(column[n]) > max(map(abs, column[self._section_start : n]), default=0) for column in columns)

    def end_section(self, n: int, *, is_certain: bool) -> None:
        """Ends a section at this row, and leaves the row out of later sums.

        `is_certain` says that it is surely a total.
        """
        self._section_start = n + 1
        for name, values in self._values.items():
            every, certain = self._left_out[name]
            self._left_out[name] = every + values[n], certain + (values[n] if is_certain else 0.0)
            self._section_starts[name].append(self._sums_before(name, n + 1))

    def _sums_before(self, name: str, n: int) -> tuple[float, float]:
        """The pair of sums of the column above the row."""
        every, certain = self._left_out[name]
        return self._above[name][n] - every, self._above[name][n] - certain
