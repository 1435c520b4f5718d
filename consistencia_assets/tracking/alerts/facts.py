"""Reads from the ledgers the facts that alerts are made from, in as few queries as it can.

`News` holds the facts, and a `State` holds what alerts have already reported about one layer or job. A run is *unseen*
until its layer's state has taken it into account. An `Ending` says how a Dagster run ended. A layer is *stale* when it
is overdue for a complete run.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.ledger import AlertLedger, State
from consistencia_assets.tracking.alerts.memory import Reminders
from consistencia_assets.tracking.alerts.news import Ending, News, ended_badly, start_of_news
from consistencia_assets.tracking.alerts.rules import LayerGaps
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.health import read_health
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file


def local_news(systems: Systems, in_use: Sequence[Layer]) -> News:
    """What is known without the warehouse: the records of runs that wait in the state directory to be stored.

    This must be read before the ledger of runs. Otherwise a record that moved there in between would be missed.
    `in_use` has all the layers of the project.
    """
    settings = systems.settings
    return News(settings, in_use, Reminders(settings.now(), settings.alert_remind_days), with_pending(settings))


def read_news(
    systems: Systems, ledger: AlertLedger, layers: Sequence[Layer], local: News, counts: GapCounts | None = None
) -> News:
    """`local`, with the runs and gaps of the layers. It also brings the states of `ledger` up to date.

    The gaps are counted unless `counts` is given. If the warehouse fails, the result has `error`, with all that
    was read until then, since a failed run must be reported even if the gaps or the health cannot be read.
    """
    news = local
    try:
        if counts is None:
            # The states are read first, since the rest may fail.
            ledger.read()
            if not layers:
                return news
            # The gaps are counted before the runs are read, so that the runs include each one whose gaps were counted.
            counts = gaps_of(systems, layers).counts()
        news = _with_runs(news, ledger, layers, counts)
        states = [(layer, ledger.states.get(layer.name, State())) for layer in layers]
        gaps = {
            layer.name: LayerGaps(row, counts.open_by_group(layer.name), _new_gaps(systems, layer, state, news))
            for layer, state in states
            if (row := news.gap_counts.get(layer.name))
        }
        news = replace(news, gaps=gaps)
        if any(ended_badly(record) for layer, state in states for record in news.unseen(layer, state)):
            news = replace(news, health=read_health(systems, news.in_use))
    except SystemFault as fault:
        return replace(news, error=fault)
    return news


def is_quiet(
    news: News, ledger: AlertLedger, layers: Sequence[Layer], endings: Sequence[Ending], run_id: str | None
) -> bool:
    """Whether `news`, which was read with counts that the run `run_id` made earlier, shows nothing to report.

    Those counts were made before the alerts were locked, so they may be out of date. They are good enough to show that
    there is no news, which spares most runs two queries. An alert is only ever made from new counts.
    """
    if news.error:
        return False
    for layer in layers:
        state = ledger.states.get(layer.name, State())
        # A run that came after the one that counted may have opened gaps which the counts lack.
        unseen = news.unseen(layer, state)
        if unseen and unseen[-1].run_id != run_id:
            return False
        # The rules update the state that they are given, so they are tried on a copy.
        trial = state.model_copy(deep=True)
        if news.of_layer(layer, trial, endings) or trial.memory != state.memory:
            return False
    return True


def _with_runs(local: News, ledger: AlertLedger, layers: Sequence[Layer], counts: GapCounts) -> News:
    """`local`, with the layers' recent runs and their counts of gaps. It takes one query."""

    def start(layer: Layer) -> datetime:
        return start_of_news(layer, ledger.states.get(layer.name, State()))

    # A state stores the time from which its layer's runs can be news, and a default applies if it has none. The query
    # also reads the states afresh, and a fresh state may have no such time. So the query goes back at least as far as
    # the default, and the rows are then filtered by the fresh states.
    rows = ledger.read({layer.name: min(start(layer), start_of_news(layer, State())) for layer in layers})
    starts = {layer.name: start(layer) for layer in layers}
    stored = [record for record in rows if record.recorded_at >= starts[record.layer]]
    # A run that was killed just after it published has a record both in the ledger and in the state directory.
    known = {record.attempt for record in stored}
    waiting = [record for record in local.records if record.attempt not in known]
    # A gap that became persistent under a clock that was ahead has been reported as such. So for alerts, `persistentes`
    # is replaced by the count of the open gaps that have ever been persistent.
    by_layer = [row | {"persistentes": row["abiertos_alguna_vez_persistentes"]} for row in counts.by_layer()]
    return replace(
        local,
        records=sorted([*stored, *waiting], key=lambda record: record.recorded_at),
        gap_counts={row["layer"]: row for row in by_layer if row["layer"] in starts},
        is_stale_feed_just_alerted=_is_stale_feed_just_alerted(ledger, layers, local.reminders.now),
    )


def _is_stale_feed_just_alerted(ledger: AlertLedger, layers: Sequence[Layer], now: datetime) -> bool:
    """Whether a feed that is stale had an alert about its runs within the time that one run may take.

    Feeds are proved in turn, so they turn stale minutes apart. While this is true, the others wait to share one alert.
    """
    feeds = [ledger.states.get(layer.name, State()).memory for layer in layers if layer.writes_its_copy]
    alerted_at = [memory.reported_at["runs"] for memory in feeds if memory.stale and "runs" in memory.reported_at]
    return any(abs(now - moment) < RUN_TIME_LIMIT for moment in alerted_at)


def _new_gaps(systems: Systems, layer: Layer, state: State, news: News) -> list[Row] | None:
    """Counts the open gaps that could make up a mass loss, by group and run, and says which have been reported.

    new_gaps.sql describes the rows. This returns None, and runs no query, if too few gaps are open for a mass loss. A
    mass loss that format 1 or 2 reported is the exception, since the query must work out which gaps belonged to it.
    """
    memory, gaps = state.memory, layer.gaps(systems)
    if not (news.gap_counts[layer.name]["en_masa"] or memory.lacks_reported_runs):
        return None
    query = sql_file(
        "tracking/alerts/new_gaps.sql",
        states=gaps.states(closed_too=True),
        sightings=gaps.ledgers.sightings,
        layer=layer.name,
        # An alert may name the groups of an invoice layer only, so no other layer's gaps are split by group.
        by_group=layer.public_group_noun is not None,
        alerted_runs=None if memory.lacks_reported_runs else sorted(memory.reported_runs or ()),
        new_runs=[record.run_id for record in news.unseen(layer, state)],
    )
    return systems.warehouse.rows(query)
