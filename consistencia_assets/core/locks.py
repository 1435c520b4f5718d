"""Locks among the processes that share a state directory. The kernel frees the locks of a process that dies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from consistencia_assets.core.errors import Refused


@contextmanager
def file_lock(
    home: Path, name: str, *, wait: timedelta, announce: Callable[[str], None] = lambda text: None
) -> Iterator[None]:
    """Holds the lock called `name` in the state directory `home` until the block ends.

    If another process has the lock, this says so through `announce`, and raises Refused once `wait` has passed.
    """
    lock = FileLock(home / "locks" / f"{name}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        announce(f"Waiting for another process to finish with {name}.")
        try:
            lock.acquire(timeout=wait.total_seconds())
        except Timeout:
            busy = f"Another process in {home} is busy with {name}. Try again when it ends."
            raise Refused(busy, remedy="wait for that process to end, or stop it if it hangs") from None
    try:
        yield
    finally:
        lock.release()
