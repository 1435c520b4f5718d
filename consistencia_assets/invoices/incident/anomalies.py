"""Lists anomalies: the findings that are neither a loss nor a wrong value, such as a document that is out of date."""

from collections.abc import Sequence

import pyarrow as pa

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Schema
from consistencia_assets.warehouse.report import PublishedReport
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import temporary_work

_ANOMALIES = Schema("anomalies", (c.LAYER, c.TIPO, c.RFC, c.UUID, c.ID, c.RUN_AT))


def latest_anomalies(systems: Systems, layers: Sequence[InvoiceLayer], rfcs: Sequence[str]) -> pa.Table:
    """The anomalies of each layer's latest current run, sorted. If any RFCs are named, only theirs are returned."""
    require_known_groups(systems, layers, rfcs)
    runs = [(layer, run) for layer in layers if (run := layer.latest_run(systems, current=True))]
    if not runs:
        raise BadRequest(f"No current run has been published. Start with `consistencia run {layers[0].name}`.")
    batches = []
    with temporary_work(systems.warehouse) as work:
        for layer, run in runs:
            query = sql_file(
                "invoices/incident/listed_anomalies.sql",
                anomalies=PublishedReport(systems.report_dataset, layer.report).select("anomalies", run),
                stored_columns=layer.report.anomalies.names,
                layer=layer.name,
                rfcs=rfcs,
            )
            batches += [batch.cast(_ANOMALIES.arrow) for batch in work.batches(work.build("listed_anomalies", query))]
    return pa.Table.from_batches(batches, _ANOMALIES.arrow).sort_by([(name, "ascending") for name in _ANOMALIES.names])
