"""Shows the acknowledgements in force on an asset's page."""

from collections.abc import Sequence

from consistencia_assets.core.foreign import own_words
from consistencia_assets.core.shown_keys import WHY_WITHHELD
from consistencia_assets.defs.display.metadata import Metadata, table
from consistencia_assets.tracking.layers.acknowledged import Acknowledged, Covered

_MOST_SHOWN = 50


def acknowledged_metadata(in_force: Sequence[Acknowledged], prefix: str, title: str = "Acknowledged") -> Metadata:
    """A table of the requests, and how to undo one. `prefix` goes before the names of our jobs."""
    if not in_force:
        return {title: "Nothing is acknowledged."}
    notes = [
        f"To undo one, launch the job `{prefix}ack` with `undo: true`, its `layer`, and its `record_keys` or `groups`."
        " With `layer` alone, it undoes those of all the layer's keys and files."
    ]
    if len(in_force) > _MOST_SHOWN:
        notes.insert(0, f"These are the latest {_MOST_SHOWN} of {len(in_force):,}.")
    if note := why_not_shown([request.covered for request in in_force]):
        notes.append(note)
    rows = [request.narrow_row(own_words) for request in in_force]
    # The rows have dates and no times, so the time zone does not matter.
    return {**table(title, rows, "UTC", _MOST_SHOWN), f"{title}: to undo": " ".join(notes)}


def why_not_shown(covered: Sequence[Covered]) -> str:
    """Sentences on why some keys or groups are left out, and where they are. It is empty if none is left out."""
    if all(own_words(one.names) == one.names for one in covered):
        return ""
    return f"{WHY_WITHHELD} A comparison's groups never are. `consistencia status` names the others."
