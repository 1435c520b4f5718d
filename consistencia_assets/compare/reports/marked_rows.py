"""Fetches some of the rows that have a finding, whole, with each differing cell marked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.compare.coverage import SIDES, SideName
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.compare.tables.differences import format_value, shown_values
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.compare.tables.whole_rows import ROW_NAME
from consistencia_assets.core.text import escape_controls
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment, sql_file

_LONGEST_VALUE = 200
# A wide table shows fewer rows, so that a browser still opens the page at once.
_MOST_CELLS = 30_000


@dataclass(frozen=True)
class Cell:
    text: str
    # The target's value, if it differs. `text` is then the source's.
    found: str | None = None


@dataclass(frozen=True)
class MarkedRow:
    key: str
    # The side whose row this is. A row that differs is the source's.
    side: SideName
    cells: Sequence[Cell]


@dataclass(frozen=True)
class MarkedRows:
    """The first rows that have one kind of finding."""

    kind: str
    columns: Sequence[str]
    rows: Sequence[MarkedRow]
    # How many keys of this kind are not shown.
    more: int


def marked_rows(sides: TableSides, found: TableFindings, most: int) -> list[MarkedRows]:
    """The rows of up to `most` keys of each kind.

    Where values may not be shown, a cell only says whether it differs.
    """
    if not (found.counts.found and found.suspect_rows):
        return []
    work, names = sides.work, sides.plan.compared_values.names
    most = max(1, min(most, _MOST_CELLS // max(1, len(names))))
    shown = work.build("shown", sql_file("compare/reports/shown.sql", findings=found.listing.findings, most=most))
    rows: dict[tuple[SideName, str], list[Row]] = defaultdict(list)
    for side in SIDES:
        query = sql_file(
            "compare/reports/shown_rows.sql",
            key=sides.key if sides.plan.keys else ROW_NAME,
            rows=found.suspect_rows[side],
            shown=shown,
            columns=[Fragment(column) for column in sides.plan.compared_values.rules],
        )
        for row in work.rows(query):
            rows[side, row["record_key"]].append(row)
    # For each kind and key, the findings by the name of their column.
    findings: dict[str, dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for finding in sorted(work.read(shown), key=lambda finding: finding["place"]):
        findings[finding["kind"]][finding["record_key"]][finding["column_name"]] = finding

    def cell(value: str | None, finding: Row | None) -> Cell:
        if not sides.show_values:
            return Cell("", "differs" if finding else None)
        if finding:
            return Cell(*map(escape_controls, shown_values(finding["expected"], finding["found"], _LONGEST_VALUE)))
        return Cell(escape_controls(format_value(value, 0, _LONGEST_VALUE)))

    def of_kind(kind: str) -> MarkedRows:
        marked = [
            MarkedRow(
                escape_controls(key), side, [cell(row[f"v{n}"], of_key.get(name)) for n, name in enumerate(names)]
            )
            for key, of_key in findings[kind].items()
            for side in (SIDES[:1] if kind == "different" else SIDES)
            for row in rows[side, key]
        ]
        return MarkedRows(kind, names, marked, found.counts.kinds[kind] - len(findings[kind]))

    return [of_kind(kind) for kind in KINDS if kind in findings]
