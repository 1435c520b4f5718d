"""Failed runs that wait in the home for the ledger, because the warehouse failed or their process died."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.store.work import scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import RUNS, ledger_lock
from consistencia_assets.tracking.runs.history import recorded
from consistencia_assets.tracking.runs.record import RunRecord, run_insert
from consistencia_assets.warehouse.adoption import adopt

_SUFFIX = ".consistencia-run"


@contextmanager
def pending_if_killed(settings: Settings, record: RunRecord) -> Iterator[None]:
    """The record counts only if this process dies in the block: the kernel then frees its lock."""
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
    path = _path(settings, record, "failed")
    _draft(path).write_text(record.model_dump_json(by_alias=True), encoding="utf-8")
    _draft(path).replace(path)


def with_pending(settings: Settings, records: Sequence[RunRecord] = ()) -> list[RunRecord]:
    """`records`, and those in the home that are not among them, oldest first."""
    known = {record.attempt for record in records}
    waiting = [one for one in _pending(settings).values() if one.attempt not in known]
    return sorted([*records, *waiting], key=lambda record: (record.run_at, record.recorded_at))


def write_pending(systems: Systems) -> None:
    if not _pending(systems.settings):
        return
    adopt(systems, [RUNS])
    with ledger_lock(systems), scratch_work(systems) as work:
        waiting = _pending(systems.settings)
        # A process may have died just after its commit, or in the middle of this.
        there = recorded(systems, "run_id IN UNNEST(@run_ids)", run_ids=[one.run_id for one in waiting.values()])
        known = {record.attempt for record in there}
        new = {one.attempt: one for one in waiting.values() if one.attempt not in known}
        if new:
            systems.warehouse.append(work.id, [run_insert(work, list(new.values()))])
        for path in waiting:
            path.unlink(missing_ok=True)


def _pending(settings: Settings) -> dict[Path, RunRecord]:
    found = {}
    for path in sorted(_folder(settings).glob(f"*{_SUFFIX}"), reverse=True):
        # Written since, or locked by a run that is still going.
        with suppress(FileNotFoundError, BlockingIOError), path.open(encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if path.exists():
                found[path] = RunRecord.model_validate_json(file.read())
    return found


def _folder(settings: Settings) -> Path:
    return settings.consistencia_home / "pending-runs"


def _path(settings: Settings, record: RunRecord, state: str) -> Path:
    _folder(settings).mkdir(parents=True, exist_ok=True)
    return _folder(settings) / f"{record.run_id}-{record.layer}-{record.mode}-{state}{_SUFFIX}"


def _draft(path: Path) -> Path:
    return path.with_suffix(".draft")
