"""Turns the errors of Google's client into a SystemFault that says what went wrong and, if possible, what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.google_credentials import (
    NO_CREDENTIALS,
    NO_SCOPE,
    is_credential_outage,
    lacks_scope,
)

ROLES = "docs/reference/bigquery.md lists the roles needed."

# The reasons for which Google's own client retries a request or a job.
_TRANSIENT_REASONS = {
    "backendError",
    "badGateway",
    "internalError",
    "rateLimitExceeded",
    "jobBackendError",
    "jobInternalError",
    "jobRateLimitExceeded",
}
_NO_ANSWER = (requests.RequestException, ConnectionError, TimeoutError)


def is_transient(error: BaseException) -> bool:
    """Whether trying again may help."""
    if not isinstance(error, api.GoogleAPICallError):
        return isinstance(error, _NO_ANSWER) or is_credential_outage(error)
    if reason := reason_of(error):
        return reason in _TRANSIENT_REASONS
    return isinstance(error, api.ServerError | api.TooManyRequests)


def reason_of(error: api.GoogleAPICallError) -> str | None:
    """BigQuery's code for the cause, such as "accessDenied", if the reply has one."""
    return _details(error).get("reason")


@contextmanager
def as_faults() -> Iterator[None]:
    """Raises a SystemFault in place of any error of Google's client, the network or the disk in the block."""
    try:
        yield
    except api.RetryError as error:
        raise SystemFault("warehouse", _message(error.cause), transient=True) from None
    except (api.GoogleAPICallError, auth.GoogleAuthError, OSError) as error:
        raise SystemFault("warehouse", _message(error), transient=is_transient(error)) from None


def _message(error: BaseException) -> str:
    """Our message for the error. Google's own text is marked `foreign`, since it may quote data."""
    if is_credential_outage(error):
        return f"Google's credential service did not answer: {foreign(_first_line(error), kind_of(error))}"
    if isinstance(error, auth.GoogleAuthError | api.Unauthorized):
        return NO_CREDENTIALS
    if isinstance(error, _NO_ANSWER):
        return f"BigQuery cannot be reached: {foreign(_first_line(error), kind_of(error))}"
    if not isinstance(error, api.GoogleAPICallError):
        return f"A file for BigQuery cannot be written: {foreign(error, kind_of(error))}"
    reason = reason_of(error)
    # An alert may show the reason only if it looks like one of BigQuery's codes, and otherwise the error's class.
    its_code = error_code(reason, "[a-z][a-zA-Z]{1,30}") or kind_of(error)
    cause = foreign(_first_line(_details(error).get("message") or error.message), f"{its_code}.")
    if reason == "insufficientPermissions" or lacks_scope(error):
        return f"BigQuery refused the request. {NO_SCOPE}"
    if reason == "bytesBilledLimitExceeded":
        return f"A query would cost more than BQ_MAX_BYTES_BILLED, so it was not run: {cause}"
    if reason == "accessDenied":
        return f"BigQuery denied a right: {cause} {ROLES}"
    return f"BigQuery failed: {cause}"


def _details(error: api.GoogleAPICallError) -> dict[str, str]:
    """The first entry of the reply's list of errors, which has a `reason` and a `message`. It may be empty."""
    return error.errors[0] if error.errors and isinstance(error.errors[0], dict) else {}


def _first_line(cause: object) -> str:
    return str(cause).partition("\n")[0]
