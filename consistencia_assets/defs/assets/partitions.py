"""The daily partitions of the layers' assets. A partition is the run of that date."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg

from consistencia_assets.core.settings import Settings

FIRST_PARTITION = date(2026, 1, 1)


def run_dates(settings: Settings, timezone: str, first: date = FIRST_PARTITION) -> dg.DailyPartitionsDefinition:
    """A partition for each date from `first` to today, by `Settings.now`."""
    today, real_today = (now.astimezone(ZoneInfo(timezone)).date() for now in (settings.now(), datetime.now(UTC)))
    return dg.DailyPartitionsDefinition(
        # A clock that is set to `first` or earlier still gets partitions, which then start on its yesterday.
        start_date=min(first, today - timedelta(days=1)).isoformat(),
        timezone=timezone,
        # Dagster's partitions end yesterday, by the machine's clock. CONSISTENCIA_NOW may set ours elsewhere.
        end_offset=1 + (today - real_today).days,
    )
