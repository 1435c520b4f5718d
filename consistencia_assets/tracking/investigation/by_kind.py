"""The way to show gaps that suits any layer: counted by kind and column, and then the oldest with their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.investigation.sections import MOST_LISTED, Description
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import current_findings
from consistencia_assets.warehouse.sql import sql_file

_ADVICE = "--out FILE.csv has them all. Next: mend the copy, then consistencia verify. A feed's own run mends it."


@dataclass(frozen=True)
class ByKindAndAge:
    """Describes gaps for the command `investigate`, in every layer that has no way of its own to describe them."""

    def describe(self, found: Investigation, layers: Sequence[Layer]) -> Description:
        """A table of counts by kind and column, a table of the oldest gaps, and how much the latest runs checked."""
        names = [layer.name for layer in layers]
        by_kind = sql_file("tracking/investigation/gaps_by_kind.sql", values=found.values, layers=names)
        oldest = sql_file("tracking/investigation/oldest_gaps.sql", values=found.values, layers=names, most=MOST_LISTED)
        sections = [
            TitledTable("Gaps", found.work.rows(by_kind), MOST_LISTED),
            TitledTable("The oldest", found.work.rows(oldest), MOST_LISTED),
            *_latest_runs(found, layers),
        ]
        return Description(sections, [_ADVICE])

    def describe_no_gaps(self, found: Investigation, layers: Sequence[Layer]) -> Description:
        text = "The last run saw no gap here." if found.question.from_last_run else "No gap is open here."
        return Description([Line(text, "bold"), *_latest_runs(found, layers)])


def _latest_runs(found: Investigation, layers: Sequence[Layer]) -> Iterator[Block]:
    """Says how much each layer's latest run checked, since a list of gaps says nothing of what was not checked."""
    for layer in layers:
        if current_findings(layer, found.systems, None) == "failed":
            yield Line(
                f"The last run of {layer.name} failed, so newer faults are not known. `status` says why.", "yellow"
            )
        yield from map(Line, layer.describe_latest_run(found.systems))
