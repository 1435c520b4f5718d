"""An anonymous temporary file for blocks of rows, which a side must read to the end before it knows their types."""

import pickle
import tempfile
import weakref
from threading import Lock
from typing import Any

# The blocks stay in memory up to this size, and then move to the disk.
_BYTES_IN_MEMORY = 1_000_000


class Spool:
    """Several threads may use it at once. The file goes when nothing refers to the spool any longer."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def store(self, block: object) -> int:
        """Adds the block, and returns the offset by which `load` finds it."""
        with self._lock:
            offset = self._file.seek(0, 2)
            pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
        return offset

    def load(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)
