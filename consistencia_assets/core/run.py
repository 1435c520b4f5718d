"""What is asked of a layer (a Request), and the run that the layer makes of it (a Run)."""

from dataclasses import dataclass, field
from datetime import date, datetime

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.times import show
from consistencia_assets.core.window import Window


@dataclass(frozen=True)
class Request:
    """What a person or a schedule asks to have compared."""

    # The first and the last daily partition to compare. A partition stands for the scheduled run of one date. None asks
    # for the current run.
    partitions: tuple[date, date] | None = None
    # Whether the window is worked out from the present, in place of the scheduled time.
    now: bool = False
    # The bounds of a window that the person chose, with --from and --to.
    start: datetime | None = None
    end: datetime | None = None
    # Only these groups of keys, such as clients, are compared. Empty means that every group is.
    groups: tuple[str, ...] = ()
    # Whether to find the differences, but publish nothing.
    dry_run: bool = False
    # Whether to read everything, and use nothing that an earlier run has kept.
    full: bool = False

    def own_window(self, timezone: str) -> Window | None:
        """The window that `start` and `end` give, or None if neither is set. It refuses options that do not agree."""
        if not (self.start or self.end):
            return None
        if not (self.start and self.end):
            raise BadRequest("--from and --to go together. Give both.")
        if self.now:
            raise BadRequest("Give --now, or --from and --to, but not both.")
        if self.start >= self.end:
            start, end = show(self.start, timezone), show(self.end, timezone)
            raise BadRequest(f"--from ({start}) must be before --to ({end}).")
        return Window(self.start, self.end)


@dataclass(frozen=True)
class Run:
    """One comparison of a layer's two sides, through one window. All the steps of a run share it.

    A feed's load and a lookup of gaps also have one, for its id and its time.
    """

    id: str
    # The kind of run, as the column `mode` stores it, such as `elk-ingestion`, `elk-backfill` or `look`.
    mode: str
    window: Window
    # When the run began, by `Settings.now`.
    run_at: datetime
    # Whether it shows the layer's present state. False for a backfill, a spot check, a load and a lookup of gaps.
    is_current: bool
    # The groups of keys that are compared. Empty means that every group is.
    groups: tuple[str, ...] = ()
    dry_run: bool = False
    # Sentences about the run, for the person who launched it.
    notes: tuple[str, ...] = ()
    # Whether Dagster records the run as the result of its partitions. That is false for a dry run, for a window that
    # the person chose, and for a run of only some groups, unless the layer always runs on some groups, like `items`.
    fills_partitions: bool = True
    # Whether it reads everything, and uses nothing that an earlier run has kept.
    full: bool = False
    # The project's time zone, in which the run's times are shown and its date is counted.
    timezone: str = field(kw_only=True)

    @property
    def represents_the_present(self) -> bool:
        """Whether its result becomes the layer's current state. That of a backfill or a dry run does not."""
        return self.is_current and not self.dry_run
