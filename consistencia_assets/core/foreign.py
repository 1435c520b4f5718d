"""Keeps foreign text, which comes from another system or from data and may quote a value, apart from our own words.

A message is an ordinary string, in which `foreign` has marked each such part. Alerts and Dagster get
`own_words(message)`, and the terminal and the ledgers get `in_full(message)`.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

# A marked part is: _START, our own words, _BETWEEN, the foreign text, _END. Unicode reserves these three characters for
# a program's internal use.
_START, _BETWEEN, _END = "\ufdd0", "\ufdd1", "\ufdd2"
# If a message was cut short inside a marked part, the rest of the message counts as foreign.
_MARKED = re.compile(f"{_START}([^{_BETWEEN}]*){_BETWEEN}?([^{_END}]*){_END}?")
_MARKS = re.compile(f"[{_START}{_BETWEEN}{_END}]")

# When an RFC could not be compared, the report stores only the full text of the error. These phrases in such a text are
# known to be ours, so they may be quoted.
_OUR_PHRASES = re.compile(
    r"HTTP \d{3}\b|No reply|The reply is not (JSON|a collection)|The cursor repeats|The date filter was ignored"
    r"|A link leads to another host|Listed [\d,]+ of a total of [\d,]+|There is no total, and no two listings agree"
    r"|The listing is empty|too many to confirm|The run has made as many requests as `max_requests` allows"
    r"|The listing lacks [\w-]{1,64}, which a look-up finds in the window"
)

SEE_STATUS = "The command consistencia status shows the whole text."


def foreign(text: object, instead: str = "(withheld)") -> str:
    """Marks the text for use in a message. Alerts and Dagster get `instead`, such as the system's error code."""
    return f"{_START}{own_words(instead)}{_BETWEEN}{_MARKS.sub('', in_full(str(text)))}{_END}"


def own_words(message: str) -> str:
    """The message with each foreign part replaced by the words that were given `instead` of it."""
    return _MARKED.sub(r"\1", message)


def in_full(message: str) -> str:
    """The message with its foreign parts. Another system may have repeated a secret, so redact the result."""
    return _MARKED.sub(r"\2", message)


def with_pointer(message: str, to_the_rest: str = SEE_STATUS) -> str:
    """The message's own words. If they leave foreign text out, `to_the_rest` follows, to say where to read it."""
    ours = own_words(message)
    return ours if ours == message else f"{ours.rstrip('.')}. {to_the_rest}"


def error_code(value: object, shape: str) -> str:
    """A system's error code, or an empty string unless the value matches the regular expression `shape`.

    The shape is checked because a code counts as our own words, and a system could put anything in its place.
    """
    return str(value) if value is not None and re.fullmatch(shape, str(value), re.ASCII) else ""


def kind_of(error: BaseException) -> str:
    """A safe substitute for a library's error text: what its `errno` means, or else the name of its class."""
    # Errors of TLS and of name lookups put numbers of their own in `errno`. So its meaning is trusted only if the
    # error's text has it too.
    if isinstance(error, OSError) and error.errno and os.strerror(error.errno) in str(error):
        return os.strerror(error.errno)
    return type(error).__name__


def safe_error(row: Mapping[str, Any]) -> str | None:
    """Our own words for the error in a stored row, or None if it has no error.

    The column `error` has the full text. Some tables keep our own words in `safe_error`. For the others, the result is
    a phrase of ours that the full text contains, or just "an error".
    """
    if not row["error"] or row.get("safe_error"):
        return row.get("safe_error")
    found = _OUR_PHRASES.search(row["error"])
    return found[0] if found else "an error"
