"""The queries that work out the state of every gap from the ledgers. No table stores that state.

A gap that stays open does not get a sighting from every run. Instead, a row of the ledger of *rounds* says that a run
saw the same gaps as the run before it, and a row there that names a gap says that the run no longer saw that one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.settings import Settings
from consistencia_assets.tracking.gaps.acknowledgements import judged_acknowledgements
from consistencia_assets.tracking.gaps.column_lists import latest_columns
from consistencia_assets.tracking.gaps.stored import GapLedgers
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql_file

# Less than 24 hours, so that a daily run which starts a little earlier than the day before still counts.
_EACH_FURTHER_DAY = timedelta(hours=20)


@dataclass(frozen=True)
class GapRules:
    """What decides, besides the ledgers, whether a gap is persistent and whether its repairs are used up."""

    # A gap is persistent once runs have seen it on this many dates, and over at least `persistence_seconds`.
    persistence_days: int
    # A gap that is still there after this many repairs is not repaired automatically again.
    reprocess_attempts: int
    policies: Sequence[GapPolicy]

    @classmethod
    def of(cls, settings: Settings, policies: Sequence[GapPolicy]) -> "GapRules":
        return cls(settings.persistence_days, settings.reprocess_attempts, policies)

    @property
    def persistence_seconds(self) -> int:
        """How long a gap must have lasted to be persistent: 20 hours for each date after the first."""
        return (self.persistence_days - 1) * _EACH_FURTHER_DAY // timedelta(seconds=1)

    # The two expressions below name only the layers that differ from the default. So all declared comparisons share
    # one text of each query, which is translated for DuckDB only once.

    @property
    def arrival_seconds(self) -> Fragment:
        """An SQL expression: how long a repair may take to arrive, in the layer that the column `layer` names."""
        waits = {policy.layer: policy.arrival // timedelta(seconds=1) for policy in self.policies if policy.arrival}
        return by_layer(waits, otherwise="0")

    @property
    def is_urgent(self) -> Fragment:
        """An SQL condition: whether the column `layer` names an urgent layer, whose gaps can be persistent at once."""
        urgent = [fragment("layer = {{ name }}", name=policy.layer) for policy in self.policies if policy.is_urgent]
        return fragment("({{ either }})", either=join_with(" OR ", [*urgent, Fragment("FALSE")]))


def by_layer(numbers: Mapping[str, int], otherwise: str) -> Fragment:
    """An SQL expression that looks up the column `layer` in `numbers`. `otherwise` is the SQL for any other layer."""
    if not numbers:
        return Fragment(otherwise)
    cases = [fragment("WHEN {{ name }} THEN {{ number }}", name=name, number=n) for name, n in numbers.items()]
    return fragment("CASE layer {{ cases }} ELSE {{ rest }} END", cases=join_with(" ", cases), rest=Fragment(otherwise))


def gap_states(
    ledgers: GapLedgers, rules: GapRules, clock: Clock, *, closed_too: bool, named_runs: Mapping[str, str]
) -> Query:
    """A row for each open gap of any layer, and with `closed_too` for each closed gap. states.sql lists the columns.

    `named_runs` gives a run's id for some layers. The column `is_seen_by_named_run` says whether that run saw the gap.
    """
    closures = valid_closures(ledgers.closures, clock)
    is_named_run = Fragment("FALSE")
    if named_runs:
        pairs = [f"{layer} {run_id}" for layer, run_id in named_runs.items()]
        is_named_run = fragment("(CONCAT(layer, ' ', run_id) IN UNNEST({{ pairs }}))", pairs=pairs)
    # When, and on how many dates, each gap was seen.
    days = sql_file(
        "tracking/gaps/days.sql",
        marks=gap_marks(ledgers),
        rounds=ledgers.rounds,
        closures=closures,
        closed_too=closed_too,
        is_named_run=is_named_run,
        rules=rules,
        clock=clock,
    )
    return sql_file(
        "tracking/gaps/states.sql",
        sightings=ledgers.sightings,
        attempts=ledgers.attempts,
        closures=closures,
        days=days,
        judged_acknowledgements=judged_acknowledgements(ledgers),
        latest_columns=latest_columns(),
        closed_too=closed_too,
        rules=rules,
        clock=clock,
    )


def valid_closures(closures: Relation, clock: Clock) -> Query:
    """The ledger of closures, less the expiries that are dated in the future, which a wrong clock caused."""
    return sql_file("tracking/gaps/closures.sql", closures=closures, clock=clock)


def gap_marks(ledgers: GapLedgers) -> Query:
    """A row for each mark: each time that a run or a lookup stored that it saw a gap, or that it no longer did."""
    return sql_file("tracking/gaps/marks.sql", sightings=ledgers.sightings, rounds=ledgers.rounds)
