"""Describes the findings of a comparison of two tables for the terminal. `diff` and `run` both show this."""

from collections.abc import Iterator, Sequence

from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.text import count_of
from consistencia_assets.warehouse.interface import Row

_LONGEST_VALUE = 60
_MEANINGS = {
    "missing": "in the source only",
    "surplus": "in the target only",
    "different": "with another value",
    "duplicated": "more than once on a side",
    "no_key": "rows with no key",
}


def describe_differences(
    counts: Counts,
    sample: Sequence[Row],
    by_group: Sequence[Row] = (),
    *,
    causes: Sequence[str] = (),
    show_values: bool = True,
) -> Iterator[Block]:
    """Yields the counts by kind, column and group, the `sample` of findings, their `causes`, and what was not compared.

    Without `show_values`, the sample has only keys and columns.
    """
    yield f"{count_of(counts.source_rows, 'row')} in the source, {counts.target_rows:,} in the target."
    by_kind = [{"kind": kind, "keys": keys, "": _MEANINGS[kind]} for kind, keys in counts.kinds.items() if keys]
    yield TitledTable("By kind", by_kind)
    yield TitledTable("By column", keys_by_column(counts))
    yield TitledTable("By group", by_group)
    shown = [with_both_values(finding) if show_values else without_values(finding) for finding in sample]
    yield TitledTable("Some of them", shown, len(sample))
    if causes:
        yield ""
        yield from (Line(cause, "bold") for cause in causes)
    if counts.coverage and (left_out := list(counts.coverage.sentences())):
        yield ""
        yield from left_out


def keys_by_column(counts: Counts) -> list[Row]:
    """A row for each column that differs, with the number of keys that differ in it."""
    return [{"column": name, "keys": keys} for name, keys in counts.by_column.items()]


def without_values(finding: Row) -> Row:
    """The finding's key, its kind and its column."""
    return {"key": finding["record_key"], "kind": finding["kind"], "column": finding["column_name"]}


def with_both_values(finding: Row) -> Row:
    """The finding with what each side has: the two values or, for a repeated or NULL key, the numbers of rows."""
    values = finding["expected"], finding["found"]
    if finding["kind"] == "different":
        values = shown_values(*values)
    elif finding["kind"] in ("duplicated", "no_key"):
        values = count_of(int(values[0]), "row"), count_of(int(values[1]), "row")
    return {**without_values(finding), "source": values[0], "target": values[1]}


def shown_values(expected: str | None, found: str | None, longest: int = _LONGEST_VALUE) -> tuple[str, str]:
    """Two values that differ, as a person sees them. Long ones are cut so that the first difference is in view."""
    start = max(0, _shared_length(expected or "", found or "") - longest + 20)
    return format_value(expected, start, longest), format_value(found, start, longest)


def _shared_length(first: str, second: str) -> int:
    """The number of characters at the start of the two texts that are equal."""
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return position
    return min(len(first), len(second))


def format_value(text: str | None, start: int, longest: int) -> str:
    """The value from position `start`, cut to a length that fits. It is quoted if it could be misread otherwise."""
    if text is None:
        return "NULL"
    end = start + longest
    before = "…" if start else ""
    after = "…" if len(text) > end else ""
    text = f"{before}{text[start:end]}{after}"
    return f"'{text}'" if text != text.strip() or text in ("", "NULL") else text
