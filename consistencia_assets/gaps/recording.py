"""Turns the findings, and what looks by key showed, into rows of the ledgers."""

from collections.abc import Sequence
from typing import Literal

from consistencia_assets.connectors.warehouse.interface import Insert, Row
from consistencia_assets.gaps.states import Gaps
from consistencia_assets.store.ledgers import CLOSURES, SIGHTINGS
from consistencia_assets.store.publishing import insert
from consistencia_assets.store.report import STAMP
from consistencia_assets.store.work import WorkArea


def gap_inserts(
    work: WorkArea, gaps: Gaps, groups: Sequence[str], origin: Literal["run", "look"], *, is_news: bool
) -> list[Insert]:
    """From the work tables `sighted` and `looks`. A run that `is_news` records every gap that it saw."""
    # Read again, since the ledgers may have changed after the look.
    if not gaps.gather_open(work, groups) and not any(batch.num_rows for batch in work.batches("sighted")):
        return []
    work = work.given(origen=origin, is_news=is_news)
    return [
        insert(work, name, ledger, stamped=STAMP)
        for name, ledger in (("new_closures", CLOSURES), ("new_sightings", SIGHTINGS))
        if work.build(f"gaps/{name}.sql")
    ]


def gaps_opened(work: WorkArea, gaps: Gaps, inserts: list[Insert], *, by_group: bool) -> list[Row]:
    """How many gaps of each group those inserts open, apart from loads in progress."""
    if not any(one.table.name == SIGHTINGS.name for one in inserts):
        return []
    return work.given(by_group=by_group, acknowledged=gaps.acknowledged_groups()).rows("gaps/opened.sql")
