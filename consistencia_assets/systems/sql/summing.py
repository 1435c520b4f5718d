"""A table of a SQL database that can work out its own digests, so that the rows which match need not be sent."""

import time
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Self

import pyarrow as pa

from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.digests import DigestSql
from consistencia_assets.systems.side import Digesting, Field, Selection, Server, SummingDatabase
from consistencia_assets.systems.sql.table import ColumnT, DescribedTable, SessionT, SqlSession, SqlTable

# Over a faster link than this, a row is sent in less time than the server needs to hash it.
FAST_LINK_BYTES_PER_SECOND = 80_000_000
_TIMED_BYTES = 500_000


class SummingTable(SqlTable[SessionT, ColumnT]):
    """A `SummingDatabase`. A subclass gives its `DigestSql`, and may replace the four methods after that one."""

    @abstractmethod
    def digest_sql(self, digesting: Digesting, columns: Sequence[ColumnT]) -> DigestSql:
        """What writes this database's SQL for digests. `columns` has the table's column for each digested one."""

    def has_digest_functions(self, session: SessionT) -> bool:
        return True

    def prepare_digests(self, session: SessionT) -> None:
        """Gives a new session one snapshot for all its queries, and settings that suit a query of digests."""

    def irregular_condition(self, field: Field) -> str | None:
        """A condition that the column has a value which only a read can judge. None means that it never has."""
        return None

    def is_one_of(self, value: str, numbers: Sequence[int]) -> str:
        """A condition that an integer is among the numbers, which may be many thousands."""
        return f"{value} IN ({','.join(f'{number:d}' for number in numbers)})"

    @property
    def summing_database(self) -> SummingDatabase:
        return self

    def can_digest(self, selection: Selection) -> bool:
        return not selection.window or self._window_condition(selection) is not None

    def server(self, systems: Systems) -> Server:
        key = (Server, self.connection)
        if key not in systems.kept_by_sides:
            with self.session(systems) as session:
                systems.kept_by_sides[key] = Server(self.has_digest_functions(session), _is_behind_a_slow_link(session))
        server: Server = systems.kept_by_sides[key]
        return server

    def count_rows(self, systems: Systems, selection: Selection) -> int:
        with self.session(systems) as session:
            [counted] = session.batches(self._select("COUNT(*)", self._describe(session), selection))
        return int(counted[0][0].as_py())

    @contextmanager
    def at_one_moment(self, systems: Systems) -> Iterator[Self]:
        with self.session(systems) as session:
            self.prepare_digests(session)
            yield replace(self, held_session=session)  # type: ignore[arg-type]

    def digests(
        self, systems: Systems, selection: Selection, digesting: Digesting
    ) -> Generator[pa.RecordBatch, None, None]:
        with self.session(systems) as session:
            table = self._describe(session)
            irregular = filter(None, (self.irregular_condition(selected.field) for selected in selection.columns))
            sums = self._digest_sql(table, digesting).select_list(list(irregular))
            with closing(session.batches(f"{self._select(sums, table, selection)} GROUP BY 1", pauses=True)) as batches:
                for batch in batches:
                    # MySQL sends every value as the bytes of its text.
                    yield batch.cast(pa.schema([(name, pa.int64()) for name in batch.schema.names]))

    def _digest_sql(self, table: DescribedTable[ColumnT], digesting: Digesting) -> DigestSql:
        return self.digest_sql(digesting, self._columns_of(table, digesting.columns))

    def further_conditions(self, table: DescribedTable[ColumnT], selection: Selection) -> list[str]:
        if not (buckets := selection.buckets):
            return []
        return [self.is_one_of(self._digest_sql(table, buckets.digesting).bucket, buckets.numbers)]

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        if selection.buckets and not selection.buckets.numbers:
            # No row is wanted. `as_read` still runs, since it keeps what the latest read left out.
            return self.as_read(systems, iter(()), (), selection)
        return super().batches(systems, selection, keys)


def _is_behind_a_slow_link(session: SqlSession[object]) -> bool:
    """Times a transfer. The server's address would say too little, since a tunnel or a proxy is on loopback too."""
    # A busy machine can slow one transfer down, so a narrow miss is tried again.
    for _ in range(3):
        started = time.perf_counter()
        list(session.batches(f"SELECT REPEAT('{'x' * 100}', {_TIMED_BYTES // 100})"))
        bytes_per_second = _TIMED_BYTES / (time.perf_counter() - started)
        if not FAST_LINK_BYTES_PER_SECOND / 5 < bytes_per_second < FAST_LINK_BYTES_PER_SECOND:
            break
    return bytes_per_second < FAST_LINK_BYTES_PER_SECOND
