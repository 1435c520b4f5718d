"""Requests to Syntage: the key, the rate limit, retries, and whose trouble a failure is."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from consistencia_assets.core.errors import Refused, SystemFault, describe
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.systems.syntage.quota import Quota

# Each is imported on first use, which most commands never come to.
if TYPE_CHECKING:
    import httpx
    from pyrate_limiter import Rate

CONNECTIONS = 10
# Asks for `hydra:totalItems`, which costs the API a count.
WITH_TOTAL = {"X-Pagination-Enable-Partial": "0"}
OUT_OF_REQUESTS = "The run has made as many requests as `max_requests` allows"

# Two tries of this fit in the minute within which a dead API must be reported.
_TIMEOUT_SECONDS = 25
_LONGEST_PAUSE = timedelta(minutes=15)
_THROTTLED_TRIES = 10
_QUOTA_POLL_SECONDS = 0.05
_GATEWAY_TIMEOUTS = (504, 524)


class RequestFailed(SystemFault):
    """One request's trouble. Other RFCs can go on."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__("syntage", message, transient=transient)


class CountFailed(RequestFailed):
    """A page with its total was too slow, or kept failing. Without the total it may come."""


@dataclass(frozen=True)
class Reply:
    # None: Syntage has no such thing.
    body: dict[str, Any] | None
    request_id: str

    def failure(self, what: str, kind: type[RequestFailed] = RequestFailed) -> RequestFailed:
        return kind(f"{what}{_naming(self.request_id)}")


class SyntageApi:
    """Connects on first use. `transport` replaces the HTTP layer, as the demo does."""

    def __init__(self, settings: Settings, transport: httpx.BaseTransport | None = None) -> None:
        self.settings = settings
        self._transport = transport
        self._health = threading.Lock()
        self._quota = Quota()
        self._counting = threading.Lock()

    @contextmanager
    def session(self, *, wait: bool = True, most_requests: int | None = None) -> Iterator[None]:
        """Requests are made only in this block. Only for a handful may a process not `wait` for the home's others.

        Each try counts towards `most_requests`, and any request past them fails without being sent.
        """
        import httpx
        from pyrate_limiter import Limiter

        if not self.settings.syntage_api_key:
            raise Refused("SYNTAGE_API_KEY is not set.")
        headers = {
            "X-API-Key": self.settings.syntage_api_key.get_secret_value(),
            "Accept": "application/ld+json",
            "Accept-Version": "2020-06-28",
        }
        self._stopped: SystemFault | None = None
        self._last_answered: httpx.Request | None = None
        self._failures_in_a_row = 0
        self.requests_sent, self._most_requests = 0, most_requests
        limits = httpx.Limits(max_connections=CONNECTIONS)
        with (
            file_lock(self.settings.consistencia_home, "syntage", wait=RUN_TIME_LIMIT) if wait else nullcontext(),
            Limiter(_evenly(self.settings.syntage_rate_limit), buffer_ms=1) as self._limiter,
            httpx.Client(
                headers=headers, timeout=_TIMEOUT_SECONDS, limits=limits, transport=self._transport
            ) as self._client,
        ):
            yield

    def url(self, path: str, query: Mapping[str, Any] | None = None) -> httpx.URL:
        import httpx

        return httpx.URL(self.settings.syntage_url + path, params=query)

    def get(
        self, url: httpx.URL, headers: Mapping[str, str] | None = None, *, telling: bool = True, count: bool = False
    ) -> Reply:
        """Raises RequestFailed for this request alone, and SystemFault when no other is worth making.

        A request is not `telling` if its success says nothing of whether invoices can be read.
        With `count`, it asks for the collection's total too, and may raise CountFailed.
        """
        base = self.url("")
        if (url.scheme, url.netloc, url.userinfo) != (base.scheme, base.netloc, b""):
            host = self.settings.redact(url.host)
            raise RequestFailed(f"A link leads to another host{foreign(f', {host}', '')}, which must not get the key")
        build = partial(self._client.build_request, "GET", url)
        request = build(headers={**(headers or {}), **(WITH_TOTAL if count else {})})
        try:
            reply = retry_transient(self._try)(request, count)
        except RequestFailed as failure:
            # The largest RFCs go first, and their counts may all fail while the API is well.
            if failure.transient and count:
                raise CountFailed(describe(failure)) from None
            if failure.transient:
                self._stop_if_down(failure)
            raise
        if telling:
            self._last_answered, self._failures_in_a_row = build(headers=headers), 0
        return reply

    def _try(self, request: httpx.Request, count: bool = False) -> Reply:
        for _ in range(_THROTTLED_TRIES):
            response = self._send(request, count)
            if response.status_code != 429:
                break
        request_id = self.settings.redact(response.headers.get("X-Request-ID", "unknown"))
        status = response.status_code
        if status == 401:
            raise self._stop(f"Syntage refused SYNTAGE_API_KEY with 401{_naming(request_id)}.")
        # A 404 in HTML or plain text comes from a proxy, and says nothing of what Syntage has.
        if status == 404 and "json" in response.headers.get("Content-Type", "json"):
            return Reply(None, request_id)
        if status in _GATEWAY_TIMEOUTS and count:
            raise CountFailed(f"HTTP {status:d}{_naming(request_id)}")
        if status != 200:
            raise RequestFailed(f"HTTP {status:d}{_naming(request_id)}", transient=status >= 500 or status == 429)
        try:
            body = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise RequestFailed(f"The reply is not JSON{_naming(request_id)}", transient=True)
        return Reply(body, request_id)

    def _send(self, request: httpx.Request, count: bool) -> httpx.Response:
        import httpx

        with self._counting:
            if self.requests_sent == self._most_requests:
                raise RequestFailed(OUT_OF_REQUESTS)
            self.requests_sent += 1
        self._wait_for_quota()
        response = None
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            said = foreign(f": {self.settings.redact(str(error))}", "")
            cause = f"No reply ({kind_of(error)}{said})"
            # Not retried: the same count would be as slow, and would burden the API again.
            if isinstance(error, httpx.ReadTimeout) and count:
                raise CountFailed(cause) from None
            raise RequestFailed(cause, transient=True) from None
        finally:
            self._quota.settle(response)
        return response

    def _wait_for_quota(self) -> None:
        while not self._stopped:
            if reset := self._quota.used_up_until():
                if reset - datetime.now(UTC) > _LONGEST_PAUSE:
                    raise self._stop(
                        f"Syntage's quota is used up until {reset:%Y-%m-%d %H:%M} UTC, or down to the half that is"
                        " left for the pipeline. Run again after that, or set SOURCE_METHOD=counts."
                    )
            elif self._limiter.try_acquire() and self._quota.try_take():
                return
            time.sleep(_QUOTA_POLL_SECONDS)
        raise SystemFault("syntage", describe(self._stopped), transient=self._stopped.transient)

    def _stop_if_down(self, failure: RequestFailed) -> None:
        """When every connection has given up, and what worked before fails too, the API is down."""
        import httpx

        with self._health:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < CONNECTIONS:
                return
            if self._last_answered:
                self._last_answered.extensions["timeout"] = httpx.Timeout(5).as_dict()
                try:
                    self._try(self._last_answered)
                except RequestFailed:
                    pass
                else:
                    self._failures_in_a_row = 0
                    return
            last = describe(failure)
            raise self._stop(f"Syntage is down: {CONNECTIONS} requests in a row failed. The last: {last}.", True)

    def _stop(self, message: str, transient: bool = False) -> SystemFault:
        self._stopped = SystemFault("syntage", message, transient=transient)
        return self._stopped


def _naming(request_id: str) -> str:
    """Syntage's support asks for the id. It comes from a header of the reply, which may hold anything."""
    return foreign(f" (request id {request_id})", "")


def _evenly(per_second: float) -> Rate:
    """Spaced out, and 10% under, so that the network's jitter cannot bunch requests past the limit."""
    from pyrate_limiter import Rate

    together = max(1, round(per_second / 50))
    return Rate(together, math.ceil(1100 * together / per_second))
