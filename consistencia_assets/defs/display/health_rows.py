"""The rows of the two tables on the asset `health`. Dagster cuts off a wide table, so each has a few short columns."""

from collections.abc import Collection, Sequence

from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.health import LayerHealth
from consistencia_assets.tracking.runs.sources import SourceHealth, Sources, with_shown_names
from consistencia_assets.warehouse.interface import Row

_WELL = "well"


def layer_rows(layers: Sequence[LayerHealth], with_a_quarantine: Collection[str]) -> list[Row]:
    """A row for each layer, starting with those that are not well."""
    return _unwell_first(
        [
            {
                "layer": health.layer.name,
                "state": _state_of_layer(health, has_a_quarantine=health.layer.name in with_a_quarantine),
                "open gaps": _open_gaps(health),
                "last complete run": health.last_complete_at or "never",
            }
            for health in layers
        ]
    )


def system_rows(sources: Sources) -> list[Row]:
    """A row for each outside system or connection, starting with those that are not well."""
    return _unwell_first(
        [
            {"source": name, "state": _state_of_source(health), "last answered": health.last_success_at or "never"}
            for name, health in with_shown_names(sources).items()
        ]
    )


def _unwell_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["state"] == _WELL)


def _state_of_layer(health: LayerHealth, *, has_a_quarantine: bool) -> str:
    """The gravest thing that is true of the layer, in a word or two."""
    states = {
        "degraded": health.degraded,
        "failed": health.failures or (health.last_run and health.last_run.failed),
        "stale": health.stale or health.unloaded_for,
        "incomplete": health.doubt,
        "urgent": health.persistent_gaps or health.mass_loss,
        "quarantined files": has_a_quarantine,
        "has findings": health.has_findings,
    }
    return next((state for state, holds in states.items() if holds), _WELL)


def _open_gaps(health: LayerHealth) -> str:
    """The number of open gaps, with the part of them that is acknowledged."""
    acknowledged = f" ({health.acknowledged_gaps:,} acknowledged)" if health.acknowledged_gaps else ""
    return f"{health.open_gaps:,}{acknowledged}"


def _state_of_source(health: SourceHealth) -> str:
    if health.consecutive_failures:
        return f"failed {count_of(health.consecutive_failures, 'run')}"
    return _WELL if health.last_success_at else "not read yet"
