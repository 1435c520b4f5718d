"""The alert for a loss that is too large to be repaired with nobody watching."""

from collections.abc import Iterator

from consistencia_assets.monitoring.alerts.rules import Change, Said


def over_the_limit(due: int, most: int, said: Said) -> Iterator[Change]:
    """Once for as long as over `most` gaps are due. Fewer that exceed the rest of a day's limit go on the next day."""
    was_told, said.over_the_limit = said.over_the_limit, due > most
    if due > most and not was_told:
        yield Change(
            f"{due:,} gaps are due for repair, which is over REPROCESS_MAX",
            [f"At most {most:,} may be sent unattended in a day, so none is. Start the pipeline, and send them."],
            "consistencia reprocess --publish",
        )
