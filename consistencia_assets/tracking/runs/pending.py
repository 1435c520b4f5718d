"""Pending records: rows for the ledger of runs that wait as files in the state directory (CONSISTENCIA_HOME).

A record waits there when the warehouse cannot take it, or when its process died. The next run, or the command
`tick`, stores it. Two records are the same if they have the same `attempt`, which names the run, the layer and whether
it was a load.
"""

import fcntl
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS, ledger_lock
from consistencia_assets.tracking.runs.history import recorded
from consistencia_assets.tracking.runs.record import RunRecord, run_insert
from consistencia_assets.warehouse.sql import fragment

_SUFFIX = ".consistencia-run"


@contextmanager
def pending_if_killed(settings: Settings, record: RunRecord) -> Iterator[None]:
    """Makes the record pending if, and only if, this process dies inside the block.

    The record's file is locked while the block runs, and readers skip a locked file. If the process dies, the kernel
    frees the lock and the file stays.
    """
    path = _path(settings, record, "started")
    with _draft(path).open("w", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(record.model_dump_json(by_alias=True))
        file.flush()
        _draft(path).replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def add_pending(settings: Settings, record: RunRecord) -> None:
    """Saves the record in the state directory, where it stays until `write_pending` has stored it."""
    path = _path(settings, record, "failed")
    _draft(path).write_text(record.model_dump_json(by_alias=True), encoding="utf-8")
    _draft(path).replace(path)


def with_pending(settings: Settings, records: Sequence[RunRecord] = ()) -> list[RunRecord]:
    """`records` together with the pending records that are not among them, oldest first."""
    waiting = _not_yet_among(records, _pending(settings).values())
    return sorted([*records, *waiting], key=lambda record: (record.run_at, record.recorded_at))


def write_pending(systems: Systems) -> None:
    """Appends the pending records to the ledger of runs, and deletes their files."""
    if not _pending(systems.settings):
        return
    dataset = systems.report_dataset
    dataset.adopt([RUNS])
    with ledger_lock(systems):
        waiting = _pending(systems.settings)
        # Some may be stored already, if a process died just after it published, or in the middle of this function.
        run_ids = [record.run_id for record in waiting.values()]
        stored = recorded(systems, fragment("run_id IN UNNEST({{ run_ids }})", run_ids=run_ids))
        if new := _not_yet_among(stored, waiting.values()):
            systems.warehouse.append(str(uuid.uuid4()), [run_insert(dataset, new)])
        for path in waiting:
            path.unlink(missing_ok=True)


def _not_yet_among(stored: Iterable[RunRecord], waiting: Iterable[RunRecord]) -> list[RunRecord]:
    """The waiting records whose attempt is not stored, each once.

    A process that is killed just after it has failed leaves two records of one attempt. The later one counts.
    """
    known = {record.attempt for record in stored}
    return list({record.attempt: record for record in waiting if record.attempt not in known}.values())


def _pending(settings: Settings) -> dict[Path, RunRecord]:
    """Each pending record, by the path of its file."""
    found = {}
    # In reverse order, a run's "failed" file follows its "started" one, and so wins in `_not_yet_among`.
    for path in sorted(_folder(settings).glob(f"*{_SUFFIX}"), reverse=True):
        # A file is gone if another process has just stored it, and locked if its run is still going.
        with suppress(FileNotFoundError, BlockingIOError), path.open(encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # The run may have ended, and deleted its file, between the opening and the locking.
            if path.exists():
                found[path] = RunRecord.model_validate_json(file.read())
    return found


def _folder(settings: Settings) -> Path:
    return settings.consistencia_home / "pending-runs"


def _path(settings: Settings, record: RunRecord, state: str) -> Path:
    """The file for the record. `state` keeps the file of a run that has started apart from that of its ending."""
    _folder(settings).mkdir(parents=True, exist_ok=True)
    return _folder(settings) / f"{record.run_id}-{record.layer}-{record.mode}-{state}{_SUFFIX}"


def _draft(path: Path) -> Path:
    """Where a file is written before it is renamed to `path`, so that no reader sees half of it."""
    return path.with_suffix(".draft")
