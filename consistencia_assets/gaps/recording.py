"""Turns the findings, and what looks by key showed, into rows of the ledgers."""

from typing import Literal

from consistencia_assets.connectors.warehouse.interface import Insert
from consistencia_assets.store.ledgers import CLOSURES, SIGHTINGS
from consistencia_assets.store.publishing import insert
from consistencia_assets.store.report import STAMP
from consistencia_assets.store.work import WorkArea


def gap_inserts(work: WorkArea, origin: Literal["run", "look"], *, is_news: bool) -> list[Insert]:
    """From the work tables `sighted`, `looks` and `open_gaps`. A run that `is_news` records every gap that it saw.

    The ledgers may have changed since the look, so `open_gaps` must be gathered again under their lock.
    """
    work, were_open = work.given(origen=origin, is_news=is_news), work.size("open_gaps")
    sizes = work.together(
        lambda: were_open and work.build("gaps/new_closures.sql"),
        lambda: (were_open or work.size("sighted")) and work.build("gaps/new_sightings.sql"),
    )
    ledgers = zip(("new_closures", "new_sightings"), (CLOSURES, SIGHTINGS), sizes, strict=True)
    return [insert(work, name, ledger, stamped=STAMP) for name, ledger, size in ledgers if size]
