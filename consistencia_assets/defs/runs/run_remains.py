"""Deletes what Dagster keeps of a deleted run: its checks' results and, in SQLite, its emptied file of events.

Those remains take nearly all the space that the run did. Dagster has no public way to delete them.
"""

from collections.abc import Iterable
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqlEventLogStorage, SqliteEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable

_UUID_GLOB = "????????-????-????-????-????????????"


def drop_remains(instance: dg.DagsterInstance, deleted_runs: Iterable[str]) -> None:
    """Deletes the remains of the runs with these ids, which Dagster must have deleted already."""
    storage, checks = instance.event_log_storage, AssetCheckExecutionsTable
    for run_id in deleted_runs:
        if isinstance(storage, SqlEventLogStorage):
            with storage.index_connection() as connection:
                connection.execute(checks.delete().where(checks.c.run_id == run_id))
        if isinstance(storage, SqliteEventLogStorage):
            for suffix in ("-wal", "-shm", ""):
                Path(storage.path_for_shard(run_id) + suffix).unlink(missing_ok=True)


def runs_with_only_remains(instance: dg.DagsterInstance, home: Path) -> set[str]:
    """The ids of runs that were deleted, as in the UI, and whose file of events is still there.

    The result is empty unless the instance keeps its events in SQLite, inside the state directory `home`.
    """
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage):
        return set()
    # Dagster keeps each run's events in a "shard", a file beside its own index.db.
    folder = Path(storage.path_for_shard("index")).resolve().parent
    # The files are listed first, so a run that starts in between is not taken for a deleted one.
    with_a_file = {path.stem for path in folder.glob(f"{_UUID_GLOB}.db")} if folder.is_relative_to(home) else set()
    return with_a_file - set(instance.get_run_ids())
