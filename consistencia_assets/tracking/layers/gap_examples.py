"""What a failed check on gaps shows of them. It comes from the ledgers, so any run or job can report the check."""

from collections.abc import Sequence
from typing import Literal

from consistencia_assets.core.shown_keys import WHY_WITHHELD
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.examples import Examples, count_kinds, few_of_each_kind
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file

# Which of the unacknowledged gaps are meant: all, the persistent, or those that no write in progress explains.
Which = Literal["open", "persistent", "unexplained"]


def examples_of_gaps(systems: Systems, counts: GapCounts, layers: Sequence[Layer], which: Which) -> Examples:
    """The kinds, the columns and a few keys of those gaps of the layers. With several, a row names its layer."""
    kinds: list[Row] = []
    keys: list[Row] = []
    is_some_withheld = False
    # Only an invoice layer has a noun for its groups. A comparison's groups are values from the user's data.
    noun = layers[0].public_group_noun if len(layers) == 1 else None
    for layer in layers:
        found = [
            row for row in counts.examples() if row["layer"] == layer.name and (which == "open" or row[f"is_{which}"])
        ]
        public = [row for row in found if layer.may_show_key(row["record_key"])]
        is_some_withheld |= len(public) < len(found)
        named = {"layer": layer.name} if len(layers) > 1 else {}
        more = {**({noun: "rfc"} if noun else {}), "first seen": "first_seen"}
        kinds += [named | row for row in count_kinds(found, "is_persistent", "is_unexplained")]
        keys += [named | row for row in few_of_each_kind(public, more)]
    query = sql_file(
        "tracking/layers/listed_gaps.sql",
        gaps=systems.report_dataset.table(GAPS_VIEW),
        layer=layers[0].name if len(layers) == 1 else None,
        which=which,
    )
    return Examples(kinds=kinds, rows=keys, withheld=WHY_WITHHELD if is_some_withheld else None, query=query)
