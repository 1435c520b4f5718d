"""Watches a layer's run while it lasts, so that the ledger of runs gets a row for it however it ends.

An `Attempt` is one try at a run, and has nothing to do with an attempt at repair. A system has answered a run if the
run read it without a failure, and health counts that in the system's favour.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from consistencia_assets.core.errors import BadRequest, ConsistenciaError, System, SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.pending import add_pending, pending_if_killed, write_pending
from consistencia_assets.tracking.runs.record import Details, RunRecord
from consistencia_assets.tracking.runs.sources import Connection, remember_locally

_STOPPED = "The run was stopped before it ended."


class Attempt:
    """One run of one layer. The caller wraps the run in `recorded()`, and each of its steps in `step()`.

    A run that succeeds writes its own row when it publishes, and the caller then sets `record` to that row.
    """

    def __init__(
        self, systems: Systems, layer: str, run_id: str, run: Run, connections: Collection[Connection] = ()
    ) -> None:
        """`connections` are those through which the layer reads."""
        self._systems, self._connections = systems, connections
        stopped = {"resultado": "fallido", "error": _STOPPED, "details": Details(safe_error=_STOPPED)}
        # The row to store if the run is stopped, with the result `fallido` (failed). If the run raises an error, its
        # row is a copy of this one with that error.
        self._failure = RunRecord.of(layer, run, run_id=run_id, **stopped)
        # How the run ended. It stays None, and no row is stored, if the run only takes snapshots and none fails.
        self.record: RunRecord | None = None
        # Whether the warehouse made the run fail, and then could not store the record of that failure either.
        self.warehouse_is_down = False

    @contextmanager
    def step(self, answered: Iterable[System] = ()) -> Iterator[None]:
        """Makes an error in the block the run's failure, unless it is a BadRequest, which is the user's mistake.

        The systems in `answered` count as having answered only if the block ends well. Entering a step again, as a
        retry does, forgets the earlier failure.
        """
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
        """Notes that the run failed with that error. One that is no Exception, such as Ctrl-C, means it was stopped."""
        if self.record:  # A run that has published still counts, whatever fails afterwards.
            return
        if isinstance(error, Exception):
            self.record = self._failure.failed_with(error, self._systems.settings)
        else:
            self.record = self._failure.model_copy(update={"recorded_at": datetime.now(UTC)})

    @contextmanager
    def recorded(self) -> Iterator["Attempt"]:
        """Stores the run's record when the block ends. If this process is killed, a later process stores it."""
        settings = self._systems.settings
        with pending_if_killed(settings, self._failure):
            try:
                yield self
            finally:
                # An error in storing the record must not hide the run's own result.
                with suppress(ConsistenciaError, OSError):
                    self._store()

    def _store(self) -> None:
        """Appends the record of a failure or a load to the ledger, with any others that wait in the state directory.

        Any other run has stored its record when it published. Every run also updates this machine's own note of which
        systems answer.
        """
        if self.record is None:
            return
        if self.record.failed or self.record.is_a_load:
            add_pending(self._systems.settings, self.record)
        remember_locally(self._systems.settings, self.record, self._connections)
        # This is tried even if the warehouse is what failed the run, because only one of its tables may be at fault,
        # and the state directory may be discarded when the process ends.
        try:
            write_pending(self._systems)
        except SystemFault:
            self.warehouse_is_down = self.record.failed_system == "warehouse"
