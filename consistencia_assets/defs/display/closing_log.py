"""The lines with which the log of a Dagster run ends: the result of each of its steps.

A run's page opens at the end of its log. A line that a step wrote at once would be dozens of events further up.
"""

import logging

from consistencia_assets.core.display import RESULT
from consistencia_assets.defs.display.metadata import Metadata


class ClosingLog:
    """Holds lines until the run's session ends."""

    def __init__(self) -> None:
        self._lines: list[tuple[int, str]] = []

    def info(self, line: str) -> None:
        self._lines.append((logging.INFO, line))

    def warning(self, line: str) -> None:
        self._lines.append((logging.WARNING, line))

    def result(self, name: str, metadata: Metadata, *, is_well: bool) -> None:
        """Adds the sentences with which the `metadata` of the layer or asset `name` opens."""
        (self.info if is_well else self.warning)(f"Result of {name}: {metadata[RESULT]}")

    def write_to(self, log: logging.Logger) -> None:
        """Writes the lines. The warnings come last, so that they are in sight after a run of many feeds."""
        for level, line in sorted(self._lines, key=lambda entry: entry[0]):
            log.log(level, line)
