"""Every layer, in the order of the day."""

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.layers.ingestion.layer import INGESTION
from consistencia_assets.layers.items.layer import ITEMS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.source.layer import SOURCE
from consistencia_assets.layers.transform.layer import TRANSFORM

LAYERS = (INGESTION, SOURCE, TRANSFORM, ITEMS)


def layer_named(typed: str) -> Layer:
    for layer in LAYERS:
        if layer.name == typed.strip().lower():
            return layer
    raise BadRequest(f"There is no layer {typed!r}. The layers are {', '.join(layer.name for layer in LAYERS)}.")
