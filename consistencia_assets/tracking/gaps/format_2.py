"""Completes the acknowledgements that format 2 stored for a comparison's gaps, which name no columns.

An acknowledgement now covers only the columns that differed when it was made, which it lists in `columnas_aceptadas`.
For those of format 2, the columns are only in the table of published differences, which is too large to read whenever a
gap's state is asked for. So the first run that finds such a gap open looks the columns up, and appends to the ledger a
copy of the acknowledgement that has them. That happens once.
"""

from consistencia_assets.tracking.gaps.acknowledgements import latest_acknowledgements
from consistencia_assets.tracking.gaps.column_lists import LISTED_COLUMN
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.warehouse.interface import Query, Table, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# Whether an open gap has such an acknowledgement. Only a gap with a wrong value has columns, and only the gap's own
# acknowledgement names any: that of its whole group does not.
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
