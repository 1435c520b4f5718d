"""Turns an error of MySQL's driver into ours: whether to try again, what to do, and words that quote no data."""

import ssl

from consistencia_assets.core.errors import BAD_VALUE, SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.settings import Settings

# The server's words may quote data, so alerts and Dagster get these in their place, by the number of the error.
_TRANSIENT_ERRORS = {
    **dict.fromkeys((1040, 1203, 1226), "the server has too many connections"),
    **dict.fromkeys((1053, 1317, 1927, 1969, 3024), "the query was canceled, or the server is shutting down"),
    **dict.fromkeys((1205, 1213), "a lock was not granted in time"),
    1412: "the table was emptied or altered during the read",
    2003: "the server cannot be reached",
    **dict.fromkeys((2006, 2013), "the connection was lost"),
}
_BAD_VALUES = dict.fromkeys((1242, 1690, 3141), "a function or a subquery fails on a value")
_LASTING_ERRORS = {
    **dict.fromkeys((1044, 1045, 1130), "the server refused the user or the password"),
    1049: "the database does not exist",
    **dict.fromkeys((1054, 1060, 1064, 1146, 1305), "the query is not valid, or names something that does not exist"),
    **dict.fromkeys((1142, 1143), "the user lacks SELECT on the whole table"),
    1792: "the query tries to write",
    3159: "the server demands TLS, so add tls=true to the URL",
    **_BAD_VALUES,
}
_TLS_ADVICE = (
    " Name the server's authority with ca_file in the URL, and add verify_host=false if its certificate lacks the"
    " host's name. If the server has no TLS and the network is trusted, add tls=false."
)


def translate_error(error: BaseException, label: str, settings: Settings, *, is_connecting: bool) -> SystemFault:
    """Our error for the driver's."""
    code = error_code(next(iter(error.args), None), r"[1-9]\d{3}")
    number = int(code or 0)
    # Without a number, the error did not come from the server, and is taken for a lost connection.
    is_transient = number in _TRANSIENT_ERRORS or not code
    words = _TRANSIENT_ERRORS.get(number) or _LASTING_ERRORS.get(number)
    ours = (f"{words} (error {code})" if words else f"error {code}") if code else kind_of(error)
    advice = ""
    if isinstance(error.__cause__, ssl.SSLError):
        ours, is_transient, advice = "TLS failed", False, _TLS_ADVICE
    theirs = settings.redact(str(error.args[-1]) if error.args else ours)[:500].rstrip(".")
    what = "Cannot connect to MySQL for" if is_connecting else "MySQL failed to read"
    message = f"{what} {label}: {foreign(theirs, ours)}.{advice}"
    return SystemFault("mysql", message, transient=is_transient, remedy=BAD_VALUE if number in _BAD_VALUES else None)
