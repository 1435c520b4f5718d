"""`Gaps`, the one place to ask about the gaps of some layers.

A gap is a key that a run found missing or wrong. It stays open until a lookup of that key shows that it is over.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, cached_property

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.acknowledgements import each_in_force, summed_acknowledgements
from consistencia_assets.tracking.gaps.counts import GapCounts, OpenGaps
from consistencia_assets.tracking.gaps.derivation import GapRules, gap_states, valid_closures
from consistencia_assets.tracking.gaps.examples import gap_examples
from consistencia_assets.tracking.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.tracking.gaps.stored import GapLedgers
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Gaps:
    """The gaps of the layers that `policies` names. Get one from `layer.gaps(systems)` or `gaps_of(systems, layers)`.

    It finds out once, on first use, which columns the ledgers have. So make a new one after adopting the ledgers.
    """

    systems: Systems
    # One for each layer. It has the name of the layer, and says how its gaps age.
    policies: Sequence[GapPolicy]
    # If set, the gaps are as they were at that moment: later rows of the ledgers are ignored.
    as_of: datetime | None = None

    @property
    def exist(self) -> bool:
        """Whether the ledgers exist. The first run to publish creates them, and a command that only reads must not."""
        return self.ledgers.exist

    @cached_property
    def ledgers(self) -> GapLedgers:
        """The ledgers, to pass to a query that needs more of them than the methods below give."""
        ledgers = GapLedgers.as_stored(self.systems.report_dataset)
        return ledgers.until(self.as_of) if self.as_of else ledgers

    @property
    def layers(self) -> list[str]:
        return [policy.layer for policy in self.policies]

    @property
    def rules(self) -> GapRules:
        return GapRules.of(self.systems.settings, self.policies)

    @property
    def clock(self) -> Clock:
        """The clock by which acknowledgements end: that of `Settings.now()`, or one that is set back to `as_of`."""
        if self.as_of is None:
            return Clock.of(self.systems.settings)
        # The clock runs on during a query. It starts a minute early, so that it does not pass `as_of`, which may be a
        # midnight at which an acknowledgement ends.
        return Clock.set_to(self.as_of - timedelta(minutes=1))

    def states(self, *, closed_too: bool = False, named_runs: Mapping[str, str] | None = None) -> Query:
        """A row with the state of each open gap in the ledgers, also of other layers than these.

        `closed_too` adds the closed gaps. `named_runs` gives a run's id for some layers, and the column
        `is_seen_by_named_run` then says whether that run saw the gap.
        """
        return gap_states(self.ledgers, self.rules, self.clock, closed_too=closed_too, named_runs=named_runs or {})

    def own_states(
        self,
        groups: Sequence[str] = (),
        gap_ids: Sequence[str] = (),
        *,
        closed_too: bool = False,
        named_runs: Mapping[str, str] | None = None,
    ) -> Query:
        """The rows of `states` that are of these layers and, if any are named, of those groups and gaps."""
        states = self.states(closed_too=closed_too, named_runs=named_runs)
        return sql_file(
            "tracking/gaps/own_states.sql", states=states, layers=self.layers, groups=groups, gap_ids=gap_ids
        )

    def closures(self) -> Query:
        """The ledger of closures, of any layer, less the expiries that a wrong clock dated in the future."""
        return valid_closures(self.ledgers.closures, self.clock)

    def build_open(
        self, work: WorkArea, groups: Sequence[str] = (), gap_ids: Sequence[str] = (), name: str = OPEN_GAPS.name
    ) -> WorkTable:
        """The open gaps of `own_states`, as a work table with the columns of OPEN_GAPS. It is empty before any run."""
        if not self.exist:
            return work.load(replace(OPEN_GAPS, name=name), [])
        return work.build(name, _columns_of(OPEN_GAPS, self.own_states(groups, gap_ids)).named("open_gaps"))

    def counts(self, *, closed_too: bool = True) -> GapCounts:
        """Counts the gaps by layer and group. It is quicker without the closed gaps, which only alerts need."""
        if not self.exist:
            return GapCounts()
        query = sql_file(
            "tracking/gaps/by_group.sql",
            states=self.own_states(closed_too=closed_too),
            acknowledgements=self.ledgers.acknowledgements,
            sightings=self.ledgers.sightings,
            alert_min=self.systems.settings.alert_min,
        )
        read = self.systems.warehouse.rows
        return GapCounts(read(query), cache(lambda: read(gap_examples(self.own_states()))))

    def open_by_group(self) -> list[Row]:
        """The counts of each layer and group that has open gaps, the worst first."""
        return self.counts(closed_too=False).open_by_group()

    def count_open(self, groups: Sequence[str] = ()) -> OpenGaps:
        """Counts the open gaps of the groups, or of all groups if none is named.

        In a Dagster run, the one query counts the gaps of every layer, which the run's checks and alerts then reuse.
        """
        # This is empty outside a Dagster run.
        every_layer = self.systems.gap_policies
        counts = Gaps(self.systems, every_layer).counts() if every_layer else None
        rows = counts.open_by_group() if counts else self.open_by_group()
        own = [row for row in rows if row["layer"] in self.layers and (not groups or row["rfc"] in groups)]
        return replace(OpenGaps.of(own), counts=counts)

    def acknowledgements_in_force(self) -> Query:
        """A query for the acknowledgements of these layers that have not ended.

        A group that is acknowledged as a whole has a row. The open gaps that one `ack` command named share a row.
        """
        return summed_acknowledgements(self.each_acknowledgement_in_force())

    def each_acknowledgement_in_force(self) -> Query:
        """A query for the ledger's row of each gap, group and file of these layers that is acknowledged now."""
        return each_in_force(self.ledgers, self.closures(), self.layers, self.clock)

    def acknowledgements(self) -> list[Row]:
        """The acknowledgements in force, the latest first. A row has an `rfc` only if it is of a whole group."""
        if not self.ledgers.has_acknowledgements:
            return []
        return self.systems.warehouse.rows(self.acknowledgements_in_force())

    def acknowledged_groups(self) -> list[str]:
        """The groups that are acknowledged as a whole. That also covers any gap that they have later."""
        return [row["rfc"] for row in self.acknowledgements() if row["rfc"] is not None]

    def refresh_views(self) -> None:
        """Creates or replaces the view of the open gaps and the view of all gaps."""
        for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
            self.systems.report_dataset.create_view(schema, _columns_of(schema, self.states(closed_too=closed_too)))


def _columns_of(schema: Schema, states: Relation) -> Query:
    return sql("SELECT {{ columns }} FROM {{ states }}", columns=Fragment(", ".join(schema.names)), states=states)
