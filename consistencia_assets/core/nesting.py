"""How deeply JSON may be nested. Python's parser calls itself for each level, and fails at about a thousand."""

import re
from itertools import accumulate

MAX_JSON_LEVELS = 500
TOO_DEEP = f"has JSON that is nested over the limit of {MAX_JSON_LEVELS} levels. Flatten it, or ignore the column."

_NO_BRACKETS = re.compile(r'"(?:[^"\\]+|\\.)*+"?|[^\[\]{}"]+', re.DOTALL)


def is_too_deep(json_text: str) -> bool:
    if json_text.count("[") + json_text.count("{") <= MAX_JSON_LEVELS:
        return False
    levels = accumulate(1 if bracket in "[{" else -1 for bracket in _NO_BRACKETS.sub("", json_text))
    return max(levels, default=0) > MAX_JSON_LEVELS
