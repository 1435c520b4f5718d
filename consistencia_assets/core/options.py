"""Options as people type them, on the command line or in the launchpad."""

from collections.abc import Callable
from typing import TypeVar

from consistencia_assets.core.errors import BadRequest, describe

Typed = TypeVar("Typed")
Parsed = TypeVar("Parsed")


def optional(option: str, parse: Callable[[Typed], Parsed], typed: Typed) -> Parsed | None:
    """Names the option, if it has a mistake."""
    try:
        return parse(typed) if typed else None
    except BadRequest as mistake:
        raise BadRequest(f"{option}: {describe(mistake)}") from None
