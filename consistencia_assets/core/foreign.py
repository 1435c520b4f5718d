"""Keeps text from another system or from data apart from our own words, since it may quote a value.

A message is an ordinary string, in which `foreign` has marked such text. Alerts and Dagster get its `own_words`.
The terminal and the ledgers get it `in_full`.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

# Unicode reserves these three characters for a program's internal use.
_START, _BETWEEN, _END = "\ufdd0", "\ufdd1", "\ufdd2"
# If a message was cut short inside a marked part, the rest of the message counts as foreign.
_MARKED = re.compile(f"{_START}([^{_BETWEEN}]*){_BETWEEN}?([^{_END}]*){_END}?")
_MARKS = re.compile(f"[{_START}{_BETWEEN}{_END}]")

# The tables of every release store only the whole text of an RFC's error. Nothing but these phrases is taken from it.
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
    return _MARKED.sub(r"\1", message)


def in_full(message: str) -> str:
    """Another system may have repeated a secret, so redact the result."""
    return _MARKED.sub(r"\2", message)


def with_pointer(message: str, to_the_rest: str = SEE_STATUS) -> str:
    """The message's own words and, if they leave something out, a sentence that says where to read it."""
    ours = own_words(message)
    return ours if ours == message else f"{ours.rstrip('.')}. {to_the_rest}"


def error_code(value: object, shape: str) -> str:
    """A system's error code, or nothing if the value lacks the shape of one, which is a regular expression."""
    return str(value) if value is not None and re.fullmatch(shape, str(value), re.ASCII) else ""


def kind_of(error: BaseException) -> str:
    """Stands for the code of a library's error. It is the name of its class, or what its `errno` means."""
    # TLS and name look-ups keep numbers of their own in `errno`, which the error's text then does not bear out.
    if isinstance(error, OSError) and error.errno and os.strerror(error.errno) in str(error):
        return os.strerror(error.errno)
    return type(error).__name__


def safe_error(row: Mapping[str, Any]) -> str | None:
    """Our own words for a stored row's `error`, which is a whole text. Some rows have them as `safe_error`."""
    if not row["error"] or row.get("safe_error"):
        return row.get("safe_error")
    found = _OUR_PHRASES.search(row["error"])
    return found[0] if found else "an error"
