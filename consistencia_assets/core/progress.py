"""How long work tells whoever is watching how far it is."""

from collections.abc import Callable

# What is being done, how many are done, and of how many if that is known.
Progress = Callable[[str, int, int | None], None]


def ignore_progress(task: str, done: int, total: int | None) -> None:
    """Progress for when nobody is."""
