"""Turns the findings, and what looks by key showed, into rows of the ledgers."""

from typing import Literal

from consistencia_assets.core.run import Run
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.gaps.format_2 import complete_acknowledgements, count_incomplete
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, CLOSURES, ROUNDS, SIGHTINGS
from consistencia_assets.warehouse.interface import Insert
from consistencia_assets.warehouse.publishing import insert
from consistencia_assets.warehouse.report import STAMP

# Up to so many rows, reading them to learn which ledgers they are for is quicker than an insert of nothing.
_MOST_ROWS_READ = 1000


def gap_inserts(work: WorkArea, run: Run, origin: Literal["run", "look"], *, is_news: bool) -> list[Insert]:
    """From the work tables `sighted`, `looks` and `open_gaps`. A run that `is_news` records every gap that it saw.

    The work comes from `Gaps.on`. The ledgers may have changed since the look, so `open_gaps` must be gathered again
    under their lock.
    """
    work = work.given(origen=origin, is_news=is_news, is_by_group=bool(run.groups))
    were_open = work.size("open_gaps")
    closures, rows, incomplete = work.together(
        lambda: were_open and work.build("tracking/gaps/new_closures.sql"),
        lambda: (were_open or work.size("sighted")) and work.build("tracking/gaps/new_rows.sql"),
        lambda: were_open and count_incomplete(work),
    )
    inserts = [insert(work, "new_closures", CLOSURES, stamped=STAMP)] if closures else []
    if incomplete:
        inserts.append(insert(work, complete_acknowledgements(work), ACKNOWLEDGEMENTS))
        rows = work.build("tracking/gaps/new_rows.sql")
    return [*inserts, *_inserts_of_new_rows(work, rows, were_open)] if rows else inserts


def _inserts_of_new_rows(work: WorkArea, rows: int, were_open: int) -> list[Insert]:
    """One query made the rows of both ledgers, so that they agree even if another home has published meanwhile."""
    ledgers = {"new_sightings": SIGHTINGS, "new_rounds": ROUNDS}
    if not were_open:
        wanted = {"new_sightings"}
    else:
        wanted = set(work.column("new_rows", "part")) if rows <= _MOST_ROWS_READ else set(ledgers)
    parts = work.naming(**{part: Sql(f"(SELECT * FROM {{new_rows}} WHERE part = '{part}')") for part in ledgers})
    return [insert(parts, part, ledger, stamped=STAMP) for part, ledger in ledgers.items() if part in wanted]
