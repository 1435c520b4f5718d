"""The RFCs that an invoice layer's published runs know."""

from collections.abc import Iterator

from consistencia_assets.invoices.items.rotation import RFC_COLUMNS, rfcs_in
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.report import PublishedReport


def published_rfcs(systems: Systems, layer: Layer) -> Iterator[set[str]]:
    """Yields the RFCs of the layer's latest current run, and then those of its latest backfill or run of named RFCs."""
    published = PublishedReport(systems.report_dataset, layer.report)
    for current in (True, False):
        if run := layer.latest_run(systems, current=current):
            yield {row["rfc"] for row in published.rows("detail", run)}
    # A run of line items covers only some RFCs, so the latest runs do not have them all. The RFCs are then also taken
    # from every run's summary, whose RFC_COLUMNS list those that it covered and those that it left out.
    if not layer.covers_all_keys:
        yield {rfc for run in published.runs() for rfc in rfcs_in(run, *RFC_COLUMNS)}
