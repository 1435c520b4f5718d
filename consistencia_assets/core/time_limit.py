"""Stops work that takes too long. Dagster's daemon cannot: it stops only entire runs, and only those it launched."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import RUN_TIME_LIMIT


@contextmanager
def time_limit() -> Iterator[None]:
    """Raises Refused inside the block once RUN_TIME_LIMIT has passed. It does nothing outside the main thread.

    If blocks are nested, the limit of the innermost applies, and the outer block's time starts afresh when the inner
    one ends.
    """

    def stop(*_: object) -> None:
        remedy = "see in the run's log which step was slow"
        raise Refused(f"The run was stopped at its time limit of {RUN_TIME_LIMIT}.", remedy=remedy)

    if threading.current_thread() is not threading.main_thread():  # Only the main thread gets signals.
        yield
        return
    handler = signal.signal(signal.SIGALRM, stop)
    seconds = round(RUN_TIME_LIMIT.total_seconds())
    is_nested = signal.alarm(seconds) > 0
    try:
        yield
    finally:
        signal.alarm(seconds if is_nested else 0)
        signal.signal(signal.SIGALRM, handler)
