"""The key of a table feed: the SQL that joins rows by it, and the tests that it tells the source's rows apart.

A key has two forms. In the copy's types, its columns are c0, c1 and so on, and the feed joins by those. The engine
formats each of them as an integer or a text and calls them k0, k1 and so on. Findings and lookups use that form.

A value *as read* has the form in which the source is read, where decimals, dates, times of day and bytes are text. A
value *as stored* has the copy's type.
"""

from collections.abc import Sequence

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.sql import Fragment, sql
from consistencia_assets.warehouse.work import WorkArea


def key_list(layout: Layout, alias: str) -> Fragment:
    """The key's columns in the relation `alias`, as in `incoming.c0, incoming.c1`."""
    return Fragment(", ".join(f"{alias}.c{n}" for n in range(len(layout.keys))))


def same_key(layout: Layout, left: str, right: str) -> Fragment:
    """The condition that the rows of two relations, which are given by their aliases, have the same key."""
    return Fragment(" AND ".join(f"{left}.c{n} = {right}.c{n}" for n in range(len(layout.keys))))


def engine_key_as_read(layout: Layout, alias: str) -> list[str]:
    """SQL for each column of the key in the engine's form, from a relation whose values are as the source is read."""
    return [rule.key(rule.source, f"{alias}.c{n}") for n, rule in enumerate(layout.keys)]


def engine_key_as_stored(layout: Layout, alias: str) -> list[str]:
    """SQL for each column of the key in the engine's form, from a relation whose values have the copy's types."""
    return [rule.key(rule.source, layout.columns[n].as_read(f"{alias}.c{n}")) for n, rule in enumerate(layout.keys)]


def named_as_engine_key(values: Sequence[str]) -> Fragment:
    """The expressions as a list to select, under the names k0, k1 and so on."""
    return Fragment(", ".join(f"{value} AS k{n}" for n, value in enumerate(values)))


def is_key_known_unique(layout: Layout) -> bool:
    """Whether the source itself lets no two rows have the same key, so that the feed need not count the keys."""
    # Only for these kinds are two different values sure to stay different in the engine's form.
    return any(rule.source.is_unique and rule.source.kind in ("integer", "uuid", "text") for rule in layout.keys)


def require_unique_keys(work: WorkArea, layout: Layout, rows: WorkTable) -> None:
    """Refuses rows of the source of which two have the same key. The table's first columns are the key, as read."""
    key = named_as_engine_key(engine_key_as_read(layout, "source_rows"))
    distinct_keys = work.count(sql("SELECT DISTINCT {{ key }} FROM {{ rows }} AS source_rows", key=key, rows=rows))
    if repeats := rows.row_count - distinct_keys:
        raise _bad_key_refusal(layout, f"is duplicated in {count_of(repeats, 'row')}")


def null_key_refusal(layout: Layout, rows: int) -> Refused:
    """The error to raise when that many rows of the source have a NULL in their key."""
    return _bad_key_refusal(layout, f"is NULL in {count_of(rows, 'row')}")


def _bad_key_refusal(layout: Layout, problem: str) -> Refused:
    key, copy = ", ".join(rule.source.name for rule in layout.keys), layout.copy
    return Refused(
        f"In {copy.source.label}, the key {key} {problem}, so those rows cannot be told apart. They were not loaded,"
        f" nor any read with them. `consistencia run {copy.name} --dry-run` shows them. Correct them, or `key`."
    )
