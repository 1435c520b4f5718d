"""Gives an acknowledgement the columns that it covers, where format 2 stored none for a comparison's gap.

The columns are in the table of published differences, which is too large to read whenever a gap's state is asked for.
So they are looked up once, and stored as a further row of the same request.
"""

from consistencia_assets.store.work import Sql, WorkArea

_INCOMPLETE = Sql(
    "(SELECT * FROM {open_gaps} WHERE tipo = 'diferente' AND is_key_acknowledged AND columnas_aceptadas IS NULL)"
)
_COMPLETED_GAPS = """
SELECT gap.* REPLACE (COALESCE(gap.columnas_aceptadas, completed.columnas_aceptadas) AS columnas_aceptadas)
FROM {open_gaps} AS gap
LEFT JOIN {completed_acknowledgements} AS completed ON completed.gap_id = gap.gap_id"""


def count_incomplete(work: WorkArea) -> int:
    """How many gaps of `open_gaps` have such an acknowledgement."""
    return work.count(_INCOMPLETE)


def complete_acknowledgements(work: WorkArea) -> str:
    """Adds the columns to `open_gaps`. Returns the name of the work table that has the rows for the ledger."""
    work.naming(incomplete_gaps=_INCOMPLETE).build("tracking/gaps/completed_acknowledgements.sql")
    work.build_from("open_gaps", _COMPLETED_GAPS)
    return "completed_acknowledgements"
