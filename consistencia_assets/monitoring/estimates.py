"""What a layer would read of the users' tables, by dry runs. A dry run can name no work table, as none exists yet."""

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.reading import Request, open_reading
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.scans import scanning
from consistencia_assets.store.upstream import LOG, MODEL
from consistencia_assets.store.work import expanded

_ROWS = {LOG: "store/log_rows.sql", MODEL: "layers/transform/model_rows.sql"}
_FIRST_QUERY = {
    "ingestion": "log_snapshot",
    "source": "warehouse_ids",
    "transform": "log_snapshot",
    "items": "warehouse_ids",
}


def bytes_read(systems: Systems, layer: Layer) -> int:
    """Fails as the layer's queries would, also past BQ_MAX_BYTES_BILLED."""
    request = Request(rfcs=() if layer.timing.daily_at else ("any",))
    reading = open_reading("", layer.timing, request, systems.settings)
    work = layer.work(systems, reading)
    first = scanning(work, LOG, reading.window) if "log" in layer.reads else work
    queries = [first.query(f"layers/{layer.name}/{_FIRST_QUERY[layer.name]}.sql")]
    for table, rows in _ROWS.items():
        if table.schema.name in layer.reads:
            # The columns and conditions of its second look.
            key = layer.report.compared_by
            texts = [
                f"SELECT {key}, issuedat FROM {{{rows}}} WHERE {{store/beyond_scan.sql}}",
                f"SELECT * FROM {{{rows}}} WHERE {{store/in_scan_or_undated.sql}}",
            ]
            scan = scanning(work, table, reading.window)
            queries += [scan.bind(f"second_look_at_the_{table.schema.name}", expanded(text)) for text in texts]
    return sum(map(systems.warehouse.dry_run, queries))
