"""Queries that pick gaps for the commands `investigate`, `ack` and `verify`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from consistencia_assets.core.times import EPOCH
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Relation, sql_file


def investigated_gaps(
    gaps: Gaps, groups: Sequence[str] = (), *, seen_by: Mapping[str, str] | None = None, since: datetime | None = None
) -> Query:
    """By default, the open gaps of the groups, or of all groups if none is named.

    `seen_by` gives a run's id for each layer, and picks the gaps that those runs saw, even if they have closed since.
    `since` picks the gaps that have been open at any time since then, unless they were already acknowledged then.
    """
    from_named_runs = seen_by is not None
    states = gaps.own_states(groups, closed_too=from_named_runs or since is not None, named_runs=seen_by)
    return sql_file(
        "tracking/gaps/investigated.sql", states=states, from_named_runs=from_named_runs, since=since or EPOCH
    )


def gaps_with_keys(states: Relation, keys: Sequence[str] | None = None, folded_keys: Sequence[str] = ()) -> Query:
    """The gaps whose key is in `keys`, or whose uuid or id is in `folded_keys`. If `keys` is None, all the gaps.

    `states` has a row for each gap. Folded keys are trimmed and in lower case, as the ledgers store a uuid or an id.
    """
    return sql_file("tracking/gaps/named.sql", states=states, keys=keys, folded_keys=folded_keys)


def nearest_key(states: Relation, typed: str) -> Query:
    """At most one row, whose `name` is the key, uuid or id of a gap that is most like the lower-case text `typed`."""
    return sql_file("tracking/gaps/nearest_key.sql", states=states, typed=typed)


def repair_passes(gaps: Gaps, now: datetime, since: datetime) -> Query:
    """A row for each pass of repairs that has sent a message since `since`, or whose gaps are not all closed.

    A pass here is all the messages that were sent under one tag. The row counts what became of them.
    """
    return sql_file(
        "tracking/gaps/passes.sql",
        attempts=gaps.ledgers.attempts,
        open_gaps=gaps.states(),
        closures=gaps.closures(),
        arrival_seconds=gaps.rules.arrival_seconds,
        now=now,
        since=since,
    )
