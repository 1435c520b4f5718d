"""Loads Google credentials and tells apart the ways in which they fail, for every client of a Google service."""

from typing import Any

import google.auth
from google.auth import exceptions as auth

from consistencia_assets.core.settings import Settings

NO_CREDENTIALS = (
    "Google Cloud credentials are missing or no longer valid. Run `gcloud auth application-default login`,"
    " or set GOOGLE_APPLICATION_CREDENTIALS."
)
NO_SCOPE = (
    "The credentials' access scopes do not cover this service, whatever the account's roles."
    " On a Compute Engine machine, set the scope cloud-platform: docs/how-to/deploy.md has the command."
)


def credentials_of(settings: Settings) -> Any:
    """The credentials in the file GOOGLE_APPLICATION_CREDENTIALS, or None to let a client find the default ones.

    Google's clients look for that name only in the environment, and the setting may come from `.env`.
    """
    file = settings.google_application_credentials
    return google.auth.load_credentials_from_file(str(file))[0] if file else None


def is_credential_outage(error: BaseException) -> bool:
    """Whether the service that gives out tokens failed to answer. False if it refused, or for any other error."""
    if not isinstance(error, auth.GoogleAuthError):
        return False
    return error.retryable or any(isinstance(cause, auth.TransportError) for cause in (error, error.__cause__))


def lacks_scope(error: BaseException) -> bool:
    """Whether Google refused a request because the credentials' access scopes do not cover the service."""
    return "insufficient authentication scopes" in str(error)
