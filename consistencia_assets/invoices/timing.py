"""When an invoice layer runs, which window a request comes to, and when a request is refused.

A request is what a person or a schedule asks to have compared. A tick is a time at which the layer's schedule fires.
A partition is a date, and its run has the window of its tick.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import DEFAULT_TIMEZONE, show
from consistencia_assets.core.window import ALL_TIME, Window


@dataclass(frozen=True)
class Timing:
    """When a layer runs, and how far back it can see."""

    # What the column `mode` says of a current run, and of a backfill.
    mode: str
    backfill_mode: str
    # None means that the layer has no window. It runs on demand, for named RFCs, over their complete history.
    cron: str | None
    # How long a write may take to reach the copy. A window ends that long before its tick.
    settle_buffer: Callable[[Settings], timedelta]
    # For how many days the copy keeps a record. None means that this is unknown, and 0 that it keeps them for ever.
    retention_days: Callable[[Settings], int | None] = lambda settings: None
    # How much later than its source the copy is built, if it is built in batches.
    lag: Callable[[Settings], timedelta] = lambda settings: timedelta(0)
    timezone: str = DEFAULT_TIMEZONE
    # When this is false, nothing fires. A current run then counts the present moment as its tick, and `cron` is used
    # only to give earlier days their windows.
    is_scheduled: bool = True
    # For a layer without `cron`, whether a run that is given no RFCs chooses its own.
    chooses_groups: bool = False

    @property
    def ticks(self) -> Schedule:
        """The layer's schedule. A layer without `cron` gets midnight, so that its runs still have daily partitions."""
        return Schedule(self.cron or "0 0 * * *", self.timezone)

    def latest_tick(self, now: datetime) -> datetime:
        """The tick of the current run."""
        return self.ticks.latest_tick(now) if self.is_scheduled else now

    def current_partition(self, now: datetime) -> date:
        return self.ticks.local_date(self.latest_tick(now))

    def tick_of(self, day: date, now: datetime) -> datetime:
        """The tick whose window that day's partition has. If the day has several, it is the last one so far."""
        return self.latest_tick(now) if day == self.current_partition(now) else self.ticks.last_tick_of(day)

    def window_at(self, moment: datetime, settings: Settings) -> Window:
        """The window of a run whose tick is at that moment. It has whole seconds, which all systems filter equally."""
        end = (moment - self.settle_buffer(settings)).replace(microsecond=0)
        return Window(end - timedelta(days=settings.window_days), end)


def open_run(run_id: str, timing: Timing, request: Request, settings: Settings) -> Run:
    """The run that the request comes to. Raises BadRequest if the layer cannot do what is asked."""
    run_at, timezone = settings.now(), timing.timezone
    if timing.cron is None:
        _require_rfcs_and_no_window(timing, request)
        return Run(
            id=run_id,
            mode=timing.mode,
            window=ALL_TIME,
            run_at=run_at,
            is_current=True,
            groups=request.groups,
            dry_run=request.dry_run,
            fills_partitions=not request.dry_run,
            timezone=timezone,
        )

    window, is_current = _window(timing, request, run_at, settings)
    # A run of a few named RFCs does not show the present state of the whole layer.
    is_current = is_current and not request.groups
    notes = []
    if days := timing.retention_days(settings):
        current = timing.window_at(timing.latest_tick(run_at), settings)
        # An earlier window may reach back only as far as the index keeps invoices. The current one is never clipped.
        earliest = min(current.lower, run_at.replace(microsecond=0) - timedelta(days=days))
        start = show(earliest, timezone)
        because = f"by ELK_RETENTION_DAYS, the index keeps {days} days"
        if window.end <= earliest:
            raise BadRequest(f"The window {window.show(timezone)} is wholly before {start}: {because}.")
        if window.lower < earliest:
            window = Window(earliest, window.end)
            notes.append(f"The window is clipped to start at {start}: {because}.")
    return Run(
        id=run_id,
        mode=timing.mode if is_current else timing.backfill_mode,
        window=window,
        run_at=run_at,
        is_current=is_current,
        groups=request.groups,
        dry_run=request.dry_run,
        notes=tuple(notes),
        # A run of some RFCs, or of a window that the person chose, is not the result of any daily partition.
        fills_partitions=not (request.groups or request.start or request.dry_run),
        full=request.full,
        timezone=timezone,
    )


def _window(timing: Timing, request: Request, run_at: datetime, settings: Settings) -> tuple[Window, bool]:
    """The window asked for, and whether it is the current one."""
    if window := request.own_window(timing.timezone):
        return window, False

    current = timing.current_partition(run_at)
    first, last = request.partitions or (current, current)
    # --now asks for the window that ends at the present, and not at the latest tick.
    if request.now:
        if first < current or last > timing.ticks.local_date(run_at):
            raise BadRequest(f"--now looks at the present, so it goes only with the current partition, {current}.")
        return timing.window_at(run_at, settings), True
    if last > current:
        raise BadRequest(
            f"The partition {last} is not due until {show(timing.ticks.first_tick_from(last), timing.timezone)}."
            f" The current one is {current}; for a look at the present, use --now."
        )
    lower = timing.window_at(timing.tick_of(first, run_at), settings).lower
    return Window(lower, timing.window_at(timing.tick_of(last, run_at), settings).end), first == current


def _require_rfcs_and_no_window(timing: Timing, request: Request) -> None:
    if not (request.groups or timing.chooses_groups):
        raise BadRequest(
            "This layer lists an RFC's whole history, so it needs the RFCs: name them with --rfc, such as AAA010101AA1."
            " With `max_requests` in consistencia.yaml, it chooses them itself."
        )
    if request.start or request.end:
        raise BadRequest("This layer has no window, because the API has no date filter for it. Drop --from and --to.")
