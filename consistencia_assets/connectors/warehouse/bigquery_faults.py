"""Says what went wrong with BigQuery in one message, with its remedy where there is one."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth

from consistencia_assets.connectors.google_credentials import NO_CREDENTIALS
from consistencia_assets.core.errors import SystemFault

_PASSING_REASONS = {"backendError", "internalError", "rateLimitExceeded", "jobRateLimitExceeded"}


@contextmanager
def as_faults() -> Iterator[None]:
    try:
        yield
    except (auth.DefaultCredentialsError, auth.RefreshError, api.Unauthorized):
        raise SystemFault("warehouse", NO_CREDENTIALS) from None
    except api.GoogleAPICallError as error:
        raise _refusal(error) from None
    except (api.RetryError, auth.TransportError, requests.RequestException, TimeoutError) as error:
        cause = getattr(error, "cause", None) or error
        raise SystemFault("warehouse", f"BigQuery cannot be reached: {_first_line(cause)}", passing=True) from None
    except OSError as error:
        raise SystemFault("warehouse", f"A file for BigQuery cannot be written: {error}") from None


def _refusal(error: api.GoogleAPICallError) -> SystemFault:
    details = error.errors[0] if error.errors else {}
    reason, said = details.get("reason"), _first_line(details.get("message") or error.message)
    if reason == "bytesBilledLimitExceeded":
        return SystemFault("warehouse", f"A query would cost more than BQ_MAX_BYTES_BILLED, so it was not run: {said}")
    if reason == "accessDenied":
        return SystemFault("warehouse", f"BigQuery denied a right: {said} docs/bigquery.md lists the roles needed.")
    passing = reason in _PASSING_REASONS or (reason is None and isinstance(error, api.ServerError))
    return SystemFault("warehouse", f"BigQuery failed: {said}", passing=passing)


def _first_line(cause: object) -> str:
    return str(cause).partition("\n")[0]
