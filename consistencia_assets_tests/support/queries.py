"""Records queries as DuckDB gets them, before they are translated, to show that they are valid GoogleSQL."""

import re
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq

from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Condition, Expression, Identifier, Table, WorkTable
from consistencia_assets_tests.support.googlesql import analyze

_TYPES = {bool: "BOOL", int: "INT64", str: "STRING", date: "DATE", list: "ARRAY", tuple: "ARRAY"}
_ARROW_TYPES = {"string": "STRING", "bool": "BOOL", "double": "FLOAT64", "null": "INT64", "date32[day]": "DATE"}
_ARROW_TYPES |= {"time64[us]": "TIME", "binary": "BYTES"}


class RecordedQueries:
    """The work tables have the columns that they had at the time."""

    def __init__(self, monkeypatch):
        self._queries, translate = {}, DuckDBWarehouse._sql

        def recording(warehouse, query):
            if query.text not in self._queries:
                staged = {name: one for name, one in query.tables.items() if isinstance(one, WorkTable)}
                schemas = {name: pq.read_schema(warehouse._path(one)) for name, one in staged.items()}
                self._queries[query.text] = query, schemas
            return translate(warehouse, query)

        monkeypatch.setattr(DuckDBWarehouse, "_sql", recording)

    @property
    def names(self):
        return {query.name for query, _ in self._queries.values()}

    def rejected(self, warehouse):
        """The analyzer's complaints."""
        complaints = []
        for query, staged in list(self._queries.values()):
            tables = {name: {field.name: _type(field.type) for field in schema} for name, schema in staged.items()}
            for name, one in query.tables.items():
                if isinstance(one, Table):
                    tables[name] = {column.name: column.type for column in warehouse.columns(one)}
            parameters = {
                name: _TYPES.get(type(value)) or ("TIMESTAMP" if value.tzinfo else "DATETIME")
                for name, value in query.parameters.items()
            }
            try:
                analyze(_spelt(query), tables, parameters)
            except Exception as error:
                complaints.append(f"{query.name}: {error}")
        return complaints


def _spelt(query):
    def spell(match):
        one = query.tables[match[1]]
        if isinstance(one, Expression):
            return one.text.replace("{column}", f"`{one.column}`")
        if isinstance(one, Condition):
            return f"({one.text})"
        return f"`{one.name if isinstance(one, Identifier) else match[1]}`"

    # BigQuery has this function, and the analyzer does not.
    text = re.sub(r"\{(\w+)\}", spell, query.text).replace("FARM_FINGERPRINT(", "LENGTH(")
    # Each warehouse names its own decimal types.
    return re.sub(r"DECIMAL\(\d+,\d+\)", "NUMERIC", text)


def _type(arrow):
    if pa.types.is_timestamp(arrow):
        return "TIMESTAMP" if arrow.tz else "DATETIME"
    if pa.types.is_decimal(arrow):
        return "NUMERIC"
    return "INT64" if pa.types.is_integer(arrow) else _ARROW_TYPES[str(arrow)]
