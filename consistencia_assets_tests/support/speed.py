"""Spares a process that runs many commands the work that would otherwise be repeated for each."""

import gc
import sqlite3
from functools import cache

from alembic.script import ScriptDirectory
from sqlalchemy import Engine, event


def speed_up_repeated_commands():
    # As the command has it.
    gc.set_threshold(100_000)
    # Dagster would load every migration, several times for each run, to learn which is the last.
    ScriptDirectory.from_config = cache(ScriptDirectory.from_config)
    event.listen(Engine, "connect", _without_waiting_for_the_disk)


def _without_waiting_for_the_disk(connection, _record):
    """Dagster commits each event by itself. A test's instance need not survive a power cut."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")
