"""The tables of a Cassandra cluster, with their keys. Cassandra has no foreign keys and no sequences."""

from consistencia_assets.systems.cassandra.schema import all_tables, describe, find_table
from consistencia_assets.systems.cassandra.session import Session
from consistencia_assets.systems.catalog import Catalog, ListedTable, TableDetails, TableName


class CassandraCatalog(Catalog):
    """Answers from Cassandra's schema tables, through an open session. A keyspace counts as a schema."""

    def __init__(self, connection: str, session: Session) -> None:
        super().__init__(connection)
        self._session = session

    def schemas(self) -> list[str]:
        return list({entry.name.schema for entry in all_tables(self._session)})

    def tables(self, schema: str) -> list[ListedTable]:
        return [ListedTable(entry.name) for entry in all_tables(self._session) if entry.name.schema == schema]

    def details(self, table: TableName) -> TableDetails:
        found = describe(self._session, str(table))
        return TableDetails([column.field for column in found.columns], [found.partition_key + found.clustering_key])

    def find_table(self, typed: str) -> TableName:
        return find_table(self._session, typed).name
