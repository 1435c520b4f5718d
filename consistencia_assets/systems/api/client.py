"""Makes requests to a JSON API with its credentials, within a rate limit and with retries.

It tells a failure of one request (`RequestFailed`) from a failure after which no request is worth making.

Two limits hold requests back. The *rate limit* is our own setting, in requests a second. The *quota* is what the API's
replies say is left, of which half is spared for the users' own pipeline.
"""

from __future__ import annotations

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from consistencia_assets.core.errors import System, SystemFault, describe
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import show
from consistencia_assets.systems.api.quota import Quota, is_throttled
from consistencia_assets.systems.exact_json import parse_json

# These libraries are imported on first use, because most commands never reach an API.
if TYPE_CHECKING:
    import httpx
    from pyrate_limiter import Rate

# How many requests may be under way at once.
CONNECTIONS = 10
OUT_OF_REQUESTS = "The run has made as many requests as `max_requests` allows"
# The limit on a reply's body, once it is unpacked. A page is parsed in memory.
MOST_REPLY_BYTES = 100 * 10**6

# A dead API must be reported within a minute, and two tries with this timeout fit in that.
_TIMEOUT_SECONDS = 25
# If no request may be sent for longer than this, the run stops and does not wait.
_LONGEST_PAUSE = timedelta(minutes=15)
# How often a request is sent while it is throttled or redirected.
_MOST_SENDS = 10
_QUOTA_POLL_SECONDS = 0.05
# 524 is Cloudflare's own status for a server that did not answer in time.
_GATEWAY_TIMEOUTS = (504, 524)


class RequestFailed(SystemFault):
    """One request has failed. Others can go on."""


class CountFailed(RequestFailed):
    """A request for a page with its total was too slow, or kept failing. The page may still come without the total."""


@dataclass(frozen=True)
class Access:
    """Where an API is, and how to talk to it."""

    # Only this URL's scheme, host and port get any request.
    base: httpx.URL
    headers: Mapping[str, str] = field(repr=False)
    requests_per_second: float


@dataclass(frozen=True)
class Reply:
    """An API's answer to one request."""

    system: System
    # The parsed JSON. None means a 404: the API has no such thing.
    body: Any
    # For the status and the headers. Its content has been read, and is not kept.
    response: httpx.Response
    # The id by which the API's support can find the request, if the reply has one.
    request_id: str | None

    def failure(
        self, what: str, kind: type[RequestFailed] = RequestFailed, *, transient: bool = False
    ) -> RequestFailed:
        """An error that says `what` is wrong with this reply, and gives the id of the request."""
        note = foreign(f" (request id {self.request_id})", "") if self.request_id else ""
        return kind(self.system, f"{what}{note}", transient=transient)


class ApiClient(ABC):
    """Requests are made within `session`. `transport` replaces the HTTP layer, as the demo does."""

    system: System
    # The API's name in messages, the settings that hold its credentials, and the lock by which processes take turns.
    name: str
    credentials_name: str
    lock_name: str
    # What to do when the quota is used up, besides running again later. It starts with a comma.
    quota_remedy = ""

    # Each session starts these afresh.
    requests_sent: int
    # The error after which no more requests are sent.
    _stopped: SystemFault | None
    # The latest request that succeeded. Repeating it shows whether the API is down, or only fails for some requests.
    _last_answered: httpx.Request | None
    _failures_in_a_row: int

    def __init__(self, settings: Settings, transport: httpx.BaseTransport | None = None) -> None:
        self.settings = settings
        self._transport = transport
        self._health_lock = threading.Lock()
        self._quota = Quota()
        self._count_lock = threading.Lock()

    @abstractmethod
    def access(self) -> Access:
        """Reads the settings. It raises if one that is needed is not set."""

    def parse(self, content: bytes) -> Any:
        """The body of a successful reply, with all the digits of each number. It raises ValueError if it is no JSON."""
        if not isinstance(body := parse_json(content), dict | list):
            raise ValueError("It is neither an object nor a list.")
        return body

    def means_absent(self, response: httpx.Response) -> bool:
        """Whether the reply says that the API has no such thing."""
        return response.status_code in (404, 410)

    @contextmanager
    def session(self, *, wait: bool = True, most_requests: int | None = None) -> Iterator[None]:
        """Opens the connections. Requests can be made only within this block.

        Processes that share a state directory take turns, so that together they keep to the rate limit. `wait=False`
        skips the turn, and is only for a handful of requests.

        Each try counts towards `most_requests`, and any request past that number fails without being sent.
        """
        import httpx
        from pyrate_limiter import Limiter

        self._access = access = self.access()
        self._stopped = None
        self._last_answered = None
        self._failures_in_a_row = 0
        self.requests_sent, self._most_requests = 0, most_requests
        limits = httpx.Limits(max_connections=CONNECTIONS)
        with (
            file_lock(self.settings.consistencia_home, self.lock_name, wait=RUN_TIME_LIMIT) if wait else nullcontext(),
            Limiter(_even_rate(access.requests_per_second), buffer_ms=1) as self._limiter,
            httpx.Client(
                headers=access.headers, timeout=_TIMEOUT_SECONDS, limits=limits, transport=self._transport
            ) as self._client,
        ):
            yield

    def get(
        self,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        *,
        proves_health: bool = True,
        count_headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Gets the URL, with retries.

        It raises RequestFailed if only this request has failed, and another SystemFault if the session must end.

        `proves_health` is False for a request whose success says nothing of whether rows can be read. `count_headers`
        ask for the collection's total too, which may be too slow for a large one. It may then raise CountFailed.
        """
        self._require_own_host(url)
        count = count_headers is not None
        request = self._client.build_request("GET", url, headers={**(headers or {}), **(count_headers or {})})
        try:
            reply = retry_transient(self._get_once)(request, count)
        except RequestFailed as failure:
            # A failed count does not suggest an outage: the largest collections are listed first, and all their counts
            # may fail while the API is well.
            if failure.transient and count:
                raise CountFailed(self.system, describe(failure)) from None
            if failure.transient:
                self._stop_if_down(failure)
            raise
        if proves_health:
            # The request is remembered without its count, so that repeating it is quick.
            self._last_answered = self._client.build_request("GET", url, headers=headers) if count else request
            self._failures_in_a_row = 0
        return reply

    @retry_transient
    def post(self, url: httpx.URL, content: bytes, headers: Mapping[str, str]) -> None:
        """Posts the content, with retries, and raises unless the reply is a 2xx. It follows no redirect."""
        reply, _ = self._exchange(self._client.build_request("POST", url, content=content, headers=headers))
        if not reply.response.is_success:
            raise _status_failure(reply)

    def stop(self, message: str, *, transient: bool = False) -> SystemFault:
        """Makes every later request of the session fail with this message, and returns the error."""
        self._stopped = SystemFault(self.system, message, transient=transient)
        return self._stopped

    def _require_own_host(self, url: httpx.URL) -> None:
        """Raises unless the URL has the API's scheme, host and port, because every request carries the credentials."""
        base = self._access.base
        if (url.scheme, url.netloc, url.userinfo) != (base.scheme, base.netloc, b""):
            host = foreign(f", {url.scheme}://{self.settings.redact(url.netloc.decode())}", "")
            raise RequestFailed(self.system, f"A link leads to another host{host}, which must not get the key")

    def _get_once(self, request: httpx.Request, count: bool = False) -> Reply:
        """One try at the request. It raises unless the answer has a body, or says that there is no such thing."""
        reply, content = self._exchange(request, count)
        status = reply.response.status_code
        if self.means_absent(reply.response):
            return reply
        if status in _GATEWAY_TIMEOUTS and count:
            raise reply.failure(f"HTTP {status:d}", CountFailed)
        # Some APIs answer each page but the last with 206, Partial Content.
        if status not in (200, 206):
            raise _status_failure(reply)
        try:
            return Reply(self.system, self.parse(content), reply.response, reply.request_id)
        except ValueError:
            raise reply.failure("The reply is not JSON", transient=True) from None

    def _exchange(self, request: httpx.Request, count: bool = False) -> tuple[Reply, bytes]:
        """Sends the request, and again while it is throttled or redirected.

        Returns the reply, and its body unparsed.
        """
        for _ in range(_MOST_SENDS):
            response, content = self._send(request, count)
            if response.next_request and request.method == "GET":
                request = response.next_request
                self._require_own_host(request.url)
            elif not is_throttled(response):
                break
        request_id = response.headers.get("X-Request-ID")
        reply = Reply(self.system, None, response, request_id and self.settings.redact(request_id))
        if response.status_code == 401:
            raise self.stop(f"{describe(reply.failure(f'{self.name} refused {self.credentials_name} with 401'))}.")
        return reply, content

    def _send(self, request: httpx.Request, count: bool) -> tuple[httpx.Response, bytes]:
        """Sends the request as soon as the rate limit and the quota allow, and counts it."""
        import httpx

        with self._count_lock:
            if self.requests_sent == self._most_requests:
                raise RequestFailed(self.system, OUT_OF_REQUESTS)
            self.requests_sent += 1
        self._wait_for_quota()
        response = None
        try:
            response = self._client.send(request, stream=True)
            with closing(response):
                return response, self._read_body(response)
        except (httpx.RequestError, httpx.InvalidURL) as error:
            detail = foreign(f": {self.settings.redact(str(error))}", "")
            cause = f"No reply ({kind_of(error)}{detail})"
            # This is not retried, because the same count would be as slow, and would burden the API again.
            if isinstance(error, httpx.ReadTimeout) and count:
                raise CountFailed(self.system, cause) from None
            raise RequestFailed(self.system, cause, transient=True) from None
        finally:
            self._quota.record_end(response)

    def _read_body(self, response: httpx.Response) -> bytes:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MOST_REPLY_BYTES:
                limit = f"{MOST_REPLY_BYTES // 10**6:d} MB"
                raise RequestFailed(self.system, f"A reply is over the limit of {limit}. Ask for smaller pages")
        return bytes(body)

    def _wait_for_quota(self) -> None:
        """Blocks until a request may be sent.

        It raises if the session has been stopped, or if the wait would be too long.
        """
        while not self._stopped:
            if reset := self._quota.used_up_until():
                if reset - datetime.now(UTC) > _LONGEST_PAUSE:
                    until = show(reset, self.settings.timezone)
                    raise self.stop(
                        f"{self.name}'s quota is used up until {until}, or down to the half that is"
                        f" left for the pipeline. Run again after that{self.quota_remedy}."
                    )
            elif self._limiter.try_acquire() and self._quota.try_take():
                return
            time.sleep(_QUOTA_POLL_SECONDS)
        raise SystemFault(self.system, describe(self._stopped), transient=self._stopped.transient)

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
            message = f"{self.name} is down: {CONNECTIONS} requests in a row failed. The last: {describe(failure)}."
            raise self.stop(message, transient=True)


def _status_failure(reply: Reply) -> RequestFailed:
    status = reply.response.status_code
    return reply.failure(f"HTTP {status:d}", transient=status >= 500 or status in (408, 429))


def _even_rate(per_second: float) -> Rate:
    """A rate that spaces requests evenly and stays 10% under the limit, so that jitter cannot bunch them past it."""
    from pyrate_limiter import Rate

    # The limiter's interval is in whole milliseconds. At a high rate, several requests share one of about 20 ms.
    together = max(1, round(per_second / 50))
    return Rate(together, math.ceil(1100 * together / per_second))
