"""Texts in which `{name}` stands for the value of a column, such as the path /reports/{id}."""

import re
from collections.abc import Callable

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def placeholders_in(text: str) -> list[str]:
    """The names of the columns that the text has, in order."""
    return PLACEHOLDER.findall(text)


def filled(text: str, value_of: Callable[[str], str]) -> str:
    """The text with each placeholder replaced. A brace in a value stays as it is."""
    return PLACEHOLDER.sub(lambda found: value_of(found[1]), text)
