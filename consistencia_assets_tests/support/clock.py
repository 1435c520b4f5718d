"""Controls the pauses between retries, so that a test of waiting takes no time."""

import threading
import time
from types import SimpleNamespace
from unittest.mock import patch

from consistencia_assets.core import retrying


def retries_without_pauses():
    return patch.object(retrying, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: None))


def retries_with_real_pauses():
    return patch.object(retrying, "time", time)


class PausedClock:
    """Moves only when a retry pauses. Retries go by it until the world ends."""

    def __init__(self, world):
        self.now, self._lock, self._own = 0.0, threading.Lock(), threading.local()
        world.enter_context(patch.object(retrying, "time", SimpleNamespace(monotonic=self, sleep=self.sleep)))

    def __call__(self):
        self._own.seen = self.now
        return self._own.seen

    def sleep(self, seconds):
        """From the time that this thread last saw, so that the pauses of several threads overlap."""
        with self._lock:
            self.now = max(self.now, getattr(self._own, "seen", self.now) + seconds)
