"""Which layers and RFCs a command is about."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from itertools import product

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.keys import nearest_rfcs
from consistencia_assets.core.locks import turn
from consistencia_assets.gaps.states import gap_work
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.store.ledgers import ledgers_exist
from consistencia_assets.store.published import published_detail, published_runs


def repair_turn(systems: Systems) -> AbstractContextManager[None]:
    """A second repair is refused: by the time the first ended, its plan would be out of date."""
    return turn(systems.settings.consistencia_home, "repair", wait=timedelta(0))


def require_a_run(systems: Systems, layers: Sequence[Layer] = LAYERS) -> None:
    """A layer that has never published has no gaps, which must not read as good news."""
    if not (ledgers_exist(systems) and any(published_runs(systems, layer.report) for layer in layers)):
        start = f"Start with `consistencia run {layers[0].name}`."
        raise BadRequest(f"No run has been published yet, so no gap is known. {start}")


def require_known(systems: Systems, layers: Sequence[Layer], rfcs: Sequence[str]) -> None:
    """Nor has a misspelt RFC."""
    require_a_run(systems, layers)
    known = set()
    if rfcs:
        known = {row["rfc"] for row in gap_work(systems).given(rfcs=rfcs).rows("repair/rfcs_with_gaps.sql")}
    for layer, current in product(layers, (True, False)):
        if set(rfcs) - known and (run := layer.latest_run(systems, current=current)):
            known |= {row["rfc"] for row in published_detail(systems, layer.report, run)}
    if unknown := sorted(set(rfcs) - known):
        raise BadRequest(f"The latest runs know no RFC {', '.join(unknown)}. {nearest_rfcs(unknown, known)}")
