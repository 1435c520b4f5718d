"""A table, a view or a query of MySQL or MariaDB, as one side of a comparison or as the source of a feed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

import pyarrow as pa

from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mysql import types
from consistencia_assets.systems.mysql.catalog import MySqlCatalog
from consistencia_assets.systems.mysql.digests import MySqlDigestSql
from consistencia_assets.systems.mysql.lookup import key_conditions
from consistencia_assets.systems.mysql.session import Session, connect
from consistencia_assets.systems.mysql.statements import MySqlStatements
from consistencia_assets.systems.mysql.types import MySqlColumn
from consistencia_assets.systems.mysql.values import parse_values
from consistencia_assets.systems.side import Digesting, Field, LeftOut, Selection
from consistencia_assets.systems.sql.summing import SummingTable


class MySqlTable(SummingTable[Session, MySqlColumn]):
    """`SqlTable` does the reading, with the session, types and lookups given here."""

    system = icon = dialect = "mysql"
    identifier = staticmethod(types.identifier)
    statements_class = MySqlStatements

    @classmethod
    def connect(cls, url: str, label: str, settings: Settings) -> AbstractContextManager[Session]:
        return connect(url, label, settings)

    @classmethod
    def catalog(cls, connection: str, session: Session) -> MySqlCatalog:
        return MySqlCatalog(connection, session)

    def field_of(self, column: MySqlColumn) -> Field:
        return types.field_of(column)

    def value_of(self, column: MySqlColumn) -> str:
        return types.value_expression(column)

    def key_conditions(self, selection: Selection, columns: Sequence[MySqlColumn], keys: pa.Table) -> Iterable[str]:
        return key_conditions(selection, columns, keys)

    def can_digest(self, selection: Selection) -> bool:
        """The server cannot print the shortest decimal of a FLOAT, by which that type is compared."""
        return super().can_digest(selection) and not any(selected.field.is_float32 for selected in selection.columns)

    def digest_sql(self, digesting: Digesting, columns: Sequence[MySqlColumn]) -> MySqlDigestSql:
        return MySqlDigestSql(digesting, list(map(self.value_of, columns)))

    def irregular_condition(self, field: Field) -> str | None:
        """A zero date must be counted, and a day that does not exist has no number of microseconds."""
        if field.kind not in ("date", "timestamp"):
            return None
        name = self.identifier(field.name)
        is_a_day = f"NOT {self.is_read_as_null(field)} AND DAY({name}) BETWEEN 1 AND DAY(LAST_DAY({name}))"
        # MySQL may take a zero date itself for NULL, but never its text.
        return f"(CONCAT({name}) IS NOT NULL AND ({is_a_day}) IS NOT TRUE)"

    def time_literal(self, moment: datetime) -> str:
        """The time without its zone, which MariaDB would refuse. The session is in UTC."""
        return self.literal(str(moment.replace(tzinfo=None)))

    def is_read_as_null(self, field: Field) -> str:
        """For a date or a time, the condition also holds for the zero date, which is earlier than any real one."""
        is_null, name = super().is_read_as_null(field), self.identifier(field.name)
        # MySQL takes a comparison with a time that the type cannot hold for false, without looking at any row.
        earliest = "1970-01-01 00:00:01" if field.type_name.startswith("timestamp") else "1000-01-01"
        return f"({is_null} OR {name} <= '{earliest}')" if field.kind in ("date", "timestamp") else is_null

    def as_read(
        self, systems: Systems, batches: Iterator[pa.RecordBatch], columns: Sequence[MySqlColumn], selection: Selection
    ) -> Iterator[pa.RecordBatch]:
        """Parses the server's bytes, and counts each column's zero dates for `left_out`."""
        schema = selection.schema.arrow
        zero_dates = systems.kept_by_sides[self] = Counter[str]()
        for batch in batches:
            parsed = [
                parse_values(sent, column, self.label, is_copied=self.is_copied)
                for sent, column in zip(batch.columns, columns, strict=True)
            ]
            # A column may be selected twice, and must be counted once.
            zero_dates.update({column.name: one.zero_dates for column, one in zip(columns, parsed, strict=True)})
            yield pa.record_batch([one.values for one in parsed], names=schema.names).cast(schema)

    def left_out(self, systems: Systems) -> LeftOut:
        """Says how many zero dates the latest read took for NULL."""
        zero_dates: Counter[str] = systems.kept_by_sides.get(self, Counter())
        return LeftOut(
            notes=tuple(
                f"In {self.label}, {name} has {count_of(count, 'zero date')} (0000-00-00), compared as NULL."
                for name, count in zero_dates.items()
                if count
            )
        )
