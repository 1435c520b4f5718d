"""Reads the state of gaps, and keeps the views that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.published import as_declared, stored_columns
from consistencia_assets.warehouse.views import create_view

# Less than 24 hours, so that a daily run which starts a little earlier than the day before still counts.
_EACH_FURTHER_DAY = timedelta(hours=20)
# The columns of the sightings that an earlier format lacks, until a run adds them.
_LATER_COLUMNS = ("columnas", "formato", "serie", "ronda", "dano_nuevo")


@dataclass(frozen=True)
class OpenGaps:
    unacknowledged: int
    acknowledged: int
    # Whether each finding of the run has been held against the acknowledgements, and is covered by one.
    cover_the_findings: bool = field(default=False, compare=False)
    # What they were taken from, if that has every layer of the run.
    counts: GapCounts | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, by_group: Sequence[Row]) -> "OpenGaps":
        in_all, acknowledged = (sum(row[name] for row in by_group) for name in ("abiertos", "aceptados"))
        return cls(in_all - acknowledged, acknowledged)

    def need_attention(self, found: int, summary: Row) -> bool:
        """Given a run's findings. A row without a key is no gap, so it cannot be acknowledged."""
        return bool(self.unacknowledged or summary.get("no_key") or (found and not self.cover_the_findings))

    def __str__(self) -> str:
        return f"{self.unacknowledged:,} open gap(s)" + f", {self.acknowledged:,} acknowledged" * bool(
            self.acknowledged
        )


@dataclass(frozen=True)
class Gaps:
    """Those of some layers."""

    systems: Systems
    policies: Sequence[GapPolicy]

    @property
    def exist(self) -> bool:
        """False until the first run publishes. What only reads must not create the ledgers."""
        return bool(self._stored_columns)

    def on(self, work: WorkArea | None = None, named_runs: Sequence[str] = ()) -> WorkArea:
        """Each of `named_runs` is a layer, a blank and a run."""
        settings = self.systems.settings
        kind = "COALESCE(tipo, 'faltante')" if "tipo" in self._stored_columns else "'faltante'"
        # Only layers that differ from the default are named, so that all comparisons share one text.
        waiting = [one for one in self.policies if one.arrival]
        waits = " ".join(f"WHEN '{one.layer}' THEN {one.arrival // timedelta(seconds=1)}" for one in waiting)
        urgent = [f"layer = '{one.layer}'" for one in self.policies if one.is_urgent]
        names = {
            "tipo": kind,
            **{
                column.name: column.name if column.name in self._stored_columns else f"CAST(NULL AS {column.type})"
                for column in SIGHTINGS.columns
                if column.name in _LATER_COLUMNS
            },
            "rounds": f"{{{ROUNDS.name}}}" if self._has_rounds else _no_rows(ROUNDS),
            "acknowledgements": self._stored_acknowledgements,
            "is_named_run": "CONCAT(layer, ' ', run_id) IN UNNEST(@named_runs)" if named_runs else "FALSE",
            "arrival_seconds": f"CASE layer {waits} ELSE 0 END" if waits else "0",
            "is_urgent": f"({' OR '.join([*urgent, 'FALSE'])})",
        }
        return (
            (work or WorkArea(self.systems))
            .naming(**{name: Sql(text) for name, text in names.items()})
            .given(
                closed_too=False,
                named_runs=named_runs,
                alert_min=settings.alert_min,
                layers=[one.layer for one in self.policies],
                persistence_days=settings.persistence_days,
                persistence_seconds=(settings.persistence_days - 1) * _EACH_FURTHER_DAY // timedelta(seconds=1),
                reprocess_attempts=settings.reprocess_attempts,
            )
        )

    def gather_open(
        self, work: WorkArea, groups: Sequence[str] = (), into: str = OPEN_GAPS.name, gap_ids: Sequence[str] = ()
    ) -> int:
        """Fills a work table with those of the groups, or with all. Returns how many."""
        if not self.exist:
            return work.load(replace(OPEN_GAPS, name=into), [])
        return (
            self.on(work)
            .naming(wanted=Sql(", ".join(OPEN_GAPS.names)))
            .given(all_groups=not groups, groups=groups, all_gaps=not gap_ids, gap_ids=gap_ids)
            .build("tracking/gaps/open_gaps.sql", into)
        )

    def counts(self, *, closed_too: bool = True) -> GapCounts:
        return GapCounts(
            self.on().given(closed_too=closed_too).rows("tracking/gaps/by_group.sql") if self.exist else ()
        )

    def open_by_group(self) -> list[Row]:
        return self.counts(closed_too=False).open_by_group()

    def count_open(self, groups: Sequence[str] = ()) -> OpenGaps:
        """In a run, the same query counts every layer's, for its checks and alerts."""
        of_the_run, layers = self.systems.gap_policies, {one.layer for one in self.policies}
        counts = Gaps(self.systems, of_the_run).counts() if of_the_run else None
        rows = counts.open_by_group() if counts else self.open_by_group()
        own = [row for row in rows if row["layer"] in layers and (not groups or row["rfc"] in groups)]
        return replace(OpenGaps.of(own), counts=counts)

    def left_open(self, work: WorkArea) -> OpenGaps:
        """What the work tables `sighted` and `looks` make of `open_gaps`. It writes to no ledger."""
        work = self.on(work)
        groups = "{tracking/gaps/acknowledged.sql}" if self._has_acknowledgements else _no_rows(ACKNOWLEDGEMENTS)
        work = work.naming(acknowledged_groups=Sql(f"(SELECT rfc FROM {groups} WHERE rfc IS NOT NULL)"))
        [row] = work.rows("tracking/gaps/left_open.sql")
        return replace(OpenGaps.of([row]), cover_the_findings=bool(row["aceptados"] and not row["uncovered_findings"]))

    def acknowledgements(self) -> list[Row]:
        """Those in force."""
        return self.on().rows("tracking/gaps/acknowledged.sql") if self._has_acknowledgements else []

    def acknowledged_groups(self) -> list[str]:
        return [row["rfc"] for row in self.acknowledgements() if row["rfc"] is not None]

    def refresh_views(self) -> None:
        for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
            text = f"SELECT {', '.join(schema.names)} FROM {{tracking/gaps/states.sql}}"
            create_view(self.on().given(closed_too=closed_too), schema, text)

    @property
    def _has_acknowledgements(self) -> bool:
        """Their ledger is created before that column is added."""
        return "columnas" in self._stored_columns

    @property
    def _has_rounds(self) -> bool:
        """Their ledger is created, and the acknowledgements gain their columns, before that column is added."""
        return "ronda" in self._stored_columns

    @property
    def _stored_acknowledgements(self) -> str:
        if self._has_rounds:
            return f"{{{ACKNOWLEDGEMENTS.name}}}"
        if self._has_acknowledgements:
            return f"(SELECT {as_declared(ACKNOWLEDGEMENTS, ['columnas_aceptadas'])} FROM {{{ACKNOWLEDGEMENTS.name}}})"
        return _no_rows(ACKNOWLEDGEMENTS)

    @cached_property
    def _stored_columns(self) -> set[str]:
        return stored_columns(self.systems, SIGHTINGS)


def _no_rows(ledger: Schema) -> str:
    """Stands for a ledger that has not been created yet."""
    return f"(SELECT {as_declared(ledger, lacking=ledger.names)} LIMIT 0)"
