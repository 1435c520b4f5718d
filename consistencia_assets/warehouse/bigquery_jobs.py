"""Starts BigQuery's jobs and waits for them. Every wait has a bound, and no lost reply runs a job twice."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from google.api_core.exceptions import Conflict, NotFound
from google.api_core.retry import Retry
from google.cloud import bigquery

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, RUN_TIME_LIMIT
from consistencia_assets.warehouse.bigquery_faults import as_faults, is_transient

Job = TypeVar("Job", bigquery.QueryJob, bigquery.LoadJob)

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.05, 3.0


@dataclass(frozen=True)
class Timeouts:
    """How long to wait.

    Left to itself, Google's client retries a request for 10 minutes and a job for 40, and polls for ever.
    """

    # The limit for one request, and also for all its retries together.
    request: timedelta = CONNECT_TIMEOUT
    upload: timedelta = timedelta(minutes=10)
    # This is less than a run's own limit, so that the run can still say what it was waiting for.
    job: timedelta = RUN_TIME_LIMIT / 2

    def of_request(self, retry_on: Callable[[Exception], bool] = is_transient) -> dict[str, Any]:
        """The keywords `retry` and `timeout`, to pass to any method of the client."""
        seconds = self.request.total_seconds()
        return {"retry": Retry(retry_on, initial=seconds / 30, timeout=seconds), "timeout": seconds}


class Jobs:
    """Runs jobs through one client, in one location."""

    def __init__(self, client: bigquery.Client, location: str | None, timeouts: Timeouts) -> None:
        self._client = client
        self._location = location
        self._timeouts = timeouts
        self._limits = timeouts.of_request()
        # A job that has just been created can be a 404 for a moment.
        self._poll_limits = timeouts.of_request(lambda error: isinstance(error, NotFound) or is_transient(error))

    def start_query(self, key: str, statement: str, config: bigquery.QueryJobConfig) -> bigquery.QueryJob:
        """Starts the statement as a job, unless a job with this key is running or has succeeded: then returns that one.

        `key` is a name that the caller keeps the same across retries, and the job's id is made from it. So if the reply
        is lost, a retry finds the first job and runs no second one.
        """
        # A failed job keeps its id, so the next attempt needs another.
        attempts = itertools.count()
        while True:
            job_id = f"consistencia_{key}_{next(attempts)}"
            try:
                return self._client.query(
                    statement, config, job_id=job_id, location=self._location, job_retry=None, **self._limits
                )
            except Conflict:
                earlier: Any = self._client.get_job(job_id, location=self._location, **self._poll_limits)
                if not earlier.error_result:
                    return earlier  # type: ignore[no-any-return]

    def wait(self, job: Job) -> Job:
        """Returns the job once it has succeeded.

        The job's own failure is raised as a SystemFault, which `run` may retry. An error in polling is raised as it is,
        so that a job which may still be running is not started again.
        """
        deadline, pause = time.monotonic() + self._timeouts.job.total_seconds(), _FIRST_POLL_SECONDS
        # `job.result` will not do, because it takes a single time-out for the whole wait and for each request.
        while not job.done(**self._poll_limits):
            if time.monotonic() > deadline:
                with suppress(SystemFault), as_faults():
                    job.cancel(**self._limits)
                raise TimeoutError(f"the job {job.job_id} had not ended after {self._timeouts.job}.")
            time.sleep(pause)
            pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
        if job.error_result:
            with as_faults():
                raise job.exception()
        return job

    @retry_transient
    def run(self, start: Callable[[], Job]) -> Job:
        """Starts a job and waits for it. After a transient failure it starts another, so the job must be repeatable."""
        return self.wait(start())
