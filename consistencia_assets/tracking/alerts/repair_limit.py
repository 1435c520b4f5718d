"""The alert for a loss that is too large to be repaired with nobody watching."""

from collections.abc import Iterator

from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.subjects import Subject


def over_the_limit(due: int, most: int, memory: AlertMemory) -> Iterator[Change]:
    """Yields an alert if `due`, the number of gaps that are ready for repair, is over the daily limit `most`.

    `memory` notes the alert, so that it is not repeated while the number stays over the limit. There is no alert if the
    gaps exceed only what is left of today's limit, since they are sent the next day.
    """
    was_alerted, memory.over_the_limit = memory.over_the_limit, due > most
    if due > most and not was_alerted:
        yield Change(
            Subject("reprocess"),
            f"{due:,} gaps are due for repair, which is over REPROCESS_MAX",
            "failure",
            [f"At most {most:,} may be sent unattended in a day, so none is."],
            # The alert's advice: first start whatever writes the copy, and then run `reprocess`.
            "start the pipeline",
            needs_a_run=True,
        )
