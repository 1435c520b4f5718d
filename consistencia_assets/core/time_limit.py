"""Stops work that takes too long. The daemon can stop only whole runs, and only those that it launched."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import RUN_TIME_LIMIT


@contextmanager
def time_limit() -> Iterator[None]:
    """Of those that are nested, the innermost holds, and the outer starts again after it."""

    def stop(*_: object) -> None:
        remedy = "see in the run's log which step was slow"
        raise Refused(f"The run was stopped at its time limit of {RUN_TIME_LIMIT}.", remedy=remedy)

    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield
        return
    handler = signal.signal(signal.SIGALRM, stop)
    outer = signal.alarm(round(RUN_TIME_LIMIT.total_seconds()))
    try:
        yield
    finally:
        signal.alarm(outer and round(RUN_TIME_LIMIT.total_seconds()))
        signal.signal(signal.SIGALRM, handler)
