"""Exit codes, like those of `diff`."""

ALL_THERE = 0
SOMETHING_MISSING = 1
COULD_NOT_TELL = 2


def exit_code(*, missing: bool, in_doubt: bool = False) -> int:
    return COULD_NOT_TELL if in_doubt else SOMETHING_MISSING if missing else ALL_THERE
