"""Turns the values that an xlsx workbook stores into text, many cells at once.

`workbook.cell_text` defines the text of a cell. Arrow gives the same text for the usual numbers and dates, and only the
other cells are converted one by one.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.styles.numbers import is_date_format, is_datetime, is_timedelta_format
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from consistencia_assets.systems.files.parsing import map_distinct
from consistencia_assets.systems.files.workbook import cell_text

# The error of a cell that names none, of a number such as NaN, and of one that has a date's format and is beyond all
# dates.
VALUE_ERROR = "#VALUE!"
_MILLISECONDS_IN_A_DAY = 86_400_000
_UNIX_EPOCH = datetime.fromisoformat("1970-01-01")
# Excel counts a 29 February 1900 as day 60. The last of these days is in the year 9980 or so.
_FIRST_USUAL_DAY, _LAST_USUAL_DAY = 61, 2_950_000


def convert_by_group(
    groups: pa.Array, values: pa.Array | pa.RecordBatch, convert: Callable[[Any, Any], pa.Array]
) -> pa.Array:
    """Calls `convert` with each distinct group and its values, and returns the results in the order of `values`."""
    encoded = groups.dictionary_encode()
    order, counts = pc.sort_indices(encoded.indices), encoded.indices.value_counts().field("counts").to_pylist()
    results, start = [pa.array([], pa.string())], 0
    for group, count in zip(encoded.dictionary.to_pylist(), counts, strict=True):
        results.append(convert(group, values.take(order[start : start + count])))
        start += count
    return pa.concat_arrays(results).take(pc.inverse_permutation(order.cast(pa.int64())))


def unescape_texts(texts: pa.Array) -> pa.Array:
    """Replaces the characters that a workbook escapes, as in _x000D_."""

    def unescaped(text: str) -> str:
        # Some programs escape a character as the two halves of its UTF-16, which the encoding and decoding join.
        try:
            return str(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            # Half a character is no text, so it stays as the workbook writes it.
            return text

    return _with_exceptions(texts, pc.match_substring(texts, "_x"), texts, unescaped)


def boolean_texts(values: pa.Array) -> pa.Array:
    return map_distinct(values, lambda value: cell_text(bool(int(value)), ""))


def iso_date_texts(values: pa.Array, number_format: str) -> pa.Array:
    """The texts of cells that store a date as text in ISO format, which few programs do."""
    return map_distinct(values, lambda value: cell_text(from_ISO8601(value), number_format))


def number_texts(values: pa.Array, number_format: str, epoch: datetime) -> pa.Array:
    """The texts of cells that store a number. If the format is a date's, the number counts days from `epoch`."""
    convert_one = partial(_text_of_one_number, number_format, epoch)
    if is_timedelta_format(number_format):
        return map_distinct(values, convert_one)
    try:
        numbers = values.cast(pa.float64())
    except pa.ArrowInvalid:  # Python also reads a number that has spaces around it.
        return map_distinct(values, convert_one)
    if is_date_format(number_format):
        texts = _usual_dates(numbers, number_format, epoch)
    else:
        texts = _usual_numbers(numbers, number_format)
    return _with_exceptions(texts, texts.is_null(), values, convert_one)


def _text_of_one_number(number_format: str, epoch: datetime, value: str) -> str:
    if value.strip().lstrip("+-").lower() in ("nan", "inf", "infinity"):
        return VALUE_ERROR
    number = float(value) if "." in value or "e" in value.lower() else int(value)
    if not is_date_format(number_format):
        return cell_text(number, number_format)
    try:
        return cell_text(from_excel(number, epoch, timedelta=is_timedelta_format(number_format)), number_format)
    except (OverflowError, ValueError):
        return VALUE_ERROR


def _usual_numbers(numbers: pa.Array, number_format: str) -> pa.Array:
    """The numbers as text, with NULL for each that Arrow would write in another way than `cell_text`."""
    sizes, is_whole = pc.abs(numbers), pc.equal(pc.floor(numbers), numbers)
    # A float has lost digits of a longer integer. The bits of -0.0, whose sign is kept, are those of the least integer.
    is_integer = pc.and_(pc.and_(is_whole, pc.less(sizes, 2.0**53)), pc.not_equal(numbers.view(pa.int64()), -(2**63)))
    if not number_format.strip("0"):
        is_integer = pc.and_(is_integer, pc.greater_equal(numbers, 0))
    integers = pc.if_else(is_integer, numbers, None).cast(pa.int64()).cast(pa.string())
    if not number_format.strip("0"):
        integers = pc.ascii_lpad(integers, len(number_format), "0")
    # Outside this range, Python or Arrow writes an exponent.
    is_fraction = pc.and_not(pc.and_(pc.greater_equal(sizes, 1e-4), pc.less(sizes, 1e10)), is_whole)
    return pc.coalesce(integers, pc.if_else(is_fraction, numbers, None).cast(pa.string()))


def _usual_dates(numbers: pa.Array, number_format: str, epoch: datetime) -> pa.Array:
    """The numbers as dates or times of day, to the millisecond, with NULL for each that is neither of the usual."""
    days = pc.floor(numbers)
    clock = pc.round(pc.multiply(pc.multiply(pc.subtract(numbers, days), 86_400), 1000))
    is_time = pc.and_(pc.equal(days, 0), pc.less(clock, _MILLISECONDS_IN_A_DAY))
    is_date = pc.and_(pc.greater_equal(days, _FIRST_USUAL_DAY), pc.less_equal(days, _LAST_USUAL_DAY))
    since_epoch = pc.if_else(pc.or_(is_time, is_date), pc.add(pc.multiply(days, _MILLISECONDS_IN_A_DAY), clock), None)
    instants = pc.add(since_epoch.cast(pa.int64()), (epoch - _UNIX_EPOCH) // timedelta(milliseconds=1))
    # Each text has the form 2026-07-27 14:30:00.250, and is then cut to what the cell shows.
    texts = instants.cast(pa.timestamp("ms")).cast(pa.string())
    texts = pc.if_else(pc.ends_with(texts, ".000"), pc.binary_replace_slice(texts, 19, 23, ""), texts)
    if is_datetime(number_format.lower()) == "date":
        is_day = pc.and_(is_date, pc.ends_with(texts, " 00:00:00"))
        texts = pc.if_else(is_day, pc.binary_replace_slice(texts, 10, 19, ""), texts)
    return pc.if_else(is_time, pc.binary_replace_slice(texts, 0, 11, ""), texts)


def _with_exceptions(texts: pa.Array, mask: pa.Array, values: pa.Array, convert: Callable[[str], str]) -> pa.Array:
    """The texts, but with what `convert` makes of the value wherever the mask is true."""
    return pc.replace_with_mask(texts, mask, map_distinct(values.filter(mask), convert)) if mask.true_count else texts
