"""The present time, for use inside a query."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.warehouse.sql import Fragment, fragment


@dataclass(frozen=True)
class Clock:
    """The warehouse's own clock, moved by some seconds.

    A fixed time would not do in a view. The view's clock must keep running, so that the view can show that runs are
    overdue even when consistencia itself has stopped.
    """

    offset_seconds: int

    @classmethod
    def of(cls, settings: Settings) -> "Clock":
        """The product's clock, which shows the real time unless CONSISTENCIA_NOW is set."""
        return cls.set_to(settings.now()) if settings.consistencia_now else cls(0)

    @classmethod
    def set_to(cls, moment: datetime) -> "Clock":
        """A clock that shows `moment` now, and runs on from there."""
        return cls(math.ceil((moment - datetime.now(UTC)).total_seconds()))

    @property
    def now(self) -> Fragment:
        return _seconds_from_now(self.offset_seconds)

    @property
    def latest_plausible(self) -> Fragment:
        """A row of our ledgers that is dated after this time was written by a machine whose clock was wrong."""
        return _seconds_from_now(self.offset_seconds + int(CLOCK_TOLERANCE.total_seconds()))


def _seconds_from_now(seconds: int) -> Fragment:
    return fragment("TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL {{ seconds }} SECOND)", seconds=seconds)
