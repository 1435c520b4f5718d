"""Dagster's SQLite storage, for a command: the same files, with connections that stay open.

Dagster's own makes an engine for each statement, compiles the statement again, and waits for the disk as it closes.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

# The index's, and those of the latest runs: each run's events have a file of their own.
_MOST_ENGINES = 4


def staying_connected(ref: InstanceRef) -> InstanceRef:
    """Any other kind of storage stays as it is."""
    storage = ref.storage_data
    if not (storage and storage.class_name == DagsterSqliteStorage.__name__):
        return ref
    return ref._replace(storage_data=storage._replace(module_name=__name__, class_name=Storage.__name__))


@sa.event.listens_for(sa.Pool, "connect")
def _sync_at_checkpoints(connection: object, _: object) -> None:
    """A power cut may then lose the last events, but harms no file. Dagster sets WAL too, once its tables are made."""
    if isinstance(connection, sqlite3.Connection):
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")


def _engine(url: str) -> sa.Engine:
    return sa.create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})


class _Runs(SqliteRunStorage):
    @cached_property
    def _kept(self) -> sa.Engine:
        return _engine(self._conn_string)

    def connect(self) -> AbstractContextManager[sa.Connection]:  # type: ignore[override]
        return self._kept.begin()

    def dispose(self) -> None:
        self._kept.dispose()


class _Events(SqliteEventLogStorage):
    @cached_property
    def _kept(self) -> dict[str, sa.Engine]:
        """By shard, the latest used last."""
        return {}

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._db_lock:
            engine = self._kept.pop(shard) if shard in self._kept else _engine(self.conn_string_for_shard(shard))
            self._kept[shard] = engine
            if len(self._kept) > _MOST_ENGINES:
                self._kept.pop(next(iter(self._kept))).dispose()
            if shard not in self._initialized_dbs:
                self._initdb(engine)
                self._initialized_dbs.add(shard)
            with engine.begin() as connection:
                yield connection

    @cached_property
    def _tables(self) -> set[str]:
        return set()

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        super().dispose()
        for engine in self._kept.values():
            engine.dispose()


class Storage(DagsterSqliteStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        history = Path(base_dir, "history")
        self.base_dir, self._inst_data = base_dir, inst_data
        self._run_storage = _Runs.from_local(str(history))
        self._event_log_storage = _Events(str(history / "runs"))
        self._schedule_storage = SqliteScheduleStorage.from_local(str(Path(base_dir, "schedules")))
        super(DagsterSqliteStorage, self).__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls.from_local(inst_data=inst_data, **config_value)
