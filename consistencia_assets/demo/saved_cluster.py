"""The demo's index after its story has ended, when each run from the UI and each command is a process of its own."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any

import orjson

from consistencia_assets.core.locks import file_lock
from consistencia_assets.demo.cluster import MAPPING, SimulatedCluster
from consistencia_assets.systems.elasticsearch.cluster import Json


class SavedCluster(SimulatedCluster):
    """A cluster that appends each change to a file, and takes up the file's changes before it answers a request.

    Saving the whole cluster would let one process overwrite what another has repaired.
    """

    def __init__(self, start: SimulatedCluster, changes: Path) -> None:
        super().__init__()
        self.indices, self._changes = start.indices, changes
        # How many bytes of the file have been applied.
        self._applied = 0
        changes.touch()
        self._catch_up()

    def create_index(self, name: str, mappings: Json = MAPPING, aliases: Iterable[str] = ()) -> None:
        self._append("create_index", name, mappings, list(aliases))

    def write(self, index: str, document_id: str, routing: str | None, source: Json) -> None:
        self._append("write", index, document_id, routing, source)

    def answer(self, method: str, target: str, body: bytes | None) -> tuple[int, Json]:
        self._catch_up()
        return super().answer(method, target, body)

    def _append(self, method: str, *arguments: Any) -> None:
        with self._locked(), self._changes.open("ab") as file:
            file.write(orjson.dumps([method, *arguments]) + b"\n")
        self._catch_up()

    def _catch_up(self) -> None:
        if self._changes.stat().st_size == self._applied:
            return
        with self._locked(), self._changes.open("rb") as file:
            file.seek(self._applied)
            for line in file:
                method, *arguments = orjson.loads(line)
                getattr(SimulatedCluster, method)(self, *arguments)
                self._applied += len(line)

    def _locked(self) -> AbstractContextManager[None]:
        return file_lock(self._changes.parent, "demo-index", wait=timedelta(minutes=1))
