"""`diff` for Python programs. It loads no Dagster, prints nothing, and changes nothing in the caller's process."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NoReturn

import duckdb
import pyarrow as pa

from consistencia_assets.compare.reports.marked_rows import MarkedRows, marked_rows
from consistencia_assets.compare.reports.page import as_html
from consistencia_assets.compare.reports.result import Compared, Heading, Result
from consistencia_assets.compare.reports.writing import finding_batches, findings_schema
from consistencia_assets.core.errors import BadRequest, ConsistenciaError, full_text
from consistencia_assets.core.options import parse_separator
from consistencia_assets.core.settings import Settings, load_leniently
from consistencia_assets.diffing.request import Request, parse_pairings, parse_tolerance
from consistencia_assets.diffing.schemas import schema_of_a_file
from consistencia_assets.diffing.session import Given, open_diff
from consistencia_assets.project.typed_sides import local_path, names_a_warehouse_table
from consistencia_assets.systems import places
from consistencia_assets.systems.arrow_table import ArrowTable
from consistencia_assets.systems.database_files.duckdb_table import DuckDBTable

Names = str | Sequence[str]
_ROWS_IN_A_NOTEBOOK = 20


@dataclass(frozen=True, repr=False)
class DiffResult:
    """What `diff` found."""

    # True only if nothing differs and, of two schemas, every table could be compared.
    is_equal: bool
    # What `consistencia diff --json` prints.
    counts: dict[str, Any]
    # Every finding, with the columns of the file that `--out` writes.
    findings: pa.Table
    _heading: Heading = field(compare=False)
    _results: Sequence[Result] = field(compare=False)
    _rows: Mapping[str, Sequence[MarkedRows]] = field(compare=False)

    def __repr__(self) -> str:
        heading = self._heading
        return f"<{heading.source} against {heading.target}: {heading.verdict(self._results)}>"

    def __bool__(self) -> NoReturn:
        # `assert diff(a, b)` would otherwise always pass.
        raise TypeError("The result of diff is neither true nor false. Test its `is_equal`.")

    def _repr_html_(self) -> str:
        """How a notebook draws the result."""
        return as_html(self._heading, self._results, self._rows, is_a_page=False)


def diff(
    source: Any,
    target: Any,
    key: Names = (),
    *,
    columns: Names = (),
    ignore: Names = (),
    where: str | None = None,
    tolerance: Mapping[str, float | Decimal | str] | None = None,
    out: str | os.PathLike[str] | None = None,
    connection: duckdb.DuckDBPyConnection | None = None,
    decimal_mark: Literal["point", "comma"] | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
    separator: str | None = None,
) -> DiffResult:
    """Compares the target with the source, as the command `consistencia diff` does.

    A side is anything that the command takes, a path, or a table of pandas, Polars or Arrow. With `connection`, a name
    such as `main.orders` and a .sql file are read in that open DuckDB database. It raises ConsistenciaError if there is
    no exact result.
    """
    try:
        if not (connection is None or isinstance(connection, duckdb.DuckDBPyConnection)):
            raise BadRequest("`connection` is for DuckDB. Name a table of any other database as the command does.")
        tolerances = tuple(parse_tolerance(*pair) for pair in (tolerance or {}).items())
        file_format = _file_format(decimal_mark, date_order, separator)
        request = Request(
            parse_pairings(_names(key)), parse_pairings(_names(columns)), _names(ignore), tolerances, where, file_format
        )
        sides = _given("the source", source, where, connection), _given("the target", target, where, connection)
        return _run(*sides, request, None if out is None else Path(out))
    except ConsistenciaError as error:
        # The text of our errors leaves out what other systems said, since it may reach an alert. The caller needs it.
        settings, _ = load_leniently(Settings)
        raise ConsistenciaError(settings.redact(full_text(error)) if settings else str(error)) from None


def _run(source: Given, target: Given, request: Request, out: Path | None) -> DiffResult:
    batches: list[pa.RecordBatch] = []
    rows: dict[str, Sequence[MarkedRows]] = {}
    with open_diff(source, target, request, out) as session:

        def keep(compared: Compared) -> None:
            batches.extend(finding_batches(session.heading, compared))
            if compared.tables:
                rows[compared.result.name] = marked_rows(*compared.tables, _ROWS_IN_A_NOTEBOOK)

        session.run(keep)
    heading, results = session.heading, session.results
    findings = pa.Table.from_batches(batches, findings_schema(heading))
    return DiffResult(all(one.is_equal for one in results), heading.row(results), findings, heading, results, rows)


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _file_format(decimal_mark: str | None, date_order: str | None, separator: str | None) -> dict[str, str | None]:
    if decimal_mark not in (None, "point", "comma") or date_order not in (None, "day-first", "month-first"):
        raise BadRequest("`decimal_mark` is point or comma, and `date_order` is day-first or month-first.")
    try:
        character = None if separator is None else parse_separator(separator)
    except ValueError:
        raise BadRequest("`separator` is one character, or tab.") from None
    return {"decimal_mark": decimal_mark, "date_order": date_order, "separator": character}


def _given(title: str, side: Any, where: str | None, connection: duckdb.DuckDBPyConnection | None) -> Given:
    if isinstance(side, os.PathLike):
        # A path is never the name of a table, even if it looks like one.
        return os.path.join(os.curdir, side) if names_a_warehouse_table(os.fspath(side)) else str(side)  # noqa: PTH118
    if not isinstance(side, str):
        return ArrowTable.of(title, side, where)
    return (connection and _in_the_connection(side, where, connection)) or side


def _in_the_connection(typed: str, where: str | None, connection: duckdb.DuckDBPyConnection) -> Given | None:
    """The table, schema or query of the caller's database that the text names.

    None means that it names another side.
    """
    try:
        [(file,)] = connection.execute(
            "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        ).fetchall()
    except duckdb.Error:
        raise BadRequest("`connection` is closed, or its transaction has failed.") from None
    database, (path, part) = Path(file or "the connection's database"), local_path(typed)
    if part:
        if not (file and path.exists() and path.samefile(file)):
            return None
    elif re.fullmatch(r"(?i)[^:]+\.sql", typed):
        return DuckDBTable(database, typed, where, borrowed=connection, query=places.read_query(path))
    elif not (names_a_warehouse_table(typed) or re.fullmatch(r"[\w-]+\.\*", typed)):
        return None
    if not part and "." not in typed:
        raise BadRequest(f"{typed} is neither a file nor a table. Write a table with its schema, as main.{typed}.")
    table = DuckDBTable(database, part or typed, where, borrowed=connection)
    return schema_of_a_file(typed, table) if table.table.endswith("*") else table
