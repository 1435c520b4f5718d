"""Writes the file that `--out` names, in the format of its suffix."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from consistencia_assets.compare.reports.markdown import as_markdown
from consistencia_assets.compare.reports.marked_rows import marked_rows
from consistencia_assets.compare.reports.mending import mending_lines
from consistencia_assets.compare.reports.page import as_html
from consistencia_assets.compare.reports.result import Compared, Heading
from consistencia_assets.compare.tables.findings import SHOWN, findings_to_export
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.systems.side import Side
from consistencia_assets.warehouse.export import export, replacing, require_exportable

# How many keys of each kind the page shows of a single table, and of each table of a schema.
_ROWS_ON_THE_PAGE, _ROWS_OF_EACH_TABLE = 1000, 50


def require_writable(path: Path, sides: Iterable[Side]) -> None:
    """Raises unless the path's folder exists, its suffix is that of a format, and it is none of the sides."""
    require_exportable(path, ".md", ".html", ".sql")
    if path.exists() and any(side.reads_file(path) for side in sides):
        raise BadRequest(f"--out would overwrite {path}, which is one of the sides.")


def write_report(path: Path, heading: Heading, tables: Iterable[Compared]) -> None:
    """Writes the file completely or not at all. It is done with each of `tables` before it asks for the next."""
    suffix = path.suffix.lower()
    if suffix == ".md":
        lines: Iterable[str] = [as_markdown(heading, [compared.result for compared in tables]).rstrip()]
    elif suffix == ".html":
        most, results, rows = _ROWS_OF_EACH_TABLE if heading.is_of_schemas else _ROWS_ON_THE_PAGE, [], {}
        for compared in tables:
            results.append(compared.result)
            rows[compared.result.name] = marked_rows(*compared.tables, most) if compared.tables else []
        lines = [as_html(heading, results, rows)]
    elif suffix == ".sql":
        lines = mending_lines(heading, tables)
    else:
        batches = (batch for compared in tables for batch in finding_batches(heading, compared))
        export(path, "differences", findings_schema(heading), batches)
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def findings_schema(heading: Heading) -> pa.Schema:
    return SHOWN.arrow.insert(0, pa.field("table", pa.string())) if heading.is_of_schemas else SHOWN.arrow


def finding_batches(heading: Heading, compared: Compared) -> Iterator[pa.RecordBatch]:
    """Every finding, with the columns of `findings_schema`.

    A table that was not compared has one row, which says so.
    """
    result, schema = compared.result, findings_schema(heading)
    if not compared.tables:
        kind = {"source": "missing_table", "target": "surplus_table", None: "not_compared"}[result.only_in]
        yield pa.RecordBatch.from_pylist([{"table": result.name, "kind": kind, "found": result.error}], schema)
        return
    sides, found = compared.tables
    for batch in findings_to_export(sides.work, found.listing.findings):
        named = batch.add_column(0, "table", pa.repeat(result.name, batch.num_rows)) if heading.is_of_schemas else batch
        yield named.cast(schema)
