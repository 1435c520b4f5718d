"""A reading: one look at both sides of a layer, through one window."""

from dataclasses import dataclass
from datetime import date, datetime

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.times import show
from consistencia_assets.core.window import Window


@dataclass(frozen=True)
class Request:
    """What a person or a schedule asks to have compared."""

    # The first and the last partition. None: the current one.
    partitions: tuple[date, date] | None = None
    now: bool = False
    start: datetime | None = None
    end: datetime | None = None
    # Only these groups of keys, such as clients.
    groups: tuple[str, ...] = ()
    dry_run: bool = False
    # Read everything, and use nothing that an earlier run has kept.
    full: bool = False

    def own_window(self) -> Window | None:
        if not (self.start or self.end):
            return None
        if not (self.start and self.end):
            raise BadRequest("--from and --to go together. Give both.")
        if self.now:
            raise BadRequest("Give --now, or --from and --to, but not both.")
        if self.start >= self.end:
            raise BadRequest(f"--from ({show(self.start)}) must be before --to ({show(self.end)}).")
        return Window(self.start, self.end)


@dataclass(frozen=True)
class Run:
    id: str
    mode: str
    window: Window
    run_at: datetime
    # False for a backfill, which never stands for the current state.
    is_current: bool
    # Empty: all.
    groups: tuple[str, ...] = ()
    dry_run: bool = False
    notes: tuple[str, ...] = ()
    # Whether it is what its partitions stand for: not a spot check, a window of its own or a dry run.
    fills_partitions: bool = True
    full: bool = False

    @property
    def represents_the_present(self) -> bool:
        return self.is_current and not self.dry_run
