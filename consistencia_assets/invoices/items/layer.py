"""The declaration of the items layer. `sides.py` says how a run reads and compares its two sides."""

from dataclasses import replace
from datetime import timedelta

from consistencia_assets.invoices import doctor
from consistencia_assets.invoices.items.sides import ITEM_IDS, SyntageAndItems, snapshot_items, snapshot_syntage
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing.schemas import SYNTAGE_SNAPSHOT, listing_report
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.tracking.layers.layer import Snapshot
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column

# In a rotation (`rotating.py`), a run that names no RFCs takes those that were checked longest ago, as many as fit in
# its budget of requests. These are the summary's columns for such a run, and they are NULL for any other.
_OF_A_ROTATION = (
    c.count("peticiones", "The requests that a run made to Syntage, if it chose its own RFCs.", required=False),
    c.count("rfcs_pendientes", "The RFCs that such a run left for later ones.", required=False),
    Column("rfcs_en_espera", "STRING", "Which RFCs those are."),
    Column("rfcs_demasiado_grandes", "STRING", "The RFCs that it found too large for `max_requests`."),
)
_REPORT = listing_report(layer="items", prefix="items_source_consistency", renamed_totals={}, windowed=False)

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
    tables=replace(_REPORT, summary_columns=(*_REPORT.summary_columns, *_OF_A_ROTATION)),
    snapshots=(
        Snapshot("items_snapshot", ITEM_IDS, ("items",), snapshot_items),
        Snapshot("syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage),
    ),
    sides_class=SyntageAndItems,
    doctor_checks=(doctor.ITEMS_TABLE, doctor.OTHER_WRITERS, doctor.SYNTAGE),
    no_repair_because="line items have no repair route: the remedy lies in whatever loads ITEMS_TABLE",
)
