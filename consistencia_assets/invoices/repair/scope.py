"""Which layers and RFCs a command is about."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from itertools import product

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.locks import file_lock
from consistencia_assets.invoices.items.rotation import RFC_COLUMNS, rfcs_in
from consistencia_assets.invoices.keys import nearest_rfcs
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, require_a_run
from consistencia_assets.warehouse.published import published_rows, published_runs


def repair_lock(systems: Systems) -> AbstractContextManager[None]:
    """A second repair is refused: by the time the first ended, its plan would be out of date."""
    return file_lock(systems.settings.consistencia_home, "repair", wait=timedelta(0))


def require_known(systems: Systems, layers: Sequence[Layer], rfcs: Sequence[str]) -> None:
    """A misspelt RFC has no gaps, which must not read as good news."""
    require_a_run(systems, layers)
    known = set()
    if rfcs:
        known = {row["rfc"] for row in WorkArea(systems).given(groups=rfcs).rows("invoices/repair/rfcs_with_gaps.sql")}
    for layer, current in product([one for one in layers if one.groups_are], (True, False)):
        if set(rfcs) - known and (run := layer.latest_run(systems, current=current)):
            known |= {row["rfc"] for row in published_rows(systems, layer.report, "detail", run)}
    # A run of line items covers only some RFCs, so the latest does not have them all.
    for layer in (one for one in layers if one.groups_are and not one.covers_all_keys):
        if set(rfcs) - known:
            known |= {rfc for run in published_runs(systems, layer.report) for rfc in rfcs_in(run, *RFC_COLUMNS)}
    if unknown := sorted(set(rfcs) - known):
        # For a comparison they are values of its `group_by`.
        typed = foreign(", ".join(unknown), "of that name")
        raise BadRequest(f"The latest runs know no RFC {typed}. {nearest_rfcs(unknown, known)}")
