"""What an invoice's values mean for its open gap. That the copy has the invoice is not enough to close a gap.

The values are the columns of COMPARE_COLUMNS, such as the total. `pairs` has them for both sides, a row for each
invoice. `values.rules` has the rule by which each is compared, and is empty if the layer compares only keys.
"""

from dataclasses import dataclass
from typing import Any

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import SecondLook
from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.values.wrong import wrong_columns
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class CheckedGaps:
    # What the second look shows of each open gap, with the columns of GAP_EVIDENCE.
    evidence: WorkTable
    # The wrong values that it found in those gaps' invoices and that no gap records yet, with the columns of SEEN_GAPS.
    # None if no value was compared.
    newly_wrong: WorkTable | None


def gaps_not_repaired(
    work: WorkArea, key: Key, values: Values, open_gaps: WorkTable, second_look: SecondLook[Any]
) -> Query:
    """The keys of the open gaps for wrong values, apart from those whose values the second look found to be right."""
    if not values.rules:
        return sql("SELECT {{ key.columns }} FROM {{ gaps }} WHERE tipo = 'diferente'", key=key, gaps=open_gaps)
    return sql_file(
        "invoices/values/not_repaired.sql",
        key=key,
        open_gaps=open_gaps,
        pairs=second_look.lookup.value_pairs,
        differences=second_look.differences,
        compared_lists=_compared_column_lists(work, values, open_gaps),
    )


def check_values_of_gaps(
    systems: Systems,
    work: WorkArea,
    key: Key,
    values: Values,
    open_gaps: WorkTable,
    second_look: SecondLook[Any],
    evidence: WorkTable,
) -> CheckedGaps:
    """Corrects the evidence, so that the gap of a missing invoice closes only once its values have been judged.

    It also returns the wrong values that the gaps' invoices have, where no gap records them yet.
    """
    if not values.rules:
        return CheckedGaps(evidence, None)
    pairs, differences = second_look.lookup.value_pairs, second_look.differences
    judged_query = sql_file(
        "invoices/values/judged_evidence.sql",
        key=key,
        open_gaps=open_gaps,
        verdicts=second_look.verdicts,
        pairs=pairs,
        differences=differences,
        evidence=evidence,
    )
    wrong_query = sql_file(
        "invoices/values/wrong_in_gaps.sql",
        key=key,
        open_gaps=open_gaps,
        pairs=pairs,
        wrong_columns=wrong_columns(key, differences),
        compared_lists=_compared_column_lists(work, values, open_gaps),
    )
    judged, newly_wrong = work.together(
        lambda: work.build(GAP_EVIDENCE.name, judged_query), lambda: work.build("wrong_in_gaps", wrong_query)
    )
    # The query drops the row of each gap whose invoice has arrived, but whose values could not be read.
    if unread := evidence.row_count - judged.row_count:
        systems.announce(
            f"The values of {count_of(unread, 'invoice')} that arrived could not be compared."
            " Such a gap stays open until a later run or `consistencia verify` compares them."
        )
    return CheckedGaps(judged, newly_wrong)


def _compared_column_lists(work: WorkArea, values: Values, open_gaps: WorkTable) -> list[str]:
    """Those values of the gaps' `columnas`, such as "status,total", that name only columns which this run compares.

    COMPARE_COLUMNS may have changed since a gap opened. The run can say nothing of a column that it no longer compares.
    """
    stored = set(filter(None, work.column(open_gaps, "columnas")))
    return sorted(columns for columns in stored if set(columns.split(",")) <= set(values.names))
