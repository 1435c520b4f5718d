"""Records what a feed must alert about, in the transaction that makes it true. A kill can then lose no alert."""

import uuid
from collections.abc import Sequence

from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.record import CHANGE_MODE, Details, Notice, RunRecord, run_insert
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Insert, Row

_MOST_NAMES = 20


def notice_inserts(
    work: WorkArea, feed: str, notices: Sequence[Notice], quarantined: Sequence[Row] = ()
) -> list[Insert]:
    if not (notices or quarantined):
        return []
    adopt(work.systems, [RUNS])
    record = RunRecord(
        # A run may write several times, and each row is alerted by its own id.
        run_id=f"{work.parameters['run_id']}/{uuid.uuid4().hex[:8]}",
        run_at=work.systems.settings.now(),
        layer=feed,
        mode=CHANGE_MODE,
        actual=False,
        window_lower=None,
        window_end=None,
        resultado="cargado",
        details=Details(notices=list(notices), newly_quarantined=list(quarantined)),
    )
    return [run_insert(work.systems.report_dataset, [record])]


def as_sentences(notices: Sequence[Notice]) -> list[str]:
    """The same news, for the result of the load."""
    return [sentence for notice in notices for sentence in (f"{notice.headline.capitalize()}.", *notice.details)]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
