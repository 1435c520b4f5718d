"""Decides, from a second look, which open gaps are over. A gap closes only on such evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.compare.coverage import SIDES, SideName
from consistencia_assets.compare.key import Key
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.sql import Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class AbsentGaps:
    """The open gaps whose keys one side no longer has at all."""

    side: SideName
    count: int
    # When the first of them opened.
    since: datetime

    def side_has_most_rows(self, rows_now: int, rows_before: int) -> bool:
        """Whether the side still has over half of the rows that it had, not counting those of these gaps.

        If so, the gaps' rows were deleted. If not, the table may be in the middle of a reload.
        """
        return rows_now > max(0, rows_before - self.count) / 2


@dataclass(frozen=True)
class Evidence:
    # A row for each of the gaps, with the columns of GAP_EVIDENCE. Its `evidencia` says why it closes, or is NULL.
    table: WorkTable
    # Whether a side looks as if it were being reloaded, so that a key's absence from it proves nothing.
    has_incomplete_side: bool


def find_evidence(
    systems: Systems,
    work: WorkArea,
    layer: str,
    key: Key,
    gaps: Relation,
    verdicts: Relation,
    still_different: Relation,
    is_side_complete: Callable[[AbsentGaps], bool],
    *,
    allows_older_copies: bool = False,
) -> Evidence:
    """What the second look shows of each of the layer's open gaps.

    `gaps` has gap_id, tipo, first_seen and the key's columns. `verdicts` says how many rows each side has for each key,
    and `still_different` has the keys whose values were not shown to be right. A key that has vanished from a side
    closes its gap as deleted, but only if `is_side_complete`. With `allows_older_copies`, a wrong value counts as
    repaired once the target has a right row, even if an older row of that key is still beside it.
    """

    def build(complete_sides: Sequence[SideName]) -> WorkTable:
        query = sql_file(
            "tracking/layers/evidence.sql",
            key=key,
            gaps=gaps,
            verdicts=verdicts,
            still_different=still_different,
            allows_older_copies=allows_older_copies,
            complete_sides=complete_sides,
        )
        return work.build(GAP_EVIDENCE.name, query)

    # Checking a side's size takes a read of it, so both are presumed complete until some gap depends on that.
    evidence = build(SIDES)
    rows = work.rows(sql_file("tracking/layers/absent_gaps.sql", evidence=evidence))
    absent = [AbsentGaps(row["absent_from"], row["gaps"], row["since"]) for row in rows]
    doubtful = [of_side for of_side in absent if not is_side_complete(of_side)]
    for of_side in doubtful:
        systems.announce(
            f"The {of_side.side} of {layer} lacks the keys of {count_of(of_side.count, 'gap')}, and most of its earlier"
            " rows. That looks like a reload and not like deletions, so the gaps stay open."
        )
    # The evidence is made again without the doubtful sides, so that a key which they lack closes no gap.
    if doubtful:
        evidence = build([of_side.side for of_side in absent if of_side not in doubtful])
    return Evidence(evidence, has_incomplete_side=bool(doubtful))
