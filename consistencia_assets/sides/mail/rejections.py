"""What a read left out. It is kept in a temporary file, since it may be every row."""

import json
import tempfile
import weakref
from collections.abc import Iterator, Mapping

from consistencia_assets.sides.side import LeftOut

Record = dict[str, str | int | None]


class Rejections:
    def __init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(1_000_000)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._rows = self._files = 0
        # These are counted, and are no faults for the quarantine.
        self.empty_rows, self.other_columns = 0, set[str]()

    def add(self, record: Mapping[str, str | int | None], error: str) -> None:
        """A whole file or mail."""
        self._files += 1
        self._write(record, error)

    def add_row(self, record: Mapping[str, str | int | None], error: str) -> None:
        self._rows += 1
        self._write(record, error)

    @property
    def left_out(self) -> LeftOut:
        files = "attachment or mail" if self._files == 1 else "attachments or mails"
        notes = (f"{self._files:,} {files} could not be read. The quarantine says why.",) if self._files else ()
        return LeftOut({"empty": self.empty_rows, "quarantined": self._rows}, tuple(sorted(self.other_columns)), notes)

    def _write(self, record: Mapping[str, str | int | None], error: str) -> None:
        self._spool.write(json.dumps([record, error]).encode() + b"\n")

    def __iter__(self) -> Iterator[tuple[Record, str]]:
        start = self._spool.seek(0)
        while line := self._spool.readline():
            start += len(line)
            record, error = json.loads(line)
            yield record, error
            self._spool.seek(start)
