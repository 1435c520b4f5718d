"""Says on the page of a layer's result how its gaps have changed since the run that the page describes.

`verify` and `ack` change gaps without a run of the layer. The page then gets an observation that repeats the run's
metadata, with the change before its result. A materialization would fill a partition, and make the layer look fresh.
"""

import json
from collections.abc import Sequence

import dagster as dg

from consistencia_assets.core.display import RESULT
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.state.pages import Pages
from consistencia_assets.tracking.gaps.counts import OpenGaps
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row

# These words part the change from the run's own result, so that a later change can replace an earlier one.
_BEFORE_THE_RESULT = " The run's result was: "


def note_gaps_of_the_run(layer: Layer, gaps: Sequence[Row], pages: Pages) -> None:
    """Stores the counts of open gaps that the layer's latest run left. `gaps` has them by group."""
    left = OpenGaps.of(gaps)
    pages.instance.daemon_cursor_storage.set_cursor_values(
        {_key(layer): json.dumps([left.unacknowledged, left.acknowledged])}
    )


def show_change_since_the_run(layer: Layer, gaps: Sequence[Row], pages: Pages) -> None:
    """Starts the page's result with how `gaps` differ from those that the run left, if they do."""
    stored = pages.instance.daemon_cursor_storage.get_cursor_values({_key(layer)}).get(_key(layer))
    metadata = pages.shown_metadata(result_key(layer))
    if not stored or RESULT not in metadata:
        return
    then, now, shown = OpenGaps(*json.loads(stored)), OpenGaps.of(gaps), str(metadata[RESULT].value)
    wanted = shown.split(_BEFORE_THE_RESULT, 1)[-1]
    if now != then:
        wanted = f"{_describe_change(then, now)}{_BEFORE_THE_RESULT}{wanted}"
    if wanted != shown:
        description = "The gaps have changed since the last run."
        pages.report(dg.AssetObservation(result_key(layer), description, metadata={**metadata, RESULT: wanted}))


def _describe_change(then: OpenGaps, now: OpenGaps) -> str:
    closed = then.unacknowledged + then.acknowledged - now.unacknowledged - now.acknowledged
    change = f"{count_of(closed, 'gap has', 'gaps have')} been closed" if closed > 0 else "the gaps have changed"
    return f"Since this run, {change}. Now: {now}."


def _key(layer: Layer) -> str:
    return f"consistencia/gaps_of_the_run/{layer.name}"
