"""The steps of the items layer."""

import math
from dataclasses import replace
from datetime import timedelta

from consistencia_assets.core.run import Run
from consistencia_assets.invoices import upstream
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot
from consistencia_assets.invoices.listing import steps
from consistencia_assets.invoices.listing.schemas import MOVED_OUT, SYNTAGE_SNAPSHOT, WAREHOUSE_IDS, listing_report
from consistencia_assets.invoices.syntage import directory, lookup
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.syntage.collection import PAGE_SIZE
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Row

# They are NULL for a run that was given its RFCs.
_OF_A_ROTATION = (
    c.count("peticiones", "The requests that a run made to Syntage, if it chose its own RFCs.", required=False),
    c.count("rfcs_pendientes", "The RFCs that such a run left for later ones.", required=False),
    Column("rfcs_en_espera", "STRING", "Which RFCs those are."),
    Column("rfcs_demasiado_grandes", "STRING", "The RFCs that it found too large for `max_requests`."),
)
_LISTING = listing_report("items", "items_source_consistency", {}, windowed=False)
REPORT = replace(_LISTING, summary_columns=(*_LISTING.summary_columns, *_OF_A_ROTATION))
ITEM_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) that ITEMS_TABLE has for the RFCs named.")


def snapshot_items(work: WorkArea, run: Run) -> int:
    return _with_items(work).build("invoices/items/warehouse_ids.sql")


def snapshot_syntage(work: WorkArea, run: Run) -> int:
    api, counts = work.systems.syntage, steps.warehouse_counts(work)
    sweep = Sweep(api, window=None)
    with api.session():
        # Line items are only on the entities route.
        paths = directory.entity_paths(api)
        steps.store_rfcs(work, run.groups, counts, paths)
        taxpayers = [Taxpayer(rfc, paths.get(rfc, ())) for rfc in run.groups]
        sizes = [sweep.total(taxpayer) or counts.get(taxpayer.rfc, 0) for taxpayer in taxpayers]
        requests = sum(size // PAGE_SIZE + 1 for size in sizes)
        minutes = math.ceil(requests / api.settings.syntage_rate_limit / 60)
        work.systems.announce(f"{sum(sizes):,} line items need about {requests:,} requests: {minutes} min or more.")
        return steps.store_sweep(work, sweep, taxpayers)


def find(work: WorkArea, run: Run) -> list[Row]:
    steps.find_suspects(work)
    work.load(MOVED_OUT, [])
    _with_items(work).build("invoices/items/stored.sql")
    work.build("invoices/listing/unlisted.sql")
    work.build("invoices/items/syntage_answers.sql")
    keyless = "SELECT DISTINCT id_original AS id, rfc FROM {item_rows} WHERE id IS NULL AND rfc IN UNNEST(@groups)"
    _with_items(work).build_from("items_without_id", keyless)
    steps.judge(work)
    return steps.conclude(work, REPORT, run)


def look_for_gaps(work: WorkArea, run: Run) -> None:
    steps.MATCHING.gather_sought(work, gaps=steps.GAPS)
    _with_items(work).build("invoices/items/stored.sql")
    work.load(lookup.ANSWERS, [])
    steps.judge(work)


def _with_items(work: WorkArea) -> WorkArea:
    upstream.ITEMS.require(work.systems)
    return work.naming(item_rows=upstream.ITEMS.rows(work.systems))


ITEMS = InvoiceLayer(
    name="items",
    question="Is every line item of Syntage in the items table?",
    sides=("Syntage", "the items table"),
    timing=Timing(
        mode="api-items",
        backfill_mode="api-items",
        cron=None,
        settle_buffer=lambda settings: timedelta(hours=settings.source_settle_buffer_hours),
    ),
    tables=REPORT,
    snapshots=(
        Snapshot("items_snapshot", ITEM_IDS, ("items",), snapshot_items),
        Snapshot(
            "syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage, ("rfcs", "swept", "whole_listings")
        ),
    ),
    find=find,
    look_for_gaps=look_for_gaps,
    uncomparable={"items": "SELECT * FROM {items_without_id}", "syntage": steps.UNCOMPARABLE},
    no_repair_because="line items have no repair route: the remedy lies in whatever loads ITEMS_TABLE",
    complete_summary=steps.count_not_compared,
)
