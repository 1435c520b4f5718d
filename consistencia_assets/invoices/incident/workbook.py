"""Lays out an incident as an Excel workbook: a sheet of every gap, the report's tables, and the wrong values.

A `Story` is all that the report says about the incident, and a `Wording` has the report's language and time zone.
"""

from pathlib import Path

import pyarrow as pa

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.gaps import gaps_with_days_of_logs, wrong_values
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import tables_of
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.warehouse.workbook import Sheet, write_workbook

# These columns of a gap hold our own words, and so are translated: its diagnosis, state, kind and reason for closing.
# Every other text is data, and never is.
_TRANSLATED_COLUMNS = ("diagnostico", "estado", "tipo", "evidencia")
_ROWS_PER_BATCH = 10_000


def write_incident_workbook(path: Path, found: Investigation, story: Story, words: Wording) -> None:
    """Writes the workbook to `path`. The `story` must be that of the investigation `found`."""
    gaps = gaps_with_days_of_logs(found)
    gaps = gaps.assign(**{name: gaps[name].map(words.label, na_action="ignore") for name in _TRANSLATED_COLUMNS})
    # The sheet `faltantes` (missing) has the gaps of every kind, despite its name.
    sheets = [_sheet_of("faltantes", pa.Table.from_pandas(gaps, preserve_index=False), words)]
    for name, table in tables_of(story, words).items():
        opening = _opening_rows(story, words) if name == "summary" else []
        sheets.append(Sheet(words.label(name), table.headings, [*opening, *table.rows]))
    sheets.append(_sheet_of("wrong_values", wrong_values(found), words))
    # Programs read the first sheet, so that is always the gaps. A report of a period opens at the next, its summary.
    write_workbook(path, sheets, words.zone, opens_at=1 if story.since else 0)


def _opening_rows(story: Story, words: Wording) -> list[tuple[str, object]]:
    """The labels and values with which the summary starts. The HTML report and the terminal open with the same."""
    facts = {
        "what happened": sentences.what_happened(story, words),
        "period from": story.since,
        "as of": story.as_of,
        "time zone": words.zone_name,
        "only these clients": ", ".join(story.rfcs).upper() if story.invoice_layers else None,
        "only these groups": None if story.invoice_layers else ", ".join(story.rfcs),
    }
    return [(words.label(name), value) for name, value in facts.items() if value]


def _sheet_of(name: str, rows: pa.Table, words: Wording) -> Sheet:
    """A sheet of the rows, with its name and its headings translated."""
    headings = [words.label(column) for column in rows.column_names]
    return Sheet.of_batches(words.label(name), headings, rows.to_batches(_ROWS_PER_BATCH))
