"""The present time, for use inside a query."""

import math
from datetime import UTC, datetime

from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.warehouse.sql import Fragment, fragment


def sql_now(settings: Settings) -> Fragment:
    """The warehouse's own clock, moved to CONSISTENCIA_NOW if that is set.

    A fixed time would not do in a view. The view's clock must keep running, so that it shows when the product has died.
    """
    offset = math.ceil((settings.now() - datetime.now(UTC)).total_seconds()) if settings.consistencia_now else 0
    return fragment("TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL {{ offset }} SECOND)", offset=offset)


def latest_plausible_time(settings: Settings) -> Fragment:
    """A row of our ledgers that is dated after this time was written by a machine whose clock was wrong."""
    seconds = int(CLOCK_TOLERANCE.total_seconds())
    return fragment("TIMESTAMP_ADD({{ now }}, INTERVAL {{ seconds }} SECOND)", now=sql_now(settings), seconds=seconds)
