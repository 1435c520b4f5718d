"""The layer or job that an alert is about, and how someone on call starts it again."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer

# What alerts call `consistencia tick`. No layer can have this name, and one may be called `tick`.
TICK = "the command tick"
_COMMANDS = {
    "reprocess": "consistencia reprocess --publish",
    "reindex": "consistencia reindex RFC --apply",
    "verify": "consistencia verify",
    TICK: "consistencia tick",
    "ack": "the same consistencia ack again",
    "load_feeds": "consistencia run --feeds --load-only",
    "prove_feeds": "consistencia run --feeds",
}
_MOST_FEEDS_IN_A_COMMAND = 5


@dataclass(frozen=True)
class Subject:
    name: str
    # None for a job that is no layer, such as a repair.
    layer: Layer | None = None

    @property
    def noun(self) -> str:
        if not isinstance(self.layer, DeclaredLayer):
            return "layer" if self.layer else "job"
        return "feed" if self.layer.writes_its_copy else "comparison"

    def without_its_tables(self, error: str) -> str:
        """What is left is the same for all the feeds that one cause fails. The name of a connection stays."""
        if isinstance(self.layer, DeclaredLayer):
            for side in (self.layer.comparison.source, self.layer.comparison.target):
                error = error.replace(side.label, side.label.rpartition(":")[0])
        return error


def run_again(subjects: Sequence[Subject]) -> str:
    """The command that starts them all. Several are always layers."""
    names, layers = [one.name for one in subjects], [one.layer for one in subjects if one.layer]
    if not layers:
        return _COMMANDS.get(names[0], f"launch the job {names[0]} again")
    if len(layers) > _MOST_FEEDS_IN_A_COMMAND and all(layer.writes_its_copy for layer in layers):
        return "consistencia run --feeds"
    whole = " ".join(layer.name for layer in layers if layer.covers_all_keys)
    by_rfc = [f"{layer.name} --rfc RFC" for layer in layers if not layer.covers_all_keys]
    return " and ".join(f"consistencia run {arguments}" for arguments in filter(None, [whole, *by_rfc]))
