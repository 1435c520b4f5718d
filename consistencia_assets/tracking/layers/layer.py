"""A layer: a comparison with a name, whose runs are published and whose findings are followed as gaps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Protocol

from consistencia_assets.core.errors import BadRequest, System
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.recording import Observation
from consistencia_assets.tracking.gaps.schemas import OPEN_GAPS
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets.tracking.runs.frequency import Frequency
from consistencia_assets.tracking.runs.history import History, Publisher, recorded
from consistencia_assets.tracking.runs.record import Cause, RunRecord
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.report import PublishedReport, Report
from consistencia_assets.warehouse.sql import fragment
from consistencia_assets.warehouse.work import WorkArea

if TYPE_CHECKING:  # That module loads pandas.
    from consistencia_assets.tracking.investigation.investigation import Presenter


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


@dataclass(frozen=True)
class Result:
    """Everything that a run found, ready to be published."""

    findings: Findings
    # The run's rows for each table of the layer's report, by the names that `Report.tables` uses.
    report_tables: Mapping[str, WorkTable]
    # The keys that it saw missing or wrong, and what its lookups showed of the open gaps.
    observed: Observation
    # The records that it could not compare, as SET_ASIDE in quarantine.py. None for a layer that quarantines nothing.
    set_aside: WorkTable | None = None


@dataclass(frozen=True, kw_only=True)
class Layer(ABC):
    name: str
    # What the layer checks, as a question for the UI, such as "Is every invoice of the log in the index?".
    question: str
    # How its gaps are sent for repair. If that is None, `no_repair_because` tells people what to do instead.
    repair: Route | None = None
    no_repair_because: str | None = None
    # How often a feed is loaded, if that is not in every cycle.
    frequency: Frequency | None = None

    # What alerts call a group of its keys, such as "RFC". None means that the groups are values from the user's data,
    # which an alert must not name.
    groups_are: ClassVar[str | None] = None
    # The word for this kind of layer in an alert about several, as in "25 feeds failed".
    noun: ClassVar[str] = "layer"
    # Whether a run also loads the copy, so that a failed run leaves the copy itself in doubt.
    writes_its_copy: ClassVar[bool] = False
    # The words that an alert uses for gaps that were closed because they can no longer be followed.
    gaps_expire_as: ClassVar[str]
    # An SQL expression on a gap's state: the `record_key` under which comparison_differences has the gap's values.
    published_key: ClassVar[str] = "clave"

    @property
    @abstractmethod
    def report(self) -> Report: ...

    @property
    @abstractmethod
    def publisher(self) -> Publisher: ...

    @property
    @abstractmethod
    def schedule(self) -> Schedule | None:
        """When the layer runs by itself. None means that it runs only on demand."""

    @property
    def side_labels(self) -> tuple[str, ...]:
        """How errors name the sides that the user declared for this layer, such as `SHOP_URL:orders`."""
        return ()

    @property
    def covers_all_keys(self) -> bool:
        """Whether a current run checks every key. If not, a run checks only the groups that it names."""
        return True

    @abstractmethod
    def gap_policy(self, settings: Settings) -> GapPolicy: ...

    @abstractmethod
    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        """Works out the window and the mode that the request comes to. Raises BadRequest if it makes no sense here."""

    def work_area(self, systems: Systems, run: Run) -> WorkArea:
        """The place for the run's work tables. It has the layer's name, since one Dagster run may have several."""
        return WorkArea(systems.warehouse, f"{run.id}-{self.name}")

    def take_snapshots(self, systems: Systems, work: WorkArea, run: Run) -> None:  # noqa: B027
        """Reads the sides into work tables before `compare`. Only a layer whose snapshots are assets does this."""

    @abstractmethod
    def compare(self, systems: Systems, work: WorkArea, run: Run) -> Result:
        """Runs the engine on the layer's sides, and also looks up its open gaps. It publishes nothing."""

    @abstractmethod
    def look_up_gaps(self, systems: Systems, work: WorkArea, run: Run, open_gaps: WorkTable) -> Observation:
        """Looks up only the keys of these gaps, without reading either side in full."""

    @abstractmethod
    def stored_findings(self, systems: Systems, summary: Row) -> Findings:
        """The findings of a published run, given its row of the summary."""

    @abstractmethod
    def trend(self, systems: Systems) -> Query:
        """A row for each published run, with the counts of the view consistencia_tendencia."""

    def by_group(self, systems: Systems) -> Query | None:
        """A row for each published run and group, for the view consistencia_por_rfc. None if the report has no such."""
        return None

    @property
    def presenter(self) -> "Presenter[Layer] | None":
        """How `investigate` shows its gaps. None means by kind and by age, as suits any layer."""
        return None

    def describe_latest_run(self, systems: Systems) -> Iterator[str]:
        """Yields the sentences in which `investigate` says how much its latest current run checked."""
        return iter(())

    def published_groups(self, systems: Systems) -> Iterator[set[str]]:
        """Yields sets of the groups that its published runs name, the cheapest set to read first."""
        return iter(())

    def cause_of_gaps(self, systems: Systems, work: WorkArea, run: Run, result: Result) -> Cause | None:
        """What is behind the findings, such as a stalled model, if the layer can tell. Alerts repeat it."""
        return None

    def in_quarantine(self, systems: Systems, *, acknowledged_too: bool = False) -> list[Row]:
        """The files that wait for a correction, each with id, sender, received_at, records, error and safe_error."""
        return []

    def not_compared(self, systems: Systems, findings: Findings) -> list[Row]:
        """The groups that the run could not compare, as rows for `Details.not_compared`."""
        return []

    def gaps(self, systems: Systems) -> Gaps:
        return gaps_of(systems, [self])

    def gaps_to_look_up(self, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
        """The open gaps that a run looks up besides its suspects. A backfill has none, since it may close no gap."""
        return self.gaps(systems).build_open(work, run.groups) if run.is_current else work.load(OPEN_GAPS, [])

    def published(self, systems: Systems) -> PublishedReport:
        return PublishedReport(systems.report_dataset, self.report)

    def record_of(self, systems: Systems, run_id: str) -> RunRecord | None:
        """That run's row of the ledger of runs, with its details. None if the run has not published."""
        condition = "run_id = {{ run_id }} AND layer = {{ layer }} AND report_run_id IS NOT NULL"
        return next(iter(recorded(systems, fragment(condition, run_id=run_id, layer=self.name))), None)

    def latest_record(self, systems: Systems, *, current: bool | None = None) -> RunRecord | None:
        """The ledger's row of the latest run that published. `current` limits that to current runs, or to backfills."""
        records = reversed(History.of(systems, [self.publisher]).records())
        return next((record for record in records if record.report_run_id and current in (None, record.actual)), None)

    def latest_run(self, systems: Systems, *, current: bool | None = None) -> Row | None:
        """The summary's row for `latest_record`. A run that repeated an earlier one's findings has that one's row."""
        record = self.latest_record(systems, current=current)
        return self.published(systems).run(record.report_run_id) if record else None

    def largest_run(self, systems: Systems, count: str, since: datetime, **columns: str) -> Row | None:
        """The summary's row with the largest `count` among the current runs since then, or else that of the last one.

        A side is compared with its largest earlier size, so that a half-loaded table does not look complete.
        Only runs whose summary has the given values in `columns` are considered.
        """
        wanted = {"mode": self.publisher.current_mode, **columns}
        runs = [run for run in self.published(systems).runs() if wanted.items() <= run.items()]
        later = [run for run in runs if run["run_at"] >= since]
        return max(later or runs[:1], key=lambda run: run[count], default=None)


def gaps_of(systems: Systems, layers: Sequence[Layer]) -> Gaps:
    return Gaps(systems, [layer.gap_policy(systems.settings) for layer in layers])


def systems_of(layers: Sequence[Layer]) -> list[System]:
    """The systems that the layers read, with the warehouse first and the others in alphabetical order."""
    systems = {system for layer in layers for system in layer.publisher.systems}
    return sorted(systems, key=lambda system: (system != "warehouse", system))


def require_a_run(systems: Systems, layers: Sequence[Layer]) -> None:
    """Raises BadRequest if none of the layers has published. They have no gaps then, which is not good news."""
    publishers = [layer.publisher for layer in layers]
    if not (gaps_of(systems, layers).exist and History.of(systems, publishers).has_published()):
        start = f"Start with `consistencia run {layers[0].name}`."
        raise BadRequest(f"No run has been published yet, so no gap is known. {start}")
