"""Shows a comparison's findings on the terminal."""

from collections.abc import Sequence

from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.compare.tables.counts import Counts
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


def print_differences(
    counts: Counts, sample: Sequence[Row], by_group: Sequence[Row] = (), *, show_values: bool = True
) -> None:
    """Prints the counts by kind, column and group, the `sample` of findings, and what was not compared.

    Without `show_values`, the sample has only keys and columns.
    """
    say(f"{count_of(counts.source_rows, 'row')} in the source, {counts.target_rows:,} in the target.")
    print_table("By kind", [{"kind": kind, "keys": n, "": _MEANINGS[kind]} for kind, n in counts.kinds.items() if n])
    print_table("By column", [{"column": name, "keys": n} for name, n in counts.by_column.items()])
    print_table("By group", by_group)
    shown = [_with_both_values(finding) if show_values else _key_and_column(finding) for finding in sample]
    print_table("Some of them", shown, len(sample))
    if counts.coverage and (left_out := list(counts.coverage.sentences())):
        say()
        for sentence in left_out:
            say(sentence)


def _key_and_column(finding: Row) -> Row:
    return {"key": finding["record_key"], "kind": finding["kind"], "column": finding["column_name"]}


def _with_both_values(finding: Row) -> Row:
    """The finding with what each side has: the two values or, for a repeated or absent key, the numbers of rows."""
    values = finding["expected"], finding["found"]
    if finding["kind"] == "different":
        # Long values are shown around the place where they first differ.
        shared_length = _shared_length(values[0] or "", values[1] or "")
        start = max(0, shared_length - _LONGEST_VALUE + 20)
        values = _format_value(values[0], start), _format_value(values[1], start)
    elif finding["kind"] in ("duplicated", "no_key"):
        values = count_of(int(values[0]), "row"), count_of(int(values[1]), "row")
    return {**_key_and_column(finding), "source": values[0], "target": values[1]}


def _shared_length(first: str, second: str) -> int:
    """The number of characters at the start of the two texts that are equal."""
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return position
    return min(len(first), len(second))


def _format_value(text: str | None, start: int) -> str:
    """The value from position `start`, cut to a length that fits. It is quoted if it could be misread otherwise."""
    if text is None:
        return "NULL"
    end = start + _LONGEST_VALUE
    before = "…" if start else ""
    after = "…" if len(text) > end else ""
    text = f"{before}{text[start:end]}{after}"
    return f"'{text}'" if text != text.strip() or text in ("", "NULL") else text
