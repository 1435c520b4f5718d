"""The exit codes that all commands share. They mean what those of the Unix tool `diff` do."""

ALL_THERE = 0
SOMETHING_MISSING = 1
COULD_NOT_TELL = 2


def exit_code(*, missing: bool, in_doubt: bool = False) -> int:
    """The code for a result. Doubt outranks a finding, since the findings may then be incomplete."""
    if in_doubt:
        return COULD_NOT_TELL
    return SOMETHING_MISSING if missing else ALL_THERE
