"""Work tables: the temporary tables in which one run or command keeps the results of its queries."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, overload

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.warehouse.interface import Query, Row, Schema, Warehouse, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")


@dataclass(frozen=True)
class WorkArea:
    """Runs queries, and owns the work tables that they make. A query sees such a table only if it is passed one."""

    warehouse: Warehouse
    # The prefix of its tables' names. Work that only reads permanent tables needs none.
    id: str = ""
    # Asks DuckDB to spill to disk early, which is slower and takes less memory.
    low_memory: bool = False

    def build(self, name: str, query: Query) -> WorkTable:
        """Stores the result of the query as the work table `name`, and replaces any earlier table of that name."""
        # A query made by `sql()` has the default name "query", so its job is labelled with the table's name instead.
        labelled = replace(query, name=name) if query.name == "query" else query
        table = WorkTable(self.id, name)
        return replace(table, row_count=self.warehouse.build(table, replace(labelled, low_memory=self.low_memory)))

    def load(self, schema: Schema, batches: Iterable[pa.RecordBatch]) -> WorkTable:
        """Stores the batches as a work table that has the name and the columns of the schema."""
        table = WorkTable(self.id, schema.name)
        return replace(table, row_count=self.warehouse.load(table, schema, batches))

    def load_rows(self, schema: Schema, rows: list[Row]) -> WorkTable:
        """As `load`, for rows that are already in memory."""
        return self.load(schema, [schema.batch(rows)])

    def reopen(self, name: str) -> WorkTable:
        """A table that an earlier step of the same run has left, perhaps in another process.

        Within a step, pass the table that `build` or `load` returned.
        """
        table = WorkTable(self.id, name)
        return replace(table, row_count=self.warehouse.size(table))

    def rows(self, query: Query) -> list[Row]:
        """The result of a query that is small enough to hold in memory."""
        return self.warehouse.rows(replace(query, low_memory=self.low_memory))

    def count(self, rows: Relation) -> int:
        return int(self.rows(replace(sql("SELECT COUNT(*) AS n FROM {{ rows }}", rows=rows), name="count"))[0]["n"])

    def batches(self, table: WorkTable) -> Iterator[pa.RecordBatch]:
        """Streams a work table in no set order. This runs no query, so BigQuery bills nothing for it."""
        return self.warehouse.read(table)

    def read(self, table: WorkTable) -> Iterator[Row]:
        """Streams a work table's rows as dictionaries, in no set order."""
        return (row for batch in self.batches(table) for row in batch.to_pylist())

    def column(self, table: WorkTable, column: str) -> Iterator[Any]:
        """Streams the values of one column of a work table, in no set order."""
        return (value for batch in self.batches(table) for value in batch[column].to_pylist())

    @overload
    def together(self, a: Callable[[], A], b: Callable[[], B], /) -> tuple[A, B]: ...
    @overload
    def together(self, a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], /) -> tuple[A, B, C]: ...
    @overload
    def together(
        self, a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], d: Callable[[], D], /
    ) -> tuple[A, B, C, D]: ...
    @overload
    def together(
        self, a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], d: Callable[[], D], e: Callable[[], E], /
    ) -> tuple[A, B, C, D, E]: ...
    @overload
    def together(self, *calls: Callable[[], A]) -> tuple[A, ...]: ...
    def together(self, *calls: Callable[[], Any]) -> tuple[Any, ...]:
        """Makes calls that do not depend on each other, and returns their results in the same order.

        On BigQuery they run at once, because even a small job takes a second or two there. On DuckDB they run in turn,
        because each already uses every core. The first call stays in this thread, where a signal can stop it.
        """
        if not self.warehouse.is_remote or len(calls) < 2:
            return tuple(call() for call in calls)
        with ThreadPoolExecutor(len(calls) - 1) as pool:
            started = [pool.submit(call) for call in calls[1:]]
            return (calls[0](), *(future.result() for future in started))

    def drop(self, *names: str) -> None:
        """Drops those of the named work tables that exist."""
        self.warehouse.drop_work(self.id, names)

    def drop_all(self) -> None:
        """Drops all the work tables. They also expire by themselves, so a failure to drop them is ignored."""
        with suppress(SystemFault):
            self.warehouse.drop_work(self.id)


@contextmanager
def temporary_work(warehouse: Warehouse) -> Iterator[WorkArea]:
    """A work area whose tables are dropped when the block ends."""
    work = WorkArea(warehouse, str(uuid.uuid4()))
    try:
        yield work
    finally:
        work.drop_all()
