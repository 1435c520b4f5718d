"""`Gaps`, the one place to ask about the gaps of some layers.

A gap is a key that a run found missing or wrong. It stays open until a lookup of that key shows that it is over.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.store.work import Sql
from consistencia_assets.store.work import WorkArea as OldWorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.acknowledgements import acknowledgements_in_force
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.gaps.derivation import GapRules, gap_states, valid_closures
from consistencia_assets.tracking.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.tracking.gaps.stored import GapLedgers
from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class OpenGaps:
    """How many gaps are open, by whether an acknowledgement covers them."""

    unacknowledged: int
    acknowledged: int
    # True if each finding of the run has been compared with the acknowledgements, and is covered by one.
    cover_the_findings: bool = field(default=False, compare=False)
    # The counts that these were taken from, if those have every layer of the Dagster run, so that its checks and
    # alerts need not count again.
    counts: GapCounts | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, by_group: Sequence[Row]) -> "OpenGaps":
        """Adds up rows that have the counts `abiertos` (open) and `aceptados` (of those, acknowledged)."""
        in_all, acknowledged = (sum(row[name] for row in by_group) for name in ("abiertos", "aceptados"))
        return cls(in_all - acknowledged, acknowledged)

    def need_attention(self, found: int, summary: Row) -> bool:
        """Whether a person should look at a run that had `found` findings and that summary, and left these gaps.

        A row without a key always needs attention: it cannot be a gap, so it cannot be acknowledged.
        """
        return bool(self.unacknowledged or summary.get("no_key") or (found and not self.cover_the_findings))

    def __str__(self) -> str:
        if self.acknowledged:
            return f"{self.unacknowledged:,} open gap(s), {self.acknowledged:,} acknowledged"
        return f"{self.unacknowledged:,} open gap(s)"


@dataclass(frozen=True)
class Gaps:
    """The gaps of the layers that `policies` names. Get one from `layer.gaps(systems)` or `gaps_of(systems, layers)`.

    It finds out once, on first use, which columns the ledgers have. So make a new one after adopting the ledgers.
    """

    systems: Systems
    policies: Sequence[GapPolicy]
    # If set, the gaps are as they were at that moment: later rows of the ledgers are ignored.
    as_of: datetime | None = None

    @property
    def exist(self) -> bool:
        """Whether the ledgers exist. The first run to publish creates them, and a command that only reads must not."""
        return bool(self.systems.report_dataset.stored_columns(SIGHTINGS))

    @cached_property
    def ledgers(self) -> GapLedgers:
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
        if self.as_of is None:
            return Clock.of(self.systems.settings)
        # The clock runs on during a query, and must not pass a midnight at which an acknowledgement ends.
        return Clock.set_to(self.as_of - timedelta(minutes=1))

    def states(self, *, closed_too: bool = False, named_runs: Mapping[str, str] | None = None) -> Query:
        """A row for each gap in the ledgers, also of other layers than these. `gap_states` explains the options."""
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
        """The valid rows of the ledger of closures, of any layer."""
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
        return GapCounts(self.systems.warehouse.rows(query))

    def open_by_group(self) -> list[Row]:
        """The counts of each layer and group that has open gaps, the worst first."""
        return self.counts(closed_too=False).open_by_group()

    def count_open(self, groups: Sequence[str] = ()) -> OpenGaps:
        """Counts the open gaps of the groups, or of all groups if none is named.

        In a Dagster run, the one query counts the gaps of every layer, which the run's checks and alerts then reuse.
        """
        every_layer = self.systems.gap_policies
        counts = Gaps(self.systems, every_layer).counts() if every_layer else None
        rows = counts.open_by_group() if counts else self.open_by_group()
        own = [row for row in rows if row["layer"] in self.layers and (not groups or row["rfc"] in groups)]
        return replace(OpenGaps.of(own), counts=counts)

    def acknowledgements_in_force(self) -> Query:
        """A row for each acknowledged group of these layers, and one for the open gaps that each request covers."""
        return acknowledgements_in_force(self.ledgers, self.closures(), self.layers, self.clock)

    def acknowledgements(self) -> list[Row]:
        """The rows of `acknowledgements_in_force`, the latest request first."""
        if not self.ledgers.has_acknowledgements:
            return []
        return self.systems.warehouse.rows(self.acknowledgements_in_force())

    def acknowledged_groups(self) -> list[str]:
        """The groups that are acknowledged as a whole, with the gaps that they may have later."""
        return [row["rfc"] for row in self.acknowledgements() if row["rfc"] is not None]

    def refresh_views(self) -> None:
        """Creates or replaces the view of the open gaps and the view of all gaps."""
        for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
            self.systems.report_dataset.create_view(schema, _columns_of(schema, self.states(closed_too=closed_too)))

    def on(self, work: OldWorkArea | None = None, named_runs: Sequence[str] = ()) -> OldWorkArea:
        """OLD, and about to be deleted. Use `states`, `own_states`, `closures`, `ledgers`, `rules` and selecting.py."""
        rules, stored = self.rules, self.systems.report_dataset.stored_columns(SIGHTINGS)
        later = ("columnas", "formato", "serie", "ronda", "dano_nuevo")
        names = {
            "tipo": "COALESCE(tipo, 'faltante')" if "tipo" in stored else "'faltante'",
            **{
                column.name: column.name if column.name in stored else f"CAST(NULL AS {column.type})"
                for column in SIGHTINGS.columns
                if column.name in later
            },
            "is_named_run": "CONCAT(layer, ' ', run_id) IN UNNEST(@named_runs)" if named_runs else "FALSE",
        }
        return (
            (work or OldWorkArea(self.systems))
            .naming(**{name: Sql(text) for name, text in names.items()})
            .naming(
                rounds=Sql("{faltantes_rondas}") if "ronda" in stored else self.ledgers.rounds,
                acknowledgements=Sql("{faltantes_aceptaciones}")
                if "ronda" in stored
                else self.ledgers.acknowledgements,
                arrival_seconds=rules.arrival_seconds,
                is_urgent=rules.is_urgent,
            )
            .given(
                closed_too=False,
                named_runs=named_runs,
                alert_min=self.systems.settings.alert_min,
                layers=self.layers,
                persistence_days=rules.persistence_days,
                persistence_seconds=rules.persistence_seconds,
                reprocess_attempts=rules.reprocess_attempts,
            )
        )

    def gather_open(
        self, work: OldWorkArea, groups: Sequence[str] = (), into: str = OPEN_GAPS.name, gap_ids: Sequence[str] = ()
    ) -> int:
        """OLD, and about to be deleted. Use `build_open`."""
        return self.build_open(work.new, groups, gap_ids, into).row_count


def _columns_of(schema: Schema, states: Relation) -> Query:
    return sql("SELECT {{ columns }} FROM {{ states }}", columns=Fragment(", ".join(schema.names)), states=states)
