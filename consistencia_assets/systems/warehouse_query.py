"""The result of a user's query in the warehouse, as one side of a comparison."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.systems.sql.statement import one_select
from consistencia_assets.systems.warehouse_table import field_of, select_from
from consistencia_assets.warehouse.interface import Subquery, Table
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class WarehouseQuery(Side):
    """A query in the warehouse's own dialect: GoogleSQL on BigQuery, and DuckDB's SQL on DuckDB."""

    # The query's name in messages, such as that of its file.
    title: str
    query: str = ""
    # A condition in GoogleSQL.
    where: str | None = None

    system = "warehouse"
    label_separator = "/"

    @property
    def label(self) -> str:
        return self.title

    def locating_table(self) -> Table | None:
        """The first dataset that the query names, as a table with no name. None if sqlglot cannot find one."""
        import sqlglot  # It is slow to import.

        with suppress(sqlglot.errors.SqlglotError):
            for table in sqlglot.parse_one(self.query, read="bigquery").find_all(sqlglot.exp.Table):
                if table.db:
                    return Table(table.db, "", table.catalog or None)
        return None

    def fields(self, systems: Systems) -> Sequence[Field]:
        return list(map(field_of, systems.warehouse.columns_of_query(self._subquery(systems))))

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        """Runs the query and stores its rows, so that it is billed once, and every later step sees the same rows."""
        rows = select_from(self._subquery(systems), replace(selection, dated_by=None), self.where)
        # A work area without an id, as `doctor` has, can store nothing.
        return work.build(name, rows) if work.id else rows

    def _subquery(self, systems: Systems) -> Subquery:
        return Subquery(one_select(self.query, systems.warehouse.dialect, self.label))
