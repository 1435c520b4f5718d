"""Completes the acknowledgements that format 2 stored for a comparison's gaps, which name no columns.

An acknowledgement now covers only the columns that differed when it was made. For these, the columns are in the table
of published differences, which is too large to read whenever a gap's state is asked for. So the first run that finds
such a gap open looks them up, and appends a second, complete row of the same request to the ledger. That happens once.
"""

from consistencia_assets.tracking.gaps.acknowledgements import latest_acknowledgements
from consistencia_assets.tracking.gaps.column_lists import LISTED_COLUMN
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.warehouse.interface import Query, Table, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# Whether a row of the open gaps has such an acknowledgement.
HAS_INCOMPLETE_ACKNOWLEDGEMENT = Fragment("(tipo = 'diferente' AND is_key_acknowledged AND columnas_aceptadas IS NULL)")


def gaps_to_complete(open_gaps: Relation) -> Query:
    """The open gaps whose acknowledgement names no columns."""
    return sql("SELECT * FROM {{ gaps }} WHERE {{ test }}", gaps=open_gaps, test=HAS_INCOMPLETE_ACKNOWLEDGEMENT)


def complete_acknowledgements(work: WorkArea, gaps: Gaps, open_gaps: Relation) -> tuple[WorkTable, WorkTable]:
    """Returns the rows to append to the ledger of acknowledgements, and the open gaps as those rows will leave them."""
    query = sql_file(
        "tracking/gaps/completed_acknowledgements.sql",
        latest=latest_acknowledgements(gaps.ledgers.acknowledgements),
        incomplete_gaps=gaps_to_complete(open_gaps),
        differences=Table(gaps.systems.report_dataset.name, "comparison_differences"),
        listed_column=LISTED_COLUMN,
    )
    completed = work.build("completed_acknowledgements", query)
    query = sql_file("tracking/gaps/completed_gaps.sql", open_gaps=open_gaps, completed=completed)
    return completed, work.build("completed_gaps", query)
