"""What a failed check on gaps shows of them. It comes from the ledgers, so any run or job can report the check."""

from collections.abc import Sequence
from typing import Literal

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file

# Which of the unacknowledged gaps are meant: all, the persistent, or those that no write in progress explains.
Which = Literal["open", "persistent", "unexplained"]


def examples_of_gaps(systems: Systems, counts: GapCounts, layers: Sequence[Layer], which: Which) -> Examples:
    """The kinds, the columns and a few keys of those gaps of the layers. With several, a row names its layer."""
    kinds: list[Row] = []
    keys: list[Row] = []
    reasons: dict[str, None] = {}
    # Only an invoice layer has a noun for its groups. A comparison's groups are values from the user's data.
    noun = layers[0].public_group_noun if len(layers) == 1 else None
    more = {**({noun: "rfc"} if noun else {}), "first seen": "first_seen"}
    found = [row for row in counts.examples() if which == "open" or row[f"is_{which}"]]
    for layer in layers:
        own = [row for row in found if row["layer"] == layer.name]
        examples = layer.examples_from(own, "is_persistent", "is_unexplained", more=more)
        named = {"layer": layer.name} if len(layers) > 1 else {}
        kinds += [named | row for row in examples.kinds]
        keys += [named | row for row in examples.rows]
        if examples.withheld:
            reasons[examples.withheld] = None
    query = sql_file(
        "tracking/layers/listed_gaps.sql",
        gaps=systems.report_dataset.table(GAPS_VIEW),
        layer=layers[0].name if len(layers) == 1 else None,
        which=which,
    )
    return Examples(kinds=kinds, rows=keys, withheld=" ".join(reasons) or None, query=query)
