"""Turns an error of PostgreSQL's driver into ours: whether to try again, what to do, and words that quote no data."""

import re
from urllib.parse import unquote

from consistencia_assets.core.errors import BAD_VALUE, SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.redaction import redact
from consistencia_assets.core.settings import Settings

# A SQLSTATE is PostgreSQL's code for an error. These are how it starts for a lost connection, a conflict with recovery,
# too few resources, a lock, and a time-out or a shutdown.
_TRANSIENT_STATES = ("08", "40", "53", "55P03", "57")
# A read-only transaction at READ COMMITTED can fail to serialize only on a standby.
_STANDBY_CONFLICT = "40001"
# A failure to connect has no SQLSTATE, so its words must show that another try would fail too.
_LASTING_AT_CONNECT = re.compile(
    r"password|authentication|does not exist|pg_hba|permission denied|not permitted|invalid|URI|certificate|support SSL"
)
# The server's words may quote data, so alerts and Dagster get the following in their place. The first match counts:
# by how the SQLSTATE starts, or by a pattern in the text of a failure to connect.
_WORDS_BY_STATE = {
    "08": "the connection was lost",
    "22": "a cast or a function fails on a value",
    _STANDBY_CONFLICT: "a standby server canceled the read to apply changes from its primary",
    "42501": "the role lacks a privilege",
    "42": "the query is not valid, or names something that does not exist",
    "55P03": "a lock was not granted in time",
    "57": "the query was canceled, or the server is shutting down",
}
_WORDS_AT_CONNECT = {
    "URI|invalid": "the URL has a parameter that is not valid",
    "password|authentication|pg_hba": "the server refused the user or the password",
    "does not exist": "the database or the role does not exist",
    "certificate|SSL": "TLS failed",
    "refused|timeout|translate host|resolve host": "the server cannot be reached",
}


def translate_error(error: Exception, label: str, settings: Settings, connecting_to: str | None) -> SystemFault:
    """Our error for the driver's. `connecting_to` is the URL if the failure was in connecting, and otherwise None."""
    # Only the first line is used, because the rest quotes the query, with its keys.
    first_line = settings.redact(str(error)).strip().splitlines()[0]
    # What the driver puts before and after the server's own message is dropped.
    cause = " ".join(re.sub(r"^.*(ERROR|FATAL):|^\w+: \[libpq\]|(Query was|SQLSTATE):.*", "", first_line).split())
    state = error_code(getattr(error, "sqlstate", None), "[0-9A-Z]{5}")
    # Once connected, an error without a SQLSTATE did not come from the server, and is taken for a lost connection.
    is_lasting = _LASTING_AT_CONNECT.search(cause) if connecting_to else state
    is_transient = state.startswith(_TRANSIENT_STATES) or not is_lasting
    our_words = _in_our_words(error, cause if connecting_to else "", state)
    advice = ""
    if "row-level security" in cause:
        advice = " It would hide rows, so connect as the table's owner or as a role with BYPASSRLS."
    elif state == _STANDBY_CONFLICT:
        advice = " On the standby, set hot_standby_feedback = on, or raise max_standby_streaming_delay."
    elif parts := _parts_after_the_password(connecting_to or ""):
        cause, advice = redact(cause, passwords=parts), " If the password has an &, write it as %26."
    what = "Cannot connect to PostgreSQL for" if connecting_to else "PostgreSQL failed to read"
    message = f"{what} {label}: {foreign(cause[:500].rstrip('.'), our_words)}.{advice}"
    remedy = BAD_VALUE if state.startswith("22") else None
    return SystemFault("postgresql", message, transient=is_transient, remedy=remedy)


def _in_our_words(error: Exception, connect_failure: str, state: str) -> str:
    """The cause without any of the server's text. `connect_failure` is that text, or empty once connected."""
    for pattern in _WORDS_AT_CONNECT:
        if re.search(pattern, connect_failure):
            return _WORDS_AT_CONNECT[pattern]
    for start in _WORDS_BY_STATE:
        if state.startswith(start):
            return f"{_WORDS_BY_STATE[start]} (SQLSTATE {state})"
    return f"SQLSTATE {state}" if state else kind_of(error)


def _parts_after_the_password(url: str) -> list[str]:
    """The names and the values that follow `password=…&` in the URL, any of which may be part of the password.

    The driver takes what follows an unescaped & in a password for parameters, and quotes them when it complains.
    """
    found = re.search(r"password=[^&]*&(.*)", url)
    return [unquote(part) for part in re.split("[&=]", found[1]) if part] if found else []
