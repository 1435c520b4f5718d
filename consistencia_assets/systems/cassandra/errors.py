"""What an error of Cassandra's driver means, and whether another try may succeed. Importing this imports the driver."""

import re

from cassandra import (
    AuthenticationFailed,
    OperationTimedOut,
    ReadFailure,
    ReadTimeout,
    RequestValidationException,
    Unauthorized,
    Unavailable,
)
from cassandra.cluster import NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.protocol import ErrorMessage, ProtocolException, SyntaxException

from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.cassandra.url import Url


def lacks_replicas(error: BaseException) -> bool:
    """Whether a node answered, and reported that too few replicas of a row were up or answered in time."""
    if isinstance(error, NoHostAvailable) and isinstance(error.errors, dict):
        return any(map(lacks_replicas, error.errors.values()))
    return isinstance(error, Unavailable | ReadTimeout)


def is_host_lost(error: BaseException) -> bool:
    """Whether the error means that the connection to a host is gone."""
    return isinstance(error, NoHostAvailable | ConnectionException | OperationTimedOut) and not lacks_replicas(error)


def explain(error: BaseException, url: Url, level: str, settings: Settings) -> tuple[str, bool]:
    """Returns the cause as a clause for a message, and whether it is transient.

    `level` is the request's consistency level.
    """
    if isinstance(error, NoHostAvailable) and isinstance(error.errors, dict) and error.errors:
        # The error holds one error for each host. Equal causes are given once.
        causes = dict(explain(cause, url, level, settings) for cause in error.errors.values())
        return "; ".join(causes), all(causes.values())
    # The driver wraps the server's message in a text of its own, which is dropped.
    words = re.sub(r'(?s)^.*Error from server: code=\w+ \[.*?\] message="(.*)">?$', r"\1", str(error))
    server_words = foreign(" ".join(settings.redact(words).split())[:500].rstrip("."), kind_of(error))
    match error:
        case NoHostAvailable():
            return "none of its hosts is up", True
        case Unavailable():
            needed = f"{level} needs {count_of(error.required_replicas, 'replica')}"
            return f"{needed}, and {error.alive_replicas:d} of them are up", True
        case ReadTimeout():
            return f"too few replicas answered in time for {level}", True
        case OperationTimedOut():
            return f"no answer in {url.timeout:g} s. Check the host, and the URL's tls and timeout", True
        case ReadFailure():
            return "a replica gave up the read, as it does past too many tombstones. Its log has the cause", False
        case AuthenticationFailed():
            # A node that cannot reach the replicas of a role fails in this way too. Its message then names a
            # consistency level, and the failure is transient.
            return f"{server_words}. Check the user and the password", "consistency level" in words
        case Unauthorized() | RequestValidationException() | SyntaxException() | ProtocolException():
            return server_words, False
        case ErrorMessage():
            return (
                f"{foreign(f'{error.summary}: {server_words}', kind_of(error))}. The server's log has the cause",
                True,
            )
    if re.search(r"CERTIFICATE|WRONG_VERSION_NUMBER|UNKNOWN_CA", words):
        return foreign(server_words, "TLS failed. Check the URL's tls and ca_file"), False
    # Any other failure counts as transient, unless the server does not speak our version of the protocol.
    return server_words, "protocol version" not in words
