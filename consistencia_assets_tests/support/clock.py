"""A clock that moves only when a retry pauses, so that a test of waiting takes no time."""

import threading
from types import SimpleNamespace

import stamina
import tenacity

from consistencia_assets.core import retrying


class PausedClock:
    def __init__(self, world, monkeypatch):
        """Retries pause as they do in production until the world ends."""
        self.now, self._lock, self._own = 0.0, threading.Lock(), threading.local()
        world.enter_context(stamina.set_testing(False))
        fake = SimpleNamespace(monotonic=self, sleep=self.sleep)
        for module in (tenacity, tenacity.nap, retrying):
            monkeypatch.setattr(module, "time", fake)

    def __call__(self):
        self._own.seen = self.now
        return self._own.seen

    def sleep(self, seconds):
        """From the time that this thread last saw, so that the pauses of several threads overlap."""
        with self._lock:
            self.now = max(self.now, getattr(self._own, "seen", self.now) + seconds)
