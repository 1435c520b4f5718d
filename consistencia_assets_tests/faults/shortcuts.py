"""Spares most commands the work that no promise is about. The job, its steps and their queries stay the same."""

import uuid
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import lru_cache
from unittest.mock import patch

import dagster as dg
from dagster._core.storage.defs_state.base import set_defs_state_storage

from consistencia_assets.cli import launching
from consistencia_assets.core.locks import file_lock
from consistencia_assets.defs.resources import session
from consistencia_assets.warehouse import duckdb
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse

# The warehouse of this process that has left the database file attached, if one has.
_attached = []
# The columns of the tables that it has asked about since the file was last written.
_columns = {}


@contextmanager
def shortcuts():
    """Dagster's runs stay in memory, its pages and the report's views are not refreshed, and DuckDB has one thread."""
    with ExitStack() as stack:
        stack.enter_context(patch.object(launching, "open_instance", _open_instance_in_memory))
        stack.enter_context(patch.object(session.Session, "_refresh_pages", lambda self: None))
        stack.enter_context(patch.object(session, "refresh_views", lambda systems, layers: None))
        stack.enter_context(patch.object(duckdb, "_LIMITS", f"{duckdb._LIMITS}; SET threads = 1"))
        yield


@contextmanager
def file_kept_attached():
    """For a command that has the warehouse to itself.

    The product attaches the file for each query and asks again for a table's columns, for the sake of other processes.
    """
    connect, close, describe = DuckDBWarehouse._connect, DuckDBWarehouse.close, DuckDBWarehouse.columns

    def columns(warehouse, table):
        _columns[table] = found = _columns[table] if table in _columns else describe(warehouse, table)
        return copy(found)

    @contextmanager
    def connect_and_stay(warehouse, *, attach):
        with connect(warehouse, attach=None) as connection:
            if not attach:
                yield connection
                return
            with file_lock(warehouse._home, "duckdb", wait=duckdb._WAIT_FOR_OWN_PROCESSES):
                if warehouse not in _attached:
                    detach_the_file()
                    warehouse._attach("READ_WRITE")
                    _attached.append(warehouse)
                if attach == "READ_WRITE":
                    _columns.clear()
                yield connection.execute(f"USE {duckdb._ATTACHED}")

    def detach_and_close(warehouse):
        with file_lock(warehouse._home, "duckdb", wait=duckdb._WAIT_FOR_OWN_PROCESSES):
            detach_the_file()
        close(warehouse)

    with patch.multiple(DuckDBWarehouse, _connect=connect_and_stay, close=detach_and_close, columns=columns):
        yield
    detach_the_file()


def detach_the_file():
    """Whoever writes the file during a command must call this first, while holding the warehouse's lock."""
    _columns.clear()
    if _attached:
        _attached.pop()._engine.execute(f"DETACH {duckdb._ATTACHED}")


@contextmanager
def _open_instance_in_memory(settings):
    """Like the one on disk, it belongs to a state directory and is lost with it. A new process starts an empty one."""
    markers = settings.consistencia_home / "instance-in-memory"
    if not any(markers.glob("*")):
        (markers / str(uuid.uuid4())).mkdir(parents=True)
    # Dagster remembers the storage of the last instance on disk that this process used, whose folder may be gone.
    with set_defs_state_storage(None):
        yield _instance(min(markers.glob("*")))


@lru_cache(maxsize=1)
def _instance(marker):
    return dg.DagsterInstance.ephemeral()
