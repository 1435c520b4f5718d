"""Requests to Syntage: the key, the rate limit, retries, and whose trouble a failure is."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
import orjson
from pydantic import TypeAdapter, ValidationError
from pyrate_limiter import Limiter, Rate

from consistencia_assets.connectors.retrying import retry_passing
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.locks import turn
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings

CONNECTIONS = 10

# Two tries of this fit in the minute within which a dead API must be reported.
_TIMEOUT_SECONDS = 25
_LONGEST_PAUSE = timedelta(minutes=15)
_THROTTLED_TRIES = 10
_MOMENT = TypeAdapter(datetime)


class RequestFailed(SystemFault):
    """One request's trouble. Other RFCs can go on."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__("syntage", message, passing=passing)


@dataclass(frozen=True)
class Reply:
    # None: Syntage has no such thing.
    body: dict[str, Any] | None
    request_id: str

    def failure(self, what: str, kind: type[RequestFailed] = RequestFailed) -> RequestFailed:
        return kind(f"{what} (request id {self.request_id})")


class SyntageApi:
    """Connects on first use. `transport` replaces the HTTP layer, as the demo does."""

    def __init__(self, settings: Settings, transport: httpx.BaseTransport | None = None) -> None:
        self.settings = settings
        self._transport = transport
        self._health = threading.Lock()

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Requests are made only in this block. One process of a home is in it at a time."""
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
        self._paused_until = 0.0
        limits = httpx.Limits(max_connections=CONNECTIONS)
        with (
            turn(self.settings.consistencia_home, "syntage", wait=RUN_TIME_LIMIT),
            Limiter(_evenly(self.settings.syntage_rate_limit), buffer_ms=1) as self._limiter,
            httpx.Client(
                headers=headers, timeout=_TIMEOUT_SECONDS, limits=limits, transport=self._transport
            ) as self._client,
        ):
            yield

    def url(self, path: str, query: Mapping[str, Any] | None = None) -> httpx.URL:
        return httpx.URL(self.settings.syntage_url + path, params=query)

    def get(self, url: httpx.URL, headers: Mapping[str, str] | None = None, *, telling: bool = True) -> Reply:
        """Raises RequestFailed for this request alone, and SystemFault when no other is worth making.

        A request is not `telling` if its success says nothing of whether invoices can be read.
        """
        home = httpx.URL(self.settings.syntage_url)
        if (url.scheme, url.netloc, url.userinfo) != (home.scheme, home.netloc, b""):
            host = self.settings.redact(url.host)
            raise RequestFailed(f"A link leads to another host, {host}, which must not get the key")
        request = self._client.build_request("GET", url, headers=headers)
        try:
            reply = retry_passing(self._try)(request)
        except RequestFailed as failure:
            if failure.passing:
                self._stop_if_down(failure)
            raise
        if telling:
            self._last_answered, self._failures_in_a_row = request, 0
        return reply

    def _try(self, request: httpx.Request) -> Reply:
        for _ in range(_THROTTLED_TRIES):
            response = self._send(request)
            if response.status_code != 429:
                break
        request_id = self.settings.redact(response.headers.get("X-Request-ID", "unknown"))
        status = response.status_code
        if status == 401:
            raise self._stop(f"Syntage refused SYNTAGE_API_KEY with 401 (request id {request_id}).")
        # A 404 in HTML or plain text comes from a proxy, and says nothing of what Syntage has.
        if status == 404 and "json" in response.headers.get("Content-Type", "json"):
            return Reply(None, request_id)
        if status != 200:
            raise RequestFailed(f"HTTP {status} (request id {request_id})", passing=status >= 500 or status == 429)
        try:
            body = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise RequestFailed(f"The reply is not JSON (request id {request_id})", passing=True)
        return Reply(body, request_id)

    def _send(self, request: httpx.Request) -> httpx.Response:
        while True:
            if self._stopped:
                raise SystemFault("syntage", str(self._stopped), passing=self._stopped.passing)
            time.sleep(max(0, self._paused_until - time.time()))
            self._limiter.try_acquire()
            if self._paused_until <= time.time():
                break
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            cause = self.settings.redact(f"{type(error).__name__}: {error}")
            raise RequestFailed(f"No reply ({cause})", passing=True) from None
        if response.status_code == 429 or response.headers.get("X-RateLimit-Remaining") == "0":
            self._pause(response)
        return response

    def _pause(self, response: httpx.Response) -> None:
        """Holds back every connection until the reset that the reply names."""
        reset = parse_moment(response.headers.get("X-RateLimit-Reset"))
        if reset and reset - datetime.now(UTC) > _LONGEST_PAUSE:
            raise self._stop(f"Syntage's quota is used up until {reset:%Y-%m-%d %H:%M} UTC.")
        at_least = time.time() + (1 if response.status_code == 429 else 0)
        self._paused_until = max(self._paused_until, at_least, reset.timestamp() if reset else 0)

    def _stop_if_down(self, failure: RequestFailed) -> None:
        """When every connection has given up, and what worked before fails too, the API is down."""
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
            raise self._stop(f"Syntage is down: {CONNECTIONS} requests in a row failed. The last: {failure}.", True)

    def _stop(self, message: str, passing: bool = False) -> SystemFault:
        self._stopped = SystemFault("syntage", message, passing=passing)
        return self._stopped


def parse_moment(value: object) -> datetime | None:
    """Epoch seconds or an ISO time, which is UTC if it has no zone. None for anything else."""
    try:
        moment = _MOMENT.validate_python(value)
    except ValidationError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _evenly(per_second: float) -> Rate:
    """Spaced out, and 10% under, so that the network's jitter cannot bunch requests past the limit."""
    together = max(1, round(per_second / 50))
    return Rate(together, math.ceil(1100 * together / per_second))
