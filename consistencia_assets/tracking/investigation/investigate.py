"""Finds the gaps that a person asks about, and asks each layer how they are to be described.

A presenter is the object that describes the gaps of some layers. Layers with equal presenters are described together.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from consistencia_assets.core.display import Line
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.selecting import investigated_gaps
from consistencia_assets.tracking.investigation.by_kind import ByKindAndAge
from consistencia_assets.tracking.investigation.investigation import Investigation, Presenter, Question
from consistencia_assets.tracking.investigation.sections import Description
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse.work import temporary_work


@contextmanager
def investigate(systems: Systems, layers: Sequence[Layer], question: Question) -> Iterator[Investigation]:
    """Finds the layers' gaps that answer the question. Raises if no run has been published, or a group is unknown."""
    require_known_groups(systems, layers, question.groups)
    last_runs = None
    if question.from_last_run:
        # The id of each layer's latest published run. The gaps that those runs saw count even if they have closed.
        last_runs = History.of(systems, [layer.publisher for layer in layers]).latest_published()
    now = systems.settings.now()
    as_of = min(question.until or now, now)
    gaps = gaps_of(systems, layers)
    if as_of < now:
        gaps = replace(gaps, as_of=as_of)
    query = investigated_gaps(gaps, question.groups, seen_by=last_runs, since=question.since)
    with temporary_work(systems.warehouse) as work:
        yield Investigation(
            systems=systems,
            work=work,
            published_keys={layer.name: layer.published_key for layer in layers},
            question=question,
            as_of=as_of,
            is_of_the_past=as_of < now,
            table=work.build("investigated", query),
        )


def describe_gaps(found: Investigation, layers: Sequence[Layer], *, in_detail: bool) -> list[Description]:
    """A description from each presenter whose layers have gaps, or else one that says that there are none."""
    if not found.table.row_count:
        text = "The last run saw no gap here." if found.question.from_last_run else "No gap is open here."
        return [Description([Line(text, "bold")])]
    by_name = {layer.name: layer for layer in layers}
    by_presenter: dict[Presenter[Layer], list[Layer]] = {}
    for layer in (by_name[name] for name in found.tally.layers):
        by_presenter.setdefault(layer.presenter or ByKindAndAge(), []).append(layer)
    return [presenter.describe(found, own, in_detail=in_detail) for presenter, own in by_presenter.items()]
