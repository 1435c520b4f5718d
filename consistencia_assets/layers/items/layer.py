"""The steps of the items layer."""

import math
from dataclasses import replace
from datetime import timedelta

from consistencia_assets.connectors.syntage import directory, lookup
from consistencia_assets.connectors.syntage.collection import PAGE_SIZE
from consistencia_assets.connectors.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.layers.layer import Layer, Snapshot
from consistencia_assets.layers.listing import steps
from consistencia_assets.layers.listing.schemas import (
    DIFFERENCES,
    MOVED_OUT,
    SYNTAGE_SNAPSHOT,
    WAREHOUSE_IDS,
    listing_report,
)
from consistencia_assets.store import upstream
from consistencia_assets.store.work import Work

ITEM_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) that ITEMS_TABLE has for the RFCs named.")


def snapshot_items(work: Work, reading: Reading) -> int:
    upstream.ITEMS.require(work.systems)
    return work.build("layers/items/warehouse_ids.sql")


def snapshot_syntage(work: Work, reading: Reading) -> int:
    api, counts = work.systems.syntage, steps.warehouse_counts(work)
    sweep = Sweep(api, window=None)
    with api.in_turn():
        # Line items are only on the entities route.
        paths = directory.entity_paths(api)
        steps.store_rfcs(work, reading.rfcs, counts, paths)
        taxpayers = [Taxpayer(rfc, paths.get(rfc, ())) for rfc in reading.rfcs]
        sizes = [sweep.total(taxpayer) or counts.get(taxpayer.rfc, 0) for taxpayer in taxpayers]
        requests = sum(size // PAGE_SIZE + 1 for size in sizes)
        minutes = math.ceil(requests / api.settings.syntage_rate_limit / 60)
        work.systems.announce(f"{sum(sizes):,} line items need about {requests:,} requests: {minutes} min or more.")
        return steps.store_sweep(work, sweep, taxpayers)


def compare(work: Work, reading: Reading) -> None:
    work.build("layers/listing/differences.sql")
    work.load(MOVED_OUT, [])
    work.build_all("layers/items", "arrived", "syntage_answers")
    steps.conclude(work)


def look(work: Work, reading: Reading) -> None:
    work.load(DIFFERENCES, [])
    work.load(lookup.ANSWERS, [])
    work.build("layers/items/arrived.sql")
    work.build("layers/listing/looks.sql")


ITEMS = Layer(
    name="items",
    question="Is every line item of Syntage in the items table?",
    timing=Timing(
        mode="api-items",
        backfill_mode="api-items",
        daily_at=None,
        settle_buffer=lambda settings: timedelta(hours=settings.source_settle_buffer_hours),
    ),
    report=listing_report("items_source_consistency", {}, windowed=False),
    snapshots=(
        Snapshot("items_snapshot", ITEM_IDS, ("items",), snapshot_items),
        Snapshot("syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage),
    ),
    compare=compare,
    look=look,
    uncomparable={"items": "layers/items/uncomparable_items.sql", "syntage": "layers/listing/uncomparable_members.sql"},
    no_repair_because="line items have no repair route: the remedy lies in whatever loads ITEMS_TABLE",
    complete_summary=steps.count_not_compared,
)
