"""Spares a process that runs many commands the work that would otherwise be repeated for each."""

import gc
from functools import cache

from alembic.script import ScriptDirectory


def speed_up_repeated_commands():
    # As the command has it.
    gc.set_threshold(100_000)
    # Dagster would load every migration, several times for each run, to learn which is the last.
    ScriptDirectory.from_config = cache(ScriptDirectory.from_config)
