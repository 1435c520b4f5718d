"""Makes requests to Syntage with the API key, within the rate limit and with retries.

It tells a failure of one request (`RequestFailed`) from a failure after which no request is worth making.

Two limits hold requests back. The *rate limit* is our own setting, in requests a second. The *quota* is what Syntage's
replies say is left, of which half is spared for the users' own pipeline. A request with `count` also asks for the total
of its collection, which may be too slow for a large one.
"""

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
from consistencia_assets.core.times import show
from consistencia_assets.systems.syntage.quota import Quota

# These libraries are imported on first use, because most commands never reach Syntage.
if TYPE_CHECKING:
    import httpx
    from pyrate_limiter import Rate

# How many requests may be under way at once.
CONNECTIONS = 10
# The header that asks for `hydra:totalItems`, for which the API must count the collection.
WITH_TOTAL = {"X-Pagination-Enable-Partial": "0"}
OUT_OF_REQUESTS = "The run has made as many requests as `max_requests` allows"

# A dead API must be reported within a minute, and two tries with this timeout fit in that.
_TIMEOUT_SECONDS = 25
# If the quota resets later than this, the run stops and does not wait.
_LONGEST_PAUSE = timedelta(minutes=15)
# How often a request is sent while it is answered with 429.
_THROTTLED_TRIES = 10
_QUOTA_POLL_SECONDS = 0.05
# 524 is Cloudflare's own status for a server that did not answer in time.
_GATEWAY_TIMEOUTS = (504, 524)


class RequestFailed(SystemFault):
    """One request has failed. Requests for other RFCs can go on."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__("syntage", message, transient=transient)


class CountFailed(RequestFailed):
    """A request for a page with its total was too slow, or kept failing. The page may still come without the total."""


@dataclass(frozen=True)
class Reply:
    """Syntage's answer to one request."""

    # None means a 404: Syntage has no such thing.
    body: dict[str, Any] | None
    request_id: str

    def failure(self, what: str, kind: type[RequestFailed] = RequestFailed) -> RequestFailed:
        """An error that says `what` is wrong with this reply, and gives the id of the request."""
        return kind(f"{what}{_request_id_note(self.request_id)}")


class SyntageApi:
    """The client. Requests are made within `session`. `transport` replaces the HTTP layer, as the demo does."""

    # Each session starts these afresh.
    requests_sent: int
    # The error after which no more requests are sent.
    _stopped: SystemFault | None
    # The latest request that succeeded. Repeating it shows whether the API is down, or only fails for some RFCs.
    _last_answered: httpx.Request | None
    _failures_in_a_row: int

    def __init__(self, settings: Settings, transport: httpx.BaseTransport | None = None) -> None:
        self.settings = settings
        self._transport = transport
        self._health_lock = threading.Lock()
        self._quota = Quota()
        self._count_lock = threading.Lock()

    @contextmanager
    def session(self, *, wait: bool = True, most_requests: int | None = None) -> Iterator[None]:
        """Opens the connections. Requests can be made only within this block.

        Processes that share a state directory take turns, so that together they keep to the rate limit. `wait=False`
        skips the turn, and is only for a handful of requests.

        Each try counts towards `most_requests`, and any request past that number fails without being sent.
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
        self._stopped = None
        self._last_answered = None
        self._failures_in_a_row = 0
        self.requests_sent, self._most_requests = 0, most_requests
        limits = httpx.Limits(max_connections=CONNECTIONS)
        with (
            file_lock(self.settings.consistencia_home, "syntage", wait=RUN_TIME_LIMIT) if wait else nullcontext(),
            Limiter(_even_rate(self.settings.syntage_rate_limit), buffer_ms=1) as self._limiter,
            httpx.Client(
                headers=headers, timeout=_TIMEOUT_SECONDS, limits=limits, transport=self._transport
            ) as self._client,
        ):
            yield

    def url(self, path: str, query: Mapping[str, Any] | None = None) -> httpx.URL:
        """The URL of a path under SYNTAGE_URL, with these query parameters."""
        import httpx

        return httpx.URL(self.settings.syntage_url + path, params=query)

    def get(
        self,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        *,
        proves_health: bool = True,
        count: bool = False,
    ) -> Reply:
        """Gets the URL, with retries.

        It raises RequestFailed if only this request has failed, and another SystemFault if the session must end.

        `proves_health` is False for a request whose success says nothing of whether invoices can be read. With `count`,
        it also asks for the collection's total, and may raise CountFailed.
        """
        base = self.url("")
        if (url.scheme, url.netloc, url.userinfo) != (base.scheme, base.netloc, b""):
            host = self.settings.redact(url.host)
            raise RequestFailed(f"A link leads to another host{foreign(f', {host}', '')}, which must not get the key")
        build = partial(self._client.build_request, "GET", url)
        request = build(headers={**(headers or {}), **(WITH_TOTAL if count else {})})
        try:
            reply = retry_transient(self._get_once)(request, count)
        except RequestFailed as failure:
            # A failed count does not suggest an outage: the RFCs with the most invoices are listed first, and all their
            # counts may fail while the API is well.
            if failure.transient and count:
                raise CountFailed(describe(failure)) from None
            if failure.transient:
                self._stop_if_down(failure)
            raise
        if proves_health:
            # The request is remembered without its count, so that repeating it is quick.
            self._last_answered, self._failures_in_a_row = build(headers=headers), 0
        return reply

    def _get_once(self, request: httpx.Request, count: bool = False) -> Reply:
        """One try at the request, which is sent again only while it is throttled.

        It raises unless the answer is 200 or 404.
        """
        for _ in range(_THROTTLED_TRIES):
            response = self._send(request, count)
            if response.status_code != 429:
                break
        request_id = self.settings.redact(response.headers.get("X-Request-ID", "unknown"))
        status = response.status_code
        if status == 401:
            raise self._stop(f"Syntage refused SYNTAGE_API_KEY with 401{_request_id_note(request_id)}.")
        # A 404 in HTML or plain text comes from a proxy, and says nothing of what Syntage has.
        if status == 404 and "json" in response.headers.get("Content-Type", "json"):
            return Reply(None, request_id)
        if status in _GATEWAY_TIMEOUTS and count:
            raise CountFailed(f"HTTP {status:d}{_request_id_note(request_id)}")
        if status != 200:
            raise RequestFailed(
                f"HTTP {status:d}{_request_id_note(request_id)}", transient=status >= 500 or status == 429
            )
        try:
            body = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise RequestFailed(f"The reply is not JSON{_request_id_note(request_id)}", transient=True)
        return Reply(body, request_id)

    def _send(self, request: httpx.Request, count: bool) -> httpx.Response:
        """Sends the request as soon as the rate limit and the quota allow, and counts it."""
        import httpx

        with self._count_lock:
            if self.requests_sent == self._most_requests:
                raise RequestFailed(OUT_OF_REQUESTS)
            self.requests_sent += 1
        self._wait_for_quota()
        response = None
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            detail = foreign(f": {self.settings.redact(str(error))}", "")
            cause = f"No reply ({kind_of(error)}{detail})"
            # This is not retried, because the same count would be as slow, and would burden the API again.
            if isinstance(error, httpx.ReadTimeout) and count:
                raise CountFailed(cause) from None
            raise RequestFailed(cause, transient=True) from None
        finally:
            self._quota.record_end(response)
        return response

    def _wait_for_quota(self) -> None:
        """Blocks until a request may be sent.

        It raises if the session has been stopped, or if the wait would be too long.
        """
        while not self._stopped:
            if reset := self._quota.used_up_until():
                if reset - datetime.now(UTC) > _LONGEST_PAUSE:
                    until = show(reset, self.settings.timezone)
                    raise self._stop(
                        f"Syntage's quota is used up until {until}, or down to the half that is"
                        " left for the pipeline. Run again after that, or set SOURCE_METHOD=counts."
                    )
            elif self._limiter.try_acquire() and self._quota.try_take():
                return
            time.sleep(_QUOTA_POLL_SECONDS)
        raise SystemFault("syntage", describe(self._stopped), transient=self._stopped.transient)

    def _stop_if_down(self, failure: RequestFailed) -> None:
        """Counts a failure, and stops the session if the API is down.

        The API is down when as many requests in a row have failed as there are connections, and the last request that
        succeeded now fails too.
        """
        import httpx

        with self._health_lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < CONNECTIONS:
                return
            if self._last_answered:
                # The other failed requests wait for this one, so it gets only 5 seconds.
                self._last_answered.extensions["timeout"] = httpx.Timeout(5).as_dict()
                try:
                    self._get_once(self._last_answered)
                except RequestFailed:
                    pass
                else:
                    self._failures_in_a_row = 0
                    return
            last = describe(failure)
            raise self._stop(f"Syntage is down: {CONNECTIONS} requests in a row failed. The last: {last}.", True)

    def _stop(self, message: str, transient: bool = False) -> SystemFault:
        """Makes every later request of the session fail with this message, and returns the error."""
        self._stopped = SystemFault("syntage", message, transient=transient)
        return self._stopped


def _request_id_note(request_id: str) -> str:
    """The request's id for a message, since Syntage's support asks for it.

    It is foreign text, from a reply's header.
    """
    return foreign(f" (request id {request_id})", "")


def _even_rate(per_second: float) -> Rate:
    """A rate that spaces requests evenly and stays 10% under the limit, so that jitter cannot bunch them past it."""
    from pyrate_limiter import Rate

    # The limiter's interval is in whole milliseconds. At a high rate, several requests share one of about 20 ms.
    together = max(1, round(per_second / 50))
    return Rate(together, math.ceil(1100 * together / per_second))
