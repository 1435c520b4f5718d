"""The old way to run queries, which finds their inputs by name. `warehouse/sql.py` and `warehouse/work.py` replace it.

While both exist, `naming` takes a new Query or Fragment, `WorkArea.new` gives the new work area, `old_work` goes back,
and `as_query` and `as_fragment` turn an old Sql into the new kinds. An unknown name is taken for a work table.

In a query, `{folder/file.sql}` is that file as a subquery. Any other `{name}` is a ledger, a name that was passed
to the work, or a work table that the work has filled. `{text column}`, `{folded column}` and `{time column}` are a
column of the users' as it is written, as a folded key and as a usable time.
"""

import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import LEDGERS, in_report
from consistencia_assets.warehouse.interface import Named, Parameter, Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment
from consistencia_assets.warehouse.work import WorkArea as NewWorkArea

# A column's own collation may take A for a, or Ñ for N.
AS_TEXT = "COLLATE(CAST({0} AS STRING), '')"
_AS_COMPARED = {
    "text": AS_TEXT,
    # Trimmed, in lower case, composed, and NULL when blank.
    "folded": f"NULLIF(NORMALIZE(LOWER(TRIM({AS_TEXT}, @blanks)), NFC), '')",
    # In UTC. Year 1 and `infinity` are ways to write "unknown".
    "time": "IF(CAST({0} AS TIMESTAMP) >= TIMESTAMP '1970-01-01 00:00:00+00'"
    " AND CAST({0} AS TIMESTAMP) < TIMESTAMP '3000-01-01 00:00:00+00', CAST({0} AS TIMESTAMP), NULL)",
}


@dataclass(frozen=True)
class Sql:
    """A piece of a query that is put together in Python, with what it names."""

    text: str
    names: Mapping[str, "Named | Sql | Query | Fragment"] = field(default_factory=dict)
    parameters: Mapping[str, Parameter] = field(default_factory=dict)


@dataclass(frozen=True)
class WorkArea:
    systems: Systems
    # Owns the work tables. Work that only reads lasting tables needs none.
    id: str = ""
    # Offered to every query. Each takes those that it names.
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    # Further names that the queries may use.
    tables: Mapping[str, Named | Sql | Query | Fragment] = field(default_factory=dict)
    low_memory: bool = False
    # The work tables filled so far, by this or by any work derived from it.
    _filled: set[str] = field(default_factory=set)

    @property
    def new(self) -> NewWorkArea:
        return NewWorkArea(self.systems.warehouse, self.id, self.low_memory)

    def as_fragment(self, piece: Sql) -> Fragment:
        query = self.naming(piece=piece).bind("query", "{piece}")
        return Fragment(query.text, query.tables, query.parameters)

    def as_query(self, rows: Sql) -> Query:
        return self.naming(piece=rows).bind("query", "SELECT * FROM {piece}")

    def given(self, **parameters: Parameter) -> "WorkArea":
        return replace(self, parameters={**self.parameters, **parameters})

    def naming(self, **tables: Named | Sql | Query | Fragment) -> "WorkArea":
        return replace(self, tables={**self.tables, **tables})

    def using(self, *names: str) -> "WorkArea":
        """With the work tables that an earlier step filled."""
        return self.naming(**{name: self.table(name) for name in names})

    def table(self, name: str) -> WorkTable:
        return WorkTable(self.id, name)

    def query(self, file: str) -> Query:
        return self.bind(PurePosixPath(file).stem, sql_text(file))

    def bind(self, name: str, text: str) -> Query:
        settings = self.systems.settings
        known: dict[str, Named | Sql | Query | Fragment] = {
            **{name: self.table(name) for name in self._filled.copy()},
            **{ledger.name: in_report(settings, ledger) for ledger in LEDGERS},
        }
        offset = math.ceil((settings.now() - datetime.now(UTC)).total_seconds()) if settings.consistencia_now else 0
        clock = {"clock_offset_seconds": offset, "clock_tolerance_seconds": int(CLOCK_TOLERANCE.total_seconds())}
        offered = {"blanks": BLANKS, **clock, **self.parameters}
        placeholders: dict[Named, str] = {}
        values: dict[str, Parameter] = {}

        def spell(
            piece: Sql, names: Mapping[str, Named | Sql | Query | Fragment], parameters: Mapping[str, Parameter]
        ) -> str:
            """A piece sees its own names over those of the query around it."""
            names, parameters = {**names, **piece.names}, {**parameters, **piece.parameters}

            def one(found: re.Match[str]) -> str:
                if key := found[2]:
                    # Two pieces may each have their own value for a name.
                    while values.setdefault(key, parameters[found[2]]) != parameters[found[2]]:
                        key += "_"
                    return f"@{key}"
                named = names.get(found[1]) or self.table(found[1])
                if isinstance(named, Query | Fragment):
                    text = f"(\n{named.text}\n)" if isinstance(named, Query) else named.text
                    named = Sql(text, named.tables, named.parameters)
                if isinstance(named, Sql):
                    return spell(named, names, parameters)
                key = found[1] if found[1] not in placeholders.values() else f"{found[1]}_{len(placeholders)}"
                return f"{{{placeholders.setdefault(named, key)}}}"

            return re.sub(r"\{(\w+)\}|@(\w+)", one, expanded(piece.text))

        spelt = spell(Sql(text), {**known, **self.tables}, offered)
        return Query(name, spelt, {key: named for named, key in placeholders.items()}, values, self.low_memory)

    def build_from(self, name: str, text: str) -> int:
        return self._build(name, self.bind(name, text))

    def build(self, file: str, into: str | None = None) -> int:
        """Runs the file into a work table, by default that of the same name. Returns its rows."""
        query = self.query(file)
        return self._build(into or query.name, query)

    def _build(self, name: str, query: Query) -> int:
        self._filled.add(name)
        return self.systems.warehouse.build(self.table(name), query)

    def build_all(self, folder: str, *names: str) -> None:
        for name in names:
            self.build(f"{folder}/{name}.sql")

    def together(self, first: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
        """The results of calls of which none needs another's, once all have ended.

        A remote warehouse gets them at once, since even a small job takes a second or two there. The first stays in
        this thread, where a signal can stop it.
        """
        if not self.systems.warehouse.is_remote:
            return [call() for call in (first, *others)]
        with ThreadPoolExecutor(len(others)) as pool:
            started = [pool.submit(call) for call in others]
            return [first(), *(future.result() for future in started)]

    def rows(self, file: str) -> list[Row]:
        return self.systems.warehouse.rows(self.query(file))

    def select(self, name: str, text: str) -> list[Row]:
        return self.systems.warehouse.rows(self.bind(name, text))

    def count(self, rows: Sql) -> int:
        return int(self.naming(rows=rows).select("count", "SELECT COUNT(*) AS n FROM {rows}")[0]["n"])

    def load(self, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
        self._filled.add(schema.name)
        return self.systems.warehouse.load(self.table(schema.name), schema, batches)

    def load_rows(self, schema: Schema, rows: list[Row]) -> int:
        return self.load(schema, [schema.batch(rows)])

    def size(self, name: str) -> int:
        return self.systems.warehouse.size(self.table(name))

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        return self.systems.warehouse.read(self.table(name))

    def read(self, name: str) -> Iterator[Row]:
        return (row for batch in self.batches(name) for row in batch.to_pylist())

    def column(self, name: str, column: str) -> Iterator[Any]:
        return (value for batch in self.batches(name) for value in batch[column].to_pylist())

    def drop(self, *names: str) -> None:
        self.systems.warehouse.drop_work(self.id, names)

    def clear_away(self) -> None:
        """Drops all the work tables. They also expire, so a failure here undoes nothing that was done."""
        with suppress(SystemFault):
            self.systems.warehouse.drop_work(self.id)


def old_work(systems: Systems, work: NewWorkArea) -> WorkArea:
    return WorkArea(systems, work.id, low_memory=work.low_memory)


@contextmanager
def scratch_work(systems: Systems, **parameters: Parameter) -> Iterator[WorkArea]:
    """Work whose tables go when the block ends."""
    work = WorkArea(systems, str(uuid.uuid4()), parameters)
    try:
        yield work
    finally:
        work.clear_away()


@cache
def sql_text(file: str) -> str:
    """The query in a file of this package, its subqueries in place and its comments left out."""
    file = file.replace("tracking/gaps/", "store/old_gaps/")  # Until every caller uses `Gaps.states` and the like.
    text = files("consistencia_assets").joinpath(file).read_text(encoding="utf-8")
    return expanded(re.sub(r"(?m)^ *--.*\n", "", text))


def expanded(text: str) -> str:
    text = re.sub(r"\{(text|folded|time) ([\w.]+)\}", lambda named: _AS_COMPARED[named[1]].format(named[2]), text)
    return re.sub(r"\{([\w/]+\.sql)\}", lambda named: f"(\n{sql_text(named[1])})", text)
