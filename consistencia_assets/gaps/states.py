"""Reads the state of gaps, and keeps the views that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.gaps.counts import GapCounts
from consistencia_assets.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.store.ledgers import ACKNOWLEDGEMENTS, SIGHTINGS
from consistencia_assets.store.published import as_declared, stored_columns
from consistencia_assets.store.views import create_view
from consistencia_assets.store.work import Sql, WorkArea

# Less than 24 hours, so that a daily run which starts a little earlier than the day before still counts.
_EACH_FURTHER_DAY = timedelta(hours=20)
_NO_ACKNOWLEDGEMENTS = f"(SELECT {as_declared(ACKNOWLEDGEMENTS, lacking=ACKNOWLEDGEMENTS.names)} LIMIT 0)"


@dataclass(frozen=True)
class OpenGaps:
    unacknowledged: int
    acknowledged: int
    # What they were taken from, if that has every layer of the run.
    counts: GapCounts | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, by_group: Sequence[Row]) -> "OpenGaps":
        in_all, acknowledged = (sum(row[name] for row in by_group) for name in ("abiertos", "aceptados"))
        return cls(in_all - acknowledged, acknowledged)

    def need_attention(self, found: int, summary: Row) -> bool:
        """Given a run's findings. Each of those is a gap, except a row without a key."""
        return bool(self.unacknowledged or summary.get("no_key") or (found and not self.acknowledged))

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

    def on(self, work: WorkArea | None = None) -> WorkArea:
        """The work, whose queries may now use gaps/states.sql."""
        settings = self.systems.settings
        # In format 1 the ledger has no `tipo` or `columnas`, and before format 3 no `formato`, until a run adds them.
        kind = "COALESCE(tipo, 'faltante')" if "tipo" in self._stored_columns else "'faltante'"
        # Only layers that differ from the default are named, so that all comparisons share one text.
        waiting = [one for one in self.policies if one.arrival]
        waits = " ".join(f"WHEN '{one.layer}' THEN {one.arrival // timedelta(seconds=1)}" for one in waiting)
        urgent = [f"layer = '{one.layer}'" for one in self.policies if one.is_urgent]
        names = {
            "tipo": kind,
            "columnas": "columnas" if "columnas" in self._stored_columns else "CAST(NULL AS STRING)",
            "formato": "formato" if "formato" in self._stored_columns else "CAST(NULL AS INT64)",
            "acknowledgements": f"{{{ACKNOWLEDGEMENTS.name}}}" if self._has_acknowledgements else _NO_ACKNOWLEDGEMENTS,
            "arrival_seconds": f"CASE layer {waits} ELSE 0 END" if waits else "0",
            "is_urgent": f"({' OR '.join([*urgent, 'FALSE'])})",
        }
        return (
            (work or WorkArea(self.systems))
            .naming(**{name: Sql(text) for name, text in names.items()})
            .given(
                closed_too=False,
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
            .given(all_groups=not groups, groups=groups, all_gaps=not gap_ids, gap_ids=gap_ids)
            .build("gaps/open_gaps.sql", into)
        )

    def counts(self, *, closed_too: bool = True) -> GapCounts:
        return GapCounts(self.on().given(closed_too=closed_too).rows("gaps/by_group.sql") if self.exist else ())

    def open_by_group(self) -> list[Row]:
        return self.counts(closed_too=False).open_by_group()

    def count_open(self, groups: Sequence[str] = ()) -> OpenGaps:
        """In a run, the same query counts every layer's, for its checks and alerts."""
        of_the_run, layers = self.systems.gap_policies, {one.layer for one in self.policies}
        counts = Gaps(self.systems, of_the_run).counts() if of_the_run else None
        rows = counts.open_by_group() if counts else self.open_by_group()
        own = [row for row in rows if row["layer"] in layers and (not groups or row["rfc"] in groups)]
        return replace(OpenGaps.of(own), counts=counts)

    def acknowledgements(self) -> list[Row]:
        """Those in force."""
        return self.on().rows("gaps/acknowledged.sql") if self._has_acknowledgements else []

    def acknowledged_groups(self) -> list[str]:
        return [row["rfc"] for row in self.acknowledgements() if row["rfc"] is not None]

    def refresh_views(self) -> None:
        for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
            text = f"SELECT {', '.join(schema.names)} FROM {{gaps/states.sql}}"
            create_view(self.on().given(closed_too=closed_too), schema, text)

    @property
    def _has_acknowledgements(self) -> bool:
        """Their ledger is created before that column is added."""
        return "columnas" in self._stored_columns

    @cached_property
    def _stored_columns(self) -> set[str]:
        return stored_columns(self.systems, SIGHTINGS)
