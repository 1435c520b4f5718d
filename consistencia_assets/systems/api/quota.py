"""Honours Retry-After, and leaves half of an API's quota to the users' own pipeline, which drops what it cannot fetch.

A *window* here is the period for which the API grants a number of requests, and not the dates that a run covers.
"""

from __future__ import annotations

import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from consistencia_assets.systems.api.times import parse_moment

if TYPE_CHECKING:
    import httpx

# Some APIs give the reset as a time, and others as the seconds until then. A number under this is such a duration.
_LONGEST_DURATION_SECONDS = 10**8


class Quota:
    """Tracks the X-RateLimit headers of the replies. It holds no request back until a reply has such headers."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # How many requests a window allows, or 0 until a reply has said so, and how many of them are left.
        self._limit = 0
        self._remaining = 0
        self._in_flight = 0
        # When the window resets, in epoch seconds: `_reset` by the server's clock, and `_reset_here` by ours.
        self._reset = self._reset_here = 0.0
        # The time, by our clock, before which Retry-After has asked for no request.
        self._retry_at = 0.0

    def used_up_until(self) -> datetime | None:
        """The time until which no request may be sent, or None if one may be sent now."""
        with self._lock:
            if time.time() < self._retry_at:
                return datetime.fromtimestamp(self._retry_at, UTC)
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
        server_now = _date_header(response, "Date") or now
        if (pause := _retry_after(response, server_now)) is not None:
            self._retry_at = max(self._retry_at, now + pause)
            return
        remaining = _integer_header(response, "X-RateLimit-Remaining")
        if remaining is not None:
            # If the reply states no limit, the limit is at least what is left plus the request just made.
            self._limit = _integer_header(response, "X-RateLimit-Limit") or max(self._limit, remaining + 1)
        elif not throttled:
            return
        stated_reset = parse_moment(response.headers.get("X-RateLimit-Reset"))
        reset = stated_reset.timestamp() if stated_reset else 1
        if reset < _LONGEST_DURATION_SECONDS:
            reset += server_now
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


def is_throttled(response: httpx.Response) -> bool:
    """Whether the reply says to send the same request again later. Some APIs say so with a 403 or a 503."""
    return response.status_code == 429 or (response.status_code in (403, 503) and "Retry-After" in response.headers)


def _retry_after(response: httpx.Response, server_now: float) -> float | None:
    """The seconds that a throttled reply asks to wait, or None if it is not throttled, or does not say."""
    if not is_throttled(response):
        return None
    if re.fullmatch(r"\d{1,9}(\.\d+)?", seconds := response.headers.get("Retry-After", "")):
        return float(seconds)
    moment = _date_header(response, "Retry-After")
    return None if moment is None else min(moment - server_now, _LONGEST_DURATION_SECONDS)


def _date_header(response: httpx.Response, header: str) -> float | None:
    """The time in a header, or None if it has none.

    A wait is measured from the reply's own Date, because by our clock, if that ran ahead, it would seem to be over.
    """
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(response.headers[header]).timestamp()
    return None
