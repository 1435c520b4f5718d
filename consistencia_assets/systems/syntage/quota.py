"""Keeps half of each of Syntage's rate-limit windows for the pipeline, which drops what it cannot fetch."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from consistencia_assets.systems.syntage.times import parse_moment

if TYPE_CHECKING:
    import httpx


class Quota:
    """What the replies' X-RateLimit headers have said. It holds nothing back while they say nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limit = 0
        self._remaining = 0
        self._in_flight = 0
        # When the window resets, by Syntage's clock and by ours.
        self._reset = self._reset_here = 0.0

    def used_up_until(self) -> datetime | None:
        """When the window resets, if our part of it is used up."""
        with self._lock:
            used_up = time.time() < self._reset_here and self._remaining <= self._limit // 2
            return datetime.fromtimestamp(self._reset_here, UTC) if used_up else None

    def try_take(self) -> bool:
        """Whether a request may go now. If so, `settle` must follow."""
        with self._lock:
            remaining = self._remaining if time.time() < self._reset_here else self._limit or None
            # The requests under way may not have been counted yet.
            if remaining is not None and remaining - self._in_flight <= self._limit // 2:
                return False
            self._in_flight += 1
            return True

    def settle(self, response: httpx.Response | None) -> None:
        with self._lock:
            self._in_flight -= 1
            if response is not None:
                self._learn(response)

    def _learn(self, response: httpx.Response) -> None:
        now, throttled = time.time(), response.status_code == 429
        remaining = _number(response, "X-RateLimit-Remaining")
        if remaining is not None:
            self._limit = _number(response, "X-RateLimit-Limit") or max(self._limit, remaining + 1)
        elif not throttled:
            return
        there = _servers_time(response) or now
        named = parse_moment(response.headers.get("X-RateLimit-Reset"))
        reset = named.timestamp() if named else there + 1
        if throttled:
            remaining, reset = 0, max(reset, there + 1, self._reset)
        # Replies come out of order, so one of an earlier window, or with more left, is old news.
        if reset > self._reset or now >= self._reset_here:
            self._remaining, self._reset, self._reset_here = remaining or 0, reset, now + reset - there
        elif reset == self._reset:
            self._remaining = min(self._remaining, remaining or 0)


def _number(response: httpx.Response, header: str) -> int | None:
    with suppress(KeyError, ValueError):
        return int(response.headers[header])
    return None


def _servers_time(response: httpx.Response) -> float | None:
    """By a clock that runs ahead, a window would seem to have reset already."""
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(response.headers["Date"]).timestamp()
    return None
