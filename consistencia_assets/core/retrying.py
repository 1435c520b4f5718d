"""How a failed call to an outside system is tried again.

The loop is our own because a retry must log nothing: the error's text may quote data, and the call's arguments may hold
a password. The library stamina reports both to hooks that the whole process shares, and we may not change those when we
run inside someone else's Dagster project.
"""

import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from math import inf
from typing import ParamSpec, TypeVar

from consistencia_assets.core.errors import is_transient

P = ParamSpec("P")
T = TypeVar("T")

# With Direct VPC egress, a Cloud Run job may be unable to connect for a minute or more after it starts.
_SECONDS_TO_WAIT_FOR_THE_NETWORK = 240
_STARTED = time.monotonic()


@dataclass(frozen=True, kw_only=True)
class Retry:
    """A decorator that calls a function again after a failure, with pauses that double. Times are in seconds.

    When it gives up, it raises the last error. It does not work on a generator, whose errors come after the call.
    """

    # Says whether an error is worth another attempt.
    when: Callable[[Exception], bool]
    # The most calls to make. An attempt here is one call, the first included.
    attempts: int
    # No attempt starts later than this after the first.
    deadline: float = inf
    first_pause: float = 0.1
    longest_pause: float = 5
    # Up to this much is added to each pause at random, so that threads that failed together do not retry together.
    jitter: float = 1

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def call_with_retries(*arguments: P.args, **keywords: P.kwargs) -> T:
            give_up_at = time.monotonic() + self.deadline
            attempt = 1
            while True:
                try:
                    return function(*arguments, **keywords)
                except Exception as error:
                    pause = self._pause_after(attempt)
                    if attempt >= self.attempts or time.monotonic() + pause >= give_up_at or not self.when(error):
                        raise
                time.sleep(pause)
                attempt += 1

        return call_with_retries

    def _pause_after(self, attempt: int) -> float:
        return min(self.longest_pause, self.first_pause * 2.0 ** (attempt - 1) + random.uniform(0, self.jitter))


def _may_be_waiting_for_the_network(error: Exception) -> bool:
    is_early = time.monotonic() - _STARTED < _SECONDS_TO_WAIT_FOR_THE_NETWORK
    return is_early and "CLOUD_RUN_JOB" in os.environ and is_transient(error)


# Six attempts take about 10 seconds. The deadline leaves a request that times out only two attempts, so that a dead
# system is reported in about a minute.
_retry_briefly = Retry(when=is_transient, attempts=6, deadline=35, first_pause=0.3, jitter=0.5)
_retry_at_the_start = Retry(when=_may_be_waiting_for_the_network, attempts=100, first_pause=1)


def retry_transient(function: Callable[P, T]) -> Callable[P, T]:
    """The policy that all clients share: a transient failure is retried briefly, or longer in a new Cloud Run job."""
    return _retry_at_the_start(_retry_briefly(function))
