"""Joins conditions on very many columns into one that the warehouses accept."""

from collections.abc import Sequence

_MOST_IN_A_CHAIN = 8


def any_of(conditions: Sequence[str]) -> str:
    """SQL that holds if any of the conditions does. With no condition, it is FALSE.

    Both warehouses limit the depth of an expression, and a chain of ORs is as deep as it is long. So a long list is
    nested by halves.
    """
    if not conditions:
        return "(FALSE)"
    if len(conditions) <= _MOST_IN_A_CHAIN:
        return f"({' OR '.join(conditions)})"
    half = len(conditions) // 2
    return f"({any_of(conditions[:half])} OR {any_of(conditions[half:])})"
