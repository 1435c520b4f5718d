"""Reads what the layers' latest current runs stored in their summaries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.report import publishing_order
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea


def summaries_of(dataset: ReportDataset, layers: Sequence[Layer], current_run: Mapping[str, str]) -> dict[str, Row]:
    """By the name of each layer, the summary's row of the run whose id `current_run` gives for it.

    Layers that share a table of summaries share a query.
    """
    by_table: dict[Schema, list[Layer]] = defaultdict(list)
    for layer in layers:
        by_table[layer.report.summary].append(layer)
    queries = []
    for schema, sharing in by_table.items():
        run_ids = [current_run[layer.name] for layer in sharing if layer.name in current_run]
        if not (run_ids and dataset.is_adopted(schema)):
            continue
        query = sql_file(
            "tracking/summaries.sql",
            summary=dataset.table(schema),
            columns=dataset.declared_columns(schema),
            owners=[(layer.name, Fragment(layer.report.own_rows("summary"))) for layer in sharing],
            run_ids=run_ids,
        )
        queries.append(partial(dataset.warehouse.rows, query))
    summaries = {}
    for rows in WorkArea(dataset.warehouse).together(*queries):
        for row in sorted(rows, key=publishing_order):
            # One Dagster run may have published for several layers, and be the current run of only some.
            name = row.pop("layer")
            if current_run.get(name) == row["run_id"]:
                summaries[name] = row
    return summaries


def rows_without_a_key(dataset: ReportDataset, layers: Sequence[Layer], runs: Sequence[RunRecord]) -> dict[str, int]:
    """By layer, how many rows with NULL in their key its latest current run found. `runs` has the oldest first.

    Such a row is a finding, but it cannot be a gap, so whatever counts only gaps would pass over it.
    """
    latest = {run.layer: run.report_run_id for run in runs if run.actual and run.report_run_id}
    counting = [layer for layer in layers if "no_key" in layer.report.summary.names]
    return {name: row["no_key"] for name, row in summaries_of(dataset, counting, latest).items() if row["no_key"]}
