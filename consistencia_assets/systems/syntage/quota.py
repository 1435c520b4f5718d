"""Leaves half of Syntage's quota of requests to the users' own pipeline, which drops what it cannot fetch.

A *window* here is the period for which Syntage grants a number of requests, and not the dates that a run covers.
"""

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
    """Tracks the X-RateLimit headers of the replies. It holds no request back until a reply has such headers."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # How many requests a window allows, or 0 until a reply has said so, and how many of them are left.
        self._limit = 0
        self._remaining = 0
        self._in_flight = 0
        # When the window resets, in epoch seconds: `_reset` by Syntage's clock, and `_reset_here` by ours.
        self._reset = self._reset_here = 0.0

    def used_up_until(self) -> datetime | None:
        """The time at which the window resets if our half of it is used up, or None if it is not."""
        with self._lock:
            used_up = time.time() < self._reset_here and self._remaining <= self._limit // 2
            return datetime.fromtimestamp(self._reset_here, UTC) if used_up else None

    def try_take(self) -> bool:
        """Whether a request may be sent now. If so, the caller must call `record_end` when it has ended."""
        with self._lock:
            # Once the window has reset, the whole limit is left. None means that no limit is known.
            remaining = self._remaining if time.time() < self._reset_here else self._limit or None
            # The requests under way may not have been counted yet.
            if remaining is not None and remaining - self._in_flight <= self._limit // 2:
                return False
            self._in_flight += 1
            return True

    def record_end(self, response: httpx.Response | None) -> None:
        """Records that a request has ended. `response` is None if no reply came."""
        with self._lock:
            self._in_flight -= 1
            if response is not None:
                self._learn(response)

    def _learn(self, response: httpx.Response) -> None:
        """Updates the limit, the remaining requests and the time of the reset from a reply's headers."""
        now, throttled = time.time(), response.status_code == 429
        remaining = _integer_header(response, "X-RateLimit-Remaining")
        if remaining is not None:
            # If the reply states no limit, the limit is at least what is left plus the request just made.
            self._limit = _integer_header(response, "X-RateLimit-Limit") or max(self._limit, remaining + 1)
        elif not throttled:
            return
        server_now = _servers_time(response) or now
        stated_reset = parse_moment(response.headers.get("X-RateLimit-Reset"))
        reset = stated_reset.timestamp() if stated_reset else server_now + 1
        if throttled:
            # After a 429 nothing is sent for at least a second, whatever the headers say.
            remaining, reset = 0, max(reset, server_now + 1, self._reset)
        # Replies come out of order, so one from an earlier window, or with more requests left, is out of date.
        if reset > self._reset or now >= self._reset_here:
            self._remaining, self._reset, self._reset_here = remaining or 0, reset, now + reset - server_now
        elif reset == self._reset:
            self._remaining = min(self._remaining, remaining or 0)


def _integer_header(response: httpx.Response, header: str) -> int | None:
    with suppress(KeyError, ValueError):
        return int(response.headers[header])
    return None


def _servers_time(response: httpx.Response) -> float | None:
    """The time in the reply's Date header, or None if it has none.

    A reset is measured from this time, because by our own clock, if that ran ahead, it would seem to be past already.
    """
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(response.headers["Date"]).timestamp()
    return None
