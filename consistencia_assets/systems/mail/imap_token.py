"""Gets the access token with which an application signs in to IMAP, by OAuth's client credentials grant."""

import logging
from datetime import timedelta
from pathlib import Path

import requests
from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error
from requests_oauthlib import OAuth2Session

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.mail.imap_url import OAuthClient

# The error codes of RFC 6749, which an alert may quote.
_CODES = "invalid_(request|client|grant|scope)|unauthorized_client|unsupported_grant_type|access_denied"


def access_token(
    client: OAuthClient, secret: str, ca_file: Path | None, label: str, settings: Settings, timeout: timedelta
) -> str:
    """Exchanges the client's secret for a token. `label` is the name of the connection, for messages."""
    # At the level DEBUG, the library logs the secret and the token.
    logging.getLogger("requests_oauthlib").setLevel(logging.INFO)
    try:
        with OAuth2Session(client=BackendApplicationClient(client.id)) as session:
            # A redirect would take the secret to an address that nobody named.
            session.max_redirects = 0
            session.register_compliance_hook("access_token_response", _raise_if_unavailable)
            answer = session.fetch_token(
                client.token_url,
                include_client_id=True,
                client_secret=secret,
                scope=client.scope,
                timeout=timeout.total_seconds(),
                verify=str(ca_file) if ca_file else True,
            )
    # The library raises the last two if the answer is JSON, but not an object.
    except (OAuth2Error, OSError, ValueError, AttributeError, TypeError) as error:
        raise _translate(error, label, settings) from None
    return str(answer["access_token"])


def _raise_if_unavailable(response: requests.Response) -> requests.Response:
    """Raises for a status that means an outage.

    The library ignores the status, and would take an outage for a refusal.
    """
    if response.status_code in (408, 429) or response.status_code >= 500:
        response.raise_for_status()
    return response


def _translate(error: Exception, label: str, settings: Settings) -> SystemFault:
    """Our error for one of the OAuth library's, with advice, and with whether another try may succeed."""
    code = error_code(getattr(error, "error", None), _CODES) or kind_of(error)
    cause = foreign(" ".join(settings.redact(str(error)).split())[:300].rstrip("."), code)
    message = f"Cannot get an OAuth token for {label}: {cause}."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return SystemFault("mail", f"{message} Check the host's name in token_url. For a private CA, add ca_file.")
    # A failure of the network or an outage may pass. But every error of `requests` is an OSError, also those for an
    # invalid URL, which is a ValueError too, and for a redirect. Those two will not pass.
    if isinstance(error, OSError) and not isinstance(error, ValueError | requests.TooManyRedirects):
        return SystemFault("mail", message, transient=True)
    advice = (
        "Check token_url, client_id and scope in the URL, and that the client's secret is right and has not expired."
    )
    return SystemFault("mail", f"{message} {advice}")
