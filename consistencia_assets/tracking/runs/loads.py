"""Which of a feed's loads get a row in the ledger of runs."""

from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import LOAD_MODE
from consistencia_assets.warehouse.published import is_adopted


def failing_loads(systems: Systems) -> set[str]:
    """The feeds whose next load, if it works, is news."""
    waiting = {record.layer for record in with_pending(systems.settings) if record.failed}
    if not is_adopted(systems, RUNS):
        return waiting
    return waiting | {
        row["layer"] for row in WorkArea(systems).given(load_mode=LOAD_MODE).rows("tracking/runs/failing_loads.sql")
    }
