"""Makes text from data safe to show, and puts counts into words."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta

# The characters that are trimmed from a value. Queries name them, because BigQuery and DuckDB disagree on what a bare
# TRIM removes.
BLANKS = " \t\n\r\N{NO-BREAK SPACE}"
# Matches the characters that can start a mention, a link or markup. An underscore does so only at the edge of a word,
# an ampersand only in an entity, and a colon only in a URL.
_MARKUP = re.compile(r"[<>@*`~|\[\]]|\b_|_\b|&(?=#?\w+;)|:(?=//)")
# Added to the code of an ASCII character, it gives that of the full-width form.
_TO_FULL_WIDTH = 0xFEE0


def count_of(count: int, singular: str, plural: str | None = None) -> str:
    """The count with the words that agree with it, as in "1 gap" and "1,200 gaps", or "1 row has" and "2 rows have".

    Without `plural`, it adds an s to the singular.
    """
    return f"{count:,} {singular}" if count == 1 else f"{count:,} {plural or singular + 's'}"


def join_with_and(parts: Sequence[str]) -> str:
    """Joins one or more parts as in "a, b and c"."""
    return _join(parts, "and")


def join_with_or(parts: Sequence[str]) -> str:
    """Joins one or more parts as in "a, b or c"."""
    return _join(parts, "or")


def _join(parts: Sequence[str], last_word: str) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} {last_word} {parts[-1]}"


def describe_duration(duration: timedelta) -> str:
    """The duration in the largest unit that measures it exactly, as in "2 hours" and "90 minutes"."""
    seconds = round(duration.total_seconds())
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return count_of(seconds // length, unit)
    return count_of(seconds, "second")


def suggest_nearest(unknown: Iterable[str], known: Collection[str]) -> str:
    """A sentence that gives, for names that may have been mistyped, the known names that are most like them."""
    nearest = [match for typed in unknown for match in difflib.get_close_matches(typed, known, 1, cutoff=0)]
    return f"The nearest is {', '.join(dict.fromkeys(nearest))}." if nearest else "Is it spelt right?"


def escape_controls(text: str) -> str:
    """The text with each control character, line breaks included, written as its backslash escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def defuse_markup(text: str) -> str:
    """The text made safe for a chat or an e-mail: it can mention nobody, link nowhere and open no markup.

    Each channel has its own escapes, so the risky characters are replaced by their full-width forms, which look the
    same to a reader.
    """
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), escape_controls(text))
