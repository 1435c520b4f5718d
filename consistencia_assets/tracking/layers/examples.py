"""What Dagster shows of the things that are wrong, besides their number."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from consistencia_assets.core.english import VALUES
from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.warehouse.interface import Query, Row

_MOST_COLUMNS = 20
# The kinds that are stored in Spanish: those of gaps, and two more of anomalies.
_IN_ENGLISH = {**VALUES["tipo"], "desactualizado": "out of date", "indice_incorrecto": "in the wrong index"}


@dataclass(frozen=True, kw_only=True)
class Examples:
    """A few of the things that are wrong, and how to get the others. It must not hold a value from the user's data."""

    # A row for each kind of fault, with how many have it, and in which columns.
    kinds: Sequence[Row] = ()
    # A few of the things themselves, and the title of their table.
    rows: Sequence[Row] = ()
    title: str = "A few of the keys"
    # Sentences on what is left out of `rows`, and why.
    withheld: str | None = None
    # Lists all of them, with what was withheld. It is shown for a person to run.
    query: Query | None = None


def count_kinds(found: Sequence[Row], *apart: str) -> list[Row]:
    """For `Examples.kinds`: the counts in `found`, which is the result of `examples_by_kind` with the same `apart`."""
    # Each example of one kind repeats that kind's count.
    counts = {(*(row[name] for name in apart), row["kind"], row["column_name"]): row["n"] for row in found}
    by_kind: dict[str, Counter[str]] = defaultdict(Counter)
    for (*_, kind, column), count in sorted(counts.items()):
        by_kind[kind][column] += count
    rows = [
        {"kind": _IN_ENGLISH.get(kind, kind), "keys": by_column.pop(""), "columns": _list_columns(by_column)}
        for kind, by_column in by_kind.items()
    ]
    return sorted(rows, key=lambda row: -row["keys"])


def few_of_each_kind(found: Sequence[Row], more: Mapping[str, str] | None = None) -> list[Row]:
    """For `Examples.rows`: the examples in `found`. `more` has further columns to show, by their headings."""
    by_kind: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(found, key=lambda row: (row["kind"], len(row["record_key"]), row["record_key"])):
        if not row["column_name"]:
            by_kind[row["kind"]].append(row)
    return [
        {
            "key": row["record_key"],
            **fault_of(kind, row["column_names"]),
            **{heading: row[name] for heading, name in (more or {}).items()},
        }
        for kind, rows in by_kind.items()
        for row in rows[:FEW_KEYS]
    ]


def fault_of(kind: str, columns: str | None) -> Row:
    """A stored kind and list of columns as a table shows them. A comma within a name is stored as in a URL."""
    return {"kind": _IN_ENGLISH.get(kind, kind), "columns": ", ".join(map(unquote, (columns or "").split(",")))}


def _list_columns(keys_by_column: Counter[str]) -> str:
    """The columns with their numbers of keys, the greatest first, as in "total (4), status (1)"."""
    listed = ", ".join(f"{unquote(name)} ({keys:,})" for name, keys in keys_by_column.most_common(_MOST_COLUMNS))
    others = len(keys_by_column) - _MOST_COLUMNS
    return f"{listed} and {others:,} more" if others > 0 else listed
