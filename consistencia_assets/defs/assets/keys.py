"""The keys of our assets. People script against them."""

import dagster as dg

from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Schema


def report_key(schema: Schema) -> dg.AssetKey:
    return dg.AssetKey(["report", schema.name])


def layer_key(layer: Layer, name: str) -> dg.AssetKey:
    return dg.AssetKey([layer.name, name])


def comparison_key(layer: Layer, *names: str) -> dg.AssetKey:
    return dg.AssetKey(["consistencia", layer.name, *names])


def result_key(layer: Layer) -> dg.AssetKey:
    """The asset that has the layer's result and its checks."""
    return report_key(layer.report.summary) if isinstance(layer, InvoiceLayer) else comparison_key(layer)


def health_key(prefix: str) -> dg.AssetKey:
    return dg.AssetKey(f"{prefix}health")


PERSISTENT_KEY, HISTORY_KEY = report_key(PERSISTENT), report_key(HISTORY)
