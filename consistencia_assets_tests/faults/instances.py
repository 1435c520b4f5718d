"""Dagster instances in memory, which spare a command the time that Dagster takes to store its events on disk."""

import uuid
from contextlib import contextmanager
from functools import lru_cache

import dagster as dg
from dagster._core.storage.defs_state.base import set_defs_state_storage


@contextmanager
def open_instance_in_memory(settings):
    """Like the one on disk, it belongs to a state directory and is lost with it. A new process starts an empty one."""
    markers = settings.consistencia_home / "instance-in-memory"
    if not any(markers.glob("*")):
        (markers / str(uuid.uuid4())).mkdir(parents=True)
    # Dagster remembers the storage of the last instance on disk that this process used, whose folder may be gone.
    with set_defs_state_storage(None):
        yield _instance(min(markers.glob("*")))


@lru_cache(maxsize=1)
def _instance(marker):
    return dg.DagsterInstance.ephemeral()
