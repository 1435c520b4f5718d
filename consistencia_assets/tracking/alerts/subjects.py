"""The layer or job that an alert is about, and how someone on call starts it again."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.tracking.layers.layer import Layer

# What alerts call `consistencia tick`, the command that does the work of the sensors where no daemon runs. The name has
# spaces, so that it cannot be that of a layer called `tick`.
TICK = "the command tick"
# The command that starts each job again.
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
    """What an alert is about."""

    name: str
    # None for a job that is no layer, such as a repair.
    layer: Layer | None = None

    @property
    def noun(self) -> str:
        """The word for its kind, as in "25 feeds failed"."""
        return self.layer.noun if self.layer else "job"

    def without_its_tables(self, error: str) -> str:
        return self.layer.without_its_tables(error) if self.layer else error


def run_again(subjects: Sequence[Subject]) -> str:
    """What to type to start the subjects again. They are either one job, or any number of layers."""
    names, layers = [subject.name for subject in subjects], [subject.layer for subject in subjects if subject.layer]
    if not layers:
        return _COMMANDS.get(names[0], f"launch the job {names[0]} again")
    # Many feeds are started with one option, and not by name.
    if len(layers) > _MOST_FEEDS_IN_A_COMMAND and all(layer.writes_its_copy for layer in layers):
        return "consistencia run --feeds"
    # A layer that does not cover all keys checks only the RFCs that it is given, so it needs a command of its own.
    in_full = " ".join(layer.name for layer in layers if layer.covers_all_keys)
    by_rfc = [f"{layer.name} --rfc RFC" for layer in layers if not layer.covers_all_keys]
    return " and ".join(f"consistencia run {arguments}" for arguments in filter(None, [in_full, *by_rfc]))
