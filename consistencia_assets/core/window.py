"""A span of `issuedat`."""

from dataclasses import dataclass
from datetime import UTC, datetime

from consistencia_assets.core.times import EPOCH, show


@dataclass(frozen=True)
class Window:
    """From `lower`, included, to `end`, excluded."""

    lower: datetime
    end: datetime

    def __contains__(self, moment: datetime) -> bool:
        return self.lower <= moment < self.end

    @property
    def has_end(self) -> bool:
        """If not, it also holds the times that no calendar has, such as `infinity`."""
        return self.end < ALL_TIME.end

    def __str__(self) -> str:
        return f"{show(self.lower)} to {show(self.end)}"


ALL_TIME = Window(EPOCH, datetime(3000, 1, 1, tzinfo=UTC))
