"""What the latest current runs found that is no gap."""

from collections.abc import Sequence

import pyarrow as pa

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.store.work import scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Schema
from consistencia_assets.warehouse.published import published

_ANOMALIES = Schema("anomalies", (c.LAYER, c.TIPO, c.RFC, c.UUID, c.ID, c.RUN_AT))


def anomalies(systems: Systems, layers: Sequence[InvoiceLayer], rfcs: Sequence[str]) -> pa.Table:
    require_known_groups(systems, layers, rfcs)
    if not (runs := [(layer, run) for layer in layers if (run := layer.latest_run(systems, current=True))]):
        raise BadRequest(f"No current run has been published. Start with `consistencia run {layers[0].name}`.")
    batches = []
    with scratch_work(systems, all_groups=not rfcs, groups=rfcs) as work:
        for layer, run in runs:
            stored = {name: name for name in layer.report.anomalies.names} | {"layer": "@layer"}
            columns = ", ".join(f"{stored.get(name, 'CAST(NULL AS STRING)')} AS {name}" for name in _ANOMALIES.names)
            text = f"SELECT {columns} FROM {{rows}} WHERE @all_groups OR rfc IN UNNEST(@groups)"
            work.naming(rows=published(systems, layer.report, "anomalies", run)).given(layer=layer.name).build_from(
                "listed", text
            )
            batches += [batch.cast(_ANOMALIES.arrow) for batch in work.batches("listed")]
    return pa.Table.from_batches(batches, _ANOMALIES.arrow).sort_by([(name, "ascending") for name in _ANOMALIES.names])
