"""Pairs each invoice's values with those of its copy for the engine, and reports the values that it finds wrong.

The values are the columns of COMPARE_COLUMNS, such as the total. A value pair is a row that has them for both sides. A
copy is one row or document of the target, which may have several for an invoice.
"""

from dataclasses import dataclass
from typing import Any

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import SecondLook
from consistencia_assets.invoices.report import DIFFERENCES
from consistencia_assets.tracking.gaps.schemas import SEEN_GAPS
from consistencia_assets.warehouse.interface import Column, Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

_DIFFERENT = Schema("different", (*SEEN_GAPS.columns, Column("is_outside", "BOOL")))


@dataclass(frozen=True)
class WrongValues:
    # A row for each invoice with a wrong value, with the columns of SEEN_GAPS and `is_outside` (the window).
    different: WorkTable
    # The run's rows for the table comparison_differences: one for each such invoice and wrong column.
    report_rows: WorkTable
    # The columns of the run's summary that say which values were compared, how, and how many are still settling.
    summary: Row


def pair_values(
    work: WorkArea, key: Key, values: Values, source: Relation, copies: Relation, newest_first: str
) -> Relation:
    """A row for each invoice that both sides have, with its values in the source beside those of its newest copy.

    `source` has one row for each key, with its values and the columns that its gap needs. `copies` may have several.
    `newest_first` is an ORDER BY list over the copies, whose table is called `target` there. Both sides have `due`.
    A copy whose `due` is NULL can show that a value is right, but never that it is wrong.
    """
    if not values.rules:
        return no_value_pairs(key, source)
    query = sql_file(
        "invoices/values/value_pairs.sql",
        key=key,
        source=source,
        copies=copies,
        values=values,
        value_columns=[Fragment(name) for name in values.rules],
        newest_first=Fragment(newest_first),
    )
    return work.build("value_pairs", query)


def no_value_pairs(key: Key, keys: Relation) -> Query:
    """The value pairs of a run that compares only keys. `keys` is any table that has the key's columns."""
    return sql("SELECT {{ key.columns }} FROM {{ keys }} LIMIT 0", key=key, keys=keys)


def wrong_columns(key: Key, differences: Relation) -> Query:
    """A row for each key that has differences, with the names of its wrong columns, between commas, in `columnas`."""
    return sql(
        "SELECT {{ key.columns }}, STRING_AGG(column_name, ',' ORDER BY position) AS columnas"
        " FROM {{ differences }} GROUP BY {{ key.columns }}",
        key=key,
        differences=differences,
    )


def find_wrong_values(
    work: WorkArea, layer: str, key: Key, values: Values, second_look: SecondLook[Any], rfcs_in_error: Relation | None
) -> WrongValues:
    """The engine's differences that this run reports: those of the invoices that it covers, once they have settled.

    The invoices of `rfcs_in_error`, the RFCs that could not be compared, are left out.
    """
    how = [f"{rule.source.name} as {rule.compared_as}" for rule in values.rules.values() if rule.compared_as]
    # `columnas` names the compared columns, and `columnas_como` those that were compared as another type than their
    # own. `valores_pendientes`, added below, counts the invoices that differ but changed too recently to be judged.
    summary = {"columnas": ",".join(values.names) or None, "columnas_como": "; ".join(how) or None}
    differences = second_look.differences
    if not differences.row_count:
        return WrongValues(work.load(_DIFFERENT, []), work.load(DIFFERENCES, []), {**summary, "valores_pendientes": 0})
    differing = sql_file(
        "invoices/values/different.sql",
        key=key,
        pairs=second_look.lookup.value_pairs,
        wrong_columns=wrong_columns(key, differences),
        verdicts=second_look.verdicts,
        rfcs_in_error=rfcs_in_error,
    )
    settled = sql("SELECT * EXCEPT (due) FROM {{ differing }} WHERE due", differing=differing)
    by_column = sql_file(
        "invoices/values/report_differences.sql", layer=layer, key=key, different=settled, differences=differences
    )
    different, report_rows, settling = work.together(
        lambda: work.build(_DIFFERENT.name, settled),
        lambda: work.build(DIFFERENCES.name, by_column),
        lambda: work.count(sql("SELECT clave FROM {{ differing }} WHERE NOT due", differing=differing)),
    )
    return WrongValues(different, report_rows, {**summary, "valores_pendientes": settling})
