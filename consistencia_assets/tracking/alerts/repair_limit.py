"""The alert for a loss that is too large to be repaired with nobody watching."""

from collections.abc import Iterator

from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.subjects import Subject


def over_the_limit(due: int, most: int, memory: AlertMemory) -> Iterator[Change]:
    """Reports that `due` gaps await repair, if that is over the daily limit `most` and was not reported already.

    There is no alert if they exceed only what is left of today's limit, since those are sent the next day.
    """
    was_alerted, memory.over_the_limit = memory.over_the_limit, due > most
    if due > most and not was_alerted:
        yield Change(
            Subject("reprocess"),
            f"{due:,} gaps are due for repair, which is over REPROCESS_MAX",
            "failure",
            [f"At most {most:,} may be sent unattended in a day, so none is."],
            "start the pipeline",
            needs_a_run=True,
        )
