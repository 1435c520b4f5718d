"""The rows of the two tables on the asset `health`. Dagster cuts off a wide table, so each has a few short columns."""

from collections.abc import Sequence

from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.health import NOT_RUN, WELL, LayerHealth, Verdict
from consistencia_assets.tracking.runs.sources import SourceHealth, Sources, with_shown_names
from consistencia_assets.warehouse.interface import Row


def layer_rows(verdicts: Sequence[Verdict]) -> list[Row]:
    """A row for each layer. The urgent come first, and those that are well last."""
    in_order = sorted(verdicts, key=lambda one: (not one.is_urgent, one.state == WELL, one.state == NOT_RUN))
    return [
        {
            "layer": verdict.layer.name,
            "state": verdict.state,
            "open gaps": _open_gaps(verdict.health) if verdict.health else "unknown",
            "last complete run": (verdict.health and verdict.health.last_complete_at) or "never",
        }
        for verdict in in_order
    ]


def system_rows(sources: Sources) -> list[Row]:
    """A row for each outside system or connection, starting with those that are not well."""
    rows = [
        {"source": name, "state": _state_of_source(health), "last answered": health.last_success_at or "never"}
        for name, health in with_shown_names(sources).items()
    ]
    return sorted(rows, key=lambda row: row["state"] == WELL)


def _open_gaps(health: LayerHealth) -> str:
    """The number of open gaps, with the part of them that is acknowledged."""
    acknowledged = f" ({health.acknowledged_gaps:,} acknowledged)" if health.acknowledged_gaps else ""
    return f"{health.open_gaps:,}{acknowledged}"


def _state_of_source(health: SourceHealth) -> str:
    if health.consecutive_failures:
        return f"failed {count_of(health.consecutive_failures, 'run')}"
    return WELL if health.last_success_at else "not read yet"
