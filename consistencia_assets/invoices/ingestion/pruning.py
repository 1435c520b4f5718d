"""Tells an invoice that the index has pruned, for its age, from one that it has lost.

Unless ELK_RETENTION_DAYS is set, age alone is no evidence. A sample of the log's old invoices is then looked up in the
index, and `pruning_evidence.py` decides from it. docs/reference/invoice-layers.md states the rules for users.
"""

from datetime import datetime, timedelta

from consistencia_assets.core.times import EPOCH
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.ingestion.own_indices import OwnIndices
from consistencia_assets.invoices.ingestion.pruning_evidence import (
    HOURS_PER_MONTH,
    HOURS_PER_YEAR,
    NEIGHBOURS,
    Sample,
    pruned_among,
)
from consistencia_assets.invoices.recent_writes import FIRST_RUN_GOES_BACK
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# An outage also takes most of the invoices of its days, so nothing younger than this counts as pruned unless
# ELK_RETENTION_DAYS says so.
_YOUNGEST_PRUNED = timedelta(days=90)
# For each index, the sample has about this many invoices from all the days within a month of the absent ones together.
_MOST_NEARBY = 12_000
# From each other day, it has this many.
_FEWEST_PER_DAY = 3

_PRUNED = Schema("pruned", (c.UUID, c.RFC))
_PRUNED_CLASSES = Schema(
    "pruned_classes", (Column("own_index", "STRING"), Column("hour", "INT64"), Column("is_rewritten", "BOOL"))
)


def find_pruned(
    systems: Systems, work: WorkArea, scope: InvoiceScope, layout: Layout, located: WorkTable, gaps: Gaps
) -> WorkTable:
    """The uuid and RFC of each pair that the index lacks because it has pruned it.

    `located` has a row for each pair that was looked up, which says where the index has it.
    """
    days, now = systems.settings.elk_retention_days, scope.run.run_at
    # 0 says that the index never prunes. None says that its retention is unknown, and must be learned from a sample.
    if days == 0:
        return work.load(_PRUNED, [])
    pruned_before = now - (timedelta(days=days) if days else _YOUNGEST_PRUNED)
    owner = OwnIndices(layout).owner
    old = sql_file("invoices/ingestion/old_and_absent.sql", located=located, owner=owner, pruned_before=pruned_before)
    if days:
        return work.build(_PRUNED.name, sql("SELECT uuid, rfc FROM {{ old }}", old=old))

    # Pruning is decided for a whole class of absent pairs. A class shares the index in which its pairs belong
    # (`own_index`, which is '' for the shared one), the hour of issue, and whether the log received them recently.
    classes = work.rows(sql("SELECT DISTINCT own_index, hour, is_rewritten FROM {{ old }}", old=old).named(old.name))
    if not classes:
        return work.load(_PRUNED, [])
    # These are the gaps of every RFC, since the sample is taken from all of them even in a run that names a few.
    open_gaps = gaps.build_open(work, name="all_open_gaps")

    def take_sample(oldest_hour: int, youngest_hour: int) -> Sample:
        query = _choose_sample(systems, scope, layout, open_gaps, oldest_hour, youngest_hour)
        return _look_up_sample(systems, work, layout, work.build("old_invoices", query), now)

    if not (pruned := pruned_among(classes, take_sample)):
        return work.load(_PRUNED, [])
    pruned_classes = work.load_rows(_PRUNED_CLASSES, pruned)
    query = sql_file("invoices/ingestion/pruned.sql", old_and_absent=old, pruned_classes=pruned_classes)
    return work.build(_PRUNED.name, query)


def _choose_sample(
    systems: Systems, scope: InvoiceScope, layout: Layout, open_gaps: WorkTable, oldest_hour: int, youngest_hour: int
) -> Query:
    """Enough of the log's invoices to judge those that were issued between the two hours, counted since 1970."""
    now = scope.run.run_at
    first_day, last_day = (oldest_hour - HOURS_PER_MONTH) // 24, (youngest_hour + HOURS_PER_MONTH) // 24
    from_a_year_before = Window(EPOCH + timedelta(hours=max(0, oldest_hour - HOURS_PER_YEAR)), now)
    return sql_file(
        "invoices/ingestion/old_invoices.sql",
        log=LOG.dated(systems).within(from_a_year_before),
        open_gaps=open_gaps,
        owner=OwnIndices(layout).owner,
        pruned_before=now - _YOUNGEST_PRUNED,
        # Earlier runs have judged the writes before this time, so an invoice lost among those is an open gap by now.
        # The second term keeps it a week ago or more, also for a backfill, which has no recent writes.
        trusted_before=min(scope.writes.since, now - FIRST_RUN_GOES_BACK),
        first_day=first_day,
        last_day=last_day,
        most_per_day=max(NEIGHBOURS, _MOST_NEARBY // (last_day - first_day)),
        fewest_per_day=_FEWEST_PER_DAY,
    )


def _look_up_sample(systems: Systems, work: WorkArea, layout: Layout, invoices: WorkTable, now: datetime) -> Sample:
    """Searches the index for the sampled `invoices`, and counts which of them it has."""
    documents = find(systems.elk, layout, work.column(invoices, "uuid_original"))
    present = {uuid for batch in documents for uuid in batch["uuid"].to_pylist()}
    last_old_hour = (now - _YOUNGEST_PRUNED - EPOCH) // timedelta(hours=1)
    return Sample.of(list(work.read(invoices)), present, last_old_hour)
