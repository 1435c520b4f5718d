"""Makes text from data safe to show, and puts counts into words."""

import difflib
import re
from collections.abc import Collection, Iterable

# Queries get this as @blanks, because the engines disagree on what a bare TRIM removes.
BLANKS = " \t\n\r\N{NO-BREAK SPACE}"
# An underscore marks up only at the edge of a word, and an ampersand only as an entity.
_MARKUP = re.compile(r"[<>@*`~|\[\]]|\b_|_\b|&(?=#?\w+;)|:(?=//)")


def count_of(count: int, noun: str) -> str:
    """As in "1 gap" and "1,200 gaps"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggest_nearest(unknown: Iterable[str], known: Collection[str]) -> str:
    """A sentence that gives, for names that may have been mistyped, the known names that are most like them."""
    nearest = [match for typed in unknown for match in difflib.get_close_matches(typed, known, 1, cutoff=0)]
    return f"The nearest is {', '.join(dict.fromkeys(nearest))}." if nearest else "Is it spelt right?"


def escape_controls(text: str) -> str:
    """With control characters, line breaks among them, spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def defuse_markup(text: str) -> str:
    """For a chat or an e-mail: it can mention nobody, link nowhere and open no markup.

    Each channel escapes in its own way, so the characters are swapped for their full-width likenesses.
    """
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + 0xFEE0), escape_controls(text))
