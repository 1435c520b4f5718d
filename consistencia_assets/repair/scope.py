"""Which layers and RFCs a command is about."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import timedelta

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.locks import turn
from consistencia_assets.gaps.states import gap_work
from consistencia_assets.layers.layer import Layer
from consistencia_assets.store.ledgers import ledgers_exist
from consistencia_assets.store.published import latest_run, published_detail


def repair_turn(systems: Systems) -> AbstractContextManager[None]:
    """A second repair is refused: by the time the first ended, its plan would be out of date."""
    return turn(systems.settings.consistencia_home, "repair", wait=timedelta(0))


def require_a_run(systems: Systems) -> None:
    if not ledgers_exist(systems):
        raise Refused("No run has been published yet, so no gap is known. Start with `consistencia run ingestion`.")


def require_known(systems: Systems, layers: Sequence[Layer], rfcs: Sequence[str]) -> None:
    """A misspelt RFC has no gaps, which must not read as good news."""
    require_a_run(systems)
    unknown = set(rfcs)
    if unknown:
        unknown -= {row["rfc"] for row in gap_work(systems).given(rfcs=rfcs).rows("repair/rfcs_with_gaps.sql")}
    for layer in layers:
        for mode in (layer.timing.mode, layer.timing.backfill_mode):
            if unknown and (run := latest_run(systems, layer.report, mode)):
                unknown -= {row["rfc"] for row in published_detail(systems, layer.report, run)}
    if unknown:
        raise Refused(f"The latest runs know no RFC {', '.join(sorted(unknown))}. Is it spelt right?")
