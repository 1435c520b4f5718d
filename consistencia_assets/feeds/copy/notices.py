"""Records the notices of a feed: the things about it that are alerted once.

A notice is stored in the same transaction as the change that it is about, so a process that is killed loses no alert.
"""

import uuid
from collections.abc import Sequence

from consistencia_assets.core.run import Run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.record import CHANGE_MODE, Details, Notice, RunRecord, run_insert
from consistencia_assets.warehouse.interface import Insert, Row

_MOST_NAMES = 20


def notice_inserts(
    systems: Systems, run: Run, feed: str, notices: Sequence[Notice], newly_quarantined: Sequence[Row] = ()
) -> list[Insert]:
    """The insert of a row with the notices into the ledger of runs, or no insert if there is nothing to alert.

    `newly_quarantined` has the errors that a mail feed has just put in its quarantine, which are alerted too.
    """
    if not (notices or newly_quarantined):
        return []
    systems.report_dataset.adopt([RUNS])
    # The row records a change to the copy and no comparison, so it is not current, and its result is "cargado"
    # (loaded).
    record = RunRecord(
        # One run may write several times, and alerts tell the rows apart by their ids.
        run_id=f"{run.id}/{uuid.uuid4().hex[:8]}",
        run_at=systems.settings.now(),
        layer=feed,
        mode=CHANGE_MODE,
        actual=False,
        window_lower=None,
        window_end=None,
        resultado="cargado",
        details=Details(notices=list(notices), newly_quarantined=list(newly_quarantined)),
    )
    return [run_insert(systems.report_dataset, [record])]


def as_sentences(notices: Sequence[Notice]) -> list[str]:
    """The headlines and the details of the notices, so that the result of a load can say the same as the alert."""
    sentences = []
    for notice in notices:
        sentences += [f"{notice.headline.capitalize()}.", *notice.details]
    return sentences


def short_list(names: Sequence[str]) -> str:
    """The names with commas between them. A long list ends in words such as "and 5 more"."""
    shown = ", ".join(names[:_MOST_NAMES])
    if len(names) > _MOST_NAMES:
        return f"{shown} and {len(names) - _MOST_NAMES:,} more"
    return shown
