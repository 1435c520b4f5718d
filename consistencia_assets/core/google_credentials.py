"""Tells apart the ways in which Google credentials fail, for every client of a Google service."""

from google.auth import exceptions as auth

NO_CREDENTIALS = (
    "Google Cloud credentials are missing or no longer valid. Run `gcloud auth application-default login`,"
    " or set GOOGLE_APPLICATION_CREDENTIALS."
)
NO_SCOPE = (
    "The credentials' access scopes do not cover this service, whatever the account's roles."
    " On a Compute Engine machine, set the scope cloud-platform: docs/deployment.md has the command."
)


def is_credential_outage(error: BaseException) -> bool:
    """Whether the service that gives out tokens failed to answer. False if it refused, or for any other error."""
    if not isinstance(error, auth.GoogleAuthError):
        return False
    return error.retryable or any(isinstance(cause, auth.TransportError) for cause in (error, error.__cause__))


def lacks_scope(error: BaseException) -> bool:
    """Whether Google refused a request because the credentials' access scopes do not cover the service."""
    return "insufficient authentication scopes" in str(error)
