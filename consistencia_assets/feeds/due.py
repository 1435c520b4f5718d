"""How often each feed is loaded, and which of them a cycle takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.frequency import Frequency, loads_and_runs
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending


def with_frequencies(
    feeds: Sequence[Feed], own: Mapping[str, timedelta], usual: timedelta
) -> tuple[tuple[Feed, ...], timedelta]:
    """Also returns the wait between two cycles, which is the shortest `every`.

    A feed with no `every` of its `own` is in each cycle, unless another feed makes cycles more frequent than `usual`.
    """
    cycle = min([usual, *own.values()])
    periods = {feed.name: usual for feed in feeds if cycle < usual} | dict(own)
    frequencies = {one.name: Frequency(periods[one.name], one.timezone, cycle) for one in feeds if one.name in periods}
    return tuple(replace(feed, frequency=frequencies.get(feed.name)) for feed in feeds), cycle


def due_feeds(systems: Systems, feeds: Sequence[Feed]) -> list[Feed]:
    """A feed whose last load failed stays due."""
    if not (publishers := [feed.publisher for feed in feeds if feed.frequency]):
        return list(feeds)
    try:
        records = with_pending(systems.settings, History.of(systems, publishers).records())
    except ConsistenciaError:
        # A load too many does no harm, and if the warehouse is down, the loads fail and alert.
        return list(feeds)

    def is_due(feed: Feed) -> bool:
        if not (feed.frequency and (loads := loads_and_runs(feed.name, records))):
            return True
        return loads[-1].failed or feed.frequency.has_come_round(loads[-1].run_at, systems.settings.now())

    return list(filter(is_due, feeds))
