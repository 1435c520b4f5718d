"""The one retry policy of all connectors."""

import os
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import stamina

from consistencia_assets.core.errors import is_transient

P = ParamSpec("P")
T = TypeVar("T")

# stamina would print each retry, with the call's arguments, on standard output.
stamina.instrumentation.set_on_retry_hooks([])

# With Direct VPC egress, a Cloud Run job may be unable to connect for a minute or more after it starts.
_SECONDS_TO_WAIT_FOR_THE_NETWORK = 240
_STARTED = time.monotonic()


def _may_be_waiting_for_the_network(error: BaseException) -> bool:
    is_early = time.monotonic() - _STARTED < _SECONDS_TO_WAIT_FOR_THE_NETWORK
    return is_early and "CLOUD_RUN_JOB" in os.environ and is_transient(error)


# Six tries over about 10 seconds, with jitter. A time-out gets two, so that a dead system is reported
# in about a minute.
_retry_briefly = stamina.retry(on=is_transient, attempts=6, timeout=35, wait_initial=0.3, wait_max=5, wait_jitter=0.5)
_retry_at_the_start = stamina.retry(on=_may_be_waiting_for_the_network, attempts=100, timeout=None, wait_initial=1)


def retry_transient(function: Callable[P, T]) -> Callable[P, T]:
    return _retry_at_the_start(_retry_briefly(function))
