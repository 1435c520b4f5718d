"""Looks gaps up by key: before a pass, so that it sends only what is still wrong, and after it, to confirm arrival.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A `Choice` says which
gaps it is about, and a candidate is a record that it may send.
"""

from collections.abc import Sequence

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.layers.verify import look_up_open_gaps
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets.tracking.repair.plan import chosen_gaps
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql
from consistencia_assets.warehouse.work import WorkArea


def look_up_chosen_gaps(systems: Systems, layers: Sequence[Layer], choice: Choice) -> list[Row]:
    """Looks up the open gaps of the choice, and closes those that are no longer wrong.

    If the choice names particular gaps, this returns them as they were before the lookup. Otherwise it returns no rows.
    """
    named_gaps = []
    if choice.selection.named_gaps():
        named_gaps = WorkArea(systems.warehouse).rows(chosen_gaps(systems, layers, choice))
        if not named_gaps:
            return []
    for layer in layers:
        look_up_open_gaps(systems, layer, choice.groups, [gap["gap_id"] for gap in named_gaps])
    return named_gaps


def not_confirmed(systems: Systems, layers: Sequence[Layer], candidates: Sequence[Candidate]) -> list[Candidate]:
    """Looks up the candidates' gaps, and returns the candidates whose records have not been found right in the copy.

    A gap that closed as deleted or expired confirms nothing.
    """
    if not candidates:
        return []
    for layer in layers:
        if own_gap_ids := [
            candidate.gap_id for candidate in candidates if candidate.gap_id and candidate.layer == layer.name
        ]:
            look_up_open_gaps(systems, layer, gap_ids=own_gap_ids)
    query = sql(
        "SELECT gap_id FROM {{ closures }} WHERE gap_id IN UNNEST({{ gap_ids }}) AND evidencia = 'encontrado'",
        closures=gaps_of(systems, layers).closures(),
        gap_ids=[candidate.gap_id for candidate in candidates if candidate.gap_id],
    )
    confirmed = {row["gap_id"] for row in WorkArea(systems.warehouse).rows(query)}
    return [candidate for candidate in candidates if candidate.gap_id not in confirmed]
