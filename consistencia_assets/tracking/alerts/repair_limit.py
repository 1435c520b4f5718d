"""The alert for a loss that is too large to be repaired with nobody watching."""

from collections.abc import Iterator

from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.said import Said
from consistencia_assets.tracking.alerts.subjects import Subject


def over_the_limit(due: int, most: int, said: Said) -> Iterator[Change]:
    """Once for as long as over `most` gaps are due. Fewer that exceed the rest of a day's limit go on the next day."""
    was_told, said.over_the_limit = said.over_the_limit, due > most
    if due > most and not was_told:
        yield Change(
            Subject("reprocess"),
            f"{due:,} gaps are due for repair, which is over REPROCESS_MAX",
            "failure",
            [f"At most {most:,} may be sent unattended in a day, so none is."],
            "start the pipeline",
            needs_a_run=True,
        )
