"""Shows a comparison's findings on the terminal."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq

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
    say(f"{count_of(counts.source_rows, 'row')} in the source, {counts.target_rows:,} in the target.")
    print_table("By kind", [{"kind": kind, "keys": n, "": _MEANINGS[kind]} for kind, n in counts.kinds.items() if n])
    print_table("By column", [{"column": name, "keys": n} for name, n in counts.by_column.items()])
    print_table("By group", by_group)
    shown = [_side_by_side(finding) if show_values else _key_and_column(finding) for finding in sample]
    print_table("Some of them", shown, len(sample))
    if counts.coverage and (left_out := list(counts.coverage.sentences())):
        say()
        for sentence in left_out:
            say(sentence)


def _key_and_column(finding: Row) -> Row:
    return {"key": finding["record_key"], "kind": finding["kind"], "column": finding["column_name"]}


def _side_by_side(finding: Row) -> Row:
    values = finding["expected"], finding["found"]
    if finding["kind"] == "different":
        alike = sum(1 for _ in takewhile(bool, map(eq, values[0] or "", values[1] or "")))
        start = max(0, alike - _LONGEST_VALUE + 20)
        values = _value(values[0], start), _value(values[1], start)
    elif finding["kind"] in ("duplicated", "no_key"):
        values = count_of(int(values[0]), "row"), count_of(int(values[1]), "row")
    return {**_key_and_column(finding), "source": values[0], "target": values[1]}


def _value(text: str | None, start: int) -> str:
    """In quotes where blanks would not show. A long one is cut to the part where the two first differ."""
    if text is None:
        return "NULL"
    end = start + _LONGEST_VALUE
    text = "…" * bool(start) + text[start:end] + "…" * (len(text) > end)
    return f"'{text}'" if text != text.strip() or text in ("", "NULL") else text
