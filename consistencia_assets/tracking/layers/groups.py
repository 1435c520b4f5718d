"""Checks the groups that a person has named, with --group or --rfc, against those that the layers know."""

from collections.abc import Iterator, Sequence

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import suggest_nearest
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, require_a_run
from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.warehouse.sql import sql
from consistencia_assets.warehouse.work import WorkArea


def require_known_groups(systems: Systems, layers: Sequence[Layer], groups: Sequence[str]) -> None:
    """Raises unless one of the layers has published a run, and each of the groups is known.

    A mistyped group has no gaps, and that must not read as good news.
    """
    require_a_run(systems, layers)
    if not groups:
        return
    known: set[str] = set()
    for more in _known_groups(systems, layers, groups):
        known |= more
        if known.issuperset(groups):
            return
    unknown = sorted(set(groups) - known)
    # A comparison's groups are values of its `group_by` column. They are data, so only the terminal may show them.
    typed = foreign(", ".join(unknown), "of that name")
    if not any(layer.public_group_noun for layer in layers):
        raise BadRequest(f"No run has seen a gap in a group {typed}. Is it spelt right?")
    raise BadRequest(f"The latest runs know no RFC {typed}. {suggest_nearest(unknown, known)}")


def _known_groups(systems: Systems, layers: Sequence[Layer], wanted: Sequence[str]) -> Iterator[set[str]]:
    """Yields sets of known groups. Each takes a query, so the caller stops once it has found the `wanted` ones."""
    with_gaps = sql(
        "SELECT DISTINCT rfc FROM {{ sightings }} WHERE rfc IN UNNEST({{ wanted }})",
        sightings=systems.report_dataset.table(SIGHTINGS),
        wanted=wanted,
    )
    yield {row["rfc"] for row in WorkArea(systems.warehouse).rows(with_gaps)}
    for layer in layers:
        yield from layer.published_groups(systems)
