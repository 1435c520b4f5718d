"""Finds the feeds whose loads are failing.

A load that works usually gets no row in the ledger of runs. It needs one if it ends a failure, so that the feed is seen
to have recovered.
"""

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import LOAD_MODE
from consistencia_assets.warehouse.sql import sql_file


def failing_loads(systems: Systems) -> set[str]:
    """The names of the feeds whose last load failed, and of any layer with a failure that is not in the ledger yet.

    The row of such a failure is *pending*: it waits in the state directory.
    """
    failing = {record.layer for record in with_pending(systems.settings) if record.failed}
    dataset = systems.report_dataset
    if dataset.is_adopted(RUNS):
        query = sql_file("tracking/runs/failing_loads.sql", runs=dataset.table(RUNS), load_mode=LOAD_MODE)
        failing |= {row["layer"] for row in systems.warehouse.rows(query)}
    return failing
