"""Limits how deeply JSON may be nested. Python's parser recurses for each level, and fails at about a thousand."""

import re
from itertools import accumulate

MAX_JSON_LEVELS = 500
# The end of a message that starts with the name of a column.
TOO_DEEP = f"has JSON that is nested over the limit of {MAX_JSON_LEVELS} levels. Flatten it, or ignore the column."

# Matches a string, whose brackets do not count, or a stretch of other characters with no bracket.
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]+|\\.)*+"?|[^\[\]{}"]+', re.DOTALL)


def is_too_deep(json_text: str) -> bool:
    """Whether the JSON has more than MAX_JSON_LEVELS levels. It counts brackets, and does not parse the text."""
    if json_text.count("[") + json_text.count("{") <= MAX_JSON_LEVELS:
        return False
    levels = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", json_text))
    return max(levels, default=0) > MAX_JSON_LEVELS
