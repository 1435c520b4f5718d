"""Turns what was found missing, and what looks by id showed, into rows of the ledgers."""

from typing import Literal

from consistencia_assets.connectors.warehouse.interface import Insert, Row
from consistencia_assets.store.ledgers import CLOSURES, SIGHTINGS
from consistencia_assets.store.publishing import insert
from consistencia_assets.store.report import STAMP
from consistencia_assets.store.work import Work


def gap_inserts(work: Work, origin: Literal["run", "look"], *, is_news: bool) -> list[Insert]:
    """From the work tables `missing` and `looks`. A run that `is_news` records every gap that it saw."""
    # Read again, since the ledgers may have changed after the look.
    if not work.build("gaps/open_gaps.sql") and not any(batch.num_rows for batch in work.batches("missing")):
        return []
    work = work.given(origen=origin, is_news=is_news)
    return [
        insert(work, name, ledger, stamped=STAMP)
        for name, ledger in (("new_closures", CLOSURES), ("new_sightings", SIGHTINGS))
        if work.build(f"gaps/{name}.sql")
    ]


def gaps_opened(work: Work, inserts: list[Insert]) -> list[Row]:
    """How many gaps of each RFC those inserts open, apart from loads in progress."""
    return work.rows("gaps/opened.sql") if any(one.table.name == SIGHTINGS.name for one in inserts) else []
