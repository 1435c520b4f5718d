"""A layer: a comparison with a name, whose runs are published and whose findings are followed as gaps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from consistencia_assets.core.errors import BadRequest, System
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.shown_keys import WHY_WITHHELD, is_surrogate
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Side
from consistencia_assets.tracking.gaps.recording import Observation
from consistencia_assets.tracking.gaps.schemas import OPEN_GAPS
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.tracking.layers.checks import FailedCheck, LayerChecks
from consistencia_assets.tracking.layers.diagnostic import Diagnostic
from consistencia_assets.tracking.layers.examples import Examples, count_kinds, few_of_each_kind
from consistencia_assets.tracking.layers.narrator import Narrator
from consistencia_assets.tracking.layers.results import AnyFindings, Outcome, Result
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets.tracking.runs.frequency import Frequency
from consistencia_assets.tracking.runs.history import History, Publisher, recorded
from consistencia_assets.tracking.runs.record import Cause, RunRecord
from consistencia_assets.warehouse.files import require_free_disk
from consistencia_assets.warehouse.interface import Query, Row, Schema, Table, WorkTable
from consistencia_assets.warehouse.report import PublishedReport, Report
from consistencia_assets.warehouse.sql import fragment
from consistencia_assets.warehouse.work import WorkArea

if TYPE_CHECKING:  # That module loads pandas.
    from consistencia_assets.tracking.investigation.investigation import Presenter


@dataclass(frozen=True)
class Snapshot:
    """A copy of one side's keys and values in a work table. It is an asset of its own in Dagster."""

    # The name of the asset. The work table has the name of the schema.
    name: str
    schema: Schema
    # What it is taken from: log, index, model, items or syntage.
    reads: tuple[str, ...]
    # Builds the work table. Its first argument is the layer that has this snapshot.
    build: Callable[[Any, Systems, WorkArea, Run], WorkTable]

    def take(self, layer: "Layer", systems: Systems, work: WorkArea, run: Run) -> WorkTable:
        systems.progress(f"Taking {self.name}", 0, None)
        require_free_disk(systems.settings)
        return self.build(layer, systems, work, run)


@dataclass(frozen=True)
class TargetCheck:
    """The check that a comparison puts on another project's asset, which stands for its target."""

    # The asset's key, as names joined by /.
    asset: str
    # The name of the source in messages.
    source: str
    # Whether a difference stops the assets that are downstream of it in the same run.
    is_blocking: bool
    # Whether the rows that changed within `settle` are not judged yet.
    has_settle_time: bool


@dataclass(frozen=True)
class DeclaredSide:
    """A side that the user declared in consistencia.yaml."""

    side: Side
    # The key of its asset in Dagster's lineage, if another project already defines one.
    asset: str | None


@dataclass(frozen=True, kw_only=True)
class Layer(ABC, Generic[AnyFindings]):
    """What every kind of layer answers. The assets, the commands and the doctor ask for what they need through this."""

    name: str
    # What the layer checks, as a question for the UI, such as "Is every invoice of the log in the index?".
    question: str
    # What people call the source and its copy, such as "the log" and "the index".
    sides: tuple[str, str] = ("the source", "the copy")
    # The snapshots are taken in this order, so one may read an earlier one. In Dagster, a layer with snapshots takes
    # them, compares and publishes in three steps. A layer without any does everything in one.
    snapshots: tuple[Snapshot, ...] = ()
    # How its gaps are sent for repair. If that is None, `no_repair_because` tells people what to do instead.
    repair: Route | None = None
    no_repair_because: str | None = None
    # How often a feed is loaded, if that is not in every cycle.
    frequency: Frequency | None = None

    # What alerts call a group of its keys. It is "RFC" in the invoice layers. In the others it is None, which means
    # that the groups are values from the user's data, and an alert must not name them.
    public_group_noun: ClassVar[str | None] = None
    # The word for this kind of layer in an alert about several, as in "25 feeds failed".
    noun: ClassVar[str] = "layer"
    # Whether a run also loads the copy, as only a feed's does. A failed run then leaves the copy itself in doubt.
    writes_its_copy: ClassVar[bool] = False
    # The words that an alert uses for gaps that were closed because they can no longer be followed.
    gaps_expire_as: ClassVar[str]
    # What Dagster says in place of the keys that it does not show.
    why_keys_are_withheld: ClassVar[str] = WHY_WITHHELD

    @property
    def published_key(self) -> str:
        """An SQL expression on a gap's columns, which gives the gap's `record_key` in the table comparison_differences.

        That table of the report has the values that differed.
        """
        return "clave"

    @property
    @abstractmethod
    def report(self) -> Report: ...

    @property
    @abstractmethod
    def publisher(self) -> Publisher:
        """What `History`, the reader of past runs, must know of the layer. It includes the systems that a run reads."""

    @property
    @abstractmethod
    def schedule(self) -> Schedule | None:
        """When the layer runs by itself. None means that it runs only on demand."""

    @property
    @abstractmethod
    def narrator(self) -> Narrator[AnyFindings]: ...

    @property
    @abstractmethod
    def checks(self) -> LayerChecks[AnyFindings]: ...

    @property
    @abstractmethod
    def diagnostics(self) -> Sequence[Diagnostic]:
        """What `doctor` tries for this layer."""

    @property
    def check_on_the_target(self) -> TargetCheck | None:
        """The check for the target's own asset, if the user has named one."""
        return None

    @property
    def declared_sides(self) -> tuple[DeclaredSide, ...]:
        """The source and the copy, if the user declared them. A built-in layer has none."""
        return ()

    @property
    def side_labels(self) -> tuple[str, ...]:
        """How errors name the sides that the user declared for this layer, such as `SHOP_URL:orders`."""
        return tuple(declared.side.label for declared in self.declared_sides)

    def without_its_tables(self, error: str) -> str:
        """The error without the names of this layer's tables, so that feeds which fail for one cause have one text.

        A label such as `SHOP_URL:orders` keeps its connection, because two connections are two causes.
        """
        for label in self.side_labels:
            error = error.replace(label, label.rpartition(":")[0])
        return error

    @property
    def reads(self) -> set[str]:
        """Everything that its snapshots are taken from."""
        return {name for snapshot in self.snapshots for name in snapshot.reads}

    def systems_behind(self, snapshot: Snapshot) -> frozenset[System]:
        """The systems that taking the snapshot reads. Once it is taken, health counts them as having answered."""
        return frozenset({"warehouse"})

    @abstractmethod
    def locating_table(self, settings: Settings) -> Table | None:
        """A table or dataset of the user's that the layer joins with its work tables, or None if it has no such.

        BigQuery can join only tables of one location, so this one decides where the work tables must be.
        """

    @property
    def covers_all_keys(self) -> bool:
        """Whether a current run checks every key. If not, a run checks only the groups that it names."""
        return True

    @property
    def has_watermark(self) -> bool:
        """Whether it has an asset whose age shows when it last had a complete current run.

        A feed needs none. It has no backfills, so the age of its result's own asset says as much.
        """
        return self.covers_all_keys and not self.writes_its_copy

    @property
    def has_partitions(self) -> bool:
        """Whether its assets have a partition for each day."""
        return True

    @abstractmethod
    def current_partition(self, settings: Settings) -> date:
        """The day whose run is the current one."""

    @abstractmethod
    def partition_due_at(self, day: date) -> datetime:
        """The moment from which that day's partition can be run."""

    @abstractmethod
    def gap_policy(self, settings: Settings) -> GapPolicy:
        """How its gaps age: how long a repair may take to arrive, and whether they are urgent."""

    @abstractmethod
    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        """Works out the window and the mode that the request comes to. Raises BadRequest if it makes no sense here."""

    def work_area(self, systems: Systems, run: Run) -> WorkArea:
        """The place for the run's work tables. It has the layer's name, since one Dagster run may have several."""
        return WorkArea(systems.warehouse, f"{run.id}-{self.name}")

    def take_snapshots(self, systems: Systems, work: WorkArea, run: Run) -> None:
        """Reads the sides into work tables before `compare`."""
        for snapshot in self.snapshots:
            snapshot.take(self, systems, work, run)

    @abstractmethod
    def compare(self, systems: Systems, work: WorkArea, run: Run) -> Result[AnyFindings]:
        """Runs the engine on the layer's sides, and also looks up its open gaps. It publishes nothing."""

    def reopen_result(self, systems: Systems, work: WorkArea, run: Run) -> Result[AnyFindings]:
        """The result that `compare` left in the work area in an earlier step. A layer with snapshots must have this."""
        raise NotImplementedError

    def examples(self, work: WorkArea, run: Run, result: Result[AnyFindings]) -> list[Row]:
        """Rows from the work tables that its narrator adds to the overview, when publishing is a step of its own."""
        return []

    @abstractmethod
    def look_up_gaps(self, systems: Systems, work: WorkArea, run: Run, open_gaps: WorkTable) -> Observation:
        """Looks up only the keys of these gaps, without reading either side in full.

        The `Observation` says which gaps are still there, and has the evidence that closes others.
        """

    @abstractmethod
    def stored_findings(self, systems: Systems, summary: Row) -> AnyFindings:
        """The findings of a published run, given its row of the summary."""

    @abstractmethod
    def trend(self, systems: Systems) -> Query:
        """A row for each published run, with the counts of the view consistencia_tendencia (the trend)."""

    def by_group(self, systems: Systems) -> Query | None:
        """A row for each published run and group, for the view consistencia_por_rfc. None if it stores no groups."""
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

    def cause_of_gaps(self, systems: Systems, work: WorkArea, run: Run, result: Result[AnyFindings]) -> Cause | None:
        """What is behind the findings, such as a stalled model, if the layer can tell. Alerts repeat it."""
        return None

    def in_quarantine(self, systems: Systems, *, acknowledged_too: bool = False) -> list[Row]:
        """For a mail feed, the mailed files that wait for a correction.

        Each has id, sender, received_at, records, lines, error, and safe_error, which is the error in our own words.
        """
        return []

    def has_loaded(self, systems: Systems) -> bool:
        """Whether it is a feed that has written its copy. Most loads leave no row in the ledger of runs."""
        return False

    def not_compared(self, systems: Systems, result: Result[AnyFindings]) -> list[Row]:
        """A row for each group that the run could not compare. `Details.not_compared` gives the columns."""
        return []

    def failed_checks(self, systems: Systems, summary: Row, run_id: str | None) -> list[FailedCheck]:
        """Its checks that fail now, apart from those on gaps and on a quarantine of files.

        `run_id` is that of its latest current run, and `summary` that run's row. The id is None if there is no such
        run, or if it failed.
        """
        return []

    def too_large(self, systems: Systems) -> list[str]:
        """The groups that need more requests than one run may make, and that nobody has acknowledged."""
        return []

    def shown_key(self, key: str) -> str | None:
        """The key as Dagster shows it, or None. It shows any invoice's key, and of the user's data only a surrogate."""
        return key if self.public_group_noun or is_surrogate(key) else None

    def examples_from(self, found: Sequence[Row], *apart: str, more: Mapping[str, str] | None = None) -> Examples:
        """The kinds and the keys that Dagster may show of `found`, the result of `examples_by_kind` with `apart`.

        `more` has further columns to show beside each key, by their headings.
        """
        public = [{**row, "record_key": key} for row in found if (key := self.shown_key(row["record_key"]))]
        withheld = self.why_keys_are_withheld if len(public) < len(found) else None
        return Examples(kinds=count_kinds(found, *apart), rows=few_of_each_kind(public, more), withheld=withheld)

    def rest_of_the_findings(self, systems: Systems, outcome: Outcome[Any]) -> Examples:
        """What the narrator's overview of a run lacks, such as why it leaves out keys, and the query for them all."""
        return self.examples_from(outcome.unrecorded)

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
        """The ledger's row of the latest run that published, or None.

        `current` limits that to current runs if it is True, and to the other runs if it is False.
        """
        records = reversed(History.of(systems, [self.publisher]).records())
        return next((record for record in records if record.report_run_id and current in (None, record.actual)), None)

    def latest_run(self, systems: Systems, *, current: bool | None = None) -> Row | None:
        """The summary's row for `latest_record`. A run that repeated an earlier one's findings has that one's row."""
        record = self.latest_record(systems, current=current)
        return self.published(systems).run(record.report_run_id) if record else None

    def largest_run(self, systems: Systems, count: str, since: datetime, **columns: str) -> Row | None:
        """The summary's row with the largest `count` among the current runs since `since`.

        If there has been none since then, it is the row of the latest current run. A side is compared with its largest
        earlier size, so that a half-loaded table does not look complete. Only runs whose summary has the given values
        in `columns` are considered.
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
