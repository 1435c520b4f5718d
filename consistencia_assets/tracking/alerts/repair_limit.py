"""The alert for a loss that is too large to be repaired with nobody watching."""

from collections.abc import Iterator

from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.subjects import Subject


def over_the_limit(due: int, most: int, memory: AlertMemory) -> Iterator[Change]:
    """Yields an alert about `due` gaps that are ready for repair, but whose pipeline has over `most` of them.

    `most` is the daily limit. `memory` notes the alert, so that it is not repeated while there are such gaps. There is
    no alert for gaps that exceed only what is left of today's limit, since they are sent on a later day.
    """
    was_alerted, memory.over_the_limit = memory.over_the_limit, due > 0
    if due and not was_alerted:
        yield Change(
            Subject("reprocess"),
            f"{due:,} gaps are due for repair, which is over REPROCESS_MAX",
            "failure",
            [f"At most {most:,} may be sent unattended in a day, so none of these is."],
            # The alert's advice: first start whatever writes the copy, and then run `reprocess`.
            "start the pipeline",
            needs_a_run=True,
        )
