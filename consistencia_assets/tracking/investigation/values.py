"""Finds the values that were wrong in each gap, among the differences that runs have published.

The ledgers of gaps hold no values. Every run publishes a gap's values again for as long as the gap lasts, so reading
all runs would be costly. Most gaps are in their layer's latest current run, so earlier runs are read only for the rest.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from consistencia_assets.compare.tables.findings import SHOWN
from consistencia_assets.core.times import EPOCH
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.dataset import ReportDataset, as_declared
from consistencia_assets.warehouse.interface import Column, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file, union_all
from consistencia_assets.warehouse.work import WorkArea

# The name of a column that differs, and its value in the source and in the copy.
VALUE_COLUMNS = SHOWN.columns[2:]
# `dias` is the number of days on which a run has seen the gap.
GAP_VALUES = Schema(
    "gap_values",
    (
        *(c.LAYER, c.CLAVE, c.TIPO, *VALUE_COLUMNS, Column("group_name", "STRING")),
        *(Column("first_seen", "TIMESTAMP"), Column("dias", "INT64"), Column("estado", "STRING")),
    ),
)


def build_gap_values(
    dataset: ReportDataset, work: WorkArea, gaps: WorkTable, published_keys: Mapping[str, str], until: datetime
) -> WorkTable:
    """A row for each of the gaps and each column that differs, with the columns of GAP_VALUES and `uuid` and `id`.

    The values are those of the last run, up to `until`, that found the difference. A gap that has no values, such as a
    missing record, has one row in which they are NULL. `published_keys` has, for each layer, the SQL expression that
    gives a gap's key as the table comparison_differences has it.
    """
    keyed_gaps = sql_file(
        "tracking/investigation/keyed_gaps.sql",
        gaps=gaps,
        published_keys=[(layer, Fragment(key)) for layer, key in published_keys.items()],
    )
    differences = _differences_of(dataset, work, list(published_keys), keyed_gaps, until)
    query = sql_file("tracking/investigation/gap_values.sql", gaps=keyed_gaps, differences=differences, until=until)
    return work.build(GAP_VALUES.name, query)


def _differences_of(
    dataset: ReportDataset, work: WorkArea, layers: Sequence[str], keyed_gaps: Relation, until: datetime
) -> Query:
    """Rows of comparison_differences, among which are those of the last run that found each gap while it was open.

    They are all that each layer has published since its latest current run began, and earlier rows for the gaps that
    those lack.
    """
    latest_runs = sql_file(
        "tracking/investigation/latest_runs.sql", runs=dataset.table(RUNS), layers=layers, until=until
    )
    latest_run_at = dict.fromkeys(layers, EPOCH) | {row["layer"]: row["run_at"] for row in work.rows(latest_runs)}
    recent = _published_in(dataset, {layer: Window(start, ALL_TIME.end) for layer, start in latest_run_at.items()})
    without_values = work.build(
        "gaps_without_values",
        sql_file("tracking/investigation/gaps_without_values.sql", gaps=keyed_gaps, recent=recent, until=until),
    )
    if not without_values.row_count:
        return recent
    oldest = sql("SELECT layer, MIN(first_seen) AS since FROM {{ gaps }} GROUP BY layer", gaps=without_values)
    periods = {row["layer"]: Window(row["since"], latest_run_at[row["layer"]]) for row in work.rows(oldest)}
    earlier = sql_file(
        "tracking/investigation/differences_of_gaps.sql",
        differences=_published_in(dataset, periods),
        gaps=without_values,
    )
    return union_all([recent, earlier])


def _published_in(dataset: ReportDataset, period_by_layer: Mapping[str, Window]) -> Query:
    """The differences that each layer's runs published in that layer's period."""
    return union_all(
        sql_file(
            "tracking/investigation/published_differences.sql",
            columns=as_declared(COMPARISON_DIFFERENCES),
            differences=dataset.table(COMPARISON_DIFFERENCES),
            layer=layer,
            period=period,
        )
        for layer, period in period_by_layer.items()
    )
