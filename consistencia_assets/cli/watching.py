"""Connects to the configured systems with a person watching."""

from dataclasses import replace

from consistencia_assets.cli.printing import note
from consistencia_assets.core.progress import Progress
from consistencia_assets.defs.resources import Connect, connect


def watched(progress: Progress) -> Connect:
    return lambda settings: replace(connect(settings), progress=progress, announce=note)
