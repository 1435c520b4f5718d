"""Finds the gaps that a person asks about, and asks each layer how they are to be described.

A presenter is the object that describes the gaps of some layers. Layers with equal presenters are described together.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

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


def describe_gaps(found: Investigation, layers: Sequence[Layer]) -> list[Description]:
    """A description from each presenter whose layers have gaps. If there are no gaps, the first presenter says so."""
    by_presenter: dict[Presenter[Layer], list[Layer]] = {}
    for layer in layers:
        by_presenter.setdefault(layer.presenter or ByKindAndAge(), []).append(layer)
    if not found.table.row_count:
        presenter, own_layers = next(iter(by_presenter.items()))
        return [presenter.describe_no_gaps(found, own_layers)]
    # With one presenter there is no need to read the gaps into memory, and a comparison may have millions.
    with_gaps = set(found.gaps["layer"].unique()) if len(by_presenter) > 1 else {layer.name for layer in layers}
    return [
        presenter.describe(found, own_layers)
        for presenter, own_layers in by_presenter.items()
        if any(layer.name in with_gaps for layer in own_layers)
    ]
