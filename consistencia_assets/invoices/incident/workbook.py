"""An incident as a workbook: every gap, and then the report's tables."""

from pathlib import Path

import pyarrow as pa

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.investigate import Investigation
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import tables_of
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.warehouse.workbook import Sheet, write_workbook

# These columns hold our own words. Every other text is data, and is never translated.
_WORDED = ("diagnostico", "estado", "tipo", "evidencia")


def as_workbook(path: Path, found: Investigation, story: Story, words: Wording) -> None:
    opening = {
        "what happened": sentences.what_happened(story, words),
        "period from": story.since,
        "as of": story.as_of,
        "time zone": words.zone_name,
        "only these clients": ", ".join(story.rfcs).upper(),
    }
    gaps = found.gaps.assign(**{name: found.gaps[name].map(words.label, na_action="ignore") for name in _WORDED})
    sheets = [_of_rows("faltantes", pa.Table.from_pandas(gaps, preserve_index=False), words)]
    for name, table in tables_of(story, words).items():
        first = [(words.label(fact), value) for fact, value in opening.items() if value and name == "summary"]
        sheets.append(Sheet(words.label(name), table.headings, [*first, *table.rows]))
    sheets.append(_of_rows("wrong_values", found.wrong_values, words))
    # The gaps stay the first sheet, for programs. The reader of a period's report starts at the summary.
    write_workbook(path, sheets, words.zone, opens_at=1 if story.since else 0)


def _of_rows(name: str, rows: pa.Table, words: Wording) -> Sheet:
    return Sheet.of_batches(words.label(name), list(map(words.label, rows.column_names)), rows.to_batches(10_000))
