"""The findings of a feed's proof: what still differs, and what its load and its repair did."""

from dataclasses import dataclass, field

from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.warehouse.interface import Row


def no_keys() -> dict[str, int]:
    """A count of zero for each kind of finding."""
    return dict.fromkeys(KINDS, 0)


@dataclass(frozen=True)
class FeedFindings(ComparisonFindings):
    """The findings of a proof. The inherited `counts` are of what still differs after the repair.

    The report stores only those counts, so the findings of an earlier run have the defaults in the fields below.
    """

    # What the proof's own load did. For a dry run, this has only what a load would quarantine.
    loaded: Loaded = field(default_factory=Loaded)
    # The number of keys that were repaired, by their kind of finding.
    mended: dict[str, int] = field(default_factory=no_keys)
    # The number of live rows that could not be proved, because their files have left the mailbox.
    unproved: int = 0
    # The number of rows that the source lacks, and that stay in the copy until the next proof finds them gone too.
    held: int = 0

    @property
    def is_empty(self) -> bool:
        """Whether both the source and the copy are empty. They then agree, but that proves nothing."""
        return not (self.counts.source_rows or self.counts.target_rows or self.unproved)

    @property
    def found(self) -> int:
        """What makes the run exit with 1: the findings that remain, and the records in the quarantine."""
        return self.counts.found + self.loaded.quarantined

    def as_json(self, timezone: str) -> Row:
        return {**super().as_json(timezone), "mended": self.mended, "unproved": self.unproved, "held": self.held}
