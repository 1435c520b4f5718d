"""How often each feed is loaded, and which feeds are due in a *cycle*, which is one round of loads."""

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
    feeds: Sequence[Feed], own_periods: Mapping[str, timedelta], usual_period: timedelta
) -> tuple[tuple[Feed, ...], timedelta]:
    """Returns the feeds, each with its `frequency`, and the wait between two cycles, which is the shortest period.

    A period is the time between two loads, which consistencia.yaml calls `every`. `own_periods` has that of each feed
    that declares one, and `usual_period` is that of `feed_cycle`. A feed that declares none is loaded in every cycle,
    and needs no frequency. But if another feed has made the cycles more frequent than usual, a feed that declares none
    gets the usual period.
    """
    cycle = min([usual_period, *own_periods.values()])
    default_period = usual_period if cycle < usual_period else None

    def with_frequency(feed: Feed) -> Feed:
        period = own_periods.get(feed.name, default_period)
        return replace(feed, frequency=None if period is None else Frequency(period, feed.timezone, cycle))

    return tuple(map(with_frequency, feeds)), cycle


def due_feeds(systems: Systems, feeds: Sequence[Feed]) -> list[Feed]:
    """The feeds that a cycle loads now. A feed whose last load failed stays due."""
    # A feed's `publisher` is what `History` must know of the feed to read its runs.
    publishers = [feed.publisher for feed in feeds if feed.frequency]
    if not publishers:
        return list(feeds)
    try:
        # The ledger's records of runs, and those that wait in the state directory to be written there.
        records = with_pending(systems.settings, History.of(systems, publishers).records())
    except ConsistenciaError:
        # One load too many does no harm. If the warehouse is down, the loads fail, and that is alerted.
        return list(feeds)

    def is_due(feed: Feed) -> bool:
        # A feed with no frequency is due in every cycle, and so is one that was never loaded.
        if not (feed.frequency and (loads := loads_and_runs(feed.name, records))):
            return True
        return loads[-1].failed or feed.frequency.has_come_round(loads[-1].run_at, systems.settings.now())

    return list(filter(is_due, feeds))
