"""Reads rows of the source into a work table, and finds which of them the copy can hold as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa

from consistencia_assets.compare.tables.sides import MOST_KEYS_LOOKED_UP
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.table.checksum import Checksum
from consistencia_assets.feeds.table.cursor import without_older
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.sides import STAGED
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.side import Since, StreamedSide
from consistencia_assets.warehouse.interface import Row

# Of the rows that tie at a cursor's position, no more are fetched from the warehouse for their checksum.
_MOST_TIES_FETCHED = 10_000


@dataclass(frozen=True)
class Staging:
    # With the types that its new columns get.
    layout: Layout
    # In STAGED.
    rows: int = 0
    size_in_bytes: int = 0
    highest_cursor: int | None = None
    # Of the key's first column, if it is an integer or a text.
    key_range: tuple[int, int] | tuple[str, str] | None = None
    # By the name of a column, the rows whose value it cannot hold. Such a row is not written.
    misfits: dict[str, int] = field(default_factory=dict)
    misfit_rows: int = 0
    # Of a load: the checksum of what the next one reads, if the source does not change.
    next_read: str | None = None
    # Of a load: the rows that it read and did not stage, since they are just what the load before it read.
    unchanged_rows: int = 0

    @property
    def fits(self) -> str:
        """A condition on a row of STAGED."""
        return f"NOT ({_any_misfit(self.layout)})" if self.misfit_rows else "TRUE"


class _NothingNew(Exception):
    """Ends the filling of STAGED before anything is sent to the warehouse."""


def stage(work: WorkArea, layout: Layout, source: StreamedSide, *, keys: pa.Table | None = None) -> Staging:
    """Fills STAGED with every row, or with at least those of the keys."""
    return _stage(work, layout, _read(work, layout, source, None, keys))


def stage_what_is_new(work: WorkArea, layout: Layout, source: StreamedSide, since: Since | None) -> Staging:
    """Fills STAGED with the rows from the cursor on, unless those are what the last load left in the copy."""
    # A first load by a cursor is not read again as a whole, so it is spared the checksum.
    checksum, is_repeated = Checksum(), bool(layout.live_rows or not layout.cursor)
    known = layout.position.unchanged_read if layout.live_rows and layout.is_up_to_date else None

    # What a small load has read. Its ties are then found without a query.
    few: list[pa.RecordBatch] = []

    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in _read(work, layout, source, since, None):
            rows += batch.num_rows
            if batch.num_rows and rows <= _MOST_TIES_FETCHED:
                few.append(batch)
            if is_repeated:
                checksum.add(batch)
            yield batch
        if is_repeated and str(checksum) == known:
            raise _NothingNew

    started = work.systems.settings.now()
    try:
        staging = _stage(work, layout, batches())
    except _NothingNew:
        return Staging(layout, next_read=known, unchanged_rows=checksum.rows)
    if is_repeated and staging.highest_cursor in (None, layout.start):
        return replace(staging, next_read=str(checksum))
    return replace(staging, next_read=_checksum_of_ties(work.given(read_at=started), staging, few))


def keys_to_ask_for(work: WorkArea, layout: Layout, name: str) -> pa.Table | None:
    """From a work table that has them as k0, k1 and so on. None: they are too many."""
    schema = pa.schema([(f"k{n}", pa.string()) for n in range(len(layout.keys))])
    batches, rows = [], 0
    for batch in work.batches(name):
        if (rows := rows + batch.num_rows) > MOST_KEYS_LOOKED_UP:
            return None
        batches.append(batch.select(schema.names).cast(schema))
    return pa.Table.from_batches(batches, schema)


def is_kept_unique(layout: Layout) -> bool:
    """Whether the source lets no two rows have one key, so that nothing needs to be counted."""
    return any(rule.source.is_unique and rule.source.kind in ("integer", "uuid", "text") for rule in layout.keys)


def require_unique(work: WorkArea, layout: Layout, name: str, rows: int) -> None:
    """Of a work table that starts with the key, as the source gives it."""
    key = ", ".join(f"{rule.key(rule.source, f'c{n}')} AS k{n}" for n, rule in enumerate(layout.keys))
    if repeats := rows - work.count(Sql(f"(SELECT DISTINCT {key} FROM {{{name}}})")):
        raise _bad_key(layout, f"is duplicated in {count_of(repeats, 'row')}")


def keyless(layout: Layout, rows: int) -> Refused:
    return _bad_key(layout, f"is NULL in {count_of(rows, 'row')}")


def any_of(conditions: list[str]) -> str:
    """Nested by halves, since both engines limit the depth of an expression."""
    if len(conditions) <= 8:
        return f"({' OR '.join(conditions) or 'FALSE'})"
    half = len(conditions) // 2
    return f"({any_of(conditions[:half])} OR {any_of(conditions[half:])})"


def _read(
    work: WorkArea, layout: Layout, source: StreamedSide, since: Since | None, keys: pa.Table | None
) -> Iterator[pa.RecordBatch]:
    rows = 0
    for batch in source.batches(work.systems, layout.selection, keys):
        rows += batch.num_rows
        work.systems.progress(f"Reading {source.label}", rows, None)
        yield without_older(batch, batch[layout.place(since.cursor)], since) if since else batch


def _stage(work: WorkArea, layout: Layout, batches: Iterator[pa.RecordBatch]) -> Staging:
    started, sizes = work.systems.settings.now(), []

    def measured() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            sizes.append(batch.nbytes)
            yield batch

    if not (rows := work.load(replace(layout.selection.schema, name=STAGED), measured())):
        return Staging(layout)
    profile = _profile(work, layout, started)
    if profile.get("keyless"):
        raise keyless(layout, profile["keyless"])
    if layout.keys and not is_kept_unique(layout):
        require_unique(work, layout, STAGED, rows)
    layout, misfits = _fitted(work, layout, profile)
    misfit_rows = work.count(Sql(f"(SELECT c0 FROM {{{STAGED}}} WHERE {_any_misfit(layout)})")) if misfits else 0
    key_range = (profile["lowest_key"], profile["highest_key"]) if "lowest_key" in profile else None
    return Staging(layout, rows, sum(sizes), profile.get("highest_cursor"), key_range, misfits, misfit_rows)


def _checksum_of_ties(work: WorkArea, staging: Staging, few: list[pa.RecordBatch]) -> str | None:
    """Of the staged rows that a read from the cursor's new position gives again."""
    layout, checksum = staging.layout, Checksum()
    if not layout.cursor or staging.highest_cursor is None:
        return None
    place, since = layout.place(layout.cursor.field), layout.cursor.since(staging.highest_cursor)
    if staging.rows > _MOST_TIES_FETCHED:
        is_read_again = f"COALESCE({layout.cursor.position_of(f'c{place}')} >= @reached, TRUE)"
        text = f"SELECT * FROM {{{STAGED}}} WHERE {is_read_again} LIMIT {_MOST_TIES_FETCHED + 1}"
        if len(rows := work.given(reached=staging.highest_cursor).select("ties", text)) > _MOST_TIES_FETCHED:
            return None
        few = [layout.selection.schema.batch(rows)]
    for batch in few:
        checksum.add(without_older(batch, batch[place], since))
    return str(checksum)


def _bad_key(layout: Layout, fault: str) -> Refused:
    key, copy = ", ".join(rule.source.name for rule in layout.keys), layout.copy
    return Refused(
        f"In {copy.source.label}, the key {key} {fault}, so those rows cannot be told apart. They were not loaded, nor"
        f" any read with them. `consistencia run {copy.name} --dry-run` shows them. Correct them, or `key`."
    )


def _any_misfit(layout: Layout) -> str:
    misfits = (column.misfit(f"c{n}") for n, column in enumerate(layout.columns))
    return f"COALESCE({any_of(list(filter(None, misfits)))}, FALSE)"


def _profile(work: WorkArea, layout: Layout, started: datetime) -> Row:
    lacks_key = " OR ".join(f"c{n} IS NULL" for n in range(len(layout.keys)))
    conditions = {"keyless": lacks_key, **{f"misfits{n}": one.misfit(f"c{n}") for n, one in enumerate(layout.columns)}}
    measures = {name: f"COUNT(IF({condition}, 1, NULL))" for name, condition in conditions.items() if condition}
    if layout.cursor:
        measures["highest_cursor"] = f"MAX({layout.cursor.position_of(f'c{layout.place(layout.cursor.field)}')})"
    if layout.keys and layout.columns[0].type == layout.columns[0].field.sql_type in ("INT64", "STRING"):
        measures |= {"lowest_key": "MIN(c0)", "highest_key": "MAX(c0)"}
    if not measures:
        return {}
    selected = ", ".join(f"{measure} AS {name}" for name, measure in measures.items())
    return work.given(read_at=started).select("profile", f"SELECT {selected} FROM {{{STAGED}}}")[0]


def _fitted(work: WorkArea, layout: Layout, profile: Row) -> tuple[Layout, dict[str, int]]:
    """A column that is made now is kept as text if some value does not fit. Also returns the other misfits."""
    columns, misfits = list(layout.columns), {}
    for n, column in enumerate(layout.columns):
        if not (values := profile.get(f"misfits{n}")):
            continue
        if column.is_new and column.may_be_text:
            fault = f"{column.name} has {count_of(values, 'value')} that {column.type} cannot hold"
            work.systems.announce(f"In {layout.copy.source.label}, {fault}, so the copy keeps that column as text.")
            columns[n] = replace(column, type="STRING")
        else:
            misfits[column.name] = values
    return replace(layout, columns=tuple(columns)), misfits
