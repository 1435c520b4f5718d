"""A table or a view of PostgreSQL, as one side of a comparison or as the source of a feed."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.postgres.catalog import PostgresCatalog
from consistencia_assets.systems.postgres.digests import PostgresDigestSql
from consistencia_assets.systems.postgres.lookup import key_conditions
from consistencia_assets.systems.postgres.session import Session, catalog_query, connect
from consistencia_assets.systems.postgres.statements import PostgresStatements
from consistencia_assets.systems.postgres.types import Attribute, compared_field, copied_field, value_expression
from consistencia_assets.systems.side import Digesting, Field, Selection
from consistencia_assets.systems.sql.summing import SummingTable


class PostgresTable(SummingTable[Session, Attribute]):
    """A table or a view of PostgreSQL. `SqlTable` does the reading, with the session, types and lookups given here."""

    system = "postgresql"
    icon = "postgres"
    dialect = "postgres"
    statements_class = PostgresStatements

    @classmethod
    def connect(cls, url: str, label: str, settings: Settings) -> Session:
        return connect(url, label, settings)

    @classmethod
    def catalog(cls, connection: str, session: Session) -> PostgresCatalog:
        return PostgresCatalog(connection, session)

    @contextmanager
    def _opened(self, systems: Systems, url: str) -> Iterator[Session]:
        """Uses the last connection again, since making one takes longer than a small read."""
        idle: Session | None = systems.kept_by_sides.pop((Session, url), None)
        if idle:
            try:
                idle.begin(self.label)
            except SystemFault:
                # The server may have closed it meanwhile.
                idle.close()
                idle = None
        session = idle or self.connect(url, self.label, systems.settings)
        if not idle:
            systems.close_at_the_end(session.close)
        with ExitStack() as closing:
            closing.enter_context(session)
            yield session
            # Two sides of one database may have had a session each, and one is enough to keep.
            if (Session, url) not in systems.kept_by_sides:
                with suppress(SystemFault):
                    session.end()
                    systems.kept_by_sides[Session, url] = session
                    closing.pop_all()

    def primary_key(self, systems: Systems) -> Sequence[str]:
        """The same as the catalog's details would give, with two queries in place of six."""
        if self.query is not None:
            return ()
        with self.session(systems) as session:
            keys = session.rows(catalog_query("keys.sql", oid=session.find(self.table).oid))
        return keys[0]["columns"] if keys else ()

    def field_of(self, column: Attribute) -> Field:
        """The column in the terms that all sides share. A feed (`is_copied`) reads a few more types as plain text."""
        return copied_field(column) if self.is_copied else compared_field(column)

    def value_of(self, column: Attribute) -> str:
        """The SQL expression that reads the column as its field's `sql_type`."""
        return value_expression(column, is_copied=self.is_copied)

    def key_conditions(self, selection: Selection, columns: Sequence[Attribute], keys: pa.Table) -> Iterable[str]:
        """Conditions that every row with one of the keys meets, for the second look."""
        return key_conditions(selection, columns, keys)

    def lock_tables(self, session: Session, select: str) -> None:
        """Has the server plan the read, which locks each partition that it needs.

        The read itself would lock them only after taking its snapshot. A partition that was being truncated and filled
        again just then would look empty.
        """
        session.rows(f"{select} LIMIT 0")

    def digest_sql(self, digesting: Digesting, columns: Sequence[Attribute]) -> PostgresDigestSql:
        values = list(map(self.value_of, columns))
        return PostgresDigestSql(digesting, values, columns[0].is_unicode, columns[0].server_version)

    def has_digest_functions(self, session: Session) -> bool:
        """BIT_XOR came in version 14."""
        return bool(session.rows("SELECT current_setting('server_version_num')::int >= 140000 AS has_it")[0]["has_it"])

    def prepare_digests(self, session: Session) -> None:
        session.end()
        session.begin(self.label, isolation="REPEATABLE READ")
        session.rows(catalog_query("digest_settings.sql"))

    def digests(
        self, systems: Systems, selection: Selection, digesting: Digesting
    ) -> Generator[pa.RecordBatch, None, None]:
        """Raises after the last digest if the snapshot, which is older than the query's locks, may have missed rows."""
        yield from super().digests(systems, selection, digesting)
        with self.session(systems) as session:
            if session.rows(catalog_query("changed_since_snapshot.sql")):
                message = f"{self.label}, or a table within it, was reloaded or altered just as it was being summed."
                raise SystemFault(self.system, message, transient=True)

    def is_one_of(self, value: str, numbers: Sequence[int]) -> str:
        """The server parses one array much faster than a list of as many constants."""
        return f"{value} = ANY('{{{','.join(f'{number:d}' for number in numbers)}}}'::int8[])"
