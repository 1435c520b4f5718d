"""Three views that give the ledgers of gaps, of runs and of the quarantine with English names and values."""

from consistencia_assets.core.english import VALUES
from consistencia_assets.core.text import join_with_or
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.tracking.gaps.schemas import HISTORY
from consistencia_assets.tracking.ledgers import QUARANTINE, RUNS
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Column, Schema
from consistencia_assets.warehouse.sql import Fragment, fragment, join_with, sql_file


def _one_of(stored_column: str) -> str:
    """A description that lists the English values of the column."""
    return f"One of: {join_with_or(list(VALUES[stored_column].values()))}."


_LAYER = Column("layer", "STRING", "The name of the comparison, feed or layer.")
GAPS_VIEW = Schema(
    "consistencia_gaps",
    (
        _LAYER,
        Column("group_name", "STRING", "The key's group, such as its value of `group_by`. NULL if it has none."),
        Column("record_key", "STRING", "The key. One of several columns is a JSON array."),
        Column("kind", "STRING", _one_of("tipo")),
        Column("column_names", "STRING", "The columns that differ, between commas. In a name, a comma is %2C."),
        Column("state", "STRING", _one_of("estado")),
        Column("is_open", "BOOL", "Whether it has not closed yet. An acknowledged gap is open too."),
        Column("is_persistent", "BOOL", "Whether it has lasted too long to be a write in progress."),
        Column("may_be_loading", "BOOL", "Whether its record is so new that a write in progress may explain it."),
        Column("first_seen", "TIMESTAMP", "When the run that opened it began."),
        Column("last_seen", "TIMESTAMP", "When the latest run that recorded it began."),
        Column("days_seen", "INT64", "On how many dates, in the project's `timezone`, a run has seen it."),
        Column("attempts", "INT64", "How many times it was sent for repair."),
        Column("last_sent", "TIMESTAMP", "When it was last sent for repair."),
        Column("acknowledged_by", "STRING", "Who acknowledged it."),
        Column("acknowledged_until", "TIMESTAMP", "When the acknowledgement ends. NULL: never."),
        Column("reason", "STRING", "Why it was acknowledged."),
        Column("closed_at", "TIMESTAMP", "When a lookup by key closed it."),
        Column("evidence", "STRING", f"What that lookup showed. {_one_of('evidencia')}"),
        Column("gap_id", "STRING", "The gap. A key that goes wrong again opens another."),
    ),
    "A row per gap, open or closed.",
    key=("gap_id",),
)
RUNS_VIEW = Schema(
    "consistencia_runs",
    (
        *(_LAYER, c.RUN_ID, c.RUN_AT, c.MODE),
        Column("is_current", "BOOL", "False for a backfill, a spot check or a feed's load."),
        Column("result", "STRING", f"{_one_of('resultado')} A repeated run found what the one before it did."),
        Column("is_complete", "BOOL", "Whether it certifies its window."),
        Column("window_start", "TIMESTAMP", "Start of the window, included. NULL if the run had no window."),
        Column("window_end", "TIMESTAMP", "End of the window, excluded. NULL if the run had no window."),
        Column("report_run_id", "STRING", "The run whose report rows stand for it. NULL if it published none."),
        Column("failed_system", "STRING", "The system that failed, if one did."),
        Column("error", "STRING", "Why it failed, or is incomplete."),
        Column("recorded_at", "TIMESTAMP", "When the run's end was recorded."),
    ),
    "A row per run and layer, however it ended.",
    key=("run_id", "layer", "result"),
)
QUARANTINE_VIEW = Schema(
    "consistencia_quarantine",
    (
        Column("source", "STRING", "The mail feed, or the side that has the record."),
        Column("quarantined_at", "TIMESTAMP", "When the first run that met it began."),
        c.RUN_ID,
        Column("sender", "STRING", "For a mail feed, who sent the file."),
        Column("file_name", "STRING", "For a mail feed, the attachment."),
        Column("line", "INT64", "For a mail feed, the row's line in the file. NULL for a whole file."),
        Column("error", "STRING", "Why it could not be loaded or compared."),
        Column("record", "STRING", "As JSON: its cells or its key columns."),
    ),
    "A row per record or file that was ever quarantined, even if it has since been corrected.",
    key=("source", "record"),
)


def refresh_english_views(dataset: ReportDataset, *, has_gaps: bool) -> None:
    """Creates or replaces each view whose ledger exists. `has_gaps` says that the view of all gaps has been made."""
    if has_gaps:
        values = {name: _translated(name) for name in ("tipo", "estado", "evidencia")}
        dataset.create_view(GAPS_VIEW, sql_file("tracking/english_gaps.sql", gaps=dataset.table(HISTORY), **values))
    if dataset.is_adopted(RUNS):
        runs = sql_file(
            "tracking/english_runs.sql",
            runs=dataset.table(RUNS),
            resultado=_translated("resultado"),
            end_of_time=ALL_TIME.end,
        )
        dataset.create_view(RUNS_VIEW, runs)
    if dataset.is_adopted(QUARANTINE):
        quarantine = sql_file("tracking/english_quarantine.sql", quarantine=dataset.table(QUARANTINE))
        dataset.create_view(QUARANTINE_VIEW, quarantine)


def _translated(stored_column: str) -> Fragment:
    """An SQL expression for the column's value in English."""
    cases = [
        fragment("WHEN {{ stored }} THEN {{ english }}", stored=stored, english=english)
        for stored, english in VALUES[stored_column].items()
    ]
    template = "CASE {{ column }} {{ cases }} ELSE {{ column }} END"
    return fragment(template, column=Fragment(stored_column), cases=join_with(" ", cases))
