"""The tables of a Cassandra cluster, with their keys. Cassandra has no foreign keys and no sequences."""

from consistencia_assets.systems.cassandra.schema import all_tables, describe, find_table
from consistencia_assets.systems.cassandra.session import Session
from consistencia_assets.systems.cassandra.side import field_of
from consistencia_assets.systems.catalog import Catalog, ListedTable, TableDetails, TableName


class CassandraCatalog(Catalog):
    def __init__(self, connection: str, session: Session) -> None:
        super().__init__(connection)
        self._session = session

    def schemas(self) -> list[str]:
        return list({keyspace for keyspace, *_ in all_tables(self._session)})

    def tables(self, schema: str) -> list[ListedTable]:
        return [ListedTable(TableName(space, name)) for space, name, *_ in all_tables(self._session) if space == schema]

    def details(self, table: TableName) -> TableDetails:
        found = describe(self._session, str(table))
        return TableDetails(list(map(field_of, found.columns)), [found.partition_key + found.clustering_key])

    def _find(self, typed: str) -> TableName:
        return TableName(*find_table(self._session, typed)[:2])
