"""Shortens the start of the `consistencia` command. It owns its process, so it alone may change how Python runs."""

import atexit
import gc
import sys
from collections.abc import Sequence


def shorten_start_up(arguments: Sequence[str]) -> None:
    """Tunes Python for the command with these arguments. Only the command's entry point may call this."""
    # Imports make half a million objects that last until the end. The next two lines make the garbage collector search
    # them rarely, and not at all at exit. That saves 0.7 s of the 3.8 s of CPU time that a small `run` would take.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Arrow and DuckDB load NumPy and pandas if they can, and only `investigate` needs those. Hiding them saves every
    # other command 0.3 s and 45 MB. If Arrow is loaded already, a program has called us, and it may want them.
    if "investigate" not in arguments and "pyarrow" not in sys.modules:
        sys.meta_path.insert(0, _WithoutDataFrames())


class _WithoutDataFrames:
    """An import hook that makes NumPy and pandas look as if they were not installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(f"This command runs without {name}.", name=name)
