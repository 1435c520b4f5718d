"""Decides what the sensors and the command `tick` may send and verify with nobody watching.

It decides from the warehouse's ledgers and keeps no state of its own, so that every machine comes to the same answer.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A pass is stopped if
it sent its canaries and nothing more, as when they did not arrive. Here a gap is due when it is ready for an automatic
pass, which has nothing to do with the settle time. A pass is automatic if a sensor or `tick` starts it. To verify is to
look up the gaps that were sent, to see whether they are repaired. A route is the way by which messages reach a
pipeline, and its watcher tells whether they have arrived.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import xor
from typing import Literal

from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import local_date, start_of_day
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import ATTEMPTS, CANARIES
from consistencia_assets.tracking.repair.canaries import Canaries
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.choice import Choice, by_route
from consistencia_assets.tracking.repair.plan import chosen_gaps
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea

# Installations with different state directories share no lock, so a pass counts as under way for this long after its
# latest message. That is longer than a pass's two waits together: for its canaries and, if one is lost, for a control
# message that tests whether the pipeline is running.
PASS_TIME = timedelta(minutes=30)

# A reason why an automatic pass may not send. `why_held_back` puts each into words.
Hold = Literal["not_applied", "over_the_limit", "under_way", "canaries_missing"]


@dataclass(frozen=True)
class Due:
    """What is waiting for an automatic pass, or for a verification."""

    # The number of gaps that are due: they are persistent, have attempts left, and have no message on its way.
    gaps: int = 0
    # A hash that changes when those gaps or their attempts change. It is None when no gap is due.
    fingerprint: int | None = None
    # Why those gaps may not be sent now. None means that they may.
    held_back: Hold | None = None
    # The number of gaps that were sent, and whose outcome is not known. It is known once a lookup finds the gap
    # repaired, or finds it still there after its message should have arrived.
    to_verify: int = 0
    # The number of today's automatic passes that sent their canaries and went no further.
    stopped_passes: int = 0
    # The number of due gaps that only a person can send, because their route has more of them than a day's whole limit.
    over_the_limit: int = 0
    # When the oldest of the due gaps was found. It is None when no gap is due.
    oldest_found_at: datetime | None = None


def find_due(systems: Systems, layers: Sequence[Layer]) -> Due:
    """What is due among the gaps of layers that have a repair. It is held back only if each route with a due gap is."""
    if not (layers and gaps_of(systems, layers).exist):
        return Due()
    routes = [_due_by_route(systems, route, own_layers) for route, own_layers in by_route(layers).items()]
    holds = [due.held_back for due in [due for due in routes if due.gaps] or routes]
    fingerprints = [due.fingerprint for due in routes if due.fingerprint is not None]
    return Due(
        gaps=sum(due.gaps for due in routes),
        fingerprint=reduce(xor, fingerprints) if fingerprints else None,
        held_back=None if None in holds else holds[0],
        to_verify=sum(due.to_verify for due in routes),
        stopped_passes=sum(due.stopped_passes for due in routes),
        over_the_limit=sum(due.gaps for due in routes if due.gaps > systems.settings.reprocess_max),
        oldest_found_at=min(filter(None, (due.oldest_found_at for due in routes)), default=None),
    )


def _due_by_route(systems: Systems, route: Route, layers: Sequence[Layer]) -> Due:
    """What is due in the layers that share the route. It takes one query, unless a pass stopped today."""
    settings, gaps = systems.settings, gaps_of(systems, layers)
    query = sql_file(
        "tracking/repair/due.sql",
        chosen_gaps=chosen_gaps(systems, layers, Choice(automatic=True)),
        states=gaps.own_states(),
        attempts=systems.report_dataset.table(ATTEMPTS),
        canaries=systems.report_dataset.table(CANARIES),
        stopped_canaries=_stopped_canaries(systems, layers),
        layers=[layer.name for layer in layers],
        start_of_day=_start_of_day(settings),
        under_way_since=settings.now() - PASS_TIME,
        latest_plausible=Clock.of(settings).latest_plausible,
    )
    [row] = WorkArea(systems.warehouse).rows(query)
    held_back: Hold | None = None
    if not settings.reprocess_apply:
        held_back = "not_applied"
    elif row["due"] + row["sent_today"] > settings.reprocess_max:
        held_back = "over_the_limit"
    elif row["recent_messages"]:
        held_back = "under_way"
    # The pipeline seemed to be off earlier today, so nothing more is sent until those canaries show that it is on.
    elif row["due"] and row["stopped_passes"] and not _stopped_canaries_have_arrived(systems, route, layers):
        held_back = "canaries_missing"
    return Due(
        gaps=row["due"],
        fingerprint=row["fingerprint"],
        held_back=held_back,
        to_verify=row["to_verify"],
        stopped_passes=row["stopped_passes"],
        oldest_found_at=row["oldest_found_at"],
    )


def is_overtaken(systems: Systems, layers: Sequence[Layer], pass_id: str) -> bool:
    """Whether another installation sent canaries of these layers just before this pass did. The earlier one goes on."""
    query = sql_file(
        "tracking/repair/earlier_canaries.sql",
        canaries=systems.report_dataset.table(CANARIES),
        layers=[layer.name for layer in layers],
        pass_id=pass_id,
        under_way_since=systems.settings.now() - PASS_TIME,
    )
    [row] = WorkArea(systems.warehouse).rows(query)
    return bool(row["canaries"])


def why_held_back(hold: Hold, settings: Settings) -> str:
    """The reason in words, as the end of the sentence "Nothing was sent, since …"."""
    minutes = PASS_TIME // timedelta(minutes=1)
    return {
        "not_applied": "REPROCESS_APPLY is not true",
        "over_the_limit": f"that would make over REPROCESS_MAX, {settings.reprocess_max:,}, in a day",
        "under_way": f"another repair is under way, or was in the last {minutes:d} minutes",
        "canaries_missing": "the canaries that were sent today have not arrived",
    }[hold]


def _stopped_canaries_have_arrived(systems: Systems, route: Route, layers: Sequence[Layer]) -> bool:
    """Whether the canaries of the latest pass that went no further have arrived since.

    A queue keeps them while the pipeline is off, so their arrival shows that someone has started the pipeline.
    """
    query = sql_file(
        "tracking/repair/awaited_canaries.sql",
        sightings=gaps_of(systems, layers).ledgers.sightings,
        stopped_canaries=_stopped_canaries(systems, layers),
    )
    awaited = [Candidate(**row) for row in WorkArea(systems.warehouse).rows(query)]
    if not awaited:
        return True
    return Canaries(systems, layers, route.watcher(systems, {canary.layer for canary in awaited})).have_arrived(awaited)


def _stopped_canaries(systems: Systems, layers: Sequence[Layer]) -> Query:
    settings = systems.settings
    return sql_file(
        "tracking/repair/stopped_canaries.sql",
        layers=[layer.name for layer in layers],
        canaries=systems.report_dataset.table(CANARIES),
        attempts=systems.report_dataset.table(ATTEMPTS),
        start_of_day=_start_of_day(settings),
        latest_plausible=Clock.of(settings).latest_plausible,
    )


def _start_of_day(settings: Settings) -> datetime:
    """The latest midnight in the project's time zone, from which the daily limit is counted."""
    return start_of_day(local_date(settings.now(), settings.timezone), settings.timezone)
