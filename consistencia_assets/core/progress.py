"""How long work reports its progress to whoever is watching."""

from collections.abc import Callable

# It is called with a description of the task, the number of things done, and their total if that is known.
Progress = Callable[[str, int, int | None], None]


def ignore_progress(task: str, done: int, total: int | None) -> None:
    """The Progress to use when nobody is watching."""
