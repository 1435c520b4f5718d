"""A span of `issuedat`."""

from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.core.times import show


@dataclass(frozen=True)
class Window:
    """From `lower`, included, to `end`, excluded."""

    lower: datetime
    end: datetime

    def __contains__(self, moment: datetime) -> bool:
        return self.lower <= moment < self.end

    def __str__(self) -> str:
        return f"{show(self.lower)} to {show(self.end)}"
