"""The counts that sum up a comparison of two tables."""

from dataclasses import dataclass

from consistencia_assets.compare.coverage import Coverage
from consistencia_assets.core.text import count_of
from consistencia_assets.warehouse.interface import Row

# The kinds of finding. `no_key` is a row with NULL in its key.
KINDS = ("missing", "surplus", "different", "duplicated", "no_key")


@dataclass(frozen=True)
class Counts:
    # The rows of each side that were compared. A side with `latest_by`, a log of events, counts one row for each key.
    source_rows: int
    target_rows: int
    # How many keys have a finding of each kind. For `no_key`, it is the number of rows.
    kinds: dict[str, int]
    # How many keys differ in each column.
    by_column: dict[str, int]
    # The keys that do not match, and changed too recently to be judged.
    pending: int
    # The keys that were found to be equal, or that have a finding. A stored run does not keep this count.
    judged: int = 0
    # None for a run that was stored before release 0.3.0.
    coverage: Coverage | None = None

    @property
    def found(self) -> int:
        """The number of findings of all kinds."""
        return sum(self.kinds.values())

    @property
    def extent(self) -> str:
        """The words that say what the counts cover, such as "in 2 of 9 columns"."""
        return self.coverage.extent if self.coverage else "in the columns that were compared"

    def row(self) -> Row:
        """The counts as `--json` prints them."""
        sizes = {"source_rows": self.source_rows, "target_rows": self.target_rows}
        coverage = self.coverage.row() if self.coverage else {}
        return {**sizes, **self.kinds, "pending": self.pending, "by_column": self.by_column, **coverage}


def describe_findings(found: int, extent: str) -> str:
    """Such as "2 findings after comparing 3 of 4 columns". `extent` is that of `Counts`."""
    return f"{count_of(found, 'finding')} after comparing {extent.removeprefix('in ')}"
