"""The findings of a declared comparison, as far as they fit in memory."""

import json
from dataclasses import dataclass

from typing_extensions import TypeVar

from consistencia_assets.compare.coverage import Coverage
from consistencia_assets.compare.tables.counts import KINDS, Counts
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class ComparisonFindings:
    """One run's counts, and a few examples of what it found."""

    # The run's row of the table comparison_runs.
    summary: Row
    # A few findings with their values, and the groups that have the most. Only the terminal shows these, because they
    # are the user's data. Both are empty for a run that was read back from the report.
    sample: list[Row]
    by_group: list[Row]

    @property
    def counts(self) -> Counts:
        row = self.summary
        kinds, by_column = {kind: row[kind] for kind in KINDS}, json.loads(row["by_column"])
        coverage = Coverage.model_validate_json(row["coverage"]) if row["coverage"] else None
        return Counts(row["source_rows"], row["target_rows"], kinds, by_column, row["pending"], coverage=coverage)

    @property
    def found(self) -> int:
        return self.counts.found

    @property
    def doubt(self) -> str | None:
        """Why the run is incomplete, or None if it is complete.

        It is incomplete when most keys are pending: they do not match, but changed too recently to be judged.
        """
        if self.summary["completo"]:
            return None
        return (
            f"Most keys could not be judged: {self.summary['pending']:,} do not match and changed within `settle`."
            " A run that starts more than `settle` after this one judges them."
        )

    def as_json(self, timezone: str) -> Row:
        return self.counts.row()

    def require_valid(self) -> None:
        if coverage := self.counts.coverage:
            coverage.require_valid()


# The findings of a declared comparison, or those of a feed, which add to them.
DeclaredFindings = TypeVar("DeclaredFindings", bound=ComparisonFindings, default=ComparisonFindings, covariant=True)
