"""Parses options as people type them, on the command line or in Dagster's launchpad."""

from collections.abc import Callable
from typing import TypeVar

from consistencia_assets.core.errors import BadRequest, describe

Typed = TypeVar("Typed")
Parsed = TypeVar("Parsed")


def parse_option(option: str, parse: Callable[[Typed], Parsed], typed: Typed) -> Parsed | None:
    """The result of `parse(typed)`, or None if nothing was typed. A mistake is raised with the name of the `option`."""
    try:
        return parse(typed) if typed else None
    except BadRequest as mistake:
        raise BadRequest(f"{option}: {describe(mistake)}") from None


def parse_separator(typed: str) -> str:
    """The character between a CSV file's cells. A tab is hard to type, so it may be given as `tab`.

    A mistake raises ValueError, which pydantic reports with its place in the declaration.
    """
    separator = "\t" if typed.lower() in ("tab", r"\t") else typed
    if len(separator) != 1 or separator in '"\r\n\0' or separator.isalnum():
        raise ValueError("should be `tab`, or one character that is no letter, digit or quote")
    return separator
