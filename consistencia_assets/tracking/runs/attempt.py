"""A layer's run while it lasts, so that the ledger gets its row however it ends."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from consistencia_assets.core.errors import BadRequest, ConsistenciaError, System, SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.pending import add_pending, pending_if_killed, write_pending
from consistencia_assets.tracking.runs.record import Details, RunRecord
from consistencia_assets.tracking.runs.sources import remember_in_home

_STOPPED = "The run was stopped before it ended."


class Attempt:
    def __init__(self, systems: Systems, layer: str, run_id: str, run: Run) -> None:
        self._systems = systems
        stopped = {"resultado": "fallido", "error": _STOPPED, "details": Details(safe_error=_STOPPED)}
        self._failure = RunRecord.of(layer, run, run_id=run_id, **stopped)
        # None while all is well and nothing is published: a run may take only the snapshots.
        self.record: RunRecord | None = None
        # Whether it failed the run, and its record too.
        self.warehouse_is_down = False

    @contextmanager
    def step(self, answered: Iterable[System] = ()) -> Iterator[None]:
        """The systems count as `answered` only if the block ends well. A retry forgets the failure before it."""
        if self.record and self.record.failed:
            self.record = None
        try:
            yield
        except BadRequest:
            raise
        except BaseException as error:
            self.fail(error)
            raise
        self._failure.answered |= set(answered)

    def fail(self, error: BaseException) -> None:
        if self.record:  # It has published, and that stands.
            return
        if isinstance(error, Exception):
            self.record = self._failure.failed_with(error, self._systems.settings)
        else:
            self.record = self._failure.model_copy(update={"recorded_at": datetime.now(UTC)})

    @contextmanager
    def recorded(self) -> Iterator["Attempt"]:
        settings = self._systems.settings
        with pending_if_killed(settings, self._failure):
            try:
                yield self
            finally:
                # The run's own result matters more than why its record must wait.
                with suppress(ConsistenciaError, OSError):
                    self._store()

    def _store(self) -> None:
        if self.record is None:
            return
        if self.record.failed or self.record.is_a_load:
            add_pending(self._systems.settings, self.record)
        remember_in_home(self._systems.settings, self.record)
        # Even if the warehouse is what failed: that may be one table of it, and the home may not last.
        try:
            write_pending(self._systems)
        except SystemFault:
            self.warehouse_is_down = self.record.failed_system == "warehouse"
