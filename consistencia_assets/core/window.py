"""The span of time that a run compares. For invoices it applies to `issuedat`."""

from dataclasses import dataclass
from datetime import UTC, datetime

from consistencia_assets.core.times import EPOCH, show


@dataclass(frozen=True)
class Window:
    """The times from `lower`, which is included, to `end`, which is excluded."""

    lower: datetime
    end: datetime

    def __contains__(self, moment: datetime) -> bool:
        return self.lower <= moment < self.end

    @property
    def has_end(self) -> bool:
        """False for a window that runs to the end of ALL_TIME, and so also holds times such as SQL's `infinity`."""
        return self.end < ALL_TIME.end

    def show(self, timezone: str) -> str:
        """The window as people read it: its two times, or "all dates" if it has no limit."""
        return "all dates" if self == ALL_TIME else f"{show(self.lower, timezone)} to {show(self.end, timezone)}"


# The window of a run that has no limit in time. Its bounds also stand for "since always" and "for ever".
ALL_TIME = Window(EPOCH, datetime(3000, 1, 1, tzinfo=UTC))
