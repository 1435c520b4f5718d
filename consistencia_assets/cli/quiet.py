"""Keeps libraries' warnings off the terminal. They are for whoever maintains the code, and may quote a server."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


def _quiet_environment() -> dict[str, str]:
    """The variables that silence the warnings of a child process, and of gRPC's C library. The user's own are kept."""
    quiet = {"PYTHONWARNINGS": "ignore", "GRPC_VERBOSITY": "NONE"}
    return {name: value for name, value in quiet.items() if name not in os.environ}


@contextmanager
def without_library_warnings() -> Iterator[None]:
    """Discards warnings, and log records that have no handler, unless Python's -W or PYTHONWARNINGS is given."""
    if sys.warnoptions:
        yield
        return
    added, last_resort = _quiet_environment(), logging.lastResort
    os.environ.update(added)
    logging.lastResort = logging.NullHandler()
    try:
        with warnings.catch_warnings():
            # A filter would not do, because a library that is imported later may put its own filter in front of ours.
            warnings.showwarning = lambda *arguments, **named: None
            yield
    finally:
        logging.lastResort = last_resort
        for name in added:
            os.environ.pop(name, None)
