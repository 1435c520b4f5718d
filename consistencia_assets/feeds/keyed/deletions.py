"""Decides which of the rows that the source lacks a proof deletes from the copy now, and which it holds back.

A row that is *held* stays in the copy and becomes a gap. It is deleted when the next proof finds it gone too.
Two *guards* decide: the loss of over half of the copy stops the feed, and the loss of over a tenth is held, because the
source may only be in the middle of a reload. `feeds/table/mass_deletion.py` has the exact thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.writing import mark_rows_deleted, remove_rows
from consistencia_assets.feeds.keyed.merging import has_key_among
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.keys import engine_key_as_read, engine_key_as_stored, key_list
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.mass_deletion import are_rows_coming_back, is_large_loss, refuse_loss_of_most_rows
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.feeds.table.stored_rows import stored_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Deletions:
    """What a proof does with the live rows of the copy that the source lacks."""

    # The keys to delete now, with the columns that `find_gone_keys` gives. None means that no row is deleted.
    keys: Query | None = None
    # The number of rows that are held, and how many of those were not gaps before.
    held: int = 0
    newly_held: int = 0
    # How many of the deleted rows were already gaps, because an earlier proof held them.
    confirmed: int = 0


def find_gone_keys(work: WorkArea, staging: Staging, looked_up: Relation, record_key: Fragment) -> WorkTable:
    """The keys that were looked up in the source and not found there, and that are live in the copy.

    `looked_up` has the keys as the engine compares them, in the columns k0, k1 and so on. `staging` has what the source
    returned for them. `record_key` is SQL for a whole key as one text. The result has each key three times: as k0, k1
    and so on, as `record_key`, and in the copy's types as c0, c1 and so on.
    """
    layout = staging.layout

    def is_looked_up(key: list[str]) -> Fragment:
        return Fragment(" AND ".join(f"looked_up.k{n} = {value}" for n, value in enumerate(key)))

    query = sql_file(
        "feeds/keyed/gone_keys.sql",
        looked_up=looked_up,
        staged=staging.rows,
        stored=stored_rows(layout.copy.target, layout.key_columns),
        stored_key=key_list(layout, "stored"),
        engine_key=Fragment(", ".join(f"looked_up.k{n}" for n in range(len(layout.keys)))),
        record_key=record_key,
        stored_has_the_key=is_looked_up(engine_key_as_stored(layout, "stored")),
        staged_has_the_key=is_looked_up(engine_key_as_read(layout, "staged")),
    )
    return work.build("gone_keys", query)


def judge_deletions(
    work: WorkArea,
    copy: TableCopy,
    gone: WorkTable,
    gaps: Relation | None,
    copy_sizes: Sequence[int],
    *,
    is_source_empty: bool,
) -> Deletions:
    """Applies the guards to the result of `find_gone_keys`. `gaps` has the feed's open gaps, or is None if it has none.

    A loss is measured against each of `copy_sizes`, which has the copy's present size and earlier ones. Otherwise the
    new rows that were loaded in place of the lost ones would hide the loss.
    """
    if not gone.row_count:
        return Deletions()
    for size in copy_sizes:
        refuse_loss_of_most_rows(copy, gone.row_count, size, is_source_empty=is_source_empty)

    def must_wait(rows: int) -> bool:
        return not copy.accepts_deletions and any(is_large_loss(rows, size) for size in copy_sizes)

    # An earlier proof left each row that it held as a gap of the type `excedente`, which means surplus.
    held_before, held_before_count = sql("SELECT '' AS record_key LIMIT 0"), 0
    if gaps:
        held_before = sql("SELECT clave AS record_key FROM {{ gaps }} WHERE tipo = 'excedente'", gaps=gaps)
        held_before_count = work.count(held_before)

    def gone_keys(*, old: bool, new: bool) -> Query:
        return sql_file("feeds/keyed/old_or_new_keys.sql", gone=gone, held_before=held_before, old=old, new=new)

    # The old keys are those that were held before and are still gone. The new keys are the rest.
    old_count = work.count(gone_keys(old=True, new=False)) if held_before_count else 0
    new_count = gone.row_count - old_count
    if old_count and not are_rows_coming_back(held_before_count, old_count):
        # This proof agrees with the last one, so the old keys go, and the new keys are judged by themselves.
        holds_old, holds_new = False, must_wait(new_count)
    else:
        # No held row is still gone, or some are coming back, as during a reload. All the gone keys then count as one
        # loss. The rest of a large earlier loss stays held, however few of its rows are still gone.
        holds_new = must_wait(gone.row_count)
        holds_old = holds_new or must_wait(held_before_count)

    held_old, held_new = old_count if holds_old else 0, new_count if holds_new else 0
    held = held_old + held_new
    keys = gone_keys(old=not holds_old, new=not holds_new) if held < gone.row_count else None
    return Deletions(keys, held, newly_held=held_new, confirmed=old_count - held_old)


def delete_keys(systems: Systems, layout: Layout, keys: Relation) -> Query:
    """The statement that marks the live rows with these keys as deleted or, with `deletes: erase`, removes them."""
    target, has_key = layout.copy.target, has_key_among(layout, keys)
    if layout.copy.erases:
        return remove_rows(target, fragment("_deleted_at IS NULL AND {{ has_key }}", has_key=has_key))
    return mark_rows_deleted(systems, target, has_key)


def notice_of_held_rows(copy: TableCopy, held: int) -> Notice:
    """The notice that this many rows are held. It becomes one alert."""
    return Notice(
        headline=f"its source lacks {count_of(held, 'row')}, which were not deleted from the copy",
        type="failure",
        details=("They are gaps for now, and are deleted if the next proof finds them gone too.",),
        step=(
            "see whether the source is being reloaded or was restored."
            f" The keys: consistencia investigate --layer {copy.name}"
        ),
    )
