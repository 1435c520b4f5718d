"""Reads the state of gaps, and keeps the views that show it."""

from collections.abc import Sequence

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Parameter, Row
from consistencia_assets.core.settings import Settings
from consistencia_assets.gaps.schemas import HISTORY, OPEN_GAPS, PERSISTENT
from consistencia_assets.store.ledgers import ledgers_exist
from consistencia_assets.store.views import create_view
from consistencia_assets.store.work import Work, sql_text


def state_parameters(settings: Settings) -> dict[str, Parameter]:
    return {
        "closed_too": False,
        "persistence_days": settings.persistence_days,
        "reprocess_attempts": settings.reprocess_attempts,
        "settle_seconds": round(settings.settle_buffer_hours * 3600),
        "source_settle_seconds": round(settings.source_settle_buffer_hours * 3600),
    }


def gap_work(systems: Systems) -> Work:
    """For queries of the ledgers that need no work table."""
    return Work(systems, parameters=state_parameters(systems.settings))


def gather_open_gaps(work: Work) -> int:
    """Fills `open_gaps` with those of the work's layer and RFCs. Returns how many."""
    return work.build("gaps/open_gaps.sql") if ledgers_exist(work.systems) else work.load(OPEN_GAPS, [])


def open_gaps_by_rfc(systems: Systems) -> list[Row]:
    return gap_work(systems).rows("gaps/by_rfc.sql") if ledgers_exist(systems) else []


def count_open_gaps(systems: Systems, layer: str, rfcs: Sequence[str] = ()) -> int:
    rows = open_gaps_by_rfc(systems)
    return sum(row["abiertos"] for row in rows if row["layer"] == layer and (not rfcs or row["rfc"] in rfcs))


def gap_counts_by_layer(systems: Systems) -> list[Row]:
    return gap_work(systems).given(closed_too=True).rows("gaps/by_layer.sql") if ledgers_exist(systems) else []


def refresh_gap_views(systems: Systems) -> None:
    for schema, closed_too in ((PERSISTENT, False), (HISTORY, True)):
        text = f"SELECT {', '.join(schema.names)} FROM (\n{sql_text('gaps/states.sql')})"
        create_view(gap_work(systems).given(closed_too=closed_too), schema, text)
