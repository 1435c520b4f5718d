"""The invoice layers: the three daily ones in the order of their schedules, and then items."""

from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.items.layer import ITEMS
from consistencia_assets.invoices.source.layer import SOURCE
from consistencia_assets.invoices.transform.layer import TRANSFORM

LAYERS = (INGESTION, SOURCE, TRANSFORM, ITEMS)
