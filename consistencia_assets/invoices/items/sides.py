"""Syntage's line items against the table of items, by id.

The API cannot filter line items by date, so a run lists the complete history of the RFCs that it names. A *sweep* is
that listing, and `swept` has a row for each RFC in it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from consistencia_assets.compare.differences import Values
from consistencia_assets.core.run import Run
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing.schemas import SYNTAGE_SNAPSHOT, WAREHOUSE_IDS
from consistencia_assets.invoices.listing.sides import KEY, ListingLookup, Listings, SyntageAndCopy
from consistencia_assets.invoices.listing.snapshot import SyntageSnapshot, count_ids_by_rfc, store_rfcs, store_sweep
from consistencia_assets.invoices.named_rfcs import require_rfcs_of_a_client
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.syntage.lookup import ANSWERS
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.upstream import ITEMS
from consistencia_assets.invoices.values.wrong import no_value_pairs
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.syntage.collection import PAGE_SIZE
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

ITEM_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) that ITEMS_TABLE has for the RFCs named.")


def snapshot_items(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """The table's ids of the RFCs that the run names. This is the run's first work, so it refuses a mistyped RFC."""
    ids = build_item_ids(systems, work, run.groups)
    require_rfcs_of_a_client(systems, run.groups, count_ids_by_rfc(work, ids))
    return ids


def build_item_ids(systems: Systems, work: WorkArea, rfcs: Sequence[str]) -> WorkTable:
    """A row for each id that the table of items has for these RFCs."""
    query = sql(
        "SELECT DISTINCT rfc, id, CAST(NULL AS STRING) AS uuid FROM {{ items }}"
        " WHERE id IS NOT NULL AND rfc IN UNNEST({{ rfcs }})",
        items=_item_rows(systems),
        rfcs=rfcs,
    )
    return work.build(ITEM_IDS.name, query)


def snapshot_syntage(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """Lists the line items of the run's RFCs, after announcing how many requests that will take."""
    api, ids_in_table = systems.syntage, count_ids_by_rfc(work, work.reopen(ITEM_IDS.name))
    sweep = Sweep(api, window=None)
    with api.session():
        # Syntage has line items only on the entities route, whatever SYNTAGE_ROUTE says.
        paths = directory.entity_paths(api)
        store_rfcs(work, run.groups, ids_in_table, paths, {})
        taxpayers = [Taxpayer(rfc, paths.get(rfc, ())) for rfc in run.groups]
        # If Syntage gives no count for an RFC, the table's count serves as an estimate.
        sizes = [sweep.total(taxpayer) or ids_in_table.get(taxpayer.rfc, 0) for taxpayer in taxpayers]
        requests = sum(size // PAGE_SIZE + 1 for size in sizes)
        minutes = math.ceil(requests / api.settings.syntage_rate_limit / 60)
        systems.announce(f"{sum(sizes):,} line items need about {requests:,} requests: {minutes} min or more.")
        return store_sweep(work, sweep, taxpayers, systems.progress)


class SyntageAndItems(SyntageAndCopy[ListingLookup]):
    def read(self) -> Listings:
        """The snapshots that the run's first step left, as the first pass takes them. No values are compared."""
        return self.reopen_listings(SyntageSnapshot.reopen(self.work, window=None), Values({}))

    def look_up(self, keys: Query, first_read: Listings | None) -> ListingLookup:
        """Asks the live table for the keys. Syntage cannot be asked for one line item, so its listing answers.

        `first_read` is None if only open gaps are looked up. There is no listing then, so no item is found deleted.
        """
        work = self.work
        stored_keys = work.build("keys_to_look_up", keys)
        query = sql(
            "SELECT DISTINCT id, rfc, TRUE AS in_window, TRUE AS due"
            " FROM {{ items }} AS item JOIN {{ keys }} AS keys USING (id, rfc)",
            items=_item_rows(self.systems),
            keys=stored_keys,
        )
        stored = work.build("stored", query)
        candidates = self.build_surplus_candidates(stored_keys, stored)
        if first_read:
            syntage, answers = first_read.syntage, self._answers_from_listing(first_read, candidates)
        else:
            syntage, answers = SyntageSnapshot.empty(work, SYNTAGE_SNAPSHOT, window=None), work.load(ANSWERS, [])
        return ListingLookup(
            keys=stored_keys,
            source=self.still_at_syntage(stored_keys, answers),
            target=stored,
            value_pairs=no_value_pairs(KEY, stored_keys),
            values=Values({}),
            syntage=syntage,
            troubles=self.build_troubles(candidates, answers),
            moved_out=None,
        )

    def uncomparable(self, first_read: Listings, lookup: ListingLookup) -> Mapping[str, Query]:
        """The line items of either side that lack an id, for the quarantine."""
        without_an_id = sql(
            "SELECT DISTINCT id_original AS id, rfc FROM {{ items }} AS item"
            " WHERE item.id IS NULL AND rfc IN (SELECT rfc FROM {{ swept }})",
            items=_item_rows(self.systems),
            swept=first_read.syntage.swept,
        )
        return {"items": without_an_id, "syntage": first_read.syntage.uncomparable}

    def _answers_from_listing(self, listings: Listings, candidates: WorkTable) -> WorkTable:
        """A row for each open gap or surplus candidate that the listing lacks, which says whether it is deleted.

        A surplus candidate is an id that the table has and that the listing lacks.
        """
        query = sql_file(
            "invoices/items/syntage_answers.sql",
            candidates=candidates,
            open_gaps=self.open_gaps,
            swept=listings.syntage.swept,
            listed=listings.syntage.comparable,
            item_ids=listings.warehouse_ids,
        )
        return self.work.build(ANSWERS.name, query)


def _item_rows(systems: Systems) -> Query:
    ITEMS.require(systems)
    return ITEMS.rows(systems)
