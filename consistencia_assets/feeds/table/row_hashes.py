"""Hashes of whole rows, by which a table that has no key is matched with its copy.

The *staged* rows are the source's, read into a work table. A value *as read* has the form in which the source is read,
where decimals, dates, times of day and bytes are text. A *misfit* is a value that the copy's column cannot hold.
"""

from collections.abc import Iterable

from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.feeds.table.stored_rows import live_rows_as_read
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea


def row_hash(numbered_columns: Iterable[tuple[int, CopiedColumn]]) -> Fragment:
    """SQL for the hash of a row whose values are as the source is read. Column number 3 is read from c3."""
    parts = []
    for n, column in numbered_columns:
        # Each value goes through the copy's type, so that 1.5 and 1.50 have the same hash.
        normalised = column.as_read(column.as_stored(f"c{n}", "SAFE_CAST"))
        parts.append(f"CAST({normalised} AS STRING) AS v{n}")
        # A value that the copy cannot hold must not pass for the NULL or the rounded number that the cast gives.
        if is_misfit := column.misfit_condition(f"c{n}"):
            parts.append(f"COALESCE({is_misfit}, FALSE) AS misfit{n}")
    return Fragment(f"TO_HEX(MD5(CAST(TO_JSON_STRING(STRUCT({', '.join(parts)})) AS STRING)))")


def count_shared_rows(work: WorkArea, staging: Staging) -> int:
    """How many of the staged rows are already live in the copy. Columns that the copy still lacks are not compared."""
    layout = staging.layout
    existing_columns = [(n, column) for n, column in enumerate(layout.columns) if not column.is_new]
    if not (existing_columns and staging.row_count and layout.live_rows):
        return 0
    query = sql_file(
        "feeds/table/shared_rows.sql",
        row_hash=row_hash(existing_columns),
        staged_rows=staging.fitting_rows,
        live_rows=live_rows_as_read(layout.copy.target, layout.columns),
    )
    return int(work.rows(query)[0]["shared"])
