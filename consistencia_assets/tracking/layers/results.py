"""What a layer's run produces: its findings, the result that is ready to publish, and the outcome of publishing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from typing_extensions import TypeVar

from consistencia_assets.core.run import Run
from consistencia_assets.tracking.gaps.counts import OpenGaps
from consistencia_assets.tracking.gaps.recording import Observation
from consistencia_assets.tracking.runs.record import Cause, Details, RunRecord
from consistencia_assets.warehouse.interface import Row, WorkTable


class Findings(Protocol):
    """The part of what a run found that fits in memory."""

    @property
    def summary(self) -> Row:
        """The run's row for its report's table of summaries."""

    @property
    def found(self) -> int:
        """The number of findings that make the run exit with 1."""

    @property
    def doubt(self) -> str | None:
        """Why some keys could not be judged, although the rest of the result is exact. None means there is no doubt."""

    def require_valid(self) -> None:
        """Raises InvalidFindings if the counts contradict each other."""

    def as_json(self, timezone: str) -> Row:
        """What `--json` prints of the findings, besides the run's row of the summary."""


# The type of one layer's findings. Each kind of layer has its own, and is only ever handed back findings that it made
# itself. A plain `Layer` or `Outcome`, with no type in brackets, stands for that of any kind of layer.
AnyFindings = TypeVar("AnyFindings", bound=Findings, default=Findings, covariant=True)


@dataclass(frozen=True)
class Result(Generic[AnyFindings]):
    """Everything that a run found, ready to be published."""

    findings: AnyFindings
    # The run's rows for each table of the layer's report, by the names that `Report.tables` uses.
    report_tables: Mapping[str, WorkTable]
    # The keys that it saw missing or wrong, and what its lookups showed of the open gaps.
    observed: Observation
    # The records that it could not compare, for the quarantine, with the columns of SET_ASIDE in quarantine.py. It is
    # None for a layer that quarantines nothing.
    set_aside: WorkTable | None = None


@dataclass(frozen=True)
class Outcome(Generic[AnyFindings]):
    """How a run ended. The asset checks and the command line read this, while health and alerts read its `record`."""

    run: Run
    findings: AnyFindings
    # The run's row of the summary, as it is stored. A run that repeated an earlier one's findings has that one's row.
    summary: Row
    # The layer's open gaps after the run, limited to the run's groups if it named any.
    gaps: OpenGaps
    # The run's row of the ledger of runs. A dry run has none.
    record: RunRecord | None = None
    # What is behind the findings, such as a stalled model, if the layer can tell.
    cause_of_gaps: Cause | None = None
    # For a dry run, whose findings no ledger has: their kinds, columns and a few keys, from `examples_by_kind`.
    unrecorded: Sequence[Row] = ()

    @property
    def open_gaps(self) -> int:
        """The number of open gaps that nobody has acknowledged."""
        return self.gaps.unacknowledged

    @property
    def needs_attention(self) -> bool:
        """Whether there is a gap or a finding that no acknowledgement covers, or a row that has no key."""
        return self.gaps.need_attention(self.findings.found, self.findings.summary)

    @property
    def appended(self) -> bool:
        """Whether the run added rows to the report. A dry run does not, nor does a repeat (`repetido`) of the last."""
        return self.record is not None and self.record.resultado != "repetido"

    @property
    def details(self) -> Details:
        return self.record.details if self.record else Details()
