"""Dagster instances in memory, which spare a command the time that Dagster takes to store its events on disk."""

import uuid
from contextlib import nullcontext
from functools import lru_cache

import dagster as dg


def open_instance_in_memory(settings):
    """Like the one on disk, it belongs to a state directory and is lost with it. A new process starts an empty one."""
    markers = settings.consistencia_home / "instance-in-memory"
    if not any(markers.glob("*")):
        (markers / str(uuid.uuid4())).mkdir(parents=True)
    return nullcontext(_instance(min(markers.glob("*"))))


@lru_cache(maxsize=1)
def _instance(marker):
    return dg.DagsterInstance.ephemeral()
