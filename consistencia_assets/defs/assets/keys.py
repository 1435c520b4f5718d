"""The keys of our assets. People script against them, so they must not change."""

import dagster as dg

from consistencia_assets.tracking.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.tracking.layers.layer import Layer, Snapshot
from consistencia_assets.warehouse.interface import Schema


def typed_key(text: str) -> dg.AssetKey:
    """The key of another project's asset, which the user wrote as names joined by /."""
    return dg.AssetKey(text.strip("/").split("/"))


def report_key(schema: Schema) -> dg.AssetKey:
    """The asset of a table or a view in the report's dataset."""
    return dg.AssetKey(["report", schema.name])


def snapshot_key(layer: Layer, snapshot: Snapshot) -> dg.AssetKey:
    return dg.AssetKey([layer.name, snapshot.name])


def first_key(layer: Layer) -> dg.AssetKey:
    """The asset whose step opens the layer's run. The step is named after this key, and takes the run's config."""
    return snapshot_key(layer, layer.snapshots[0]) if layer.snapshots else result_key(layer)


def findings_key(layer: Layer) -> dg.AssetKey:
    """The asset whose step compares the layer's sides. Without snapshots, that is the layer's result itself."""
    return dg.AssetKey([layer.name, "findings"]) if layer.snapshots else result_key(layer)


def result_key(layer: Layer) -> dg.AssetKey:
    """The asset that has the layer's result and its checks. That is the summary's table, if the layer has its own."""
    if summary := layer.report.own_tables.get("summary"):
        return report_key(summary)
    return dg.AssetKey(["consistencia", layer.name])


def watermark_key(layer: Layer) -> dg.AssetKey:
    """The asset of the layer's watermark. Its key starts as those of the layer's other assets do."""
    prefix = [layer.name] if layer.snapshots else result_key(layer).path
    return dg.AssetKey([*prefix, "watermark"])


def keys_of_a_run(layer: Layer) -> list[dg.AssetKey]:
    """Every asset that the steps of the layer's run materialize, in the order of those steps."""
    snapshots = [snapshot_key(layer, snapshot) for snapshot in layer.snapshots]
    return [*snapshots, findings_key(layer), *map(report_key, layer.report.own_tables.values())]


def health_key(prefix: str) -> dg.AssetKey:
    return dg.AssetKey(f"{prefix}health")


# The views of the open gaps, persistent or not, and of all gaps, open or closed.
PERSISTENT_KEY, HISTORY_KEY = report_key(PERSISTENT), report_key(HISTORY)
