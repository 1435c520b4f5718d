"""Stages rows: reads them from the source into a work table, and finds out which of them the copy can hold.

A *misfit* is a value that its column in the copy cannot hold exactly. The row of a misfit is not loaded.

A row's *position* is its value in the cursor, as an integer, whereas `layout.position` is what the feed has stored. The
*ties* are the rows that have the highest position or none, which the next load reads again. A value *as read* has the
form in which the source is read, where decimals, dates, times of day and bytes are text. The *layout* describes the
copy's columns, key and cursor.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.conditions import any_of
from consistencia_assets.feeds.table.checksum import Checksum
from consistencia_assets.feeds.table.cursor import drop_older_rows
from consistencia_assets.feeds.table.keys import is_key_known_unique, null_key_refusal, require_unique_keys
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Since, StreamedSide
from consistencia_assets.warehouse.dataset import no_rows
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# If more rows than this tie at the cursor's position, their checksum is not worth fetching them from the warehouse.
_MOST_TIES = 10_000


@dataclass(frozen=True)
class Staging:
    """Rows of the source that are now in the warehouse, and what is known about them."""

    # The layout, in which a new column has the type STRING if its native type cannot hold one of the staged values.
    layout: Layout
    # The staged rows, with the layout's columns as c0, c1 and so on, in the form in which the source is read.
    rows: Relation
    row_count: int = 0
    size_in_bytes: int = 0
    # The highest position of the cursor. None means that there is no cursor, or that no staged row has a position.
    highest_cursor: int | None = None
    # The lowest and the highest value in the key's first column. It is None unless that is an integer or a text.
    key_range: tuple[int, int] | tuple[str, str] | None = None
    # The number of misfits in each column that has any, and the number of rows that have at least one.
    misfits: dict[str, int] = field(default_factory=dict)
    misfit_rows: int = 0
    # Only `stage_new_rows` sets the last two. This is the checksum of what the next load will read if the source does
    # not change, or None if that is not known.
    next_checksum: str | None = None
    # The number of rows that were read and not staged, because they are exactly what the previous load read.
    unchanged_rows: int = 0

    @property
    def rows_read(self) -> int:
        return self.row_count + self.unchanged_rows

    @property
    def fitting_rows(self) -> Query:
        """The staged rows that have no misfit, in the form in which the source is read."""
        fits = f"NOT ({_has_a_misfit(self.layout)})" if self.misfit_rows else "TRUE"
        return sql("SELECT * FROM {{ rows }} WHERE {{ fits }}", rows=self.rows, fits=Fragment(fits))

    @property
    def incoming_rows(self) -> Query:
        """The staged rows that have no misfit, converted to the copy's types."""
        # A warehouse may cast a row's values before it applies the filter that leaves the row out.
        cast = "SAFE_CAST" if self.misfit_rows else "CAST"
        values = [f"{column.as_stored(f'c{n}', cast)} AS c{n}" for n, column in enumerate(self.layout.columns)]
        return sql("SELECT {{ values }} FROM {{ rows }}", values=Fragment(", ".join(values)), rows=self.fitting_rows)


class _NothingNew(Exception):
    """Abandons the load of the work table before anything is sent to the warehouse."""


def stage_rows(
    systems: Systems, work: WorkArea, layout: Layout, source: StreamedSide, keys: pa.Table | None = None
) -> Staging:
    """Stages every row of the source or, with `keys`, at least the rows that have those keys."""
    return _stage(systems, work, layout, _read_source(systems, layout, source, since=None, keys=keys))


def stage_new_rows(
    systems: Systems, work: WorkArea, layout: Layout, since: Since | None, *, even_if_unchanged: bool = False
) -> Staging:
    """Stages the rows from the cursor on, or every row if `since` is None.

    The previous load stored a checksum of what this one would read from an unchanged source. If the rows have that
    checksum, nothing is staged and no job runs in the warehouse, unless `even_if_unchanged` is set.
    """
    source = layout.copy.source.for_feed(since) if since else layout.copy.source
    # With a cursor, a first load reads every row and the next load does not. A checksum of all those rows would never
    # match, so it is not computed.
    may_be_repeated = bool(layout.live_rows or not layout.cursor)
    # Unchanged rows must still be written if the copy is empty, or was loaded under another declaration or columns.
    can_skip = layout.live_rows and layout.is_up_to_date and not even_if_unchanged
    previous_checksum = layout.position.unchanged_read if can_skip else None
    checksum = Checksum()
    # A small load keeps its rows here, so that it finds its ties without a query.
    first_batches: list[pa.RecordBatch] = []

    def checksummed_batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in _read_source(systems, layout, source, since=since, keys=None):
            rows += batch.num_rows
            if batch.num_rows and rows <= _MOST_TIES:
                first_batches.append(batch)
            if may_be_repeated:
                checksum.add(batch)
            yield batch
        if may_be_repeated and str(checksum) == previous_checksum:
            raise _NothingNew

    read_at = systems.settings.now()
    try:
        staging = _stage(systems, work, layout, checksummed_batches())
    except _NothingNew:
        return Staging(
            layout, no_rows(layout.selection.schema), next_checksum=previous_checksum, unchanged_rows=checksum.rows
        )
    if may_be_repeated and staging.highest_cursor in (None, layout.start):
        # No row is past the position from which this load started, so the next load reads the same rows.
        return replace(staging, next_checksum=str(checksum))
    return replace(staging, next_checksum=_checksum_of_ties(work, staging, first_batches, read_at))


def _read_source(
    systems: Systems, layout: Layout, source: StreamedSide, *, since: Since | None, keys: pa.Table | None
) -> Iterator[pa.RecordBatch]:
    """Streams the source's rows, without those behind `since`, and reports the progress."""
    rows = 0
    for batch in source.batches(systems, layout.selection, keys):
        rows += batch.num_rows
        systems.progress(f"Reading {source.label}", rows, None)
        yield drop_older_rows(batch, batch[layout.index_of(since.cursor)], since) if since else batch


def _stage(systems: Systems, work: WorkArea, layout: Layout, batches: Iterable[pa.RecordBatch]) -> Staging:
    """Loads the batches into a work table and examines them. Refuses a key that is NULL or duplicated."""
    read_at, sizes = systems.settings.now(), []

    def measured_batches() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            sizes.append(batch.nbytes)
            yield batch

    staged = work.load(replace(layout.selection.schema, name="staged"), measured_batches())
    if not staged.row_count:
        return Staging(layout, staged)
    profile = _profile(work, layout, staged, read_at)
    if profile.get("null_keys"):
        raise null_key_refusal(layout, profile["null_keys"])
    if layout.keys and not is_key_known_unique(layout):
        require_unique_keys(work, layout, staged)
    layout, misfits = _settle_types(systems, layout, profile)
    misfit_rows = 0
    if misfits:
        condition = Fragment(_has_a_misfit(layout))
        misfit_rows = work.count(
            sql("SELECT c0 FROM {{ rows }} WHERE {{ condition }}", rows=staged, condition=condition)
        )
    return Staging(
        layout,
        staged,
        row_count=staged.row_count,
        size_in_bytes=sum(sizes),
        highest_cursor=profile.get("highest_cursor"),
        key_range=(profile["lowest_key"], profile["highest_key"]) if "lowest_key" in profile else None,
        misfits=misfits,
        misfit_rows=misfit_rows,
    )


def _profile(work: WorkArea, layout: Layout, staged: WorkTable, read_at: datetime) -> Row:
    """Measures the staged rows in one query. The result has only the measures that apply to this layout.

    `null_keys` counts the rows whose key has a NULL, and `misfits0`, `misfits1` and so on count each column's misfits.
    `highest_cursor`, `lowest_key` and `highest_key` are as `Staging` has them.
    """
    measures = []
    if layout.keys:
        has_null_key = " OR ".join(f"c{n} IS NULL" for n in range(len(layout.keys)))
        measures.append(Fragment(f"COUNT(IF({has_null_key}, 1, NULL)) AS null_keys"))
        first = layout.columns[0]
        # The range will be compared with the copy's own column, so the key must be stored as it is read.
        if first.type == first.field.sql_type and first.type in ("INT64", "STRING"):
            measures.append(Fragment("MIN(c0) AS lowest_key, MAX(c0) AS highest_key"))
    for n, column in enumerate(layout.columns):
        if is_misfit := column.misfit_condition(f"c{n}"):
            measures.append(Fragment(f"COUNT(IF({is_misfit}, 1, NULL)) AS misfits{n}"))
    if layout.cursor:
        position = layout.cursor.position_of(f"c{layout.index_of(layout.cursor.field)}", read_at)
        measures.append(fragment("MAX({{ position }}) AS highest_cursor", position=position))
    if not measures:
        return {}
    return work.rows(sql("SELECT {{ measures }} FROM {{ staged }}", measures=join_with(", ", measures), staged=staged))[
        0
    ]


def _settle_types(systems: Systems, layout: Layout, profile: Row) -> tuple[Layout, dict[str, int]]:
    """Makes each new column that has misfits a column of text, where its kind allows that.

    Returns the layout with those types, and the number of misfits that remain in each other column.
    """
    columns, misfits = list(layout.columns), {}
    for n, column in enumerate(layout.columns):
        if not (values := profile.get(f"misfits{n}")):
            continue
        if column.is_new and column.can_fall_back_to_text:
            problem = f"{column.name} has {count_of(values, 'value')} that {column.type} cannot hold"
            systems.announce(f"In {layout.copy.source.label}, {problem}, so the copy keeps that column as text.")
            columns[n] = replace(column, type="STRING")
        else:
            misfits[column.name] = values
    return replace(layout, columns=tuple(columns)), misfits


def _has_a_misfit(layout: Layout) -> str:
    """SQL for whether a staged row has a misfit in any column."""
    conditions = [column.misfit_condition(f"c{n}") for n, column in enumerate(layout.columns)]
    return f"COALESCE({any_of([condition for condition in conditions if condition])}, FALSE)"


def _checksum_of_ties(
    work: WorkArea, staging: Staging, first_batches: list[pa.RecordBatch], read_at: datetime
) -> str | None:
    """The checksum of the *ties*: the staged rows that a load from the cursor's new position will read again.

    `first_batches` has all the staged rows if they are few. None means that there is no position, or too many ties.
    """
    layout, cursor = staging.layout, staging.layout.cursor
    if not cursor or staging.highest_cursor is None:
        return None
    index, batches = layout.index_of(cursor.field), first_batches
    if staging.row_count > _MOST_TIES:
        query = sql_file(
            "feeds/table/ties.sql",
            staged=staging.rows,
            cursor_position=cursor.position_of(f"c{index}", read_at),
            reached=staging.highest_cursor,
            limit=Fragment(str(_MOST_TIES + 1)),
        )
        if len(ties := work.rows(query)) > _MOST_TIES:
            return None
        batches = [layout.selection.schema.batch(ties)]
    checksum, since = Checksum(), cursor.since(staging.highest_cursor)
    for batch in batches:
        checksum.add(drop_older_rows(batch, batch[index], since))
    return str(checksum)
