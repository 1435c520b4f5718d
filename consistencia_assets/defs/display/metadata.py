"""Builds the metadata that shows tables and findings in Dagster's UI.

Text from data goes only in tables, and never in Markdown, where it could be taken for markup.
"""

from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import dagster as dg

from consistencia_assets.core.display import Overview
from consistencia_assets.core.foreign import safe_error
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import show
from consistencia_assets.invoices.labels import REPORT_LABELS
from consistencia_assets.warehouse.interface import Row, Schema

Metadata = dict[str, Any]

_TABLE_ROWS = 20
# Plain words for the columns of the reports and of the counts of gaps. They are shown beside the columns' names, which
# are what a query needs.
LABELS = {
    **REPORT_LABELS,
    "nuevos": "New",
    "abiertos": "Open",
    "persistentes": "Persistent",
    "en_reproceso": "Sent",
    "agotados": "Out of attempts",
    "aceptados": "Acknowledged",
    "en_masa": "Of a mass loss",
    "resueltos": "Mended",
    "vencidos": "Expired",
}


def warehouse_kind(settings: Settings) -> str:
    """The asset kind that gives a table the icon of its warehouse."""
    return "bigquery" if settings.gcp_project_id else "duckdb"


def schema_metadata(schema: Schema) -> Metadata:
    """Metadata that shows a table's columns, with their descriptions, and its key."""
    key = {"key": ", ".join(schema.key)} if schema.key else {}
    return {"dagster/column_schema": table_schema(schema), **key}


def table_schema(schema: Schema) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(column.name, column.type, column.description) for column in schema.columns])


def column_label(column: str) -> str:
    """The column's name, after its label in plain words if it has one."""
    return f"{LABELS[column]} ({column})" if column in LABELS else column


def table(title: str, rows: Sequence[Row], timezone: str, most: int = _TABLE_ROWS) -> Metadata:
    """Metadata that shows the first `most` rows under the title. It is empty if there are no rows."""
    if not rows:
        return {}
    rows = [{column_label(name): value for name, value in _in_own_words(row).items()} for row in rows[:most]]
    records = [
        dg.TableRecord(
            {name: show(value, timezone) if isinstance(value, datetime) else value for name, value in row.items()}
        )
        for row in rows
    ]
    schema = dg.TableSchema([dg.TableColumn(name, type(value).__name__) for name, value in rows[0].items()])
    return {title: dg.MetadataValue.table(records, schema)}


def overview_metadata(overview: Overview, timezone: str) -> Metadata:
    """Metadata that shows the overview's facts, tables and chart."""
    metadata: Metadata = {**overview.facts, **chart_by_day(overview.missing_by_day)}
    for shown in overview.tables:
        metadata |= table(shown.title, shown.rows, timezone, shown.most or _TABLE_ROWS)
    return metadata


def numbered_first(metadata: Metadata) -> Metadata:
    """The entries whose titles start with a number, in that order, and then the others as they were."""
    return {title: metadata[title] for title in sorted(metadata) if title[0].isdigit()} | metadata


def _in_own_words(row: Row) -> Row:
    """The row without foreign text. Its `error` may quote another system, so the text for alerts takes its place."""
    return {name: safe_error(row) if name == "error" else row[name] for name in row if name != "safe_error"}


def chart_by_day(days: Sequence[Row]) -> Metadata:
    """Metadata with a bar chart of missing invoices by day of issue. It is empty if there are no days.

    `days` are rows in order, with the date in `dia` and the count in `faltantes`. The chart tells causes apart: an
    outage spreads over many days, and a lost batch is a single bar.
    """
    if not days:
        return {}
    first, last = days[0]["dia"], days[-1]["dia"]
    # The chart spans at least two weeks, so that a single day is a narrow bar.
    first = min(first, last - timedelta(days=13))
    most = max(day["faltantes"] for day in days)
    # In pixels, the bars fill an area 640 wide and 125 high, whose lower left corner is at (50, 140).
    step = 640 / ((last - first).days + 1)
    bars = "".join(
        f'<rect x="{50 + (day["dia"] - first).days * step:.1f}" y="{140 - height:.1f}"'
        f' width="{max(step * 0.85, 1):.1f}" height="{height:.1f}" fill="#d24235"/>'
        for day in days
        for height in [max(125 * day["faltantes"] / most, 1)]
    )
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="700" height="165" font-family="sans-serif"'
        f' font-size="11" fill="#888">{bars}<path d="M50 140.5h640" stroke="#888"/>'
        f'<text x="45" y="22" text-anchor="end">{most:,}</text><text x="45" y="140" text-anchor="end">0</text>'
        f'<text x="50" y="157">{first}</text><text x="690" y="157" text-anchor="end">{last}</text></svg>'
    )
    image = f"![Missing by day of issue](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})"
    return {"missing_by_day_of_issue": dg.MetadataValue.md(image)}
