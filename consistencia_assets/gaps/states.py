"""Reads the state of gaps, and keeps the views that show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.store.ledgers import SIGHTINGS, in_report
from consistencia_assets.store.views import create_view
from consistencia_assets.store.work import Sql, Work


@dataclass(frozen=True)
class GapPolicy:
    layer: str
    # How long a repair may take to arrive.
    arrival: timedelta = timedelta(0)
    # Whether a gap is persistent from its first day, because nothing would mend it by itself.
    is_urgent: bool = False


@dataclass(frozen=True)
class Gaps:
    """Those of some layers."""

    systems: Systems
    policies: Sequence[GapPolicy]

    @property
    def exist(self) -> bool:
        """False until the first run publishes. What only reads must not create the ledgers."""
        return bool(self._stored_columns)

    def on(self, work: Work | None = None) -> Work:
        """The work, whose queries may now use gaps/states.sql."""
        settings = self.systems.settings
        # In format 1 the ledger has no `tipo`, until a run adds it.
        kind = "COALESCE(tipo, 'faltante')" if "tipo" in self._stored_columns else "'faltante'"
        waits = " ".join(f"WHEN '{one.layer}' THEN {one.arrival // timedelta(seconds=1)}" for one in self.policies)
        urgent = [f"layer = '{one.layer}'" for one in self.policies if one.is_urgent]
        names = {
            "tipo": kind,
            "arrival_seconds": f"CASE layer {waits} ELSE 0 END",
            "is_urgent": f"({' OR '.join([*urgent, 'FALSE'])})",
        }
        return (
            (work or Work(self.systems))
            .naming(**{name: Sql(text) for name, text in names.items()})
            .given(
                closed_too=False,
                layers=[one.layer for one in self.policies],
                persistence_days=settings.persistence_days,
                reprocess_attempts=settings.reprocess_attempts,
            )
        )

    def gather_open(self, work: Work, groups: Sequence[str] = (), into: str = OPEN_GAPS.name) -> int:
        """Fills a work table with those of the groups, or with all. Returns how many."""
        if not self.exist:
            return work.load(replace(OPEN_GAPS, name=into), [])
        return self.on(work).given(all_groups=not groups, groups=groups).build("gaps/open_gaps.sql", into)

    def open_by_group(self) -> list[Row]:
        return self.on().rows("gaps/by_group.sql") if self.exist else []

    def count_open(self, groups: Sequence[str] = ()) -> int:
        return sum(row["abiertos"] for row in self.open_by_group() if not groups or row["rfc"] in groups)

    def counts_by_layer(self) -> list[Row]:
        return self.on().given(closed_too=True).rows("gaps/by_layer.sql") if self.exist else []

    def refresh_views(self) -> None:
        for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
            text = f"SELECT {', '.join(schema.names)} FROM {{gaps/states.sql}}"
            create_view(self.on().given(closed_too=closed_too), schema, text)

    @cached_property
    def _stored_columns(self) -> set[str]:
        found = self.systems.warehouse.columns(in_report(self.systems.settings, SIGHTINGS))
        return {column.name for column in found or ()}
