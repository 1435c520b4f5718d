"""A layer: a comparison with a name, whose runs are published and whose findings are followed as gaps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Protocol

from consistencia_assets.core.errors import BadRequest, System
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets.tracking.runs.frequency import Frequency
from consistencia_assets.tracking.runs.history import History, Publisher, recorded
from consistencia_assets.tracking.runs.record import Cause, RunRecord
from consistencia_assets.warehouse.interface import Insert, Row
from consistencia_assets.warehouse.published import published_run, published_runs
from consistencia_assets.warehouse.report import Report
from consistencia_assets.warehouse.sql import fragment

if TYPE_CHECKING:  # That module loads pandas.
    from consistencia_assets.tracking.investigation.investigation import Presenter


class Findings(Protocol):
    """What a run found, as far as it fits in memory."""

    @property
    def summary(self) -> Row: ...

    @property
    def found(self) -> int:
        """How many findings make the run exit 1."""

    @property
    def doubt(self) -> str | None:
        """Why the run could not tell for every key, though the rest of it stands."""

    def require_valid(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Layer(ABC):
    name: str
    question: str
    # How its gaps are sent for repair. If that is None, `no_repair_because` tells people what to do instead.
    repair: Route | None = None
    no_repair_because: str | None = None
    # Once `compare` has run, what is behind the findings, if the layer can tell. The run and its alerts say it.
    cause_of_gaps: Callable[[WorkArea, Findings], Cause | None] = lambda work, findings: None
    # Of a feed that is not loaded in every cycle.
    frequency: Frequency | None = None

    # What alerts call its groups of keys. None: they are values, and so are never named there.
    groups_are: ClassVar[str | None] = None
    # Whether it also loads its copy, so that a failed run leaves that in doubt.
    writes_its_copy: ClassVar[bool] = False
    # What alerts say of its gaps that can no longer be followed.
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
    def schedule(self) -> Schedule | None: ...

    @property
    def covers_all_keys(self) -> bool:
        """Whether a current run certifies the layer. If not, it only ever checks the groups that are named."""
        return True

    @abstractmethod
    def gap_policy(self, settings: Settings) -> GapPolicy: ...

    @abstractmethod
    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run: ...

    @abstractmethod
    def read_sides(self, work: WorkArea, run: Run) -> None:
        """Whatever comes before `compare`, and may be steps of its own."""

    def for_comparing(self, work: WorkArea, run: Run) -> WorkArea:
        """The work, with the parameters that `compare` takes from the layer's earlier runs."""
        return work

    @abstractmethod
    def compare(self, work: WorkArea, run: Run) -> None:
        """Given `open_gaps`, fills a work table for each table of its report, `sighted` and `looks`."""

    @abstractmethod
    def look(self, work: WorkArea, run: Run) -> None:
        """From `open_gaps` alone, fills `looks`, and `sighted` if it sees other gaps."""

    @abstractmethod
    def findings(self, work: WorkArea) -> Findings:
        """From the work tables that `compare` left."""

    @abstractmethod
    def stored_findings(self, systems: Systems, summary: Row) -> Findings: ...

    @abstractmethod
    def trend(self, systems: Systems) -> Sql:
        """Its summary's rows, with the counts of the view consistencia_tendencia."""

    def by_group(self, systems: Systems) -> Sql | None:
        """Its rows for the view consistencia_por_rfc, of every run."""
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

    def quarantine(self, work: WorkArea) -> tuple[list[Insert], list[Row]]:
        """The inserts of records that cannot be compared, and how many there are of each source and error."""
        return [], []

    def in_quarantine(self, systems: Systems, *, acknowledged_too: bool = False) -> list[Row]:
        """The files that wait for a correction: id, sender, received_at, records, error and safe_error."""
        return []

    def not_compared(self, systems: Systems, findings: Findings) -> list[Row]:
        """As `Details` has them."""
        return []

    def work(self, systems: Systems, run: Run) -> WorkArea:
        # One Dagster run may have several layers.
        work = WorkArea(systems, f"{run.id}-{self.name}").using(*self.report.tables, "sighted", "looks")
        work = work.naming(published_differences=in_report(systems.settings, COMPARISON_DIFFERENCES))
        return work.given(layer=self.name, run_id=run.id, run_at=run.run_at, mode=run.mode)

    def gaps(self, systems: Systems) -> Gaps:
        return gaps_of(systems, [self])

    def record_of(self, systems: Systems, run_id: str) -> RunRecord | None:
        """With its details, if that run has published."""
        condition = "run_id = {{ run_id }} AND layer = {{ layer }} AND report_run_id IS NOT NULL"
        return next(iter(recorded(systems, fragment(condition, run_id=run_id, layer=self.name))), None)

    def latest_record(self, systems: Systems, *, current: bool | None = None) -> RunRecord | None:
        """Of its runs that have published: the current ones, the others, or all."""
        records = reversed(History.of(systems, [self.publisher]).records())
        return next((one for one in records if one.report_run_id and current in (None, one.actual)), None)

    def latest_run(self, systems: Systems, *, current: bool | None = None) -> Row | None:
        """The summary's row that stands for that run."""
        record = self.latest_record(systems, current=current)
        return published_run(systems, self.report, record.report_run_id) if record else None

    def fullest_run(self, systems: Systems, count: str, since: datetime, **alike: str) -> Row | None:
        """Of the current runs since then, or else the last. A side that has shrunk must not set its own measure."""
        wanted = {"mode": self.publisher.current_mode, **alike}
        runs = [run for run in published_runs(systems, self.report) if wanted.items() <= run.items()]
        later = [run for run in runs if run["run_at"] >= since]
        return max(later or runs[:1], key=lambda run: run[count], default=None)


def gaps_of(systems: Systems, layers: Sequence[Layer]) -> Gaps:
    return Gaps(systems, [layer.gap_policy(systems.settings) for layer in layers])


def systems_of(layers: Sequence[Layer]) -> list[System]:
    return sorted(
        {system for layer in layers for system in layer.publisher.systems}, key=lambda one: (one != "warehouse", one)
    )


def require_a_run(systems: Systems, layers: Sequence[Layer]) -> None:
    """A layer that has never published has no gaps, which must not read as good news."""
    if not (gaps_of(systems, layers).exist and History.of(systems, [one.publisher for one in layers]).has_published()):
        start = f"Start with `consistencia run {layers[0].name}`."
        raise BadRequest(f"No run has been published yet, so no gap is known. {start}")
