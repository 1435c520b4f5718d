"""Says how far an investigation can be trusted, since a list of gaps says nothing of what no run has checked."""

from collections.abc import Iterator, Sequence

from consistencia_assets.core.display import Line
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending

# More layers than this are counted, and `status` names them.
_MOST_NAMED = 3


def warn_of_failed_runs(systems: Systems, layers: Sequence[Layer]) -> Iterator[Line]:
    """Yields a warning if the latest current run of any of the layers failed."""
    records = with_pending(systems.settings, History.of(systems, [layer.publisher for layer in layers]).records())
    # The records come oldest first, so each layer keeps its latest.
    has_failed = {record.layer: record.failed for record in records if record.actual}
    if names := [layer.name for layer in layers if has_failed.get(layer.name)]:
        which = join_with_and(names) if len(names) <= _MOST_NAMED else count_of(len(names), "layer")
        yield Line(f"The last run of {which} failed, so newer faults are not known. `status` says why.", "yellow")


def describe_latest_runs(systems: Systems, layers: Sequence[Layer], most: int) -> Iterator[str]:
    """Yields sentences on what each layer's latest run compared and left out, for the first `most` that have any."""
    described = 0
    for layer in layers:
        if sentences := list(layer.describe_latest_run(systems)):
            if described == most:
                yield "Other layers' runs may have left out rows or columns too. --details says what each compared."
                return
            described += 1
            yield from sentences
